package predicate

import (
	"slices"

	"github.com/retrying/retrying/internal/spec"
)

// Any retries if at least one of the predicates does.
func Any[P OnError | OnResult](predicates ...P) P {
	return combine("predicate.Any", predicates, spec.AnyResult, spec.AnyMatches)
}

// All retries if every one of the predicates does.
func All[P OnError | OnResult](predicates ...P) P {
	return combine("predicate.All", predicates, spec.AllResult, func(members []*spec.OnError, err error) bool {
		return !slices.ContainsFunc(members, func(m *spec.OnError) bool { return !m.Match(err) })
	})
}

// Not retries if p does not. To exclude some errors whatever other predicates
// say, use retry.Unless.
func Not[P OnError | OnResult](p P) P {
	return combine("predicate.Not", []P{p}, spec.NotResult, func(members []*spec.OnError, err error) bool {
		return !spec.AnyMatches(members, err)
	})
}

// combine joins result predicates as kind, and error predicates by match.
func combine[P OnError | OnResult](name string, predicates []P, kind spec.ResultKind, match func([]*spec.OnError, error) bool) P {
	var combined P
	switch out := any(&combined).(type) {
	case *OnError:
		members := rules(predicates, OnError.get)
		*out = newOnError(spec.Combine(name, members), func(err error) bool { return match(members, err) })
	case *OnResult:
		members := rules(predicates, OnResult.get)
		*out = OnResult{&spec.OnResult{Part: spec.Combine(name, members), Kind: kind, Members: members}}
	}
	return combined
}

// rules returns the insides of the predicates, where P is known to be Q.
func rules[P, Q OnError | OnResult, R spec.Member](predicates []P, get func(Q) R) []R {
	members := make([]R, len(predicates))
	for i, p := range predicates {
		members[i] = get(any(p).(Q))
	}
	return members
}
