//go:build unix

package retryredis_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// share has each store's throttle make attempts for span, the first with 30 workers
// and the others with one. It returns the attempts of each, and their sum.
func share(perSecond float64, span time.Duration, stores ...throttle.Store) (each []int, sum int) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(span, cancel)
	counts := make([]atomic.Int32, len(stores))
	var all sync.WaitGroup
	for i, store := range stores {
		policy := retry.MustNew(throttle.New(throttle.Settings{PerSecond: perSecond, Store: store}))
		workers := 1
		if i == 0 {
			workers = 30
		}
		for range workers {
			all.Go(func() {
				for ctx.Err() == nil {
					_ = retry.Do(ctx, func(context.Context) error { counts[i].Add(1); return nil }, policy)
				}
			})
		}
	}
	all.Wait()
	for i := range counts {
		each, sum = append(each, int(counts[i].Load())), sum+int(counts[i].Load())
	}
	return each, sum
}

func BenchmarkEightClientsShare50(b *testing.B) {
	each, sum := share(50, 10*time.Second, newServer(b).stores(b, 8)...)
	b.ReportMetric(float64(sum)/10, "attempts/s")
	b.ReportMetric(float64(slices.Min(each))/10, "least/s")
	b.ReportMetric(float64(slices.Max(each))/10, "most/s")
}

type farStore struct{ throttle.Store }

func (f farStore) Reserve(ctx context.Context, turns int, gap, within time.Duration) (time.Duration, error) {
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	return f.Store.Reserve(ctx, turns, gap, within)
}

func BenchmarkOneClientAt2000With2msTrips(b *testing.B) {
	_, sum := share(2000, 5*time.Second, farStore{newServer(b).stores(b, 1)[0]})
	b.ReportMetric(float64(sum)/5, "attempts/s")
}

func BenchmarkReserve(b *testing.B) {
	store := newServer(b).stores(b, 1)[0]
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := store.Reserve(b.Context(), 1, time.Microsecond, time.Hour); err != nil {
				b.Error(err)
			}
		}
	})
}
