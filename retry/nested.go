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

// UnlessNested keeps nested calls from multiplying their attempts. With this option, an
// attempt is not retried if a call that was made with the attempt's context has failed.
// That inner call has already done the retrying, or has found a retry unsafe. Three
// nested calls of six attempts each then make 6 requests, and not 216.
//
// The outer call returns the attempt's error as an error that is not retryable. Hooks
// and circuit breakers still see a failure.
//
// The outer call learns of the inner call through the context, and not through the
// error. So the option also covers an error that http.Client has turned into a string,
// and a 503 response that package retryhttp has returned. It sees calls at any depth
// and on any goroutine, even a failure that the function chose to ignore.
//
// An inner call does not count if it was cancelled. Nor does it count if it would have
// gone on, had the outer [AttemptTimeout] left it the time.
//
// A function under [Wrap] has no context. So the option is invalid if it is given to
// Wrap directly, and Wrap ignores it in a policy.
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
	adapterAllows := (repeat != nil || c.repeatable) && !c.marks.ForbidsRetry() && !c.localFault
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
