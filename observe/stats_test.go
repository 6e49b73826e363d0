package observe_test

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

var _ expvar.Var = (*observe.Stats)(nil)

func TestStatsKeepTheLastAttempts(t *testing.T) {
	stats := observe.NewStats(3)
	testkit.Is(t, play([]error{errBusy, errBusy}, stats.Hooks()), errBusy)
	testkit.Is(t, play([]error{errBusy, nil, nil}, stats.Hooks(), retry.Name("job")), nil)

	stats.Snapshot().Recent[0].Number = 99
	got := stats.Snapshot()
	testkit.Equal(t, "snapshot", got, observe.Snapshot{
		Calls: 2, FailedCalls: 1, Attempts: 5, Successes: 1, Failures: 4, Waited: 3 * time.Minute,
		Recent: []observe.Record{
			{Name: "job", Number: 1, Took: time.Second, Err: "busy"},
			{Name: "job", Number: 2, Took: time.Second, WaitBefore: time.Minute, Err: "the result was rejected"},
			{Name: "job", Number: 3, Took: time.Second, WaitBefore: time.Minute, OK: true},
		},
	}, cmpopts.IgnoreFields(observe.Record{}, "Time"))
	testkit.Equal(t, "the time is real", got.Recent[0].Time.Year() > 2000, true)

	var decoded observe.Snapshot
	testkit.Is(t, json.Unmarshal([]byte(stats.String()), &decoded), nil)
	testkit.Equal(t, "JSON", decoded, got)
}

func TestStatsAreExactUnderConcurrency(t *testing.T) {
	stats := observe.NewStats(16)
	testkit.Together(100, func(int) {
		for range 50 {
			_ = play([]error{errBusy, errBusy, nil}, stats.Hooks())
			if s := stats.Snapshot(); s.Attempts != s.Successes+s.Failures || len(s.Recent) > 16 {
				t.Errorf("a torn snapshot: %+v", s)
			}
		}
	})
	testkit.Equal(t, "snapshot", stats.Snapshot(),
		observe.Snapshot{Calls: 5000, Attempts: 15000, Successes: 5000, Failures: 10000, Waited: 10000 * time.Minute},
		cmpopts.IgnoreFields(observe.Snapshot{}, "Recent"))
}

func TestWaitedAgreesWithTheError(t *testing.T) {
	// The call is cancelled in its wait, or just as that ends.
	for _, want := range []time.Duration{0, time.Minute} {
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			stats := observe.NewStats(0)
			err := retry.Do(ctx, func(context.Context) error { return errBusy },
				stop.After(2), wait.Fixed(time.Minute), stats.Hooks(), retry.WithClock(cancellingClock{clock.NewFake(), cancel, want > 0}))
			testkit.Equal(t, "waited", []time.Duration{stats.Snapshot().Waited, testkit.As[*retry.Error](t, err).Waited}, []time.Duration{want, want})
		})
	}
}

type cancellingClock struct {
	clock.Clock
	cancel    func()
	completes bool
}

func (c cancellingClock) Sleep(ctx context.Context, _ time.Duration) error {
	c.cancel()
	if c.completes {
		return nil
	}
	return ctx.Err()
}

func TestLongMessagesAreCut(t *testing.T) {
	stats := observe.NewStats(math.MaxInt)
	_ = play([]error{errors.New(strings.Repeat("é", 1<<20))}, stats.Hooks())
	testkit.Equal(t, "message", stats.Snapshot().Recent[0].Err, strings.Repeat("é", 510)+"…")
}

func TestStatsThatKeepNothing(t *testing.T) {
	for stats, calls := range map[*observe.Stats]int64{observe.NewStats(0): 1, observe.NewStats(-1): 1, new(observe.Stats): 1, nil: 0} {
		t.Run(fmt.Sprint(calls), func(t *testing.T) {
			_ = play([]error{nil}, stats.Hooks())
			testkit.Equal(t, "snapshot", stats.Snapshot(), observe.Snapshot{Calls: calls, Attempts: calls, Successes: calls})
		})
	}
}
