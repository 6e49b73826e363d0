package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Reading a dropped response to its end saves its connection. Past these
// bounds, a new connection is cheaper.
const (
	drainBytes = 256 << 10
	drainTime  = 100 * time.Millisecond
)

// drain reads what is left of the response, within bounds.
func (s *sending) drain(ctx context.Context) {
	if s.resp == nil || s.resp.Body == http.NoBody {
		return
	}
	body := s.resp.Body
	s.draining = !within(ctx, drainTime, func() {
		_, _ = io.CopyN(io.Discard, body, drainBytes+1) // one more, to reach the EOF
	})
}

// within runs f on a goroutine, and reports whether it finished before d passed
// and ctx ended. The time is real whatever the policy's clock, as the network is.
func within(ctx context.Context, d time.Duration, f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// ensureBody puts an empty body in place of a nil one, as http.Client does.
func ensureBody(resp *http.Response) {
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
}

func closeBody(resp *http.Response) {
	if resp != nil && resp.Body != nil {
		_ = resp.Body.Close()
	}
}

// releaseWithBody has the contexts of the last attempt end when the caller is
// done with resp. The body of a 101 response stays writable.
func (x *exchange) releaseWithBody(resp *http.Response) {
	x.last.mu.Lock()
	uploading := len(x.last.readers) > 0 // which may go on after the response has ended
	x.last.mu.Unlock()
	if resp.Body == http.NoBody && !uploading {
		x.releaseContexts()
		return
	}
	w, upgraded := resp.Body.(io.Writer)
	// Code that reads a body to its end and never closes it loses nothing under
	// net/http, so the context that we add unasked must not pile up either.
	body := &x.last.wrapper
	*body = responseBody{ReadCloser: resp.Body, exchange: x, releaseAtEOF: !uploading && !upgraded && !x.bounded}
	if resp.Body = body; upgraded {
		resp.Body = &upgradedBody{body, w}
	}
}

type responseBody struct {
	io.ReadCloser
	exchange     *exchange
	releaseAtEOF bool
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF && b.releaseAtEOF {
		b.exchange.releaseContexts()
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.exchange.releaseContexts()
	return b.ReadCloser.Close()
}

type upgradedBody struct {
	*responseBody
	io.Writer
}

// CloseWrite lets httputil.ReverseProxy pass a half-close on.
func (b *upgradedBody) CloseWrite() error {
	if w, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return w.CloseWrite()
	}
	return http.ErrNotSupported
}
