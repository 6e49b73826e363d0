package retry

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// A Policy is a list of options that has been checked. It is immutable, safe
// for concurrent use, and not tied to a result type. The zero value is invalid.
//
// A *Policy is itself an [Option], and acts as a base layer: wherever they
// stand in a list, policies apply first, in order, and then the loose options.
// A layer changes those beneath it as follows.
//
//   - stop.After replaces the attempt limit.
//   - stop.Elapsed and stop.Within replace the time limit.
//   - stop.Never removes every stop, and stop.Any acts as its members would.
//   - stop.All, stop.Func, [Unless], [Hooks], budgets and breakers add. The
//     same budget or breaker twice counts once.
//   - Waits, error predicates and result predicates each replace their own kind.
//   - Any other option replaces its own earlier value.
type Policy struct {
	layer spec.Layer

	// Worked out once, so that a call pays only for what its policy uses.
	clock      clock.Clock // nil only in the zero Policy
	timed      bool        // something reads the times in an attempt.Info
	supervised bool        // something happens before an attempt, or after a success
	hookLists

	bound sync.Map // from a result's reflect.Type to the result predicates as a func(T) bool
}

// New checks the options and returns them as a policy. The error matches
// [ErrInvalidPolicy] and names every invalid option. Whether result predicates
// fit a function is known only with its type: see [Check].
func New(opts ...Option) (*Policy, error) {
	s := collect(opts)
	p := &Policy{layer: s.Flatten()}
	if len(s.Problems) > 0 {
		return nil, invalid(p.layer.Name.Value, s.Problems...)
	}
	p.plan()
	return p, nil
}

// MustNew is like [New] but panics if an option is invalid. It is meant for
// package-level variables.
func MustNew(opts ...Option) *Policy {
	p, err := New(opts...)
	if err != nil {
		panic(err)
	}
	return p
}

// Check makes the checks of [New], and checks that the result predicates fit
// a function that returns T. Call it at start-up or in a test to learn of a
// mistake before the first call does.
func Check[T any](opts ...Option) error {
	var j job[T]
	j.prepare(opts, true)
	return j.err
}

var standard = MustNew(
	stop.After(6),
	wait.FullJitter(wait.Exponential(time.Second, time.Minute)),
	MaxHint(2*time.Minute),
)

// Standard returns a policy that suits most calls to a remote service: six
// attempts, waits of up to 1s, 2s, 4s, 8s and 16s, and no patience for an error
// that asks for more than two minutes. It is
//
//	stop.After(6),
//	wait.FullJitter(wait.Exponential(time.Second, time.Minute)),
//	retry.MaxHint(2*time.Minute),
func Standard() *Policy { return standard }

// Apply makes a *Policy an [Option].
func (p *Policy) Apply(s *spec.Spec) {
	if !p.valid() {
		s.Refuse("retry.Policy{}", "this is the zero value; make one with retry.New")
		return
	}
	s.Inherit(&p.layer)
}

func (p *Policy) valid() bool { return p != nil && p.clock != nil }

func collect(opts []Option) *spec.Spec {
	s := new(spec.Spec)
	for i, opt := range opts {
		switch {
		case opt == nil:
			s.Refuse(fmt.Sprintf("option %d", i+1), "it is nil; leave it out")
		case match.IsNil(opt):
			s.Refuse(fmt.Sprintf("option %d", i+1), fmt.Sprintf("it is a nil %T; make one, or leave it out", opt))
		default:
			opt.Apply(s)
		}
	}
	return s
}

// plan works out what a call under p has to do.
func (p *Policy) plan() {
	l := &p.layer
	p.hookLists = sortHooks(l.Hooks)
	p.clock = clock.Real()
	if l.Clock.Given {
		p.clock = l.Clock.Value
	}
	p.timed = len(l.Hooks) > 0 || l.ResetAfter.Value > 0 ||
		slices.ContainsFunc(l.Stops, func(s *spec.Stop) bool { return s.Timed }) ||
		slices.ContainsFunc(l.Waits, func(w *spec.Wait) bool { return w.Timed }) ||
		slices.ContainsFunc(l.Breakers, spec.Breaker.Timed)
	p.supervised = p.timed || l.AttemptTimeout.Value > 0 || len(l.OnResult) > 0 || len(l.Budgets) > 0 || len(l.Breakers) > 0
}
