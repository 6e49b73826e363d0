package wait_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/wait"
)

// bounded is a strategy with the range that its waits must lie in.
type bounded struct {
	strategy wait.Strategy
	lo, hi   time.Duration
}

var durations = rapid.OneOf(
	rapid.Map(rapid.Int64Range(0, math.MaxInt64), func(n int64) time.Duration { return time.Duration(n) }),
	rapid.SampledFrom([]time.Duration{0, 1, s, time.Hour, 1<<53 + 1, wait.NoLimit - 1, wait.NoLimit}),
)

func plus(a, b time.Duration) time.Duration {
	return time.Duration(min(uint64(a)+uint64(b), math.MaxInt64))
}

func drawLeaf(t *rapid.T) bounded {
	a, b := durations.Draw(t, "a"), durations.Draw(t, "b")
	lo, hi := max(min(a, b), 1), max(a, b, 1)
	return bounded{rapid.SampledFrom([]wait.Strategy{
		wait.Fixed(lo), wait.Random(lo, hi), wait.Linear(lo, durations.Draw(t, "step"), hi), wait.Exponential(lo, hi),
		wait.ExponentialBy(lo, hi, rapid.Float64Range(1, math.MaxFloat64).Draw(t, "factor")),
		wait.Fibonacci(lo, hi), wait.Sequence(hi, lo), wait.Decorrelated(lo, hi),
	}).Draw(t, "leaf"), lo, hi}
}

func drawNested(t *rapid.T, depth int) bounded {
	if depth == 0 {
		return drawLeaf(t)
	}
	a, b, spread := drawNested(t, depth-1), drawNested(t, depth/2), durations.Draw(t, "spread")
	return rapid.SampledFrom([]bounded{
		{wait.Jitter(a.strategy, spread), a.lo, plus(a.hi, spread)},
		{wait.FullJitter(a.strategy), 0, a.hi},
		{wait.EqualJitter(a.strategy), a.lo / 2, a.hi},
		{wait.Max(a.strategy, b.strategy), max(a.lo, b.lo), max(a.hi, b.hi)},
		{wait.Min(a.strategy, b.strategy), min(a.lo, b.lo), min(a.hi, b.hi)},
		{wait.Sum(a.strategy, b.strategy), plus(a.lo, b.lo), plus(a.hi, b.hi)},
	}).Draw(t, "node")
}

func TestAnyNestingStaysInRange(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		b := drawNested(t, rapid.IntRange(0, 3).Draw(t, "depth"))
		info := at(rapid.IntMin(1).Draw(t, "attempt"), rapid.OneOf(rapid.Float64Range(0, 1), rapid.Just(1.0)).Draw(t, "draw"))
		info.LastWait = durations.Draw(t, "last wait")
		if d := b.strategy.Delay(info); d < b.lo || d > b.hi {
			t.Fatalf("%v gave %d, outside [%d, %d]", b.strategy, d, b.lo, b.hi)
		}
	})
}
