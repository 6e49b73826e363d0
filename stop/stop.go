// Package stop says when a retried call gives up.
//
// A [Condition] is a retry.Option. It is asked after each attempt that could
// be retried, once the wait that would follow is known. With several in one
// list of options, the call gives up when any is reached. With none, it never
// gives up.
//
// A constructor given a bad argument does not panic. It returns a condition
// that makes the policy invalid, with a message that says what to change.
package stop

import (
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// A Condition decides whether to give up. It is immutable and safe for
// concurrent use. The zero value is invalid.
type Condition struct{ rule *spec.Stop }

var unset = &spec.Stop{Part: spec.Unset("stop.Condition", "stop.After")}

func (c Condition) get() *spec.Stop {
	if c.rule == nil {
		return unset
	}
	return c.rule
}

// Reached reports whether to give up after the attempt that info describes.
// An invalid condition is always reached.
func (c Condition) Reached(info attempt.Info) bool {
	rule := c.get()
	return !rule.Valid() || rule.Reached(info)
}

// String returns the call that made the condition, such as "stop.After(5)".
func (c Condition) String() string { return c.get().String() }

// Apply makes a Condition a retry.Option. Only package retry calls it.
func (c Condition) Apply(s *spec.Spec) {
	if rule := c.get(); s.Accept(&rule.Part) {
		add(&s.Layer, rule)
	}
}

func add(l *spec.Layer, rule *spec.Stop) {
	switch rule.Kind {
	case spec.NeverStop:
		l.ClearsStops = true
	case spec.AnyStop:
		for _, member := range rule.Members {
			add(l, member)
		}
	default:
		l.Stops = append(l.Stops, rule)
	}
}

// After gives up once n attempts were made, the first included, so n must be
// at least 1. Laid over a policy, it replaces that policy's attempt limit.
func After(n int) Condition {
	part := spec.Call("stop.After", n)
	part.Require(n >= 1, "the count includes the first attempt; use 1 or more, or stop.Never() for no limit")
	return Condition{&spec.Stop{Part: part, Kind: spec.AttemptLimit, Reached: func(info attempt.Info) bool {
		return info.Number >= n
	}}}
}

// Elapsed gives up when an attempt ends d or more after the first one began.
// The last wait can carry the call past d; [Within] rules that out. Laid over
// a policy, it replaces that policy's time limit and keeps its attempt limit.
func Elapsed(d time.Duration) Condition {
	return timeLimit("stop.Elapsed", d, func(info attempt.Info) bool { return info.Elapsed >= d })
}

// Within gives up when the next attempt would start d or more after the first
// one began, so it starts no wait that ends past d. It does not interrupt an
// attempt: use a context deadline for that. Laid over a policy, it replaces
// that policy's time limit and keeps its attempt limit.
func Within(d time.Duration) Condition {
	return timeLimit("stop.Within", d, func(info attempt.Info) bool { return sat.Add(info.Elapsed, info.Wait) >= d })
}

func timeLimit(name string, d time.Duration, reached func(attempt.Info) bool) Condition {
	part := spec.Call(name, d)
	part.RequireDurations()
	part.Timed = true
	return Condition{&spec.Stop{Part: part, Kind: spec.TimeLimit, Reached: reached}}
}

// Never does not give up. Laid over a policy, it removes all of that policy's
// stops. Other stops in its own list still hold.
func Never() Condition {
	return Condition{&spec.Stop{Part: spec.Call("stop.Never"), Kind: spec.NeverStop, Reached: func(attempt.Info) bool {
		return false
	}}}
}

// Any gives up when at least one of the conditions does. Laid over a policy,
// it acts as its members would.
func Any(conditions ...Condition) Condition {
	members := rules(conditions)
	return Condition{&spec.Stop{
		Part: spec.Combine("stop.Any", members), Kind: spec.AnyStop, Members: members,
		Reached: func(info attempt.Info) bool {
			return slices.ContainsFunc(members, func(m *spec.Stop) bool { return m.Reached(info) })
		},
	}}
}

// All gives up when every one of the conditions does, as in "at least three
// attempts and at least a minute". Laid over a policy, it adds to that
// policy's stops.
func All(conditions ...Condition) Condition {
	members := rules(conditions)
	return Condition{&spec.Stop{Part: spec.Combine("stop.All", members), Reached: func(info attempt.Info) bool {
		return !slices.ContainsFunc(members, func(m *spec.Stop) bool { return !m.Reached(info) })
	}}}
}

func rules(conditions []Condition) []*spec.Stop {
	members := make([]*spec.Stop, len(conditions))
	for i, c := range conditions {
		members[i] = c.get()
	}
	return members
}

// Func gives up when reached returns true. Calls that share the condition may
// run it concurrently. Laid over a policy, it adds to that policy's stops.
func Func(reached func(attempt.Info) bool) Condition {
	part := spec.FuncCall("stop.Func", reached == nil)
	part.Timed = true
	return Condition{&spec.Stop{Part: part, Reached: reached}}
}
