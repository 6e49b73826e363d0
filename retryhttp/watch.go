package retryhttp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/retrying/retrying/internal/netfault"
)

// A watch follows how far a sending got. The error alone cannot tell: a timeout
// or a reset reads the same during the dial as after the request went out.
type watch struct {
	trace        httptrace.ClientTrace
	sending      *sending
	bodyIsSingle bool // Base has no GetBody

	asked, got, idle     atomic.Bool // for a connection; one; one from the idle pool
	secured, unsecurable atomic.Bool // a TLS handshake succeeded; one failed
	wrote, http2         atomic.Bool // a header; one of HTTP/2. Only if it is not replayable.

	mu    sync.Mutex
	conn  net.Conn
	conns int
}

// The causes with which a watch cancels a sending.
var (
	errResendStopped = &netfault.Error{What: "retryhttp: the HTTP/2 server reset the stream or sent GOAWAY"}
	errBodySpent     = &netfault.Error{What: "retryhttp: the connection was closing"}
)

// maxConns bounds the resending that net/http does by itself, which has no bound of its own.
const maxConns = 20

func (s *sending) trace(ctx context.Context) context.Context {
	w := &watch{sending: s}
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = w.gotConn
	w.trace.TLSHandshakeDone = func(_ tls.ConnectionState, err error) {
		if err == nil {
			w.secured.Store(true)
		} else {
			w.unsecurable.Store(true)
		}
	}
	if !s.replayable {
		w.trace.WroteHeaders = func() { w.wrote.Store(true) }
		w.trace.WroteHeaderField = func(name string, _ []string) {
			w.wrote.Store(true)
			if name == ":method" {
				w.http2.Store(true)
			}
		}
	}
	s.watch = w
	return httptrace.WithClientTrace(ctx, &w.trace)
}

// gotConn stops net/http from sending the request again where it must not. Its
// HTTP/2 client looks at the context before it writes.
func (w *watch) gotConn(info httptrace.GotConnInfo) {
	w.got.Store(true)
	w.idle.Store(info.WasIdle)
	w.mu.Lock()
	w.conns++
	conns, moved := w.conns, !sameConn(w.conn, info.Conn)
	w.conn = info.Conn
	w.mu.Unlock()

	switch s := w.sending; {
	case conns == 1:
	case w.bodyIsSingle && s.bodyClosed():
		// The connection before turned out to be closing, and net/http has closed
		// the body that it is about to use.
		s.cancel(errBodySpent)
	case conns > maxConns, resendsAfterProtocolError && w.http2.Load() && moved:
		// A request with no body is resent without GetBody. On the same connection
		// that follows REFUSED_STREAM, and is safe. On another it may follow
		// PROTOCOL_ERROR, which leaves open whether the request took effect.
		s.cancel(errResendStopped)
	}
}

func sameConn(a, b net.Conn) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// mayUseHTTP2 is false where req is sure, as far as can be seen, to go out in HTTP/1.
func (x *exchange) mayUseHTTP2(req *http.Request) bool {
	if isHTTPS(req) {
		return true
	}
	base, _ := x.transport.base().(*http.Transport)
	return base != nil && base.Protocols != nil && base.Protocols.UnencryptedHTTP2()
}

func isHTTPS(req *http.Request) bool { return req.URL != nil && req.URL.Scheme == "https" }
