package retry

import (
	"fmt"
	"slices"

	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/predicate"
)

// On gives the errors that p matches their own stops and waits. It takes no other
// options. For example,
//
//	stop.After(3), retry.On(is429, stop.After(20))
//
// gives up at the twentieth 429, or at the third failure of any other kind.
//
// An error belongs to the first On that matches it, and the On options of upper layers
// are asked first. The error is then retryable, unless [Permanent], [Abort] or [Unless]
// forbids a retry.
//
// If the On has waits, they replace the policy's waits. If the On has a stop.After or a
// stop.Never, its errors do not count against the policy's stop.After. The policy's
// other stops still apply. For the waits and stops of an On, Number counts only the
// failures that belong to that On.
func On(p predicate.OnError, opts ...Option) Option {
	var when, rest spec.Spec
	p.Apply(&when)
	collect(&rest, opts)
	l := rest.Flatten()
	problems := slices.Concat(when.Problems, rest.Problems)
	if !l.OnlyStopsAndWaits() {
		problems = append(problems, "it takes only stops and waits; give the other options to the policy")
	}
	if len(problems) > 0 {
		return refused(fmt.Sprintf("retry.On(%v, …)", p), problems...)
	}
	limited := slices.ContainsFunc(l.Stops, func(s *spec.Stop) bool { return s.Kind == spec.AfterStop })
	return &on{When: when.OnError[0], Stops: l.Stops, Waits: l.Waits, Never: l.ClearsStops, HasOwnLimit: limited || l.ClearsStops}
}

type on spec.Case

func (o *on) Apply(s *spec.Spec) { s.Cases = append(s.Cases, (*spec.Case)(o)) }

func (o *on) String() string {
	return call("retry.On", []string{o.When.String()}, when(o.Never, "stop.Never()"), each("%v", o.Stops), each("%v", o.Waits))
}
