package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retryhttp"
)

// hedgers each hedge a GET once, after a fixed delay, or after one that they
// learn if that is 0.
func hedgers(ctx context.Context, delay time.Duration, base http.RoundTripper) []contender {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/", nil)
	get := func(transport http.RoundTripper, req *http.Request) error {
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	settings := hedge.Settings{Delay: delay, Quantile: 0.98}
	wrapped := hedge.Wrap(func(ctx context.Context) (int, error) { return 0, get(base, req.WithContext(ctx)) }, hedge.New(settings), nil)
	transport := &retryhttp.Transport{Base: base, Hedge: hedge.New(settings)}
	policy := hedgepolicy.NewWithDelay[int](delay)
	if delay == 0 {
		policy = hedgepolicy.NewWithDelayQuantile[int](0.98, 1000, 100)
	}
	executor := failsafe.With(policy).WithContext(ctx)

	all := []contender{
		{"retrying", func() error { _, err := wrapped(ctx); return err }},
		{"retrying.Transport", func() error { return get(transport, req) }},
		{"failsafe", func() error {
			_, err := executor.GetWithExecution(func(e failsafe.Execution[int]) (int, error) { return 0, get(base, req.WithContext(e.Context())) })
			return err
		}},
	}
	if delay > 0 { // it cannot learn
		peer, _ := hedgedhttp.NewRoundTripper(delay, 2, base)
		all = append(all, contender{"hedgedhttp", func() error { return get(peer, req) }})
	}
	return all
}

// BenchmarkHedge measures a call that needs no backup.
func BenchmarkHedge(b *testing.B) { measureEach(b, hedgers(b.Context(), time.Hour, stub{})...) }

// BenchmarkTail reports the 99.9th percentile and the extra load of 30,000 calls,
// 100 at a time. Attempts take about 10ms, and one in a hundred stalls for a
// second. The time is real, since hedgedhttp cannot run under testing/synctest.
func BenchmarkTail(b *testing.B) {
	const workers, calls = 100, 30_000
	var attempts atomic.Uint64
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		random := rand.New(rand.NewPCG(attempts.Add(1), 0))
		takes := time.Duration(1e7 * math.Exp(0.2*random.NormFloat64()))
		if random.IntN(100) == 0 {
			takes = time.Second
		}
		if err := clock.Real().Sleep(req.Context(), takes); err != nil {
			return nil, err
		}
		return stub{}.RoundTrip(req)
	})
	for _, delay := range []time.Duration{17 * time.Millisecond, 0} {
		for _, c := range hedgers(b.Context(), delay, base) {
			b.Run(fmt.Sprintf("delay=%v/lib=%s", delay, c.name), func(b *testing.B) {
				took := make([]time.Duration, calls)
				for b.Loop() {
					attempts.Store(0)
					var all sync.WaitGroup
					for share := range slices.Chunk(took, calls/workers) {
						all.Go(func() {
							for i := range share {
								start := time.Now()
								if err := c.call(); err != nil {
									b.Error(err)
								}
								share[i] = time.Since(start)
							}
						})
					}
					all.Wait()
				}
				slices.Sort(took)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took[calls*999/1000].Seconds()*1000, "p99.9-ms")
				b.ReportMetric(100*float64(attempts.Load()-calls)/calls, "extra-%")
			})
		}
	}
}
