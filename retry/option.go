package retry

import (
	"fmt"
	"sync"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/predicate"
)

// An Option is one part of a retry policy: a stop.Condition, a wait.Strategy,
// a predicate, a budget, a breaker, a throttle, a [*Policy], [Hooks], an
// [ErrorForm], or the result of a function in this package.
//
// Options in one list add up: stops as stop.Any, waits as wait.Max, and error
// predicates and result predicates each as predicate.Any. Hooks, gates,
// [Unless], [On], budgets, breakers and throttles all apply. Of the rest, the
// last one given wins.
// See [Policy] for what options do to a policy in the same list.
type Option interface {
	// Apply records the option. Only this package calls it. Its argument is
	// internal and can change, so make options of your own from [Hooks], [Gate]
	// and the Func constructors, and bundle them with [New].
	Apply(*spec.Spec)
}

type optionFunc func(*spec.Spec)

func (f optionFunc) Apply(s *spec.Spec) { f(s) }

// Name names the operation in errors, hooks and logs.
func Name(name string) Option {
	return optionFunc(func(s *spec.Spec) { s.Name.Set(name) })
}

// A flag is an option that takes no argument.
type flag struct {
	optionFunc
	text string
}

func (f *flag) String() string { return f.text }

// InContext puts each attempt's attempt.Info in its context, where
// attempt.FromContext finds it. [Wrap] has no context, so there the option is
// invalid if given directly, and has no effect if inherited.
func InContext() Option { return inContext }

var inContext = &flag{func(s *spec.Spec) { s.InContext = true }, "retry.InContext()"}

// UntilDeadline makes a call sit out a wait that would pass the context's deadline,
// and end with the context and its cause. Without it the call ends at once, so a
// loop such as for ctx.Err() == nil around it would spin until the deadline.
func UntilDeadline() Option { return untilDeadline }

var untilDeadline = &flag{func(s *spec.Spec) { s.UntilDeadline = true }, "retry.UntilDeadline()"}

// Unless never retries an error that p matches, whatever an error predicate,
// [Later] or a later layer says.
func Unless(p predicate.OnError) Option {
	return optionFunc(func(s *spec.Spec) {
		var inner spec.Spec
		p.Apply(&inner)
		s.Unless = append(s.Unless, inner.OnError...)
		for _, problem := range inner.Problems {
			s.Refuse("retry.Unless", problem)
		}
	})
}

// AttemptTimeout ends each attempt's context after d; the function must watch
// that context. The timeout is an ordinary error, retried like any other. If
// the function reports it in words of its own, predicates and breakers still
// see an error that matches context.DeadlineExceeded.
// A d of 0 removes a timeout inherited from a policy.
//
// The attempt's context also ends when the attempt returns. A result that
// lives on it, such as *sql.Rows or a response body, must be read inside the
// function.
//
// [Wrap] has no context to end, so there the option is invalid if given
// directly, and has no effect if inherited. On a fake clock the timeout fires
// by fake time, and the context's Deadline does not report it.
func AttemptTimeout(d time.Duration) Option {
	return durationOption("retry.AttemptTimeout", d, func(s *spec.Spec) { s.AttemptTimeout.Set(d) })
}

// MaxHint gives up, with [ErrExhausted], when an error asks for a wait longer
// than d. An error asks through [Later], or through a method
//
//	RetryAfter() time.Duration
//
// anywhere in its tree. MaxHint does not limit the waits of a wait.Strategy.
// Pass wait.NoLimit to lift an inherited limit.
func MaxHint(d time.Duration) Option {
	return durationOption("retry.MaxHint", d, func(s *spec.Spec) { s.MaxHint.Set(d) })
}

// ResetAfter makes a failed attempt that ran for d or longer count as the
// first again: Number restarts at 1, and Elapsed and LastWait at 0. So a
// connection that stayed up for a day reconnects after the shortest wait, with
// all of its attempts. Guards treat it as [Progress]. AfterAttempt hooks still see the attempt as it began.
// A d of 0 removes an inherited ResetAfter.
func ResetAfter(d time.Duration) Option {
	return durationOption("retry.ResetAfter", d, func(s *spec.Spec) { s.ResetAfter.Set(d) })
}

func durationOption(name string, d time.Duration, set optionFunc) Option {
	if d < 0 {
		return refused(fmt.Sprintf("%s(%v)", name, d), spec.NegativeDuration)
	}
	return set
}

// WithClock makes the call tell time and wait by c, as do its budgets and
// breakers. The default is [clock.Real].
func WithClock(c clock.Clock) Option {
	if match.IsNil(c) {
		return refused("retry.WithClock(nil)", "the clock is nil; pass clock.Real() or clock.NewFake()")
	}
	return optionFunc(func(s *spec.Spec) { s.Clock.Set(c) })
}

// randMu is shared by all policies, since one source may be given to many.
var randMu sync.Mutex

// WithRand makes random waits draw from random, which should return numbers in
// [0, 1). Calls to it are serialised, across policies too, so the Float64
// method of a seeded *rand.Rand will do. It must not itself draw from a policy.
func WithRand(random func() float64) Option {
	if random == nil {
		return refused("retry.WithRand(nil)", "the function is nil; pass one, or leave the option out")
	}
	serialised := func() float64 {
		randMu.Lock()
		defer randMu.Unlock()
		return random()
	}
	return optionFunc(func(s *spec.Spec) { s.Rand.Set(serialised) })
}

// refused returns an option that makes the policy invalid.
func refused(option string, advice ...string) Option {
	return optionFunc(func(s *spec.Spec) {
		for _, a := range advice {
			s.Refuse(option, a)
		}
	})
}

// An ErrorForm is an [Option] that chooses when a call's error is an [*Error].
type ErrorForm int

const (
	// DefaultErrors returns an [*Error] when the call gives up, and an error
	// that is not retryable as it is.
	DefaultErrors ErrorForm = iota

	// DetailedErrors also returns an [*Error], with [ErrNotRetryable], for an
	// error that is not retryable.
	DetailedErrors

	// BareErrors returns the last attempt's error itself in place of an
	// [*Error] with [ErrExhausted]. A rejected result has no such error, so it
	// still gives an *Error, as do all other reasons for giving up.
	BareErrors
)

// Apply makes an ErrorForm an [Option].
func (f ErrorForm) Apply(s *spec.Spec) {
	if f < DefaultErrors || f > BareErrors {
		s.Refuse(fmt.Sprintf("retry.ErrorForm(%d)", f), "use retry.DefaultErrors, retry.DetailedErrors or retry.BareErrors")
		return
	}
	s.ErrorForm.Set(int(f))
}
