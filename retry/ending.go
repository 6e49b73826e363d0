package retry

import (
	"context"
	"fmt"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/marks"
)

// The reasons for a call that was not stepped to its end.
var (
	errUnreported = errtree.Named("misused", "Next came before the attempt was reported; call Report after each attempt")
	errNoAttempt  = errtree.Named("misused", "no attempt was running; call Report once after each Next")
	errNotEnded   = errtree.Named("misused", "the call has not ended; call Report after each attempt, and Next until it returns false")
	errClosed     = errtree.Named("closed", "the call was left before it had ended")
)

// finish ends the call with err, and runs OnDone.
func (c *Call) finish(err error) {
	if c.phase == ended { // a hook has closed it
		return
	}
	if c.amend != nil {
		err = c.amend(err)
	}
	c.end(err)
	if err != nil && (c.attempts == 0 || c.failure() != nil) {
		c.tellEnclosingCalls()
	}
	if len(c.policy.layer.Hooks) > 0 {
		c.runOnDone(err)
	}
}

// end ends the call with err, and frees all that it holds.
func (c *Call) end(err error) {
	started := c.phase == running
	c.phase, c.ending = ended, err
	unreported := started && !c.reported
	if c.held.tickets.len > 0 || c.held.dones.len > 0 || unreported {
		c.release(started, err)
	}
	if !c.waitCompleted {
		c.wait = 0
	}
}

// notRetryable returns the error for an attempt that needs or gets no retry.
func (c *Call) notRetryable() error {
	switch {
	case c.failure() == nil:
		return nil
	case c.failedAfterCancel && !c.marks.ForbidsRetry() && c.ctx.Err() != nil && errtree.Is(c.err, c.ctx.Err()):
		return c.interrupted() // the context's error alone would hide the failures before it
	case c.err == nil || c.policy.errorForm() == DetailedErrors:
		return c.giveUp(ErrNotRetryable, "")
	}
	return stripMarks(c.err)
}

// exhausted returns the error for a call that has reached a limit.
func (c *Call) exhausted(timeLimit bool, detail string) error {
	if c.policy.errorForm() == BareErrors && c.err != nil {
		return stripMarks(c.err)
	}
	e := c.giveUp(ErrExhausted, detail)
	e.timeLimit = timeLimit
	return e
}

// outOfTime returns the error for a call that a time limit denies its next attempt.
func (c *Call) outOfTime() error { return c.exhausted(true, "") }

// interrupted returns the error for a call whose context has ended.
func (c *Call) interrupted() error {
	reason := c.ctx.Err()
	if cause := context.Cause(c.ctx); errtree.Is(cause, reason) {
		reason = cause
	} else if cause != nil {
		reason = fmt.Errorf("%w: %w", reason, cause)
	}
	return c.giveUp(reason, "")
}

// unfinished returns the error for a call that its user has stopped stepping.
func (c *Call) unfinished(reason error) error {
	if c.phase != running && c.ctx.Err() != nil {
		return c.interrupted()
	}
	return c.giveUp(reason, "")
}

func (c *Call) giveUp(reason error, detail string) *Error {
	e := &Error{
		Name: c.policy.layer.Name.Value, Attempts: c.attempts, Waited: c.waited, Reason: reason, Last: stripMarks(c.failure()),
		detail: detail, hitTimeout: c.hidesTimeout(c.err), callEnd: marks.EndOfCall(c.marks.Overloaded),
	}
	if c.failedAfterCancel && errtree.Message(c.earlier) != errtree.Message(c.err) {
		e.Earlier = stripMarks(c.earlier)
	}
	return e
}
