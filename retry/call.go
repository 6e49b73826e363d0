package retry

import (
	"context"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/timeout"
)

// A Call is one retried call whose loop is in your hands:
//
//	call := retry.Begin(ctx, policy)
//	defer call.Close()
//	for call.Next() {
//		call.Report(work(call.Context()))
//	}
//	return call.Err()
//
// That is all that [Do] does, and every option acts in the same way. A Call is
// for one goroutine at a time, and must not be copied. The zero value is invalid.
//
// Adapters, such as those for HTTP and gRPC, also need [Call.Decide],
// [Call.Fail], [Call.Keep], [Call.Clock] and [Call.Abandon].
type Call struct {
	policy   *Policy
	ctx      context.Context // the caller's
	phase    phase
	polling  bool              // without an error predicate, no error is retried
	delivery bool              // it is one delivery of a job, under Policy.Step
	amend    func(error) error // if set, it has the last word on the call's error
	ending   error             // what the call returns, once it has ended

	counts  // of attempts and failures
	timing  // of the call as a whole
	outcome // of the latest attempt

	earlier error // the failure of the attempt before that
	queue   queueTimes
	held    permits
	limit   timeout.Limit
}

// A phase is where a [Call] is among its steps.
type phase uint8

const (
	ended   phase = iota
	ready         // no attempt has started
	running       // an attempt has started and is not reported
	decided       // a retry is certain, and OnRetry has yet to run
	waiting       // OnRetry has run
)

// Begin starts a call under the options. It makes no attempt: [Call.Next] does.
// If the options are invalid, the call has ended already, with an error that
// matches [ErrInvalidPolicy].
func Begin(ctx context.Context, opts ...Option) *Call {
	c := new(Call) // Begin is small enough to be inlined, which keeps this off the heap
	c.initFrom(ctx, opts)
	return c
}

func (c *Call) initFrom(ctx context.Context, opts []Option) {
	p, err := New(opts...)
	if err == nil && ctx == nil {
		err = p.invalid(nilContext)
	}
	if err != nil {
		c.ctx, c.ending = ctx, err
		nested.Fail(ctx)
		return
	}
	c.init(ctx, p)
	c.readsClock = true // Info can be asked at any time
}

func (c *Call) init(ctx context.Context, p *Policy) {
	c.policy, c.ctx, c.phase, c.readsClock = p, ctx, ready, p.readsClock
}

// Next waits out the pause, if one is due, and starts an attempt. It returns
// false once the call has ended, and ever after. If the attempt before has not
// been reported, Next ends the call with an error.
func (c *Call) Next() bool {
	switch c.phase {
	case running:
		c.finish(c.giveUp(errUnreported, ""))
	case decided:
		c.runOnRetry()
	}
	if c.phase == waiting {
		c.sleep()
	}
	if c.phase != ended {
		c.enter()
	}
	return c.phase == running
}

// Context returns the context of the latest attempt, or the caller's before the
// first. It is never nil.
func (c *Call) Context() context.Context {
	ctx := c.limit.Context()
	switch {
	case ctx != nil:
		return ctx
	case c.ctx != nil:
		return c.ctx
	}
	return context.Background()
}

// Report ends the attempt with its error, or nil for a success, and reports
// whether a retry is due. It runs the hooks, and does not wait.
//
// The time from here to Next counts toward the pause, so you can sit that out
// in a select of your own. Its length is Info().Wait.
//
// Report has no result to show to a result predicate, so it takes one for a
// mistake: use [Call.Decide].
func (c *Call) Report(err error) (again bool) {
	if c.phase == running && len(c.policy.layer.OnResult) > 0 {
		c.finish(c.policy.invalid(c.policy.layer.OnResult[0].String() + " needs a result, and Call.Report has none; use Call.Decide"))
	}
	if c.Decide(nil, err, nil) {
		c.runOnRetry()
	}
	if c.phase == waiting && c.wait > 0 {
		c.waitBegan = c.policy.clock.Now()
	}
	return c.phase == waiting
}

// Decide ends the attempt with its result and its error, and reports whether a
// retry is due. It is for adapters, which need more than [Call.Report] offers.
//
// If err is nil, the result predicates see result, as they would see a value of
// an interface type; [Check] tells whether they fit.
//
// If repeat is not nil, it is called when the attempt would be retried. An error
// from it says why the attempt cannot be repeated, and ends the call with
// [ErrNotRetryable]. Hooks and breakers still see the failure.
//
// Decide leaves OnRetry, and the whole pause, to Next. So when it returns true,
// you can first free what the failed attempt holds.
func (c *Call) Decide(result any, err error, repeat func() error) (again bool) {
	if c.expectReport() {
		c.record(err)
		if err == nil && len(c.policy.layer.OnResult) > 0 && c.policy.rejects(result) {
			c.reject(result)
		}
		c.conclude(repeat)
	}
	return c.phase == decided
}

// Fail ends the attempt, and the call, with a fault on this side, such as a
// request that could not be built. It says nothing about the dependency, so
// breakers and throttles are told nothing. Fail(nil) reports a success.
func (c *Call) Fail(err error) {
	if c.expectReport() {
		c.localFault = err != nil
		c.record(err)
		c.conclude(nil)
	}
}

// expectReport reports whether an attempt is running, and ends the call if not.
func (c *Call) expectReport() bool {
	if c.phase != running && c.phase != ended {
		c.finish(c.giveUp(errNoAttempt, ""))
	}
	return c.phase == running
}

// Keep returns the attempt's context for work whose result lives on after the
// attempt, such as a response body or a stream. Use it in place of
// [Call.Context].
//
// [AttemptTimeout] ends this context too, but is not its Deadline. Call disarm
// as soon as the result is there: it stops the timeout, and reports whether it
// came in time. Reporting the attempt then leaves the context alive. Call
// release when you are done with the result, or drop it.
func (c *Call) Keep() (ctx context.Context, disarm func() bool, release func()) {
	if c.phase != running {
		return c.Context(), func() bool { return false }, func() {}
	}
	return c.limit.Keep()
}

// Clock returns the policy's clock.
func (c *Call) Clock() clock.Clock {
	if c.policy == nil {
		return clock.Real()
	}
	return c.policy.clock
}

// Info describes the latest attempt. Once that is reported, Wait is the pause
// to come.
func (c *Call) Info() attempt.Info {
	if c.policy == nil {
		return attempt.Info{}
	}
	return c.info()
}

// Err returns what [Do] would return. It is never nil before the call has
// ended, so a forgotten Report cannot pass for a success.
func (c *Call) Err() error {
	switch {
	case c.phase != ended:
		return c.unfinished(errNotEnded)
	case c.policy == nil && c.ending == nil:
		return invalid("", "retry.Call{}: this is the zero value; make one with retry.Begin")
	}
	return c.ending
}

// Close ends a call that has not ended yet, with an error, and runs OnDone. It
// frees what an unreported attempt holds; that attempt counts as nothing. A retry
// that was due gives its budget token back. Any callback of the call may use it.
// On a call that has ended, it does nothing.
func (c *Call) Close() {
	if (c.phase == decided || c.phase == waiting) && c.tokenSpent {
		refund(c.policy.layer.Budgets)
	}
	if c.phase != ended {
		c.finish(c.unfinished(errClosed))
	}
}

// Abandon ends a call that has not ended yet, and does not run OnDone as
// [Call.Close] does. Defer it around a loop that only a panic can leave early, to
// behave as the decorators do.
func (c *Call) Abandon() {
	if c.phase != ended {
		c.end(c.unfinished(errClosed))
	}
}
