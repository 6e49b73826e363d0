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

// BenchmarkQueue measures a call that goes through a throttle's queue, by the length of that.
func BenchmarkQueue(b *testing.B) {
	for _, length := range []int{1000, 10_000} {
		b.Run(fmt.Sprintf("waiting=%d/lib=retrying", length), func(b *testing.B) {
			ctx, cancel := context.WithCancel(b.Context())
			clk := &turnstile{Clock: clock.Real(), turn: make(chan struct{})}
			queue := throttle.New(throttle.Settings{PerSecond: 1, MaxWait: 24 * time.Hour})
			policy := retry.MustNew(queue, retry.WithClock(clk))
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
			measure(b, func() error { clk.turn <- struct{}{}; return nil })
			cancel()
			callers.Wait()
		})
	}
}
