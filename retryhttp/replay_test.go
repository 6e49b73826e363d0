package retryhttp_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
)

func TestIdempotentMethodsAreRetried(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		for _, method := range []string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY", ""} {
			s.play(status(503), status(200)).expect(s.request(method, nil), "200", 2)
		}
	})
	testkit.Equal(t, "a nil request", retryhttp.Idempotent(nil), false)
}

func TestPostIsSentOnceButCountsAsAFailure(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, method := range []string{"POST", "PATCH", "LOCK"} {
			for want, handler := range map[string][]http.HandlerFunc{"503": {status(503)}, "500": {status(500)}, "": {abort, reset}} {
				for _, h := range handler {
					b := breaker.New(breaker.Settings{Failures: 1})
					got, err := s.play(s.reading(h), status(200)).with(b).send(s.request(method, strings.NewReader("pay")))
					testkit.Equal(t, "response", got, want)
					testkit.Equal(t, "has an error", err != nil, want == "")
					s.expectBodies("pay")
					testkit.Is(t, s.ending, retry.ErrNotRetryable, s.attempts[0].Err)
					testkit.Equal(t, "breaker", b.State(), breaker.Open)
				}
			}
		}
	})
}

func TestPostThatOptsInIsRetried(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		for _, optIn := range []func(*http.Request){
			func(r *http.Request) { r.Header.Set("Idempotency-Key", "k") },
			func(r *http.Request) { r.Header.Set("X-Idempotency-Key", "k") },
			func(r *http.Request) { r.Header["Idempotency-Key"] = nil },
			func(*http.Request) { s.transport.Replayable = func(*http.Request) bool { return true } },
		} {
			s.play(s.reading(abort), s.reading(status(503)), s.reading(status(201)))
			req := s.request(http.MethodPost, strings.NewReader("pay"))
			optIn(req)
			s.expect(req, "201", 3)
			s.expectBodies("pay", "pay", "pay")
		}

		s.play(status(503)).transport.Replayable = func(*http.Request) bool { return false }
		s.expect(s.get(), "503", 1)
	})
}

func TestPostThatWasNeverSentIsRetried(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		body := tracked("pay")
		s.play(s.reading(status(503))).refuseDials(2)
		s.expect(s.request(http.MethodPost, body), "503", 3)
		s.expectBodies("pay")
		body.expectClosedOnce(t)
	})
}

func TestPostThatTimedOutIsRetriedOnlyIfStillDialing(t *testing.T) {
	s := newServer(t, false)
	var dials atomic.Int32
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			s.clock.Advance(time.Second)
			<-t.Context().Done()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	s.play(s.expireThen(stall)).with(retry.AttemptTimeout(time.Second))
	testkit.Is(t, s.expectError(s.request(http.MethodPost, nil), 2), retry.ErrNotRetryable, context.DeadlineExceeded)
}

func TestPostThroughAnUnknownBaseNeedsADialError(t *testing.T) {
	s := newServer(t, false)
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for err, attempts := range map[error]int{
		refused: 6, &net.OpError{Op: "proxyconnect", Err: refused}: 6,
		&net.OpError{Op: "read", Err: syscall.ECONNRESET}: 1, context.DeadlineExceeded: 1,
	} {
		s.play().transport.Base = roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, err })
		testkit.Is(t, s.expectError(s.request(http.MethodPost, nil), attempts), err)
	}

	// A Base that sends the request and then fails to dial a second host.
	s.play(abort).transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if resp, err := s.base.RoundTrip(req); err == nil {
			return resp, nil
		}
		return nil, refused
	})
	_ = s.expectError(s.request(http.MethodPost, nil), 1)
}
