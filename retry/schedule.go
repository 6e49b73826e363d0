package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
)

// schedule decides whether a retryable attempt is retried. If not, it returns
// the call's error. If so, all that is left to do is to sleep for c.wait.
func (c *call) schedule() error {
	if c.ctx.Err() != nil {
		return c.interrupted()
	}
	if c.driver != nil {
		if obstacle := c.driver.Obstacle(); obstacle != "" {
			return c.giveUp(ErrNotRetryable, obstacle)
		}
	}
	if c.policy.timed {
		c.updateCounts()
	}
	if err := c.chooseWait(); err != nil {
		return err
	}
	if err := c.checkDeadline(); err != nil {
		return err
	}
	if err := c.reserveRetry(); err != nil {
		return c.giveUp(err, "")
	}

	if c.driver != nil {
		c.driver.Commit()
	}
	c.notify(c.policy.onRetry)
	return nil
}

// updateCounts applies ResetAfter, and counts the time that hooks have taken.
func (c *call) updateCounts() {
	if d := c.policy.layer.ResetAfter.Value; d > 0 && c.took >= d {
		c.start = c.policy.clock.Now()
		c.number, c.elapsed, c.lastWait = 1, 0, 0
	} else if len(c.policy.afterAttempt) > 0 {
		c.readClock()
	}
}

// chooseWait sets c.wait, and puts it to MaxHint and the stops.
func (c *call) chooseWait() error {
	l := &c.policy.layer
	var info attempt.Info
	c.describe(&info)
	c.wait = c.hint
	for _, w := range l.Waits {
		c.wait = max(c.wait, w.Delay(info))
	}
	if l.MaxHint.Given && c.hint > l.MaxHint.Value {
		return c.exhausted(fmt.Sprintf("the error asks for a wait of %v, above the MaxHint of %v", c.hint, l.MaxHint.Value))
	}
	info.Wait = c.wait
	for _, s := range l.Stops {
		if s.Reached(info) {
			return c.exhausted("")
		}
	}
	return nil
}

// checkDeadline refuses a wait that the context would not survive. A deadline
// is in real time, so it says nothing about a wait on any other clock.
func (c *call) checkDeadline() error {
	if deadline, ok := c.ctx.Deadline(); ok && c.onRealClock() && c.wait >= time.Until(deadline) {
		return c.giveUp(context.DeadlineExceeded, fmt.Sprintf("the next wait, of %v, would pass the context deadline", c.wait))
	}
	return nil
}

// reserveRetry makes sure that no breaker will still be open after the wait,
// then takes a token from every budget, or from none.
func (c *call) reserveRetry() error {
	p := c.policy
	for _, b := range p.layer.Breakers {
		if err := b.RefusesAfter(p.clock, c.wait); err != nil {
			return err
		}
	}
	for i, b := range p.layer.Budgets {
		if err := b.Spend(p.clock); err != nil {
			for _, charged := range p.layer.Budgets[:i] {
				charged.Refund()
			}
			return err
		}
	}
	return nil
}
