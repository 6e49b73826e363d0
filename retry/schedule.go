package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// counts are the numbers that stops and waits see, since the last reset.
type counts struct {
	number int   // attempts
	apart  int   // failures that count against the attempt limit of an On
	owned  []int // failures by the On that owns them; nil until there is one
}

// schedule decides whether a retryable attempt is retried, and after what wait.
// If it is not, schedule returns the call's error.
func (c *Call) schedule(repeat func() error) error {
	if c.ctx.Err() != nil {
		return c.interrupted()
	}
	if c.nested.failed() {
		return c.notRetryable()
	}
	if repeat != nil {
		if obstacle := repeat(); obstacle != nil {
			return c.giveUp(ErrNotRetryable, errtree.Message(obstacle))
		}
	}
	c.countFailure()
	if ending := c.chooseWait(); ending != nil {
		return ending
	}
	if ending := c.checkDeadline(); ending != nil {
		return ending
	}
	if err := c.reserveRetry(); err != nil {
		return c.giveUp(err, "")
	}
	return nil
}

// countFailure starts the counts over if the attempt earned that, and adds the
// failure to those of its kind.
func (c *Call) countFailure() {
	p := c.policy
	if c.progressed() {
		c.queue.inThrottle = nil
		clear(c.owned)
		c.number, c.apart, c.elapsed, c.lastWait = 1, 0, 0, 0
		if c.timed {
			c.watch.restart(p.clock)
		}
	}
	if c.owner == 0 {
		return
	}
	if c.owned == nil {
		c.owned = make([]int, len(p.layer.Cases))
	}
	c.owned[c.owner-1]++
	if p.layer.Cases[c.owner-1].Apart {
		c.apart++
	}
}

// pose fills in q with the failure as stops and waits are to see it.
func (c *Call) pose(q *question) {
	q.policy, q.shared = c.policy, c.number-c.apart
	c.describe(&q.info)
	if c.owner > 0 {
		q.owner, q.owned = c.policy.layer.Cases[c.owner-1], c.owned[c.owner-1]
	}
}

// chooseWait sets c.wait, and puts it to MaxHint and the stops.
func (c *Call) chooseWait() error {
	var q question
	c.pose(&q)
	c.wait = q.chooseWait()
	if q.hintTooLong() {
		return c.exhausted(fmt.Sprintf("the error asks for a wait of %v, above the MaxHint of %v", c.hint, c.policy.layer.MaxHint.Value))
	}
	if q.stopped(everyStop) {
		return c.exhausted("")
	}
	return nil
}

// checkDeadline refuses a wait that the context would not survive. A deadline
// is in real time, so it says nothing about a wait on any other clock.
func (c *Call) checkDeadline() error {
	if deadline, ok := c.ctx.Deadline(); ok && c.policy.onRealClock() && c.wait >= time.Until(deadline) {
		return c.giveUp(context.DeadlineExceeded, fmt.Sprintf("the next wait, of %v, would pass the context deadline", c.wait))
	}
	return nil
}

// reserveRetry makes sure that no breaker will still be open after the wait,
// then takes a token from every budget, or from none.
func (c *Call) reserveRetry() error {
	if err := c.breakerRefuses(c.wait); err != nil || c.progressed() {
		return err
	}
	p := c.policy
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

// breakerRefuses returns the error of a breaker that will be open after the wait.
func (c *Call) breakerRefuses(wait time.Duration) error {
	for _, b := range c.policy.layer.Breakers {
		if err := b.RefusesAfter(c.policy.clock, wait); err != nil {
			return err
		}
	}
	return nil
}

// announce runs OnRetry. That takes time, which may leave none for the wait.
func (c *Call) announce() {
	c.phase, c.paused = pausing, time.Time{}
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
	if !c.paused.IsZero() {
		left -= min(max(c.policy.clock.Now().Sub(c.paused), 0), left)
	}
	switch err := c.policy.clock.Sleep(c.ctx, left); {
	case err == nil:
		c.waited, c.slept = sat.Add(c.waited, c.wait), true
	case c.ctx.Err() != nil:
		c.finish(c.interrupted())
	default: // a custom clock has a reason of its own
		c.finish(c.giveUp(err, ""))
	}
}

// overdue asks the time limits again, for a retry that would start after the
// given wait. Since the verdict, the call has spent queued in throttles and
// gates, which counts as elapsed. All other time since then counts as part of
// the wait, which stop.Elapsed allows to run past its limit.
func (c *Call) overdue(queued, wait time.Duration) bool {
	return c.policy.timeLimited && c.attempts > 0 && c.askTimeLimits(queued, wait)
}

func (c *Call) askTimeLimits(queued, wait time.Duration) bool {
	var q question
	c.pose(&q)
	q.info.Elapsed = sat.Add(c.elapsed, queued)
	q.info.Wait = sat.Add(max(c.sinceStart()-q.info.Elapsed, 0), wait)
	return q.stopped((*spec.Stop).HasTimeLimit)
}

// timeLeft returns how long a retry can wait before stop.Within rules it out.
func (c *Call) timeLeft() time.Duration {
	if !c.policy.timeLimited || c.attempts == 0 {
		return sat.Max
	}
	var q question
	c.pose(&q)
	limit := sat.Max
	for _, stops := range [...][]*spec.Stop{c.policy.layer.Stops, q.ownStops()} {
		for _, s := range stops {
			if s.Kind == spec.WithinStop {
				limit = min(limit, s.Limit)
			}
		}
	}
	return limit - max(c.sinceStart(), 0)
}
