package clock_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
)

func TestRealFollowsSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.Real()
		start := c.Now()
		testkit.Is(t, c.Sleep(t.Context(), time.Hour), nil)
		testkit.Equal(t, "time slept", c.Now().Sub(start), time.Hour)

		ctx, cancel := context.WithCancel(t.Context())
		stop := c.AfterFunc(time.Minute, cancel)
		testkit.Is(t, c.Sleep(ctx, time.Hour), context.Canceled)
		testkit.Equal(t, "time slept", c.Now().Sub(start), time.Hour+time.Minute)
		testkit.Equal(t, "stop after firing", stop(), false)
	})
}

func TestEveryClockAgreesOnTheEdges(t *testing.T) {
	for name, c := range map[string]clock.Clock{
		"real": clock.Real(), "fake": clock.NewFake(), "manual": clock.NewManual(), "zero": new(clock.Fake),
	} {
		t.Run(name, func(t *testing.T) {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			testkit.Is(t, c.Sleep(t.Context(), 0), nil)
			testkit.Is(t, c.Sleep(t.Context(), -time.Hour), nil)
			testkit.Is(t, c.Sleep(ended, 0), context.Canceled)
			testkit.Is(t, c.Sleep(ended, time.Hour), context.Canceled)
			var none context.Context
			testkit.Mentions(t, c.Sleep(none, 0), "context is nil")

			stop := c.AfterFunc(time.Hour, nil)
			testkit.Equal(t, "two stops", []bool{stop(), stop()}, []bool{true, false})
		})
	}
}
