package retry

import (
	"context"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/ctxkey"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/spec"
)

// enter starts an attempt, or ends the call if something refuses it.
func (c *Call) enter() {
	ctx, ending := c.admit()
	if c.phase == ended { // a callback has closed the call, and more may have been taken since
		c.release(false, c.ending)
		return
	}
	if ending != nil {
		c.finish(ending)
		return
	}
	p := c.policy
	if c.attempts == 0 {
		for _, b := range p.layer.Budgets {
			b.Earn(p.clock)
		}
	}
	c.begin()
	if c.readsClock {
		c.beforeAttempt()
	}
	if c.phase == ended {
		return
	}
	if p.layer.UnlessNested {
		c.nested = &nested.Watch{Context: ctx}
		ctx = c.nested
	}
	if p.layer.InContext {
		ctx = context.WithValue(ctx, ctxkey.Info{}, c.info())
	}
	c.limit.Start(ctx, p.clock, p.layer.AttemptTimeout.Value)
}

// admit asks all that can refuse an attempt, and returns the context that they
// give it, or else the call's error. The breakers come last, so that nothing
// waits while it holds a probe.
func (c *Call) admit() (ctx context.Context, ending error) {
	ctx, p := c.ctx, c.policy
	if ending := c.checkStart(0); ending != nil {
		return nil, ending
	}
	if len(p.layer.Throttles) > 0 || len(p.layer.Gates) > 0 {
		ctx, ending = c.passQueues()
		if ending != nil {
			return nil, ending
		}
	}
	for _, b := range p.layer.Breakers {
		admitted, ticket, err := b.Admit(ctx, p.clock)
		if err != nil {
			return nil, c.giveUp(err, "")
		}
		if c.phase == ended { // by OnChange
			b.Abandon(ticket)
			return nil, c.ending
		}
		ctx = admitted
		c.held.tickets.push(ticket)
	}
	return ctx, nil
}

// checkStart returns the call's error if the context, a drain or a time limit keeps the
// attempt from starting. The attempt has waited in throttles and gates for queued.
func (c *Call) checkStart(queued time.Duration) error {
	switch {
	case c.ctx.Err() != nil:
		return c.interrupted()
	case c.reported && c.drains().Closed(): // a drain holds back no first attempt, nor that of Policy.Step
		return c.giveUp(ErrDraining, "")
	case c.overdue(queued, 0):
		return c.outOfTime()
	}
	return nil
}

// refusedBy returns the call's error for the error of a gate, a throttle or a clock.
func (c *Call) refusedBy(err error) error {
	if cause := c.ctx.Err(); cause != nil && errtree.Is(err, cause) {
		return c.interrupted()
	}
	if errtree.Is(err, spec.ErrOutOfTime) {
		return c.outOfTime()
	}
	return c.giveUp(err, "")
}

// upcoming describes the attempt that is about to start.
func (c *Call) upcoming() attempt.Info {
	p := c.policy
	return attempt.Info{Name: p.layer.Name.Value, Rand: p.layer.Rand.Value, Number: c.number + 1, Elapsed: c.sinceStart(), LastWait: c.wait, Queued: c.queue.unreported}
}

// begin counts an attempt, and forgets all of the one before but its failure.
func (c *Call) begin() {
	c.earlier = c.failure()
	c.addAttempt()
	lastWait := c.wait
	c.outcome = outcome{}
	c.phase, c.lastWait, c.queued = running, lastWait, c.queue.unreported
}

// beforeAttempt runs the BeforeAttempt hooks, then notes when the attempt begins.
func (c *Call) beforeAttempt() {
	first := c.attempts == 1
	if !first {
		c.elapsed = c.sinceStart()
	}
	hooked := c.notify(func(h *spec.Hooks) hook { return h.BeforeAttempt })
	if first {
		c.watch.restart(c.policy.clock)
	} else if hooked {
		c.elapsed = c.sinceStart()
	}
}

// sinceStart returns the time since the first attempt began, or 0 before that.
func (c *Call) sinceStart() time.Duration {
	if c.attempts == 0 {
		return 0
	}
	return c.watch.read(c.policy.clock)
}
