package retryhttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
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
		t.Run(fmt.Sprint(err), func(t *testing.T) {
			s.play().transport.Base = roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, err })
			testkit.Is(t, s.expectError(s.request(http.MethodPost, nil), attempts), err)
		})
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

func TestNestedPostUnderClientTimeoutIsAppliedOnce(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for want, handler := range map[string]http.HandlerFunc{"deadline": stall, "503": status(503)} {
			s.play(handler).client.Timeout = time.Hour
			if want == "deadline" {
				s.client.Timeout = 30 * time.Millisecond
			}
			runs := 0
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				runs++
				got, err := s.send(s.request(http.MethodPost, strings.NewReader("pay")).WithContext(ctx))
				return errors.New(fmt.Sprint(got, err))
			}, stop.After(3), retry.UnlessNested())
			testkit.Mentions(t, err, want)
			testkit.Equal(t, "runs", runs, 1)
		}
	})
}

func TestPostThroughAnotherProtocolIsSentOnce(t *testing.T) {
	for _, tracesHeaders := range []bool{true, false} {
		t.Run(fmt.Sprint(tracesHeaders), func(t *testing.T) {
			s, runs := newServer(t, true), 0
			s.base.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{"h2": func(_ string, conn *tls.Conn) http.RoundTripper {
				conn.Close() //nolint:errcheck // a test
				return roundTripFunc(func(req *http.Request) (*http.Response, error) {
					runs++
					if tracesHeaders {
						httptrace.ContextClientTrace(req.Context()).WroteHeaders()
					}
					return nil, io.ErrUnexpectedEOF
				})
			}}
			s.base = &http.Transport{TLSClientConfig: s.base.TLSClientConfig, TLSNextProto: s.base.TLSNextProto}
			s.play()
			for want := 1; want <= 2; want++ { // on a new connection, and on one from the pool
				testkit.Is(t, s.expectError(s.request(http.MethodPost, strings.NewReader("pay")), want), retry.ErrNotRetryable)
				testkit.Equal(t, "runs", runs, want)
			}
		})
	}
}

func TestConflictIsRetriedOnlyAfterAnUnknownOutcome(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		keyed := func(method string, key ...string) *http.Request {
			req := s.request(method, strings.NewReader("pay"))
			req.Header["Idempotency-Key"] = key
			return req
		}
		for _, doubtful := range []http.HandlerFunc{s.expireThen(stall), abort, status(504)} {
			s.play(doubtful, status(409), status(409), status(201)).with(retry.AttemptTimeout(time.Second)).expect(keyed("POST", "k"), "201", 4)
		}
		s.play(status(409), status(201)).expect(keyed("POST", "k"), "409", 1)
		s.play(status(503), status(409), status(201)).expect(keyed("POST", "k"), "409", 2)
		s.play(abort, status(409), status(201)).expect(keyed("PUT"), "409", 2)
		s.play(status(409), status(201)).transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if len(s.attempts) == 0 {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return s.base.RoundTrip(req)
		})
		s.expect(keyed("POST", "k"), "409", 2)
	})
}

func TestConditionalWriteThatMayHaveFailedItselfIsAnError(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, header := range []string{"If-None-Match", "If-Match", "If-Unmodified-Since"} {
			put := func() *http.Request {
				req := s.request(http.MethodPut, strings.NewReader("pay"))
				req.Header.Set(header, "*")
				return req
			}
			for _, doubtful := range []http.HandlerFunc{s.reading(abort), status(500), status(503), status(504)} {
				err := s.play(doubtful, status(412)).expectError(put(), 2)
				testkit.Mentions(t, err, "HTTP 412", "the outcome is unknown")
			}
			s.play(status(412)).expect(put(), "412", 1)
			s.play(status(429), status(412)).expect(put(), "412", 2)
		}
	})
}

func TestNetHTTPDoesNotResendWhatIsNotReplayable(t *testing.T) {
	s := newServer(t, false)
	for _, req := range []*http.Request{s.get(), s.keyed(http.MethodPost, nil), s.keyed(http.MethodPost, strings.NewReader("pay"))} {
		s.play(status(200), s.reading(abort), status(200)).transport.Replayable = func(*http.Request) bool { return false }
		s.expect(s.get(), "200", 1) // so that the next has a connection that is reused
		testkit.Is(t, s.expectError(req, 2), retry.ErrNotRetryable)
		s.mu.Lock()
		testkit.Equal(t, "requests", s.requests, 2)
		s.mu.Unlock()
	}
}

func TestEnclosingTimeoutIsRetriedOnlyIfTheRequestIsReplayable(t *testing.T) {
	bothInBubble(t, func(t *testing.T, s *server) {
		for method, want := range map[string]int{http.MethodGet: 2, http.MethodPost: 1} {
			policy := retry.MustNew(retry.Standard(), retry.AttemptTimeout(5*time.Second), retry.UnlessNested(), throttle.New(throttle.Settings{}))
			s.play(stall, status(200)).with(policy, retry.WithClock(clock.Real()))
			err := retry.Do(t.Context(), func(ctx context.Context) error {
				_, err := s.send(s.request(method, nil).WithContext(ctx))
				return err
			}, policy)
			synctest.Wait()
			testkit.Equal(t, method, fmt.Sprint(s.requests, err == nil), fmt.Sprint(want, want == 2))
		}
	})
}

func TestConditionalWriteThatNetHTTPHasRepeated(t *testing.T) {
	s := newServer(t, false)
	for want, key := range map[string][]string{"412": {"k"}, "": nil} {
		t.Run(fmt.Sprint("key ", key), func(t *testing.T) {
			s.play(status(200), abort, status(412)).expect(s.get(), "200", 1) // so that the next has a connection that is reused
			req := s.request(http.MethodPut, nil)
			req.Header["Idempotency-Key"], req.Header["If-Match"] = key, []string{`"1"`}
			got, _ := s.send(req)
			testkit.Equal(t, "response", got, want)
		})
	}
}
