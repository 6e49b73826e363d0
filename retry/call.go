package retry

import (
	"context"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/timeout"
)

// A Call is one retried call, for which you write the loop yourself:
//
//	call := retry.Begin(ctx, policy)
//	defer call.Close()
//	for call.Next() {
//		call.Report(work(call.Context()))
//	}
//	return call.Err()
//
// This loop is all that [Do] does, so every option acts in the same way. Use a Call
// from one goroutine at a time, and do not copy it. The zero value is invalid.
//
// An adapter for a protocol, such as HTTP or gRPC, also needs [Call.Decide],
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

// Begin starts a call with the given options. The first attempt starts only with
// [Call.Next]. If the options are invalid, the call has already ended, with an error
// that matches [ErrInvalidPolicy].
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

// Next waits, if a wait is due, and then starts an attempt. It returns false once the
// call has ended. If the previous attempt has not been reported, Next ends the call
// with an error.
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

// Context returns the context of the latest attempt. Before the first attempt, it
// returns the caller's context. It never returns nil.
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

// Report ends the attempt with its error, which is nil for a success. It runs the
// hooks, and returns true if a retry is due. It does not wait.
//
// The time from Report to Next counts toward the wait. So you can do the waiting in a
// select of your own, for as long as Info().Wait says.
//
// Report has no result to show to a result predicate. If the policy has such a
// predicate, Report ends the call with an error. Use [Call.Decide] instead.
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

// Decide ends the attempt with its result and its error, and returns true if a retry is
// due. It is for adapters, which need more than [Call.Report] offers.
//
// If err is nil, the result predicates judge result, as they would judge a value of an
// interface type. [Check] tells whether they fit a given type.
//
// If repeat is not nil, Decide calls it when the attempt would be retried. An error
// from repeat says why the attempt cannot be repeated, and ends the call with
// [ErrNotRetryable]. Hooks and circuit breakers still see the attempt's failure.
//
// The OnRetry hooks and the whole wait are left to Next. So when Decide returns true,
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

// Fail ends the attempt and the call with an error of the caller's own, such as a
// request that could not be built. Such an error says nothing about the dependency, so
// circuit breakers and throttles do not count the attempt. Fail(nil) reports a success.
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

// Keep returns the attempt's context for work whose result lives on after the attempt,
// such as a response body or a stream. Use it in place of [Call.Context].
//
// [AttemptTimeout] ends this context too, but the context's Deadline method does not
// show the timeout. Call disarm as soon as the result has arrived. It stops the
// timeout, and returns false if the timeout has already fired. Reporting the attempt
// then leaves the context alive. Call release when you have finished with the result.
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

// Info describes the latest attempt. Once that attempt has been reported, the field
// Wait is the wait that comes next.
func (c *Call) Info() attempt.Info {
	if c.policy == nil {
		return attempt.Info{}
	}
	return c.info()
}

// Err returns the error that [Do] would return. Before the call has ended, Err is never
// nil, so a forgotten Report does not look like a success.
func (c *Call) Err() error {
	switch {
	case c.phase != ended:
		return c.unfinished(errNotEnded)
	case c.policy == nil && c.ending == nil:
		return invalid("", "retry.Call{}: this is the zero value; make one with retry.Begin")
	}
	return c.ending
}

// Close ends the call with an error and runs the OnDone hooks. If the call has already
// ended, Close does nothing. Any callback of the call may call Close.
//
// An attempt that has not been reported is not counted, and all that it holds is freed.
// If a retry was due, its token goes back to the budget.
func (c *Call) Close() {
	if (c.phase == decided || c.phase == waiting) && c.tokenSpent {
		refund(c.policy.layer.Budgets)
	}
	if c.phase != ended {
		c.finish(c.unfinished(errClosed))
	}
}

// Abandon is like [Call.Close], but does not run the OnDone hooks. Defer it around a
// loop that only a panic can leave early. The loop then treats a panic as the
// decorators do.
func (c *Call) Abandon() {
	if c.phase != ended {
		c.end(c.unfinished(errClosed))
	}
}
