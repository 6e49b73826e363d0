package wait_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/wait"
)

const s = time.Second

// at describes attempt n, with every random draw equal to r.
func at(n int, r float64) attempt.Info {
	return attempt.Info{Number: n, Rand: func() float64 { return r }}
}

func TestFirstWaits(t *testing.T) {
	doubling := wait.Exponential(4*s, 16*s)
	for _, tt := range []struct {
		strategy wait.Strategy
		text     string
		want     []float64 // seconds, when every draw is 0.25
	}{
		{wait.None(), "wait.None()", []float64{0, 0}},
		{wait.Fixed(2 * s), "wait.Fixed(2s)", []float64{2, 2}},
		{wait.Random(s, 5*s), "wait.Random(1s, 5s)", []float64{2, 2}},
		{wait.Random(5*s, 5*s), "wait.Random(5s, 5s)", []float64{5}},
		{wait.Linear(s, 2*s, 6*s), "wait.Linear(1s, 2s, 6s)", []float64{1, 3, 5, 6, 6}},
		{wait.Exponential(s, 10*s), "wait.Exponential(1s, 10s)", []float64{1, 2, 4, 8, 10}},
		{wait.Exponential(s, s), "wait.Exponential(1s, 1s)", []float64{1, 1}},
		{wait.ExponentialBy(s, 20*s, 3), "wait.ExponentialBy(1s, 20s, 3)", []float64{1, 3, 9, 20}},
		{wait.ExponentialBy(s, wait.NoLimit, 1.2), "wait.ExponentialBy(1s, wait.NoLimit, 1.2)", []float64{1, 1.2, 1.44, 1.728}},
		{wait.ExponentialBy(s, 2*s, 1), "wait.ExponentialBy(1s, 2s, 1)", []float64{1, 1}},
		{wait.Fibonacci(s, 6*s), "wait.Fibonacci(1s, 6s)", []float64{1, 1, 2, 3, 5, 6}},
		{wait.Sequence(3*s, s), "wait.Sequence(3s, 1s)", []float64{3, 1, 1}},
		{wait.Decorrelated(4*s, 8*s), "wait.Decorrelated(4s, 8s)", []float64{6, 7.5, 8}},
		{wait.Jitter(doubling, 4*s), "wait.Jitter(wait.Exponential(4s, 16s), 4s)", []float64{5, 9, 17, 17}},
		{wait.Jitter(wait.Fixed(s), 0), "wait.Jitter(wait.Fixed(1s), 0s)", []float64{1}},
		{wait.FullJitter(doubling), "wait.FullJitter(wait.Exponential(4s, 16s))", []float64{1, 2, 4, 4}},
		{wait.EqualJitter(doubling), "wait.EqualJitter(wait.Exponential(4s, 16s))", []float64{2.5, 5, 10}},
		{wait.Max(doubling, wait.Fixed(9*s)), "wait.Max(wait.Exponential(4s, 16s), wait.Fixed(9s))", []float64{9, 9, 16}},
		{wait.Min(doubling, wait.Fixed(9*s)), "wait.Min(wait.Exponential(4s, 16s), wait.Fixed(9s))", []float64{4, 8, 9}},
		{wait.Sum(doubling, wait.Fixed(9*s)), "wait.Sum(wait.Exponential(4s, 16s), wait.Fixed(9s))", []float64{13, 17}},
		{wait.Func(func(i attempt.Info) time.Duration { return time.Duration(2-i.Number) * s }), "wait.Func(func)", []float64{1, 0, 0}},
	} {
		t.Run(fmt.Sprint(tt.strategy, " ", tt.text), func(t *testing.T) {
			var got []float64
			var last time.Duration
			for n := range tt.want {
				info := at(n+1, 0.25)
				info.LastWait = last
				last = tt.strategy.Delay(info)
				got = append(got, float64(last)/float64(s))
			}
			testkit.Equal(t, tt.text, got, tt.want)
			testkit.Equal(t, "String", tt.strategy.String(), tt.text)
		})
	}
}

