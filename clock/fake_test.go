package clock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
)

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func since(c clock.Clock) time.Duration { return c.Now().Sub(epoch) }

// sleeper starts a Sleep and returns where its result will arrive.
func sleeper(ctx context.Context, c clock.Clock, d time.Duration) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.Sleep(ctx, d) }()
	return done
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestFakeSleepMovesTimeAndIsRecorded(t *testing.T) {
	c := clock.NewFake()
	want := []time.Duration{time.Second, time.Second, 0, -time.Hour, time.Minute, time.Second}
	for _, d := range want {
		testkit.Is(t, c.Sleep(t.Context(), d), nil)
	}
	c.Advance(-time.Hour)
	testkit.Equal(t, "time", since(c), 63*time.Second)
	c.Sleeps()[0] = 0
	testkit.Equal(t, "sleeps", c.Sleeps(), want)
}

func TestTimersFireInTimeOrder(t *testing.T) {
	c := clock.NewManual()
	var fired []string
	set := func(name string, d time.Duration) {
		c.AfterFunc(d, func() { fired = append(fired, fmt.Sprint(name, "@", since(c))) })
	}
	set("c", 3*time.Second)
	set("a", time.Second)
	set("b", time.Second)
	set("late", 3*time.Second+1)
	set("now", 0)
	c.AfterFunc(time.Second, func() { set("nested", time.Second) })
	c.Advance(3 * time.Second)
	testkit.Equal(t, "order", fired, []string{"now@0s", "a@1s", "b@1s", "nested@2s", "c@3s"})
}

func TestTimerMayUseTheClock(t *testing.T) {
	c := clock.NewFake()
	stop := c.AfterFunc(2*time.Second, func() { t.Error("a stopped timer fired") })
	c.AfterFunc(time.Second, func() {
		testkit.Equal(t, "stop", stop(), true)
		c.Advance(time.Hour)
	})
	c.Advance(time.Minute)
	testkit.Equal(t, "time", since(c), time.Hour+time.Second)
}

func TestFakeSleepStopsAtTheTimerThatEndsItsContext(t *testing.T) {
	c := clock.NewFake()
	ctx, cancel := context.WithCancel(t.Context())
	c.AfterFunc(time.Second, cancel)
	testkit.Is(t, c.Sleep(ctx, time.Hour), context.Canceled)
	testkit.Equal(t, "time", since(c), time.Second)
}

func TestManualSleeperReportsWhatCameFirst(t *testing.T) {
	for cancelAt, want := range map[time.Duration]error{time.Second: context.Canceled, time.Hour: nil} {
		t.Run(fmt.Sprint(cancelAt), func(t *testing.T) {
			for range 200 {
				c := clock.NewManual()
				ctx, cancel := context.WithCancel(t.Context())
				c.AfterFunc(cancelAt, cancel)
				done := sleeper(ctx, c, time.Minute)
				testkit.Is(t, c.BlockUntil(t.Context(), 1), nil)
				c.Advance(time.Hour)
				testkit.Is(t, <-done, want)
			}
		})
	}
}

func TestAdvanceAfterBlockUntilAlwaysReleases(t *testing.T) {
	c := clock.NewManual()
	for range 10_000 {
		done := sleeper(t.Context(), c, time.Second)
		testkit.Is(t, c.BlockUntil(t.Context(), 1), nil)
		c.Advance(time.Second)
		testkit.Is(t, <-done, nil)
	}
}

func TestBlockUntilCountsOnlyItsOwnKind(t *testing.T) {
	c := clock.NewManual()
	ctx, cancel := context.WithCancel(t.Context())
	done := sleeper(ctx, c, time.Second)
	testkit.Is(t, c.BlockUntil(t.Context(), 1), nil)
	testkit.Is(t, c.BlockUntil(ended(), 2), context.Canceled)
	testkit.Is(t, c.BlockUntilTimers(ended(), 1), context.Canceled)

	go c.AfterFunc(time.Hour, func() {})
	testkit.Is(t, c.BlockUntilTimers(t.Context(), 1), nil)

	c.Advance(time.Second - 1)
	testkit.Is(t, c.BlockUntil(ended(), 1), nil)
	cancel()
	testkit.Is(t, c.BlockUntil(ended(), 1), context.Canceled) // forgotten at once
	testkit.Is(t, <-done, context.Canceled)
}

func TestFakeIsSafeForConcurrentUse(t *testing.T) {
	c := clock.NewFake()
	testkit.Together(100, func(int) { testkit.Is(t, c.Sleep(t.Context(), time.Second), nil) })
	testkit.Equal(t, "time", since(c), 100*time.Second)
	testkit.Equal(t, "sleeps", len(c.Sleeps()), 100)
}
