package retry_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

// closingAfter returns a channel that is closed after d.
func closingAfter(d time.Duration) <-chan struct{} {
	done := make(chan struct{})
	time.AfterFunc(d, func() { close(done) })
	return done
}

func TestDrainEndsAWaitAtOnce(t *testing.T) {
	for name, options := range map[string]func() []retry.Option{
		"between attempts": func() []retry.Option { return []retry.Option{wait.Fixed(time.Minute)} },
		"in a throttle":    func() []retry.Option { return []retry.Option{throttle.New(throttle.Settings{PerSecond: 0.1})} },
		"until the deadline": func() []retry.Option {
			return []retry.Option{wait.Fixed(2 * time.Hour), retry.UntilDeadline()}
		},
		"on a manual clock": func() []retry.Option {
			return []retry.Option{wait.Fixed(time.Minute), retry.WithClock(clock.NewManual())}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // which also fails if a goroutine is left
				ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
				defer cancel()
				start, inherited := time.Now(), retry.MustNew(retry.DrainOn(closingAfter(3*second)))
				err := retry.Do(ctx, returning(errBoom), append(options(), inherited, retry.DrainOn(make(chan struct{})))...)
				testkit.Same(t, testkit.As[*retry.Error](t, err).Reason, retry.ErrDraining)
				testkit.Is(t, err, errBoom)
				testkit.Equal(t, "time taken", time.Since(start), 3*second)
			})
		})
	}
}

func TestDrainLetsAnAttemptFinish(t *testing.T) {
	for name, tt := range map[string]struct{ result, want error }{
		"a success":     {nil, nil},
		"not retryable": {retry.Permanent(errOther), errOther},
		"retryable":     {errBoom, retry.ErrDraining},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				runs := 0
				err := retry.Do(t.Context(), func(ctx context.Context) error {
					runs++
					return cmp.Or(clock.Real().Sleep(ctx, time.Minute), tt.result)
				}, retry.DrainOn(closingAfter(second)), throttle.New(throttle.Settings{PerSecond: 10}))
				testkit.Is(t, err, tt.want)
				testkit.Equal(t, "runs, drained", fmt.Sprint(runs, errors.Is(err, retry.ErrDraining)), fmt.Sprint(1, name == "retryable"))
			})
		})
	}
}

func TestNewCallMakesItsFirstAttemptIfItNeedNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.MustNew(retry.DrainOn(closingAfter(0)), throttle.New(throttle.Settings{PerSecond: 1}))
		synctest.Wait()
		testkit.Is(t, retry.Do(t.Context(), returning(nil), policy), nil)
		testkit.Is(t, retry.Do(t.Context(), returning(nil), policy), retry.ErrDraining)
	})
}

func TestDrainDoesNotInterruptAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := acting(func(attempt.Info) error { time.Sleep(time.Minute); return nil })
		testkit.Is(t, retry.Do(t.Context(), returning(nil), slow, retry.DrainOn(closingAfter(second))), nil)

		// A retry that has waited in the gate is not made.
		err := retry.Do(t.Context(), returning(errBoom), slow, retry.DrainOn(closingAfter(90*second)))
		testkit.Equal(t, "message", err.Error(), "gave up after 1 attempt (shutting down): boom")
	})
}

func TestNoEnclosingCallRetriesADrain(t *testing.T) {
	done, runs := make(chan struct{}), 0
	close(done)
	err := retry.Do(t.Context(), func(ctx context.Context) error {
		runs++
		return retry.Later(fmt.Errorf("inner: %w", retry.Do(ctx, returning(errBoom), retry.DrainOn(done))), 0)
	}, stop.After(3))
	testkit.Is(t, err, retry.ErrDraining)
	testkit.Equal(t, "runs", runs, 1)
}

func TestDrainEndsASeqBeforeItsNextValue(t *testing.T) {
	done := make(chan struct{})
	var got []string
	for value, err := range retry.Seq(t.Context(), upTo(9, noFault), retry.DrainOn(done)) {
		got = append(got, fmt.Sprint(value, errors.Is(err, retry.ErrDraining)))
		if value == 2 {
			close(done)
		}
	}
	testkit.Equal(t, "values", got, []string{"1 false", "2 false", "0 true"})
}

func TestDrainAmongManyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := throttle.New(throttle.Settings{PerSecond: 20})
		policy, start := retry.MustNew(wait.Fixed(second), limit, retry.DrainOn(closingAfter(5*second))), time.Now()
		testkit.Together(300, func(int) {
			testkit.Is(t, retry.Do(t.Context(), func(ctx context.Context) error {
				testkit.Is(t, clock.Real().Sleep(ctx, 2*second), nil)
				return errBoom
			}, policy), retry.ErrDraining)
		})
		testkit.Equal(t, "over within an attempt's time", time.Since(start) <= 7*second, true)
		testkit.Equal(t, "waiting", limit.Waiting(), 0)
	})
}

func TestDrainOnIsCheckedAndShown(t *testing.T) {
	testkit.Mentions(t, retry.Check[int](retry.DrainOn(nil)), "the channel is nil")
	testkit.Mentions(t, retry.Check[int](retry.On(isLimited, retry.DrainOn(make(chan struct{})))), "only stops and waits")
	testkit.Equal(t, "String", retry.MustNew(retry.DrainOn(make(chan struct{}))).String(), "retry.New(retry.DrainOn(chan))")
}
