package retry

import (
	"context"
	"errors"
	"slices"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// UnlessNested does not retry an attempt in which a call made with its context
// has failed, since that call has done the retrying, or has found it unsafe.
// Three layers of six attempts then make 6 requests, not 216. The attempt's
// error is returned as one that is not retryable; hooks and breakers still see
// a failure.
//
// It learns of the inner call through the context, not the error. So it also
// covers an error that http.Client has flattened to a string, and a 503 that
// package retryhttp has handed back. It sees calls at any depth and on any
// goroutine. An inner failure that the function chose to tolerate counts too. An
// inner call that was cancelled does not, nor one that would have gone on if this
// attempt had not run into its [AttemptTimeout].
//
// [Wrap] has no context, so there the option is invalid if given directly, and
// has no effect if inherited.
func UnlessNested() Option { return unlessNested }

var unlessNested = &flag{func(s *spec.Spec) { s.UnlessNested = true }, "retry.UnlessNested()"}

// nestedGaveUp reports whether a call inside the latest attempt has done the
// retrying. One that this attempt's own timeout cut short has not.
func (c *Call) nestedGaveUp() bool {
	hitOwnDeadline := c.nested.TimedOut() && !c.hitTimeout
	return c.nested.Failed() || hitOwnDeadline
}

// noteTimeout finds out, for enclosing calls, whether a deadline is all that
// keeps the latest attempt from being retried.
func (c *Call) noteTimeout(repeat func() error) {
	if !c.pastDeadline() || !nested.Watched(c.ctx) {
		return
	}
	// An adapter knows that a timeout may be retried even if it was not asked to do so itself.
	adapterAllows := (repeat != nil || c.repeatable) && !c.marks.Permanent && !c.marks.Aborted && !c.localFault
	mayRetry := c.retryable || adapterAllows
	if mayRetry && repeat != nil {
		obstacle := repeat()
		mayRetry = obstacle == nil || errtree.Is(obstacle, context.DeadlineExceeded)
	}
	c.onlyOutOfTime = mayRetry && !c.nested.Failed() && c.hasAttemptsLeft()
}

// hasAttemptsLeft asks the attempt limits about a failure that has yet to be counted.
func (c *Call) hasAttemptsLeft() bool {
	defer func(before counts) { c.counts = before }(c.counts)
	c.owned = slices.Clone(c.owned)
	c.addFailure(c.policy.layer.Cases, c.owner)
	var in ruleInput
	c.fillRuleInput(&in)
	return !in.stopped(func(s *spec.Stop) bool { return s.Kind == spec.AfterStop })
}

// tellEnclosingCalls reports the failure of this call to the attempts that it is part of.
func (c *Call) tellEnclosingCalls() {
	betweenAttempts := c.attempts == 0 || c.waitCompleted
	switch {
	case c.onlyOutOfTime:
		nested.TimeOut(c.ctx, max(c.marks.Hint, c.nested.Hint()))
	case betweenAttempts && c.pastDeadline():
		nested.TimeOut(c.ctx, 0)
	case betweenAttempts && c.refusedForDeadline():
		// The attempt was due and was not sent, so an enclosing call may send it.
	default:
		nested.Fail(c.ctx)
	}
}

// refusedForDeadline reports whether the call has ended because a throttle or a gate
// could not have let it through before its deadline.
func (c *Call) refusedForDeadline() bool {
	ending, ok := c.ending.(*Error) //nolint:errorlint // only the outermost error is this call's
	return ok && errtree.Is(ending.Reason, context.DeadlineExceeded)
}

func (c *Call) pastDeadline() bool {
	return errors.Is(c.ctx.Err(), context.DeadlineExceeded) || timeout.PastDeadline(c.ctx)
}
