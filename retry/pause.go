package retry

import (
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// runOnRetry runs OnRetry. That takes time, which may leave none for the wait.
func (c *Call) runOnRetry() {
	c.phase, c.pauseBegan = pausing, time.Time{}
	c.notify(func(h *spec.Hooks) hook { return h.OnRetry })
	c.queue.unreported = 0
	if c.overdue(0, c.wait) {
		c.finish(c.exhausted(""))
	}
}

// sleep waits for what is left of the pause, also if that is 0, so that a fake
// clock records it.
func (c *Call) sleep() {
	left := c.wait
	if !c.pauseBegan.IsZero() {
		left -= min(max(c.policy.clock.Now().Sub(c.pauseBegan), 0), left)
	}
	switch err := c.policy.clock.Sleep(c.ctx, left); {
	case err == nil:
		c.waited, c.waitCompleted = sat.Add(c.waited, c.wait), true
	case c.ctx.Err() != nil:
		c.finish(c.interrupted())
	default: // a custom clock has a reason of its own
		c.finish(c.giveUp(err, ""))
	}
}
