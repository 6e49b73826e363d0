package retry

import (
	"context"
	"errors"

	"github.com/retrying/retrying/internal/spec"
)

// tickets is a stack of the tickets held for one attempt: the i-th is from the
// policy's i-th breaker. Most policies need no more than the array.
type tickets struct {
	held int
	few  [4]spec.Ticket
	more []spec.Ticket
}

// take asks each breaker for a ticket, until one refuses.
func (t *tickets) take(p *Policy) error {
	for _, b := range p.layer.Breakers {
		ticket, err := b.Admit(p.clock)
		if err != nil {
			return err
		}
		if t.held < len(t.few) {
			t.few[t.held] = ticket
		} else {
			t.more = append(t.more, ticket)
		}
		t.held++
	}
	return nil
}

func (t *tickets) pop(p *Policy) (spec.Breaker, spec.Ticket) {
	t.held--
	if t.held < len(t.few) {
		return p.layer.Breakers[t.held], t.few[t.held]
	}
	return p.layer.Breakers[t.held], t.more[t.held-len(t.few)]
}

// report hands the tickets back with the outcome of the attempt.
func (t *tickets) report(c *call) {
	if c.err != nil && (c.local || c.cancelled()) {
		t.abandon(c.policy)
		return
	}
	failed := c.err != nil && (c.retryable || c.timedOut())
	for t.held > 0 {
		b, ticket := t.pop(c.policy)
		b.Report(ticket, c.policy.clock, c.info(), failed)
	}
}

// abandon hands the tickets back with no outcome.
func (t *tickets) abandon(p *Policy) {
	for t.held > 0 {
		b, ticket := t.pop(p)
		b.Abandon(ticket)
	}
}

// cancelled reports whether the caller cancelled the attempt. Under Wrap, the
// function keeps its context to itself, and only its error can tell.
func (c *call) cancelled() bool {
	if c.ctx == noContext {
		return errors.Is(c.err, context.Canceled)
	}
	return errors.Is(c.ctx.Err(), context.Canceled)
}

func (c *call) timedOut() bool {
	return c.expired || errors.Is(c.err, context.DeadlineExceeded) || errors.Is(c.ctx.Err(), context.DeadlineExceeded)
}
