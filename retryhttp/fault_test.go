package retryhttp_test

import (
	"bytes"
	"context"
	"encoding/binary"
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

// frame returns an HTTP/2 frame whose payload is 32-bit words.
func frame(kind byte, stream uint32, words ...uint32) []byte {
	b := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(words)), kind, 0}, stream)
	for _, w := range words {
		b = binary.BigEndian.AppendUint32(b, w)
	}
	return b
}

// answerWithFrames speaks just enough HTTP/2 to read one request, which ends
// with the END_STREAM flag, then writes answer and hangs up.
func answerWithFrames(conn net.Conn, answer []byte) {
	defer conn.Close()
	const preface, data, headers, settings = 24, 0, 1, 4
	_, _ = io.CopyN(io.Discard, conn, preface)
	_, _ = conn.Write(frame(settings, 0))
	for head := make([]byte, 9); ; {
		if _, err := io.ReadFull(conn, head); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
		if (head[3] == data || head[3] == headers) && head[4]&1 != 0 {
			break
		}
	}
	_, _ = conn.Write(answer)
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}

func TestHTTP2FramesThatEndARequestAreRetried(t *testing.T) {
	const rstStream, goAway = 3, 7
	for name, answer := range map[string][]byte{
		"GOAWAY after the request":  frame(goAway, 0, 1, 0),
		"GOAWAY before the request": frame(goAway, 0, 0, 0),
		"GOAWAY with an error":      frame(goAway, 0, 0, 11),
		"RST_STREAM internal error": frame(rstStream, 1, 2),
		"RST_STREAM refused":        frame(rstStream, 1, 7),
		"RST_STREAM cancel":         frame(rstStream, 1, 8),
	} {
		t.Run(name, func(t *testing.T) {
			listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
			defer listener.Close()
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					go answerWithFrames(conn, answer)
				}
			}()

			s := newServer(t, false)
			s.base = &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
			s.base.Protocols.SetUnencryptedHTTP2(true)
			for method, attempts := range map[string]int{http.MethodPut: 6, http.MethodPost: 1} {
				req := s.play().request(method, tracked("net/http cannot replay this itself"))
				req.URL.Host = listener.Addr().String()
				err := s.expectError(req, attempts)
				testkit.Mentions(t, err, map[bool]string{true: "GOAWAY", false: "stream error"}[answer[3] == goAway])
			}
		})
	}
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
		req := s.play().get()
		spoil(req)
		err := s.expectError(req, 1)
		testkit.Mentions(t, err, want)
		testkit.Same(t, errors.Unwrap(err), s.attempts[0].Err)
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
