package retry

import (
	"context"
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// runOnRetry runs OnRetry. That takes time, which may leave none for the wait.
func (c *Call) runOnRetry() {
	c.phase, c.waitBegan = waiting, time.Time{}
	c.notify(func(h *spec.Hooks) hook { return h.OnRetry })
	c.queue.unreported = 0
	if c.overdue(0, c.wait) {
		c.finish(c.outOfTime())
	}
}

// sleep waits for what is left of the wait, also if that is 0, so that a fake
// clock records it.
func (c *Call) sleep() {
	left := c.wait
	if !c.waitBegan.IsZero() {
		left -= min(max(c.policy.clock.Now().Sub(c.waitBegan), 0), left)
	}
	clk := c.policy.clock
	err := c.drains().Wait(c.ctx, func(ctx context.Context) error { return clk.Sleep(ctx, left) })
	if err == nil && c.policy.layer.UntilDeadline && timeout.PastDeadline(c.ctx) {
		err = c.awaitDeadline()
	}
	switch {
	case err == nil:
		c.waited, c.waitCompleted = sat.Add(c.waited, c.wait), true
	case c.ctx.Err() != nil:
		c.finish(c.interrupted())
	default: // a drain has started, or a custom clock has a reason of its own
		c.finish(c.giveUp(err, ""))
	}
}

// awaitDeadline returns the error of a context with a deadline, once that has ended.
func (c *Call) awaitDeadline() error {
	if _, ok := c.ctx.Deadline(); ok && c.ctx.Done() != nil && c.policy.onRealClock() {
		return c.drains().Wait(c.ctx, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
	}
	return c.ctx.Err()
}
