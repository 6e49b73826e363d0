package retry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// enterThrottles waits in each throttle until the attempt may go on to its gates.
func (c *Call) enterThrottles() (context.Context, error) {
	ctx := c.ctx
	for i, t := range c.policy.layer.Throttles {
		if t.Idle() {
			c.held.tickets.push(spec.Ticket{})
			continue
		}
		ticket := spec.Ticket{Turn: new(spec.Turn)}
		inner, waited, err := t.Enter(ctx, c.asCaller(i), ticket.Turn)
		if err := c.afterThrottle(i, waited, err); err != nil {
			t.Abandon(ticket)
			return nil, err
		}
		ctx = inner
		c.held.tickets.push(ticket)
	}
	return ctx, nil
}

// startThrottles returns at a moment when the rate limits of all throttles let the
// attempt start. It waits in one throttle and then tries the others. If another has no
// turn, it gives back the turns that it has taken, and waits in that one.
//
// Two stores cannot be asked for the same moment. So the attempt keeps a turn from one
// store while it waits for another store.
func (c *Call) startThrottles() error {
	throttles := c.policy.layer.Throttles
	next := slices.IndexFunc(throttles, func(t spec.Throttle) bool { return !t.Idle() })
	if next < 0 {
		return nil
	}
	started := make([]bool, len(throttles))
	for {
		waited, err := throttles[next].Start(c.ctx, c.asCaller(next), c.turn(next))
		if err := c.afterThrottle(next, waited, err); err != nil {
			return err
		}
		started[next] = true
		next = c.tryThrottles(started)
		if next < 0 {
			return nil
		}
		for i, t := range throttles {
			bothShared := t.Shared() && throttles[next].Shared()
			if started[i] && !bothShared {
				t.GiveBack(c.turn(i))
				started[i] = false
			}
		}
	}
}

// tryThrottles starts the attempt in the throttles that it has not started in. It
// returns the index of the first that has no turn now, or -1.
func (c *Call) tryThrottles(started []bool) int {
	for i, t := range c.policy.layer.Throttles {
		if started[i] || t.Idle() {
			continue
		}
		if !t.TryStart(c.policy.clock, c.turn(i)) {
			return i
		}
		started[i] = true
	}
	return -1
}

// turn returns the attempt's turn in a throttle. It has none yet if the throttle was
// idle when the attempt entered it.
func (c *Call) turn(throttle int) *spec.Turn {
	ticket := c.held.tickets.at(throttle)
	if ticket.Turn == nil {
		ticket.Turn = new(spec.Turn)
	}
	return ticket.Turn
}

// asCaller describes the call to one of its throttles.
func (c *Call) asCaller(throttle int) spec.Caller {
	caller := spec.Caller{Clock: c.policy.clock, Number: c.number + 1, Elapsed: c.sinceStart(), TimeLeft: c.timeLeft(), Drains: c.drains()}
	if c.queue.inThrottle != nil {
		caller.Queued = c.queue.inThrottle[throttle]
	}
	return caller
}

// afterThrottle counts the time that a throttle has held the call. It returns an error
// if the attempt cannot go on.
func (c *Call) afterThrottle(throttle int, waited time.Duration, err error) error {
	if waited > 0 {
		if c.queue.inThrottle == nil {
			c.queue.inThrottle = make([]time.Duration, len(c.policy.layer.Throttles))
		}
		c.queue.inThrottle[throttle] = sat.Add(c.queue.inThrottle[throttle], waited)
		c.queue.unreported = sat.Add(c.queue.unreported, waited)
	}
	switch {
	case c.phase == ended: // a custom clock has closed the call
		return c.ending
	case c.policy.layer.UntilDeadline && errors.Is(err, context.DeadlineExceeded):
		return cmp.Or(c.awaitDeadline(), err)
	}
	return err
}
