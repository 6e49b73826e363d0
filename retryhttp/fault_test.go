package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

func TestNetworkFaultsAreRetried(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		dropAll := func(http.ResponseWriter, *http.Request) { s.CloseClientConnections() }
		for _, fault := range []http.HandlerFunc{abort, reset, dropAll} {
			s.play(fault, status(200)).expect(s.get(), "200", 2)
		}

		s.play(status(200)).refuseDials(2)
		s.expect(s.get(), "200", 3)

		s.play(status(200)).refuseDials(6)
		testkit.Is(t, s.expectError(s.get(), 6), retry.ErrExhausted)
	})
}

func TestTimeoutOfBaseIsRetried(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		s.base.ResponseHeaderTimeout = 20 * time.Millisecond
		err := s.play(stall).with(stop.After(2)).expectError(s.get(), 2)
		testkit.Equal(t, "Timeout", os.IsTimeout(err), true)
	})
}

// answerNoSuchHost is a DNS server on one end of a pipe.
func answerNoSuchHost(conn net.Conn) {
	defer conn.Close()
	message := make([]byte, 512)
	n, _ := conn.Read(message)
	const flags = 4 // after the length and the ID
	message[flags], message[flags+1] = 0x85, 0x83
	_, _ = conn.Write(message[:n])
}

func TestHopelessErrorsComeBackAsTheyAre(t *testing.T) {
	s := newServer(t, true)
	unknownHosts := &http.Transport{DialContext: (&net.Dialer{Resolver: &net.Resolver{
		PreferGo: true,
		Dial: func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go answerNoSuchHost(server)
			return client, nil
		},
	}}).DialContext}
	for want, spoil := range map[string]func(*http.Request){
		"certificate":                 func(*http.Request) { s.transport.Base = new(http.Transport) },
		"unsupported protocol scheme": func(r *http.Request) { r.URL.Scheme = "ftp" },
		"invalid header":              func(r *http.Request) { r.Header.Set("X", "a\nb") },
		"invalid port":                func(r *http.Request) { r.URL.Host = "127.0.0.1:99999" },
		"no such host":                func(r *http.Request) { s.transport.Base, r.URL.Host = unknownHosts, "nowhere.invalid." },
	} {
		t.Run(want, func(t *testing.T) {
			req := s.play().get()
			spoil(req)
			err := s.expectError(req, 1)
			testkit.Mentions(t, err, want)
			testkit.Same(t, errors.Unwrap(err), s.attempts[0].Err)
		})
	}
}

func TestLocalErrorsTellABreakerNothing(t *testing.T) {
	// Each follows one 503, and looks like a network fault.
	local := fmt.Errorf("token service: %w", io.ErrUnexpectedEOF)
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, spoil := range []func(*http.Request){
			func(r *http.Request) { r.GetBody = func() (io.ReadCloser, error) { return nil, local } },
			func(r *http.Request) {
				r.GetBody = func() (io.ReadCloser, error) { return &trackedBody{Reader: iotest.ErrReader(local)}, nil }
			},
			func(*http.Request) {
				s.transport.Prepare = func(*http.Request) error { return []error{nil, local, nil}[len(s.attempts)] }
			},
		} {
			b := breaker.New(breaker.Settings{Failures: 2})
			req := s.play(s.reading(status(503))).with(b).request(http.MethodPut, strings.NewReader("x"))
			spoil(req)
			testkit.Same(t, errors.Unwrap(s.expectError(req, 2)), local)
			testkit.Equal(t, "breaker, had it seen a failure", b.State(), breaker.Closed)
			s.expect(s.get(), "503", 3)
			testkit.Equal(t, "breaker, had it seen a success", b.State(), breaker.Open)
		}
	})
}

func TestSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, logging := range []bool{false, true} {
			logged.Reset()
			s.play(status(503, "Set-Cookie", "id=secret"), abort)
			if logging {
				s.with(observe.Log(nil))
			}
			req := s.get()
			req.URL.User, req.URL.RawQuery = url.UserPassword("user", "secret"), "token=secret"
			req.Header.Set("Cookie", "id=secret")
			_, err := s.transport.RoundTrip(req)
			testkit.Is(t, err, retry.ErrExhausted)
			testkit.Equal(t, "logged anything", logged.Len() > 0, logging)
			if text := fmt.Sprintf("%+v\n%s", err, &logged); strings.Contains(text, "secret") {
				t.Errorf("a secret leaked:\n%s", text)
			}
		}
	})
}

func TestProbeThatGetsNoAnswerDoesNotCloseABreaker(t *testing.T) {
	s := newServer(t, true)
	for _, base := range []http.RoundTripper{new(http.Transport), roundTripFunc(func(*http.Request) (*http.Response, error) {
		return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
	})} {
		b := breaker.New(breaker.Settings{Failures: 1, Cooldown: time.Minute})
		s.play(status(503)).with(b, stop.After(1)).expect(s.get(), "503", 1)
		s.clock.Advance(time.Minute)
		s.transport.Base = base // the first does not trust the certificate
		_ = s.expectError(s.get(), 2)
		testkit.Equal(t, "state", b.State(), breaker.HalfOpen)
		s.transport.Base = s.base
		s.expect(s.get(), "503", 3)
	}
}
