package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// A turnstile is a real clock but for Sleep, which the first call in a throttle's
// queue uses: that lasts until the benchmark lets it through, and moves Now on.
type turnstile struct {
	clock.Clock
	ahead atomic.Int64
	turn  chan struct{}
}

func (t *turnstile) Now() time.Time { return time.Now().Add(time.Duration(t.ahead.Load())) }

func (t *turnstile) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-t.turn:
		t.ahead.Add(int64(d))
	case <-ctx.Done():
	}
	return ctx.Err()
}

// BenchmarkIdleThrottle measures a success under a throttle that holds nothing back.
func BenchmarkIdleThrottle(b *testing.B) {
	ctx, w := b.Context(), new(work)
	policy, run := retry.MustNew(throttle.New(throttle.Settings{})), w.runCtx
	measureEach(b, contender{"retrying", func() error { return retry.Do(ctx, run, policy) }})
}

// BenchmarkQueue measures a call that goes through a throttle's queue, by the queue's length.
func BenchmarkQueue(b *testing.B) {
	for _, length := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("waiting=%d/lib=retrying", length), func(b *testing.B) {
			ctx, cancel := context.WithCancel(b.Context())
			clk := &turnstile{Clock: clock.Real(), turn: make(chan struct{})}
			queue := throttle.New(throttle.Settings{PerSecond: 1, MaxWait: 1000 * time.Hour, MaxWaiting: length})
			policy := retry.MustNew(queue, retry.WithClock(clk))
			before := memory()
			var callers sync.WaitGroup
			for range length {
				callers.Go(func() {
					for ctx.Err() == nil {
						_ = retry.Do(ctx, func(context.Context) error { return nil }, policy)
					}
				})
			}
			for queue.Waiting() < length {
				runtime.Gosched()
			}
			after := memory()
			used := after.HeapAlloc + after.StackInuse - before.HeapAlloc - before.StackInuse
			measure(b, func() error { clk.turn <- struct{}{}; return nil })
			b.ReportMetric(float64(used)/float64(length), "B/waiter")
			cancel()
			callers.Wait()
		})
	}
}
