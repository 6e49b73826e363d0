package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/retry"
)

// An exchange is one request and its attempts.
type exchange struct {
	transport  *Transport
	req        *http.Request // the caller's; never changed
	replayable bool
	body       requestBody // nil if there is none

	// ctx is the request's context, and also ends when Request.Cancel is closed.
	// The functions are nil if there is no such channel.
	ctx             context.Context
	cancel, unwatch func()

	// accept, if set, vets a response before the attempt timeout is stopped.
	accept func(*http.Response) error

	inDoubt   bool     // an earlier attempt may still be running on the server
	last      *sending // nil if no attempt was made, or once it is dropped
	release   func()   // ends the context of the last attempt
	bounded   bool     // that context has a timeout, or comes from a gate
	delivered bool     // the caller has the response

	first     sending // room for the first sending, which saves an allocation
	firstUsed atomic.Bool
}

// newExchange takes charge of the request's body, which finish closes.
func (t *Transport) newExchange(req *http.Request) *exchange {
	x := &exchange{transport: t, req: req, ctx: req.Context(), body: newRequestBody(req, t.maxBuffer())}
	if req.Cancel != nil { //nolint:staticcheck // http.Client still uses it
		x.watchCancel()
	}
	return x
}

// run steps call to its end.
func (x *exchange) run(call *retry.Call) {
	for call.Next() {
		ctx, disarm, release := call.Keep()
		x.release, x.bounded = release, ctx.Done() != x.ctx.Done()
		if x.mayHedge() {
			x.last = x.hedge(ctx, call.Clock())
			x.last.checkInTime(disarm)
		} else {
			x.send(ctx, func(s *sending) { x.last = s })
			x.last.checkInTime(disarm)
			x.last.checkStatus(call.Clock(), x.inDoubt)
		}

		if x.last.local {
			call.Fail(x.last.err)
		} else if call.Decide(x.last.resp, markRefused(x.last.err), x.holdForRetry) {
			x.inDoubt = x.inDoubt || x.last.leavesDoubt()
			x.last.drain(x.ctx)
			x.dropAttempt()
		}
	}
}

var (
	errMayHaveRun = errors.New("the request may have taken effect and is not replayable")
	errAbandoned  = errors.New("the client has stopped waiting")
)

// holdForRetry says why the last attempt cannot be repeated. If it can, the
// request body stays replayable until the next attempt.
func (x *exchange) holdForRetry() error {
	switch {
	case !x.replayable && !x.last.unprocessed:
		return errMayHaveRun
	case x.abandoned() != nil:
		return errAbandoned
	case x.body != nil:
		return x.body.hold()
	}
	return nil
}

// dropAttempt frees all that the last attempt holds.
func (x *exchange) dropAttempt() {
	if x.last != nil {
		x.last.drop()
	}
	if x.release != nil {
		x.release()
	}
	x.last, x.release = nil, nil
}

// result turns the ending of the call into that of RoundTrip.
func (x *exchange) result(ending error) (*http.Response, error) {
	ctxErr := x.ctx.Err()
	if x.last == nil || x.last.resp == nil || ctxErr != nil && errtree.Is(ending, ctxErr) {
		return nil, ending
	}
	x.delivered = true
	x.releaseWithBody(x.last.resp)
	return x.last.resp, nil
}

// releaseContexts ends the contexts that a delivered response lives on.
func (x *exchange) releaseContexts() {
	x.last.cancel(nil)
	x.release()
	if x.cancel != nil {
		x.cancel()
	}
}

// finish frees what the caller was not given.
func (x *exchange) finish() {
	if x.unwatch != nil {
		x.unwatch()
	}
	if !x.delivered {
		x.dropAttempt()
		if x.cancel != nil {
			x.cancel()
		}
	}
	if x.body != nil {
		x.body.finish()
	}
}

// watchCancel makes Request.Cancel end x.ctx, so that it also ends a wait.
func (x *exchange) watchCancel() {
	ctx, cancel := context.WithCancel(x.ctx)
	finished := make(chan struct{})
	x.ctx, x.cancel, x.unwatch = ctx, cancel, func() { close(finished) }
	if x.abandoned() != nil {
		return
	}
	go func() {
		select {
		case <-x.req.Cancel: //nolint:staticcheck // http.Client still uses it
			_ = x.abandoned()
		case <-finished:
		}
	}()
}

// abandoned returns an error if the caller has stopped waiting, though its
// context may not show that yet: http.Client.Timeout sets a deadline and closes
// Request.Cancel by two separate timers. If it finds that channel closed before
// any deadline, it cancels x.ctx.
func (x *exchange) abandoned() error {
	if deadline, ok := x.ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	select {
	case <-x.req.Cancel: //nolint:staticcheck // http.Client still uses it
		x.cancel()
		return context.Canceled
	default:
		return nil
	}
}
