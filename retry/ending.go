package retry

import (
	"context"
	"errors"
	"fmt"
)

// end runs OnDone and returns err, the error of the whole call.
func (c *call) end(err error) error {
	if len(c.policy.onDone) == 0 {
		return err
	}
	if c.attempts > 0 {
		c.readClock()
	}
	if !c.slept {
		c.wait = 0
	}
	for _, h := range c.policy.onDone {
		h(c.ctx, c.info(), err)
	}
	return err
}

// notRetryable returns the error for an attempt that needs or gets no retry.
func (c *call) notRetryable() error {
	if c.err == nil {
		return nil
	}
	if c.errorForm() == DetailedErrors {
		return c.giveUp(ErrNotRetryable, "")
	}
	return settle(c.err)
}

// exhausted returns the error for a call that has reached a limit.
func (c *call) exhausted(detail string) error {
	if c.errorForm() == BareErrors && c.err != nil {
		return c.err
	}
	return c.giveUp(ErrExhausted, detail)
}

// interrupted returns the error for a call whose context has ended.
func (c *call) interrupted() error {
	reason := c.ctx.Err()
	if cause := context.Cause(c.ctx); errors.Is(cause, reason) {
		reason = cause
	} else if cause != nil {
		reason = fmt.Errorf("%w: %w", reason, cause)
	}
	return c.giveUp(reason, "")
}

// sleepFailed returns the error for a call whose clock's Sleep returned err.
func (c *call) sleepFailed(err error) error {
	if c.ctx.Err() == nil { // a custom clock has a reason of its own
		return c.giveUp(err, "")
	}
	return c.interrupted()
}

func (c *call) giveUp(reason error, detail string) error {
	e := &Error{Name: c.policy.layer.Name.Value, Attempts: c.attempts, Waited: c.waited, Reason: reason, detail: detail}
	if c.err != nil {
		e.Last = settle(c.err)
	} else if c.attempts > 0 {
		e.Last = ErrRejected
	}
	return e
}

func (c *call) errorForm() ErrorForm { return ErrorForm(c.policy.layer.ErrorForm.Value) }
