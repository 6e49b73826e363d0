package retry

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/marks"
	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// An outcome is what is known of the latest attempt.
type outcome struct {
	err    error
	result any // a rejected result, if anyone will look at it
	verdict

	lastWait, queued, took, wait time.Duration
	nested                       *nested.Watch // nil without UnlessNested

	reported          bool // it has ended
	partlySucceeded   bool // it is a batch in which some item succeeded
	localFault        bool // its error arose on this side, and says nothing about the dependency
	hitTimeout        bool // it ran into its AttemptTimeout
	failedAfterCancel bool // it is a retry that failed after the caller's context had ended
	tokenSpent        bool // the budgets have paid for the retry after it
	waitCompleted     bool // the wait after it ran to its end
	onlyOutOfTime     bool // it would be retried but for the caller's deadline

	unanswered, repeatable bool // as in a spec.Annotated
}

// A verdict is what a policy makes of an error.
type verdict struct {
	marks     marks.Set
	retryable bool
	owner     int // the place of the On that owns the error, from 1; 0 if none does
}

// judge fills in v with the verdict on err. If polling, an error is retried only
// if something asks for that.
func (v *verdict) judge(l *spec.Layer, err error, polling bool) {
	v.marks.Add(err)
	if v.marks.Final() || spec.AnyMatches(l.Unless, err) {
		return
	}
	v.owner = 1 + slices.IndexFunc(l.Cases, func(c *spec.Case) bool { return c.When.Match(err) })
	retriesAll := len(l.OnError) == 0 && !polling
	v.retryable = v.owner > 0 || v.marks.Later || retriesAll || spec.AnyMatches(l.OnError, err)
}

// record ends the attempt, and notes its error and the verdict on that.
func (c *Call) record(err error) {
	c.reported, c.hitTimeout = true, c.limit.Finish()
	if c.readsClock {
		began := c.elapsed
		c.elapsed = c.sinceStart()
		c.took = c.elapsed - began
	}
	if a, ok := err.(*spec.Annotated); ok { //nolint:errorlint // an adapter puts it outermost
		err, c.marks.Overloaded, c.unanswered, c.repeatable = a.Err, a.Overloaded, a.Unanswered, a.Repeatable
	}
	if err == nil {
		return
	}
	c.setError(err)
	if !c.localFault {
		c.judge(c.policy.layer, c.judgedError(), c.polling)
		c.localFault = c.marks.Invalid
	}
}

// setError notes the error of the attempt.
func (c *Call) setError(err error) {
	c.err = err
	c.failedAfterCancel = c.earlier != nil && (c.ctx.Err() != nil || timeout.PastDeadline(c.ctx))
}

// reject notes that a result predicate has rejected the attempt's result.
func (c *Call) reject(result any) { c.retryable, c.result = true, result }

// judgedError returns the attempt's error as predicates and guards see it.
func (c *Call) judgedError() error { return c.showTimeout(c.err) }

// showTimeout returns an error of the attempt in a form that matches its timeout, if it ran into that.
func (c *Call) showTimeout(err error) error {
	if c.hidesTimeout(err) {
		return &timeout.Error{Err: err}
	}
	return err
}

// hidesTimeout reports whether the attempt failed after its timeout with an
// error that does not match it. Many drivers use words of their own.
func (c *Call) hidesTimeout(err error) bool {
	return c.hitTimeout && err != nil && !errtree.Is(err, context.DeadlineExceeded)
}

// conclude tells the verdict to all who wait for it. Then it ends the call, or
// leaves it decided on a retry.
func (c *Call) conclude(repeat func() error) {
	if c.held.tickets.len > 0 {
		c.reportToGuards()
	}
	hooked := c.notify(func(h *spec.Hooks) hook { return h.AfterAttempt })
	if c.held.dones.len > 0 {
		c.leaveGates(c.info())
		hooked = true
	}
	if c.phase == ended { // a callback has closed the call
		return
	}
	if c.err != nil {
		c.noteTimeout(repeat)
	}
	if !c.retryable {
		c.finish(c.notRetryable())
		return
	}
	if hooked {
		c.elapsed = c.sinceStart()
	}
	if ending := c.schedule(repeat); ending != nil {
		c.finish(ending)
	} else if c.phase == running { // unless a callback has closed the call
		c.phase = decided
	}
}

// progressed reports whether the attempt got far enough to count as the first.
func (c *Call) progressed() bool {
	resetAfter := c.policy.layer.ResetAfter.Value
	ranLongEnough := resetAfter > 0 && c.took >= resetAfter
	return c.marks.Progress || ranLongEnough
}

// failure returns what was wrong with the latest attempt, or nil.
func (c *Call) failure() error {
	if c.err == nil && c.retryable {
		return ErrRejected
	}
	return c.err
}

func (c *Call) info() (info attempt.Info) {
	c.describe(&info)
	return info
}

// describe fills in info for the latest attempt. An Info is large enough that a
// copy of it shows in the cost of a retry.
func (c *Call) describe(info *attempt.Info) {
	info.Name, info.Rand = c.policy.layer.Name.Value, c.policy.layer.Rand.Value
	info.Number, info.Elapsed, info.Took = c.number, c.elapsed, c.took
	info.Err, info.Result, info.Retryable, info.Hint = c.err, c.result, c.retryable, c.marks.Hint
	info.LastWait, info.Wait = c.lastWait, c.wait
	info.Overloaded, info.Queued = c.marks.ShowsOverload(), c.queued
}
