// Package wait says how long a retried call waits between attempts. The usual choice is
// exponential backoff with jitter:
//
//	wait.FullJitter(wait.Exponential(100*time.Millisecond, 10*time.Second))
//
// A [Strategy] is a retry.Option. If one list of options has several strategies, the
// longest wait wins. If there is no strategy, the call does not wait.
//
// In the formulas, n is the number of the attempt that has just failed, counted from 1,
// and r is a random number from [attempt.Info.Random]. However large n is, a wait lies
// between 0 and [NoLimit], and takes constant time to compute.
//
// A constructor does not panic on a bad argument. It returns a strategy that makes the
// policy invalid, with a message that says what to change.
package wait

import (
	"math"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// NoLimit is the longest duration, about 292 years. Pass it as the limit of a
// wait that may grow without bound.
const NoLimit time.Duration = math.MaxInt64

// A Strategy computes the wait after an attempt. It is immutable and safe for
// concurrent use. The zero value is invalid.
type Strategy struct{ handle }

type handle = spec.Handle[*spec.Wait]

func strategy(rule *spec.Wait) Strategy { return Strategy{spec.HandleOf(rule)} }

var unset = spec.WaitOf(spec.Unset("wait.Strategy", "wait.Fixed"), nil)

// newWait returns the wait that the call name(args...) makes, and that delay computes.
//
// The strategies that are most often written inside a call of retry.Do share their kind
// instead, which makes each a single small allocation.
func newWait(name string, delay func(attempt.Info) time.Duration, args ...any) *spec.Wait {
	return spec.WaitOf(spec.Call(name, args...), delay)
}

func (s Strategy) get() *spec.Wait {
	if rule := spec.RuleOf(s.handle); rule != nil {
		return rule
	}
	return unset
}

// Delay returns the wait after the attempt that info describes. A Number below
// 1 counts as 1. An invalid strategy returns 0.
func (s Strategy) Delay(info attempt.Info) time.Duration {
	if rule := s.get(); rule.Valid() {
		return rule.Delay(info)
	}
	return 0
}

// String returns the call that made the strategy, such as "wait.Fixed(2s)".
func (s Strategy) String() string { return s.get().String() }

// Apply makes a Strategy a retry.Option. Only package retry calls it.
func (s Strategy) Apply(to *spec.Spec) {
	if rule := s.get(); rule.Valid() {
		to.Waits = append(to.Waits, rule)
	} else {
		to.Problems = append(to.Problems, rule.Kind.Problem)
	}
}

// Func waits for what delay returns; a negative result counts as 0. Calls that
// share the strategy may run delay concurrently.
func Func(delay func(attempt.Info) time.Duration) Strategy {
	part := spec.FuncCall("wait.Func", delay == nil)
	part.Timed = true
	return strategy(spec.WaitOf(part, func(info attempt.Info) time.Duration { return max(delay(info), 0) }))
}

// Hint waits as long as the error asked for, through retry.Later or a RetryAfter
// method. If the error asked for no wait, Hint does not wait.
//
// Every call waits at least as long as its error asks, with or without this strategy.
// Use Hint to add to that wait. With Sum(Hint(), FullJitter(s)), clients that were all
// given the same Retry-After do not all come back at once.
func Hint() Strategy {
	return strategy(newWait("wait.Hint", func(info attempt.Info) time.Duration { return max(info.Hint, 0) }))
}
