package retryhttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
)

func stalledGzip(w http.ResponseWriter, r *http.Request) {
	status(503, "Content-Encoding", "gzip")(w, r)
	flush(w)
	stall(w, r)
}

func TestStalledGzipBodyDoesNotBlockTheRetry(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		s.base.MaxConnsPerHost = 1 // so the retry also needs the stalled connection to be gone
		s.play(stalledGzip, status(200)).expect(s.get(), "200", 2)
	})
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

func TestLegacyCancelEndsAWait(t *testing.T) {
	s, manual, cancel := newServer(t, false), clock.NewManual(), make(chan struct{})
	go func() { _ = manual.BlockUntil(t.Context(), 1); close(cancel) }()
	req := s.play(status(503)).with(retry.WithClock(manual)).get()
	req.Cancel = cancel //nolint:staticcheck // the deprecated field is the point
	testkit.Is(t, s.expectError(req, 1), context.Canceled)
}

func TestGivingUpOnATimeoutIsANetError(t *testing.T) {
	s := newServer(t, false)
	_, err := s.play(s.expireThen(stall)).with(retry.AttemptTimeout(time.Second), stop.After(2)).transport.RoundTrip(s.get())
	netErr, ok := err.(net.Error)                                                     //nolint:errorlint // as url.Error does
	testkit.Equal(t, "a timeout", ok && netErr.Timeout() && netErr.Temporary(), true) //nolint:staticcheck // old code still asks

	s.play().refuseDials(6)
	refused := testkit.As[*url.Error](t, s.expectError(s.get(), 6))
	testkit.Equal(t, "a refusal", refused.Timeout() || refused.Temporary(), false)
}

func TestTimeoutInOtherWordsIsRetried(t *testing.T) {
	s := newServer(t, false)
	s.play().with(retry.AttemptTimeout(time.Second)).transport.Base = roundTripFunc(func(*http.Request) (*http.Response, error) {
		s.clock.Advance(time.Second)
		return nil, errLocal
	})
	testkit.Equal(t, "Timeout", os.IsTimeout(s.expectError(s.get(), 6)), true)
}

func TestResponseReadToItsEndLeavesNothingOnALongLivedContext(t *testing.T) {
	transport := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Body: tracked("data")}, nil
	})}
	before := testkit.Heap()
	for range 5000 {
		testkit.Must(io.ReadAll(testkit.Must(transport.RoundTrip(testkit.Must(http.NewRequestWithContext(t.Context(), "GET", "http://localhost", nil)))).Body))
	}
	if grown := testkit.Heap() - before; grown > 256<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestPolicyForCostsNoAllocation(t *testing.T) {
	req, resp, layer := testkit.Must(http.NewRequest("GET", "http://localhost", nil)), &http.Response{StatusCode: 200}, retry.MustNew(stop.After(2))
	var allocs []float64
	for _, policyFor := range []func(*http.Request) *retry.Policy{nil, func(*http.Request) *retry.Policy { return layer }} {
		transport := &retryhttp.Transport{PolicyFor: policyFor, Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil })}
		allocs = append(allocs, testing.AllocsPerRun(100, func() { testkit.Must(transport.RoundTrip(req)) }))
	}
	t.Log(allocs)
	testkit.Equal(t, "allocations with PolicyFor", allocs[1], allocs[0])
}
