package retryhttp_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

// The frames and error codes of HTTP/2 that the tests use.
const (
	dataFrame, headersFrame, rstStreamFrame, settingsFrame, goAwayFrame = 0, 1, 3, 4, 7

	protocolError, refusedStream = 1, 7
)

// frame returns an HTTP/2 frame whose payload is 32-bit words.
func frame(kind byte, stream uint32, words ...uint32) []byte {
	b := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(words)), kind, 0}, stream)
	for _, w := range words {
		b = binary.BigEndian.AppendUint32(b, w)
	}
	return b
}

// okFrame is a whole response with the status 200.
func okFrame(stream uint32) []byte {
	const endStreamAndHeaders, status200 = 5, 0x88
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, 1, headersFrame, endStreamAndHeaders}, stream), status200)
}

// listen runs serve for each connection to a loopback port, and returns its address.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { defer conn.Close(); serve(conn) }()
		}
	}()
	return listener.Addr().String()
}

// hangUp ends a connection without the reset that unread bytes would cause.
func hangUp(conn net.Conn) {
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}

// A frameServer speaks just enough HTTP/2 to read whole requests, and answers
// each with the frames that the test chooses. It hangs up after a GOAWAY.
type frameServer struct {
	*server
	addr string

	mu       sync.Mutex
	received []string
}

func newFrameServer(t *testing.T, answer func(request int, stream uint32) []byte) *frameServer {
	s := &frameServer{server: newServer(t, false)}
	s.base = &http.Transport{Protocols: new(http.Protocols)}
	s.base.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(s.base.CloseIdleConnections)
	s.play()
	s.addr = listen(t, func(conn net.Conn) {
		const preface = 24
		_, _ = io.CopyN(io.Discard, conn, preface)
		_, _ = conn.Write(frame(settingsFrame, 0))
		var body bytes.Buffer
		for head := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			kind, size := head[3], int64(binary.BigEndian.Uint32(head)>>8)
			payload := io.Discard
			if kind == dataFrame {
				payload = &body
			}
			_, _ = io.CopyN(payload, conn, size)
			if (kind != dataFrame && kind != headersFrame) || head[4]&1 == 0 {
				continue
			}
			s.mu.Lock()
			s.received = append(s.received, body.String())
			frames := answer(len(s.received), binary.BigEndian.Uint32(head[5:]))
			s.mu.Unlock()
			body.Reset()
			_, _ = conn.Write(frames)
			if frames[3] == goAwayFrame {
				hangUp(conn)
				return
			}
		}
	})
	return s
}

func (s *frameServer) request(method string, body io.Reader) *http.Request {
	req := s.server.request(method, body)
	req.URL.Host = s.addr
	return req
}

func (s *frameServer) bodies() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func TestHTTP2FramesThatEndARequestAreRetried(t *testing.T) {
	for name, tt := range map[string]struct {
		kind  byte
		words []uint32
		posts int // attempts
	}{
		"GOAWAY after the request":  {goAwayFrame, []uint32{1, 0}, 1},
		"GOAWAY before the request": {goAwayFrame, []uint32{0, 0}, 6},
		"GOAWAY with an error":      {goAwayFrame, []uint32{0, 11}, 6},
		"RST_STREAM internal error": {rstStreamFrame, []uint32{2}, 1},
		"RST_STREAM refused":        {rstStreamFrame, []uint32{refusedStream}, 6},
		"RST_STREAM cancel":         {rstStreamFrame, []uint32{8}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFrameServer(t, func(_ int, stream uint32) []byte {
				return frame(tt.kind, map[byte]uint32{rstStreamFrame: stream}[tt.kind], tt.words...)
			})
			for method, attempts := range map[string]int{http.MethodPut: 6, http.MethodPost: tt.posts} {
				s.play()
				err := s.expectError(s.request(method, tracked("net/http cannot replay this itself")), attempts)
				testkit.Mentions(t, err, map[byte]string{goAwayFrame: "GOAWAY", rstStreamFrame: "stream error"}[tt.kind])
				testkit.Equal(t, "transient", predicate.Transient().Match(err), true)
			}
		})
	}
}

// kindsOfBody make the body "pay" in each of the forms that the transport tells apart.
func kindsOfBody(t *testing.T) map[string]func() io.Reader {
	path := filepath.Join(t.TempDir(), "upload")
	testkit.Is(t, os.WriteFile(path, []byte("pay"), 0o600), nil)
	return map[string]func() io.Reader{
		"string": func() io.Reader { return strings.NewReader("pay") },
		"stream": func() io.Reader { return tracked("pay") },
		"file":   func() io.Reader { return testkit.Must(os.Open(path)) },
	}
}

func TestPostThatGetsProtocolErrorIsSentOnce(t *testing.T) {
	kinds := kindsOfBody(t)
	kinds["none"] = func() io.Reader { return nil }
	for name, body := range kinds {
		s := newFrameServer(t, func(_ int, stream uint32) []byte { return frame(rstStreamFrame, stream, protocolError) })
		testkit.Is(t, s.expectError(s.request(http.MethodPost, body()), 1), retry.ErrNotRetryable)
		testkit.Equal(t, name, len(s.bodies()), 1)

		s.play().with(stop.After(2)) // and what may be repeated is not repeated for ever
		testkit.Is(t, s.expectError(s.request(http.MethodPut, body()), 2), retry.ErrExhausted)
	}
}

func TestRequestThatWasTurnedAwayGoesOutAgainAtOnce(t *testing.T) {
	for _, refusal := range [][]byte{frame(goAwayFrame, 0, 0, 0), frame(rstStreamFrame, 1, refusedStream)} {
		for name, body := range kindsOfBody(t) {
			for _, method := range []string{http.MethodPost, http.MethodPut} {
				s := newFrameServer(t, func(n int, stream uint32) []byte {
					if n == 1 {
						return refusal
					}
					return okFrame(stream)
				})
				s.expect(s.request(method, body()), "200", 1)
				testkit.Equal(t, name, s.bodies(), []string{"pay", "pay"})
			}
		}
	}
}

func TestPostWithNoBodyIsResentAfterRefusedStream(t *testing.T) {
	s := newFrameServer(t, func(n int, stream uint32) []byte {
		if n == 1 {
			return frame(rstStreamFrame, stream, refusedStream)
		}
		return okFrame(stream)
	})
	s.expect(s.request(http.MethodPost, nil), "200", 1)
}

func TestSilentConnectionIsLeftForANewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, done, first := newPipeServer(t, true), make(chan struct{}), ""
		s.play(func(w http.ResponseWriter, r *http.Request) {
			first = r.Context().Value(connKey{}).(string)
			flush(w)
			<-done
			fmt.Fprint(w, "whole")
		}, func(w http.ResponseWriter, r *http.Request) {
			if r.Context().Value(connKey{}) == first {
				stall(w, r)
			}
		}).with(retry.AttemptTimeout(5*time.Second), retry.WithClock(clock.Real()))
		other := testkit.Must(s.client.Do(s.get()))
		s.expect(s.get(), "200", 1+3)
		close(done)
		testkit.Equal(t, "another's stream", string(testkit.Must(io.ReadAll(other.Body))), "whole")
	})
}
