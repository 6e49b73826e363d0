package retry

import (
	"context"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// Gate runs enter before each attempt. It may wait, refuse, or give the attempt
// another context, so it is the place for a rate limiter, a semaphore or a span.
//
// An error from enter ends the call, as its Reason, and the other results are
// ignored. A nil context means the same one. Done may be nil. Otherwise it runs
// exactly once, with the verdict, after AfterAttempt and before the pause. It
// also runs after a panic, a [Call.Close] or a later refusal, and then sees a
// non-nil Err.
//
// Gates run in the order given, after the throttles and before a breaker admits
// the attempt, and their done functions in reverse. The same gate twice counts
// once. Time in a gate is outside [AttemptTimeout], but a retry that it takes
// past a time limit is not made. Hooks keep the caller's context.
func Gate(enter func(context.Context, attempt.Info) (_ context.Context, done func(attempt.Info), _ error)) Option {
	if enter == nil {
		return refused("retry.Gate(nil)", "the function is nil; pass one")
	}
	return &gate{Enter: enter}
}

type gate spec.Gate

func (g *gate) Apply(s *spec.Spec) { spec.AddOnce(&s.Gates, (*spec.Gate)(g)) }

func (*gate) String() string { return "retry.Gate(func)" }
