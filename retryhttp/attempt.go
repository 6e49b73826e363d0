package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/retrying/retrying/internal/timeout"
	"github.com/retrying/retrying/retry"
)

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
	ensureBody(resp)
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
	switch reason := x.abandoned(); {
	case errors.Is(reason, context.Canceled):
		x.local = true
	case reason != nil && !errors.Is(err, reason):
		return &timeoutError{err}
	}
	return err
}

// checkStatus returns the error that stands for a response worth retrying.
func (x *exchange) checkStatus() error {
	again, after := x.transport.classify(x.resp)
	ensureBody(x.resp) // in case Classify took it away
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
	if deadline, ok := x.req.Context().Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	select {
	case <-x.req.Cancel: //nolint:staticcheck // http.Client still uses it
		return context.Canceled
	default:
		return nil
	}
}