func TestLateAttemptsSaturate(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, limit := range []time.Duration{30 * s, wait.NoLimit} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			growing := wait.Exponential(s, limit)
			for _, strategy := range []wait.Strategy{
				growing,
				wait.ExponentialBy(s, limit, 2),
				wait.ExponentialBy(s, limit, math.MaxFloat64),
				wait.Linear(s, 9*year, limit),
				wait.Fibonacci(min(limit, time.Hour), limit),
				wait.Min(wait.Sum(growing, growing, growing), wait.Fixed(limit)),
				wait.Min(wait.Jitter(growing, year), wait.Fixed(limit)),
			} {
				for _, n := range []int{35, 64, 65, 1025, math.MaxInt} {
					testkit.Equal(t, fmt.Sprint(strategy, " at ", n), strategy.Delay(at(n, 0.5)), limit)
				}
			}
		})
	}
}

func TestTheLastStepsBeforeOverflowAreExact(t *testing.T) {
	doubling, fibonacci := wait.Exponential(1, wait.NoLimit), wait.Fibonacci(1, wait.NoLimit)
	testkit.Equal(t, "waits",
		[]time.Duration{doubling.Delay(at(63, 0)), doubling.Delay(at(64, 0)), fibonacci.Delay(at(92, 0)), fibonacci.Delay(at(93, 0))},
		[]time.Duration{1 << 62, wait.NoLimit, 7540113804746346429, wait.NoLimit})
	testkit.Equal(t, "exactly 2⁶³", wait.ExponentialBy(1, wait.NoLimit, 2).Delay(at(64, 0)), wait.NoLimit)
}

func TestZeroNeverGrows(t *testing.T) {
	for _, strategy := range []wait.Strategy{
		wait.Exponential(0, time.Minute), wait.ExponentialBy(0, time.Minute, 2), wait.Fibonacci(0, time.Minute),
	} {
		testkit.Equal(t, strategy.String(), strategy.Delay(at(1025, 0)), 0)
	}
}

func TestNumberBelowOneCountsAsOne(t *testing.T) {
	for _, n := range []int{0, -1, math.MinInt} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			testkit.Equal(t, "wait", wait.Sum(wait.Exponential(s, 9*s), wait.Sequence(s, 0)).Delay(at(n, 0)), 2*s)
		})
	}
}

func TestJitterStillVariesAtTheLimit(t *testing.T) {
	for strategy, limit := range map[wait.Strategy]time.Duration{
		wait.FullJitter(wait.Exponential(s, 30*s)): 30 * s,
		wait.Random(0, s):                          s,
	} {
		seen := map[time.Duration]bool{}
		for range 1000 {
			seen[strategy.Delay(attempt.Info{Number: 50})] = true
		}
		if longest := slices.Max(slices.Collect(maps.Keys(seen))); len(seen) <= 900 || longest > limit {
			t.Errorf("%v: %d distinct waits, the longest %v", strategy, len(seen), longest)
		}
	}
}

func TestEachRandomWaitDrawsOnce(t *testing.T) {
	none := wait.None()
	for _, strategy := range []wait.Strategy{
		wait.Random(0, 0), wait.Decorrelated(s, s), wait.Jitter(none, 0), wait.FullJitter(none), wait.EqualJitter(none),
	} {
		draws := 0
		strategy.Delay(attempt.Info{Rand: func() float64 { draws++; return 0 }})
		testkit.Equal(t, strategy.String(), draws, 1)
	}
}

func TestInvalidStrategyDoesNotWait(t *testing.T) {
	for _, strategy := range []wait.Strategy{
		{}, wait.Fixed(-s), wait.Sequence(), wait.Func(nil), wait.Max(), wait.Random(2*s, s),
		wait.Sum(wait.Fixed(s), wait.FullJitter(wait.Strategy{})),
	} {
		testkit.Equal(t, strategy.String(), strategy.Delay(at(1, 0.5)), 0)
	}
}

func TestSequenceKeepsItsOwnDurations(t *testing.T) {
	durations := []time.Duration{s}
	strategy := wait.Sequence(durations...)
	durations[0] = 0
	testkit.Equal(t, "wait", strategy.Delay(at(1, 0)), s)
}
