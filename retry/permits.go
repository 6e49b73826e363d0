package retry

import (
	"context"
	"errors"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/netfault"
	"github.com/retrying/retrying/internal/spec"
)

// permits are what an attempt has been given and must hand back. Each is taken
// off its stack before it is handed back, so that a panic cannot repeat that.
type permits struct {
	tickets stack[spec.Ticket] // one from each throttle, then one from each breaker
	dones   stack[func(attempt.Info)]
}

// popTicket returns the last ticket, and the guard that gave it.
func (c *Call) popTicket() (spec.Guard, spec.Ticket) {
	ticket := c.held.tickets.pop()
	i, p := c.held.tickets.len, c.policy
	if i < len(p.layer.Throttles) {
		return p.layer.Throttles[i], ticket
	}
	return p.layer.Breakers[i-len(p.layer.Throttles)], ticket
}

// reportToGuards hands the tickets back with the outcome of the attempt.
func (c *Call) reportToGuards() {
	if c.err != nil && (c.localFault || c.marks.Draining || c.cancelled()) {
		c.abandonTickets()
		return
	}
	var info attempt.Info
	c.describe(&info)
	info.Err = c.judgedError()
	c.returnTickets(&info, c.guardOutcome())
}

func (c *Call) guardOutcome() spec.Outcome {
	switch {
	case c.err == nil:
		return spec.Answered
	case c.progressed(), c.partlySucceeded && !c.marks.ShowsOverload():
		return spec.Progressed
	case c.retryable || c.timedOut():
		return spec.Failed
	case c.unanswered || netfault.Unanswered(c.err):
		return spec.Unanswered
	}
	return spec.Answered
}

// succeedEarly tells the guards of a success and leaves the gates, although the attempt goes on.
func (c *Call) succeedEarly() {
	info := c.info()
	if c.readsClock {
		info.Elapsed = c.sinceStart()
		info.Took = info.Elapsed - c.elapsed
	}
	c.returnTickets(&info, spec.Answered)
	c.leaveGates(info)
}

func (c *Call) returnTickets(info *attempt.Info, outcome spec.Outcome) {
	for c.held.tickets.len > 0 {
		guard, ticket := c.popTicket()
		guard.Report(ticket, c.policy.clock, *info, outcome)
	}
}

// abandonTickets hands the tickets back with no outcome.
func (c *Call) abandonTickets() {
	for c.held.tickets.len > 0 {
		guard, ticket := c.popTicket()
		guard.Abandon(ticket)
	}
}

// leaveGates runs the gates' done functions, the last first, and all of them
// even if one panics.
func (c *Call) leaveGates(info attempt.Info) {
	if c.held.dones.len > 0 {
		done := c.held.dones.pop()
		defer c.leaveGates(info)
		done(info)
	}
}

// release hands back what an attempt holds that will get no verdict. Its gates
// see cause as its error.
func (c *Call) release(started bool, cause error) {
	c.abandonTickets()
	if started && !c.reported {
		c.limit.Abandon()
	}
	if c.held.dones.len == 0 {
		return
	}
	info := c.upcoming()
	if started {
		info = c.info()
	}
	info.Err = cause
	c.leaveGates(info)
}

// cancelled reports whether the caller cancelled the attempt. Under Wrap, the
// function keeps its context to itself, and only its error can tell.
func (c *Call) cancelled() bool {
	if c.ctx == noContext {
		return errtree.Is(c.err, context.Canceled)
	}
	return errors.Is(c.ctx.Err(), context.Canceled)
}

func (c *Call) timedOut() bool {
	return c.hitTimeout || errtree.Is(c.err, context.DeadlineExceeded) || errors.Is(c.ctx.Err(), context.DeadlineExceeded)
}
