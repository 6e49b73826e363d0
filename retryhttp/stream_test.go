package retryhttp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

func TestStreamIsReplayedWhileItFits(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, tt := range []struct {
			limit          int64
			size, attempts int
		}{{100, 100, 2}, {100, 101, 1}, {0, 1 << 20, 2}, {0, 1<<20 + 1, 1}} {
			text := randomText(tt.size)
			body := tracked(text)
			s.play(s.reading(reply(503, "down"))).with(stop.After(2)).transport.MaxBuffer = tt.limit
			s.expect(s.request(http.MethodPut, body), "503 down", tt.attempts)
			s.expectBodies(slices.Repeat([]string{text}, tt.attempts)...)
			body.expectClosedOnce(t)
		}
		testkit.Is(t, s.ending, retry.ErrNotRetryable)
		testkit.Mentions(t, s.ending, "MaxBuffer")
	})
}

// The first attempt ends while its read of the source is blocked. What that
// read gets later must reach the second, along with more than MaxBuffer keeps.
func TestStreamGoesOnFromWhereItStalled(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		early := func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
			flush(w)
		}
		for _, ending := range []http.HandlerFunc{early, s.expireThen(stall)} {
			r, w := io.Pipe()
			rest := randomText(100_000)
			go func() { _, _ = io.WriteString(w, "head") }()
			s.play(func(rw http.ResponseWriter, req *http.Request) {
				_, _ = io.ReadFull(req.Body, make([]byte, 4))
				ending(rw, req)
			}, func(rw http.ResponseWriter, req *http.Request) {
				go func() { _, _ = io.WriteString(w, rest); _ = w.Close() }()
				s.reading(status(200))(rw, req)
			}).with(retry.AttemptTimeout(time.Second)).transport.MaxBuffer = 10
			s.expect(s.request(http.MethodPut, r), "200", 2)
			s.expectBodies("head" + rest)
		}
	})
}

// Base reads on, past MaxBuffer, between the verdict and the retry.
func TestStreamStaysWholeWhileARetryIsDecided(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, resume := randomText(1000), make(chan struct{})
		var bodies []string
		var early []byte
		transport := &retryhttp.Transport{
			MaxBuffer: 100,
			Options:   []retry.Option{wait.Func(func(attempt.Info) time.Duration { close(resume); synctest.Wait(); return 0 })},
			Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				bodies = append(bodies, "")
				if len(bodies) == 1 {
					go func() { <-resume; early, _ = io.ReadAll(iotest.OneByteReader(req.Body)) }()
					return nil, io.EOF
				}
				bodies[1] = string(testkit.Must(io.ReadAll(req.Body)))
				return &http.Response{StatusCode: 200}, req.Body.Close()
			}),
		}
		_, err := transport.RoundTrip(testkit.Must(http.NewRequest(http.MethodPut, "http://localhost", tracked(text))))
		synctest.Wait()
		testkit.Is(t, err, nil)
		testkit.Equal(t, "the second attempt is whole", bodies[1] == text, true)
		testkit.Equal(t, "bytes that the first got", len(early), 101)
	})
}

func TestDuplexKeepsWorking(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		s.play(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w)
			for lines := bufio.NewScanner(r.Body); lines.Scan(); flush(w) {
				fmt.Fprintln(w, strings.ToUpper(lines.Text()))
			}
		}).with(retry.AttemptTimeout(time.Second))
		r, w := io.Pipe()
		resp := testkit.Must(s.client.Do(s.request(http.MethodPut, r)))
		defer resp.Body.Close()
		replies := bufio.NewReader(resp.Body)
		for _, line := range []string{"ping\n", "pong\n"} {
			testkit.Must(io.WriteString(w, line))
			testkit.Equal(t, "reply", testkit.Must(replies.ReadString('\n')), strings.ToUpper(line))
		}
		testkit.Is(t, w.Close(), nil)
	})
}

// zeros is an endless body that notes the largest heap it has seen.
type zeros struct {
	read int
	heap atomic.Int64
}

