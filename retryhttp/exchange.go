package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
	"github.com/retrying/retrying/retry"
)

// An exchange is one call of RoundTrip: a request and its attempts. It is the
// loop's [spec.Driver].
type exchange struct {
	transport *Transport
	req       *http.Request // the caller's; never changed
	timing    spec.Timing

	started    bool
	replayable bool
	body       requestBody // nil if there is none
	delivered  bool        // the caller has the response

	// The last attempt.
	resp   *http.Response   // nil if it got none, or once that is dropped
	limit  *timeout.Context // its context, if it has a timeout
	local  bool
	unsent bool
}

var _ spec.Driver = (*exchange)(nil)

func (x *exchange) Start(timing spec.Timing) {
	x.timing = timing
	if x.transport.Replayable != nil {
		x.replayable = x.transport.Replayable(x.req)
	} else {
		x.replayable = Idempotent(x.req)
	}
	x.body = newRequestBody(x.req, x.bufferLimit())
	x.started = true
}

func (x *exchange) bufferLimit() int64 {
	switch {
	case !x.replayable && x.transport.Prepare == nil:
		return 0 // it is repeated only if it was never sent, and so never read
	case x.transport.MaxBuffer == 0:
		return 1 << 20
	}
	return x.transport.MaxBuffer
}

// sendOnce makes one attempt.
func sendOnce(ctx context.Context, x *exchange) (*http.Response, error) {
	x.local, x.unsent = false, false
	if err := x.abandoned(); err != nil {
		x.local = true
		return nil, err
	}
	if d := x.timing.AttemptTimeout; d > 0 {
		x.limit = timeout.New(ctx, x.timing.Clock, d)
		ctx = x.limit
	}
	var watch *connectionWatch
	if !x.replayable {
		ctx, watch = watchConnection(ctx)
	}
	req, err := x.newRequest(ctx)
	if err != nil {
		x.local = true
		return nil, err
	}
	if err := x.roundTrip(req); err != nil {
		x.unsent = watch != nil && watch.neverSent(err)
		return nil, x.blame(err)
	}
	return x.resp, x.checkStatus()
}

// newRequest returns an attempt's own copy of the request.
func (x *exchange) newRequest(ctx context.Context) (*http.Request, error) {
	req := x.req.WithContext(ctx)
	if x.body != nil {
		var err error
		if req.Body, err = x.body.open(ctx); err != nil {
			return nil, err
		}
	}
	if x.transport.Prepare == nil {
		return req, nil
	}
	return x.prepare(req)
}

// prepare runs Prepare on a deep copy of shallow, whose body it closes if that
// fails or panics.
func (x *exchange) prepare(shallow *http.Request) (prepared *http.Request, err error) {
	req := shallow.Clone(shallow.Context())
	req.Trailer = shallow.Trailer // the caller fills it in while the body is read
	defer func() {
		if prepared == nil && shallow.Body != nil {
			_ = shallow.Body.Close()
		}
	}()
	if err := x.transport.Prepare(req); err != nil {
		return nil, err
	}
	return req, nil
}

// roundTrip sends req through Base, and on success leaves the response in x.resp.
func (x *exchange) roundTrip(req *http.Request) error {
	resp, err := x.transport.base().RoundTrip(req)
	if resp == nil && err == nil {
		err = errors.New("retryhttp: Base returned neither a response nor an error")
	}
	if x.limit != nil && !x.limit.Disarm() && err == nil {
		err = context.DeadlineExceeded // the headers came too late: the body cannot be read
	}
	if err != nil {
		closeBody(resp)
		return err
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if x.transport.Prepare == nil && resp.Request == req {
		resp.Request = x.req
	}
	x.resp = resp
	return nil
}

// blame returns the error to report for an error from Base, and notes whether
// it was really this side's.
func (x *exchange) blame(err error) error {
	if x.body != nil {
		if readErr := x.body.failure(); readErr != nil {
			x.local = true
			return readErr
		}
	}
	if x.pastDeadline() && !errors.Is(err, context.DeadlineExceeded) {
		return &timeoutError{err}
	}
	return err
}

// checkStatus returns the error that stands for a response worth retrying.
func (x *exchange) checkStatus() error {
	again, after := x.transport.classify(x.resp)
	if !again {
		return nil
	}
	if x.resp.Header.Get("Retry-After") != "" {
		asked, _ := RetryAfter(x.resp, x.timing.Clock.Now())
		after = max(after, asked)
	}
	return retry.Later(&StatusError{Code: x.resp.StatusCode}, after)
}

// abandoned returns an error if the caller has stopped waiting, though its
// context may not show that yet: http.Client.Timeout sets a deadline and closes
// Request.Cancel by two separate timers.
func (x *exchange) abandoned() error {
	if x.pastDeadline() {
		return context.DeadlineExceeded
	}
	select {
	case <-x.req.Cancel: //nolint:staticcheck // http.Client still uses it
		return context.Canceled
	default:
		return nil
	}
}

func (x *exchange) pastDeadline() bool {
	deadline, ok := x.req.Context().Deadline()
	return ok && time.Until(deadline) <= 0
}

func (x *exchange) Local() bool { return x.local }

func (x *exchange) Obstacle() string {
	switch {
	case !x.replayable && !x.unsent:
		return "the request may have taken effect and is not replayable"
	case x.abandoned() != nil:
		return "the client has stopped waiting"
	case x.body != nil:
		return x.body.hold()
	}
	return ""
}

func (x *exchange) Commit() {
	if x.resp != nil {
		drain(x.req.Context(), x.resp.Body)
	}
	x.dropAttempt()
}

// dropAttempt frees all that the last attempt holds.
func (x *exchange) dropAttempt() {
	if x.body != nil {
		x.body.detach()
	}
	closeBody(x.resp)
	if x.limit != nil {
		x.limit.Release()
	}
	x.resp, x.limit = nil, nil
}

// result turns the loop's ending into that of RoundTrip.
func (x *exchange) result(loopErr error) (*http.Response, error) {
	ctxErr := x.req.Context().Err()
	if x.resp == nil || ctxErr != nil && errors.Is(loopErr, ctxErr) {
		return nil, loopErr
	}
	if x.limit != nil {
		x.resp.Body = onClose(x.resp.Body, x.limit.Release)
	}
	x.delivered = true
	return x.resp, nil
}

// finish frees what the caller was not given.
func (x *exchange) finish() {
	if !x.delivered {
		x.dropAttempt()
	}
	if x.body != nil {
		x.body.finish()
	} else if !x.started && x.req.Body != nil {
		_ = x.req.Body.Close()
	}
}
