package retryhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/netfault"
	"github.com/retrying/retrying/internal/timeout"
)

// A sending is one call of Base. An attempt has one, unless it is hedged or
// meets a connection that is closing.
type sending struct {
	*exchange
	ctx    context.Context
	cancel context.CancelCauseFunc
	copied http.Request  // room for the sending's own request
	sent   *http.Request // nil until it is handed to Base
	watch  *watch        // nil if it is not traced

	mu      sync.Mutex // net/http may ask for another body from any goroutine
	readers []watchedReader
	bodyErr error // of GetBody

	resp        *http.Response
	err         error
	local       bool // err arose on this side
	unprocessed bool // the server is known to have done nothing
	refusal     netfault.Refusal
	draining    bool // a read of the response body may be blocked

	wrapper responseBody // room for what the caller reads
}

// maxResends bounds how often one attempt moves on from a connection that is closing.
const maxResends = 10

// send makes the request. It shows each sending to begin before it runs, so that
// the last one can be dropped after a panic too.
//
// Servers retire connections as a matter of routine, and that should cost
// neither a wait nor a mark against them. So, as in net/http, a request that was
// turned away unprocessed goes out again at once.
func (x *exchange) send(ctx context.Context, begin func(*sending)) {
	for resends := 0; ; resends++ {
		s := x.newSending(ctx)
		begin(s)
		s.run()
		again := s.refusal == netfault.Retiring && resends < maxResends || s.refusal == netfault.StreamRefused && resends == 0
		if !again || x.body != nil && x.body.hold() != nil {
			return
		}
		s.drop()
	}
}

func (x *exchange) newSending(ctx context.Context) *sending {
	s := &x.first
	if x.firstUsed.Swap(true) {
		s = new(sending)
	}
	s.exchange = x
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// run sends the request once, and sets resp or err.
func (s *sending) run() {
	req, err := s.newRequest()
	if err != nil {
		s.err, s.local = err, true
		return
	}
	s.sent = req
	resp, err := s.transport.base().RoundTrip(req)
	if resp == nil && err == nil {
		err = errors.New("retryhttp: Base returned neither a response nor an error")
	}
	if err != nil {
		closeBody(resp)
		s.blame(err)
		return
	}

	ensureBody(resp)
	switch {
	case s.transport.Prepare == nil && resp.Request == req:
		resp.Request = s.req
	case s.transport.Prepare != nil && resp.Request == nil:
		resp.Request = req // after a redirect, it tells which credentials were sent
	}
	s.resp = resp
	if s.accept != nil {
		if err := s.accept(resp); err != nil {
			s.fail(err)
		}
	}
}

// newRequest returns the sending's own copy of the request.
func (s *sending) newRequest() (*http.Request, error) {
	if err := s.abandoned(); err != nil {
		return nil, err
	}
	ctx := s.ctx
	if !s.replayable || s.mayUseHTTP2(s.req) {
		ctx = s.trace(ctx)
	}
	s.copied = *s.req.WithContext(ctx)
	req := &s.copied
	if s.body != nil {
		var err error
		if req.Body, err = s.openBody(); err != nil {
			return nil, err
		}
	}

	body := req.Body
	if s.transport.Prepare != nil {
		var err error
		if req, err = s.transport.prepare(req); err != nil {
			return nil, err
		}
	}
	if req.GetBody != nil && req.Body != nil && req.Body != http.NoBody {
		// With GetBody, net/http sends a request again by itself. It must not do
		// so with other bytes than Prepare chose, or where that could be unsafe.
		req.GetBody = nil
		if req.Body == body && s.req.GetBody != nil && (s.replayable || !s.mayUseHTTP2(req)) {
			req.GetBody = s.reopenBody
		}
	}
	if s.watch != nil {
		s.watch.bodyIsSingle = req.GetBody == nil
	}
	return req, nil
}

func (s *sending) openBody() (io.ReadCloser, error) {
	reader, err := s.body.open(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.bodyErr = err
		return nil, err
	}
	if watched, ok := reader.(watchedReader); ok {
		s.readers = append(s.readers, watched)
	}
	return reader, nil
}

// reopenBody is the GetBody that Base gets.
func (s *sending) reopenBody() (io.ReadCloser, error) {
	if !s.replayable && s.watch.http2.Load() {
		return nil, errResendStopped
	}
	return s.openBody()
}

// bodyFailure returns the error of the caller's body, if it is known to have failed.
func (s *sending) bodyFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.readers {
		if err := r.failure(); err != nil {
			return err
		}
	}
	return s.bodyErr
}

// bodyClosed reports whether Base has closed the first reader that it was given.
func (s *sending) bodyClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.readers) > 0 && s.readers[0].isClosed()
}

// blame notes an error from Base, and what can be told from where it arose.
func (s *sending) blame(err error) {
	s.err = err
	if readErr := s.bodyFailure(); readErr != nil {
		s.err, s.local = readErr, true
		return
	}
	switch reason := s.abandoned(); {
	case errors.Is(reason, context.Canceled):
		s.local = true
	case reason != nil && !errtree.Is(err, reason):
		s.err = &timeout.Error{Err: &netfault.Error{What: reason.Error(), Err: err}} // it may say only "request canceled"
	default:
		s.diagnose()
	}
}

// checkInTime stops the attempt timeout. A response that came as it fired
// counts as none, since its body cannot be read.
func (s *sending) checkInTime(disarm func() bool) {
	if !disarm() && s.resp != nil {
		s.fail(context.DeadlineExceeded)
	}
}

// fail puts err in the place of the response.
func (s *sending) fail(err error) {
	s.drop()
	s.err, s.unprocessed = err, false
}

// drop frees all that the sending holds. Cancelling comes first, since closing
// some bodies waits for a read that has stalled.
func (s *sending) drop() {
	s.cancel(nil)
	s.mu.Lock()
	readers := s.readers
	s.mu.Unlock()
	for _, r := range readers {
		if stream, ok := r.(*streamReader); ok {
			_ = stream.Close()
		}
	}
	if s.draining {
		go closeBody(s.resp)
	} else {
		closeBody(s.resp)
	}
	s.resp = nil
}