func (z *zeros) Read(p []byte) (int, error) {
	const every = 32 << 20
	if z.read/every != (z.read+len(p))/every {
		z.heap.Store(max(z.heap.Load(), testkit.Heap()))
	}
	z.read += len(p)
	clear(p)
	return len(p), nil
}

func TestHugeStreamIsSentOnceInLittleMemory(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		const size = 256 << 20
		s.play(func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			reply(503, fmt.Sprint(n))(w, r)
		})
		before, source := testkit.Heap(), new(zeros)
		s.expect(s.request(http.MethodPut, io.LimitReader(source, size)), fmt.Sprint("503 ", size), 1)
		extra := source.heap.Load() - before
		t.Logf("extra heap: %d KiB", extra>>10)
		if extra > 16<<20 {
			t.Errorf("the heap grew by %d MiB", extra>>20)
		}
	})
}

func TestStreamThatFailsIsNotRetried(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		body := &trackedBody{Reader: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))}
		err := s.play(s.reading(status(200))).expectError(s.request(http.MethodPut, body), 1)
		testkit.Same(t, errors.Unwrap(err), io.ErrUnexpectedEOF)
		body.expectClosedOnce(t)
	})
}

func TestStreamThatFailedIsNotRetriedAfterAResponse(t *testing.T) {
	s := newServer(t, false)
	s.play().transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		n, err := req.Body.Read(nil)
		testkit.Equal(t, "an empty read leaves the source alone", fmt.Sprint(n, err), "0 <nil>")
		_, _ = io.ReadAll(req.Body)
		return &http.Response{StatusCode: 503}, req.Body.Close()
	})
	s.expect(s.request(http.MethodPut, iotest.ErrReader(errLocal)), "503", 1)
	testkit.Mentions(t, s.ending, "reading the request body failed")
}

func TestFinishedRequestsLeaveNothingOnALongLivedContext(t *testing.T) {
	transport := &retryhttp.Transport{
		Options: []retry.Option{stop.After(2), wait.None()},
		Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			_, _ = req.Body.Read(make([]byte, 1))
			return &http.Response{StatusCode: 503}, req.Body.Close()
		}),
	}
	before := testkit.Heap()
	for range 5000 {
		req := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, "http://localhost", tracked("data")))
		testkit.Is(t, testkit.Must(transport.RoundTrip(req)).Body.Close(), nil)
	}
	if grown := testkit.Heap() - before; grown > 256<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

// A stubbornBody is silent, and like the body of a server's request, cannot be
// closed while a read is blocked.
type stubbornBody struct {
	mu      sync.Mutex
	reading chan struct{}
	free    <-chan struct{}
}

func (b *stubbornBody) Read([]byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.reading)
	<-b.free
	return 0, errLocal
}

func (b *stubbornBody) Close() error { b.mu.Lock(); defer b.mu.Unlock(); return nil }

func TestStalledUploadHoldsNothingUp(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, remade := range []bool{false, true} {
			upload := func(ctx context.Context, then func()) *http.Request {
				body := &stubbornBody{reading: make(chan struct{}), free: t.Context().Done()}
				go func() { <-body.reading; then() }()
				req := s.request(http.MethodPut, body).WithContext(ctx)
				if remade {
					req.GetBody = func() (io.ReadCloser, error) { return nil, errLocal }
				}
				return req
			}
			s.play(stall).with(retry.AttemptTimeout(time.Second), stop.After(1))
			fake := s.clock
			testkit.Is(t, s.expectError(upload(t.Context(), func() { fake.Advance(time.Second) }), 1), context.DeadlineExceeded)

			ctx, cancel := context.WithCancel(t.Context())
			testkit.Is(t, s.play(stall).expectError(upload(ctx, cancel), 1), context.Canceled)

			if s.http2 {
				stalled := make(chan struct{})
				s.play(func(w http.ResponseWriter, r *http.Request) { <-stalled; reply(413, "big")(w, r) })
				s.expect(upload(t.Context(), func() { close(stalled) }), "413 big", 1)
			}
		}
	})
}
