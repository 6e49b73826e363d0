package retry_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// allWaits returns the waits of b until it gives up.
func allWaits(b *retry.Backoff, between func(time.Duration)) (waits []time.Duration) {
	for next, ok := b.NextWait(); ok; next, ok = b.NextWait() {
		waits = append(waits, next)
		between(next)
	}
	return waits
}

func TestBackoffGivesTheWaitsOfTheLoop(t *testing.T) {
	for name, opts := range map[string][]retry.Option{
		"After":        {stop.After(4), wait.Exponential(second, time.Minute)},
		"Within":       {stop.Within(10 * second), wait.Exponential(second, time.Minute)},
		"Elapsed":      {stop.Elapsed(10 * second), wait.Fixed(4 * second)},
		"Decorrelated": {stop.After(5), wait.Decorrelated(second, time.Hour), retry.WithRand(func() float64 { return 0.5 })},
	} {
		t.Run(name, func(t *testing.T) {
			loop, _ := failing(errBoom, opts...)
			fake := clock.NewFake()
			b := retry.MustNew(append(opts, retry.WithClock(fake))...).Backoff()
			for range 2 {
				testkit.Equal(t, "waits", allWaits(b, fake.Advance), loop.clock.Sleeps())
				testkit.Equal(t, "waits after it gave up", allWaits(b, fake.Advance), nil)
				b.Reset()
			}
		})
	}
}

func TestBackoffIgnoresAllButWaitsAndStops(t *testing.T) {
	open := breaker.New(breaker.Settings{})
	open.ForceOpen()
	b := retry.MustNew(stop.After(3), wait.Fixed(second), predicate.None(), retry.On(isLimited, stop.After(1)), open).Backoff()
	testkit.Equal(t, "waits", allWaits(b, func(time.Duration) {}), seconds(1, 1))
}

func TestBackoffWithNoValidPolicyGivesUpAtOnce(t *testing.T) {
	for name, b := range map[string]*retry.Backoff{
		"a nil policy": (*retry.Policy)(nil).Backoff(), "a zero policy": new(retry.Policy).Backoff(), "zero": new(retry.Backoff), "nil": nil,
	} {
		t.Run(name, func(t *testing.T) {
			b.Reset()
			_, ok := b.NextWait()
			testkit.Equal(t, "ok", ok, false)
		})
	}
}

func TestBackoffCountsTheFailuresOfAllGoroutines(t *testing.T) {
	b := retry.MustNew(stop.After(101)).Backoff()
	var waits atomic.Int32
	testkit.Together(8, func(int) { allWaits(b, func(time.Duration) { waits.Add(1) }) })
	testkit.Equal(t, "waits", waits.Load(), 100)
}
