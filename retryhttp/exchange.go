package retryhttp

import (
	"errors"
	"net/http"

	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// An exchange is one call of RoundTrip: a request and its attempts. It is the
// loop's [spec.Driver].
type exchange struct {
	transport *Transport
	req       *http.Request // the caller's; never changed
	timing    spec.Timing

	replayable bool
	body       requestBody // nil before Start, and if there is none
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
	} else if x.req.Body != nil { // no attempt was started, or it is http.NoBody
		_ = x.req.Body.Close()
	}
}
