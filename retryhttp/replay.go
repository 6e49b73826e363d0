package retryhttp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// Idempotent reports whether sending req twice has the effect of sending it
// once: its method is GET, HEAD, OPTIONS, TRACE, PUT, DELETE, QUERY or "", or
// it has an Idempotency-Key or X-Idempotency-Key header.
//
// As in net/http, a key with a nil value counts and is not sent:
//
//	req.Header["Idempotency-Key"] = nil
func Idempotent(req *http.Request) bool {
	if req == nil {
		return false
	}
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY":
		return true
	}
	_, key := req.Header["Idempotency-Key"]
	_, xKey := req.Header["X-Idempotency-Key"]
	return key || xKey
}

// A connectionWatch finds out whether an attempt ever had a connection. The
// error alone cannot tell: a timeout or a reset reads the same during the dial
// or the TLS handshake as after the request went out.
type connectionWatch struct {
	trace      httptrace.ClientTrace
	asked, got atomic.Bool
}

func watchConnection(ctx context.Context) (context.Context, *connectionWatch) {
	w := new(connectionWatch)
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.got.Store(true) }
	return httptrace.WithClientTrace(ctx, &w.trace), w
}

// neverSent reports whether the attempt that failed with err is sure not to
// have reached the server. For a Base that does not trace, that takes a dial error.
func (w *connectionWatch) neverSent(err error) bool {
	return !w.got.Load() && (w.asked.Load() || isDialError(err))
}

func isDialError(err error) bool {
	var op *net.OpError
	if errors.As(err, &op) && op.Op == "proxyconnect" {
		return isDialError(op.Err)
	}
	return op != nil && op.Op == "dial"
}
