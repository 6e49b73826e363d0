package retry

import (
	"context"
	"errors"

	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// attempt makes one attempt with all that a policy can put around it, and
// leaves the verdict in c. If the context or a breaker denies the attempt, it
// returns the call's error and leaves value alone.
func (j *job[T]) attempt(c *call, fn func(context.Context) (T, error), value *T) error {
	if c.ctx.Err() != nil {
		return c.interrupted()
	}
	p := c.policy
	var held tickets
	if len(p.layer.Breakers) > 0 {
		defer held.abandon(p) // those that no verdict has handed back, after a panic too
		if err := held.take(p); err != nil {
			return c.giveUp(err, "")
		}
	}
	if c.attempts == 0 {
		c.arrive()
	}

	c.begin()
	if p.timed {
		c.beforeAttempt()
	}
	var err error
	if p.layer.AttemptTimeout.Value > 0 && c.driver == nil {
		*value, err = withTimeout(c, fn)
	} else {
		*value, err = fn(c.ctx)
	}
	if p.timed {
		began := c.elapsed
		c.readClock()
		c.took = c.elapsed - began
	}

	if err != nil {
		c.judge(err)
	} else if j.rejects != nil && j.rejects(*value) {
		c.retryable = true
		if p.timed { // no other policy hands an attempt.Info to the user's code
			c.result = *value
		}
	}
	if len(p.layer.Breakers) > 0 {
		held.report(c)
	}
	c.notify(p.afterAttempt)
	return nil
}

// arrive does what is due once a call, when its first attempt is certain.
func (c *call) arrive() {
	p := c.policy
	for _, b := range p.layer.Budgets {
		b.Earn(p.clock)
	}
	if c.driver != nil {
		c.driver.Start(spec.Timing{Clock: p.clock, AttemptTimeout: p.layer.AttemptTimeout.Value})
	}
}

// beforeAttempt runs the BeforeAttempt hooks, then notes when the attempt begins.
func (c *call) beforeAttempt() {
	hooks := c.policy.beforeAttempt
	if c.attempts == 1 {
		c.notify(hooks)
		c.start = c.policy.clock.Now()
		return
	}
	c.readClock()
	if len(hooks) > 0 {
		c.notify(hooks)
		c.readClock()
	}
}

// withTimeout calls fn under the policy's AttemptTimeout.
func withTimeout[T any](c *call, fn func(context.Context) (T, error)) (T, error) {
	ctx, release := c.attemptContext()
	defer release()
	value, err := fn(ctx)
	c.expired = errors.Is(ctx.Err(), context.DeadlineExceeded)
	return value, err
}

func (c *call) attemptContext() (context.Context, context.CancelFunc) {
	d := c.policy.layer.AttemptTimeout.Value
	if c.onRealClock() {
		return context.WithTimeout(c.ctx, d)
	}
	ctx := timeout.New(c.ctx, c.policy.clock, d)
	return ctx, ctx.Release
}

// judge records the attempt's error and the verdict on it.
func (c *call) judge(err error) {
	l, m := &c.policy.layer, marksOf(err)
	c.err, c.hint = err, m.hint
	c.local = m.invalid || c.driver != nil && c.driver.Local()
	switch {
	case m.permanent || c.local || spec.AnyMatches(l.Unless, err):
		c.retryable = false
	case m.later || len(l.OnError) == 0:
		c.retryable = true
	default:
		c.retryable = spec.AnyMatches(l.OnError, err)
	}
}
