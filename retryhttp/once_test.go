package retryhttp_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
)

func TestNestedPostUnderClientTimeoutIsAppliedOnce(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for want, handler := range map[string]http.HandlerFunc{"deadline": stall, "503": status(503)} {
			s.play(handler).client.Timeout = 30 * time.Millisecond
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
		s, runs := newServer(t, true), 0
		s.base.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{"h2": func(_ string, conn *tls.Conn) http.RoundTripper {
			conn.Close() //nolint:errcheck // a test
			return roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if runs++; tracesHeaders {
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
	}
}

func TestOnlyPreparedBytesArrive(t *testing.T) {
	s := newServer(t, false)
	s.play(status(200), s.reading(abort), s.reading(status(200))).transport.Prepare = func(r *http.Request) error {
		if r.Body != nil {
			r.Body = io.NopCloser(bytes.NewReader(bytes.ToUpper(testkit.Must(io.ReadAll(r.Body)))))
		}
		return nil
	}
	s.expect(s.get(), "200", 1)
	req := s.request(http.MethodPut, strings.NewReader("pay"))
	req.Header.Set("Idempotency-Key", "k")
	s.expect(req, "200", 3)
	s.expectBodies("PAY", "PAY")
}

func TestCredentialDoesNotFollowARedirectToAnotherHost(t *testing.T) {
	s := newServer(t, false)
	s.base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) { // every name is the test's server
		return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
	}
	follow := func(prepare func(*http.Request), hosts ...string) (seen []string) {
		s.play(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if seen = append(seen, r.Header.Get("Authorization")+r.Header.Get("Cookie")+r.Header.Get("Other")); len(seen) < len(hosts) {
				http.Redirect(w, r, "http://"+hosts[len(seen)], http.StatusFound)
			}
		}).transport.Prepare = func(r *http.Request) error { prepare(r); return nil }
		testkit.Must(s.send(testkit.Must(http.NewRequest(http.MethodGet, "http://"+hosts[0], nil))))
		s.mu.Lock()
		defer s.mu.Unlock()
		return seen
	}

	hosts := []string{"a.test", "A.test:81", "sub.a.test", "nota.test", "b.test", "test"}
	for name, prepare := range map[string]func(*http.Request){
		"Authorization": func(r *http.Request) { r.Header.Set("Authorization", "k=v") },
		"in lower case": func(r *http.Request) { r.Header["authorization"] = []string{"k=v"} }, //nolint:staticcheck // the point
		"Cookie":        func(r *http.Request) { r.AddCookie(&http.Cookie{Name: "k", Value: "v"}) },
	} {
		testkit.Equal(t, name, follow(prepare, hosts...), []string{"k=v", "k=v", "k=v", "", "", ""})
	}
	testkit.Equal(t, "another header", follow(func(r *http.Request) { r.Header.Set("Other", "x") }, "a.test", "b.test"), []string{"x", "x"})
	testkit.Equal(t, "a credential for each host", follow(func(r *http.Request) {
		r.AddCookie(&http.Cookie{Name: "all", Value: "1"})
		r.AddCookie(&http.Cookie{Name: "for", Value: r.URL.Host})
	}, "a.test", "b.test"), []string{"all=1; for=a.test", "for=b.test"})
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

func TestUnprocessedStatusIsRetriedWhateverTheMethod(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, body := range kindsOfBody(t) {
			s.play(s.reading(status(401)), s.reading(status(429, "Retry-After", "9")), s.reading(status(503))).transport.Unprocessed = []int{401, 429}
			s.expect(s.request(http.MethodPost, body()), "503", 3)
			s.expectBodies("pay", "pay", "pay")
			testkit.Equal(t, "waits", fmt.Sprint(s.clock.Sleeps()), "[500ms 9s]")
		}
	})
}

func TestStatusPredicate(t *testing.T) {
	s := newServer(t, false)
	s.play(status(429)).with(stop.After(2), retry.On(retryhttp.Status(429), stop.After(9))).expect(s.get(), "429", 9)
	s.play(status(503), status(500)).with(retry.Unless(retryhttp.Status(500, 502))).expect(s.get(), "500", 2)
	testkit.Equal(t, "String", retryhttp.Status(500, 502).String(), "retryhttp.Status(500, 502)")
	testkit.Mentions(t, retry.Check[int](retryhttp.Status()), "retryhttp.Status(): it has nothing to look for")
	testkit.Mentions(t, retry.Check[int](retryhttp.Status(5)), "5 is not an HTTP status")
}
