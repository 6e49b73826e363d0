package retry

import (
	"context"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// Hooks is an [Option] that watches a call. The hooks run on the caller's goroutine,
// with the caller's context. Several Hooks options run in the order given, and those
// inside policies run first. A nil field is skipped.
type Hooks struct {
	// BeforeAttempt runs before every attempt.
	BeforeAttempt func(context.Context, attempt.Info)

	// AfterAttempt runs after every attempt, once it is known whether the outcome is
	// retryable.
	AfterAttempt func(context.Context, attempt.Info)

	// OnRetry runs before each wait. It does not run after the last attempt of a call that
	// a stop condition ends.
	OnRetry func(context.Context, attempt.Info)

	// OnDone runs once for each call, with the last attempt and the error that the call
	// returns. It does not run if the policy is invalid. The decorators do not run it
	// after a panic.
	OnDone func(context.Context, attempt.Info, error)
}

// Apply makes Hooks an [Option].
func (h Hooks) Apply(s *spec.Spec) { s.Hooks = append(s.Hooks, spec.Hooks(h)) }

type hook = func(context.Context, attempt.Info)

// notify runs the hook that pick chooses from each Hooks, and reports whether
// there was any.
func (c *Call) notify(pick func(*spec.Hooks) hook) (ran bool) {
	return len(c.policy.layer.Hooks) > 0 && c.runHooks(pick)
}

func (c *Call) runHooks(pick func(*spec.Hooks) hook) (ran bool) {
	var info attempt.Info
	c.describe(&info)
	for i := range c.policy.layer.Hooks {
		if h := pick(&c.policy.layer.Hooks[i]); h != nil && c.phase != ended {
			h(c.ctx, info)
			ran = true
		}
	}
	return ran
}

func (c *Call) runOnDone(err error) {
	var info attempt.Info
	described := false
	for i := range c.policy.layer.Hooks {
		if onDone := c.policy.layer.Hooks[i].OnDone; onDone != nil {
			if !described {
				c.elapsed, described = c.sinceStart(), true
				c.describe(&info)
				info.Queued = c.queue.unreported
			}
			onDone(c.ctx, info, err)
		}
	}
}
