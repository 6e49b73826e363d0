package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/spec"
)

// schedule decides whether a retryable attempt is retried, and after what wait.
// If it is not, schedule returns the call's error.
func (c *Call) schedule(repeat func() error) error {
	if c.delivery {
		return c.scheduleDelivery()
	}
	if c.ctx.Err() != nil {
		return c.interrupted()
	}
	if c.nestedGaveUp() {
		return c.notRetryable()
	}
	if repeat != nil {
		if obstacle := repeat(); obstacle != nil {
			return c.giveUp(ErrNotRetryable, errtree.Message(obstacle))
		}
	}
	if c.drains().Closed() {
		return c.giveUp(ErrDraining, "")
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

// countFailure starts the counts and the times over if the attempt earned that,
// and adds the failure to those of its kind.
func (c *Call) countFailure() {
	if c.progressed() {
		for range c.tokens { // or a loop that runs for ever would spend any budget
			refund(c.policy.layer.Budgets)
		}
		c.counts.reset()
		c.timing.reset(c.policy.clock)
		c.lastWait, c.queue.inThrottle = 0, nil
	}
	c.addFailure(c.policy.layer.Cases, c.owner)
	c.marks.Hint = max(c.marks.Hint, c.nested.Hint())
}

// fillRuleInput fills in its argument with the failure as stops and waits are to see it.
func (c *Call) fillRuleInput(in *ruleInput) {
	in.policy, in.policyNumber = c.policy, c.number-c.limitedByOn
	c.describe(&in.info)
	if c.owner > 0 {
		in.owner, in.owned = c.policy.layer.Cases[c.owner-1], c.owned[c.owner-1]
	}
}

// chooseWait sets c.wait, and puts it to MaxHint and the stops.
func (c *Call) chooseWait() error {
	var in ruleInput
	c.fillRuleInput(&in)
	if c.delivery {
		in.replayWaits()
	}
	c.wait = in.chooseWait()
	if in.hintTooLong() {
		return c.exhausted(in.timeLimitReached(), fmt.Sprintf("the error asks for a wait of %v, above the MaxHint of %v", c.marks.Hint, c.policy.layer.MaxHint.Value))
	}
	if in.stopped(everyStop) {
		return c.exhausted(in.timeLimitReached(), "")
	}
	return nil
}

// waitPassesDeadline reports whether the context would not survive the wait. A
// deadline is in real time, so it says nothing about a wait on any other clock.
func (c *Call) waitPassesDeadline() bool {
	deadline, ok := c.ctx.Deadline()
	return ok && c.policy.onRealClock() && c.wait >= time.Until(deadline)
}

func (c *Call) checkDeadline() error {
	if !c.policy.layer.UntilDeadline && c.waitPassesDeadline() {
		return c.giveUp(context.DeadlineExceeded, fmt.Sprintf("the next wait, of %v, would pass the context deadline", c.wait))
	}
	return nil
}

// reserveRetry makes sure that no breaker will still be open after the wait, and then
// pays for the retry.
func (c *Call) reserveRetry() error {
	if err := c.breakerRefuses(c.wait); err != nil {
		return err
	}
	if c.policy.layer.UntilDeadline && c.waitPassesDeadline() { // the retry will not happen
		return nil
	}
	return c.spendToken()
}

// spendToken takes a token from every budget, or from none.
func (c *Call) spendToken() error {
	if c.progressed() || c.phase == ended {
		return nil
	}
	p := c.policy
	for i, b := range p.layer.Budgets {
		if err := b.Spend(p.clock); err != nil {
			refund(p.layer.Budgets[:i])
			return err
		}
	}
	c.tokens++
	c.tokenSpent = true
	return nil
}

func refund(budgets []spec.Budget) {
	for _, b := range budgets {
		b.Refund()
	}
}

// breakerRefuses returns the error of a breaker that will be open after the wait.
func (c *Call) breakerRefuses(wait time.Duration) error {
	for _, b := range c.policy.layer.Breakers {
		if b.OpenFor(c.policy.clock) > wait {
			return b.Refusal()
		}
	}
	return nil
}
