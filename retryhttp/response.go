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

// drain reads what is left of body, within bounds. Its caller must close the
// body, which ends a read that has stalled. The time is real whatever the
// policy's clock, as the network is.
func drain(ctx context.Context, body io.Reader) {
	if body == http.NoBody {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyN(io.Discard, body, drainBytes+1) // one more, to reach the EOF
	}()
	timer := time.NewTimer(drainTime)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	}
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

// onClose returns body, made to call release when it is closed. The body of a
// 101 response stays writable.
func onClose(body io.ReadCloser, release func()) io.ReadCloser {
	releasing := &releasingBody{body, release}
	if w, ok := body.(io.Writer); ok {
		return &upgradedBody{releasing, w}
	}
	return releasing
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

type upgradedBody struct {
	*releasingBody
	io.Writer
}

// CloseWrite lets httputil.ReverseProxy pass a half-close on.
func (b *upgradedBody) CloseWrite() error {
	if w, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return w.CloseWrite()
	}
	return http.ErrNotSupported
}
