package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/internal/traffic"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
)

// These tests are about the places where PerSecond, the pace and the queue meet.

func gateThat(hold func(context.Context)) retry.Option {
	return retry.Gate(func(ctx context.Context, _ attempt.Info) (context.Context, func(attempt.Info), error) {
		hold(ctx)
		return nil, nil, nil
	})
}

func TestAccountLimitAndHostLimitsAllHold(t *testing.T) {
	for _, hostCount := range []int{3, 8, 20} {
		t.Run(fmt.Sprint(hostCount), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				account, hosts := throttle.New(throttle.Settings{PerSecond: 10}), fleetOf(hostCount, throttle.Settings{PerSecond: 1})
				all, each := new(starts), make([]starts, hostCount)
				repeat(5*hostCount, time.Minute, func(ctx context.Context, worker int) {
					host := worker / 5
					_ = retry.Do(ctx, func(ctx context.Context) error {
						return errors.Join(all.record(ctx), each[host].record(ctx))
					}, account, hosts[host])
				})
				testkit.Equal(t, "most of the account within one gap", all.mostWithin(time.Second/10), 1)
				for i := range each {
					testkit.Equal(t, "most of a host within one gap", each[i].mostWithin(time.Second), 1)
				}
				possible := 60 * min(hostCount, 10)
				between(t, fmt.Sprintf("attempts to %d hosts", hostCount), len(all.times), possible*85/100, possible+hostCount)
			})
		})
	}
}

func TestCallThatNeedsTwoBusyThrottlesIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := throttle.New(throttle.Settings{PerSecond: 10}), throttle.New(throttle.Settings{PerSecond: 3})
		policies := [][]retry.Option{{a}, {b}, {a, b}, {b, a}}
		each := make([]starts, len(policies))
		repeat(3*len(policies), time.Minute, func(ctx context.Context, worker int) {
			i := worker % len(policies)
			_ = retry.Do(ctx, each[i].record, policies[i]...)
		})
		for i := range each {
			between(t, fmt.Sprint("attempts of policy ", i), len(each[i].times), 20, 600)
		}
	})
}

// countingClock counts the times that a goroutine goes to sleep.
type countingClock struct {
	clock.Clock
	sleeps atomic.Int32
}

func (c *countingClock) Sleep(ctx context.Context, d time.Duration) error {
	c.sleeps.Add(1)
	return c.Clock.Sleep(ctx, d)
}

func (c *countingClock) AfterFunc(d time.Duration, f func()) func() bool {
	c.sleeps.Add(1)
	return c.Clock.AfterFunc(d, f)
}

func TestCallsThatLeaveAGateTogetherStandInOneQueue(t *testing.T) {
	for _, perSecondAtFirst := range []float64{10, 0} {
		t.Run(fmt.Sprint(perSecondAtFirst), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				th, open := throttle.New(throttle.Settings{PerSecond: perSecondAtFirst}), make(chan struct{})
				clk := &countingClock{Clock: clock.Real()}
				policy := retry.MustNew(th, gateThat(func(context.Context) { <-open }), retry.WithClock(clk))
				var calls sync.WaitGroup
				for range 400 {
					calls.Go(func() { testkit.Is(t, retry.Do(t.Context(), succeed, policy), nil) })
				}
				time.Sleep(time.Minute)
				testkit.Is(t, th.SetPerSecond(10), nil)
				clk.sleeps.Store(0)
				close(open)
				synctest.Wait()
				testkit.Equal(t, "waiting", th.Waiting(), 399)

				start := time.Now()
				testkit.Is(t, th.SetPerSecond(100), nil)
				calls.Wait()
				testkit.Equal(t, "time", time.Since(start), 3990*time.Millisecond)
				between(t, "sleeps", int(clk.sleeps.Load()), 0, 3*400)
			})
		})
	}
}

func TestSlowGateDoesNotLowerTheRate(t *testing.T) {
	for _, store := range []throttle.Store{nil, &fakeStore{roundTrip: time.Millisecond}} {
		inBubble(t, func(t *testing.T) {
			th, gate := throttle.New(throttle.Settings{PerSecond: 100, Store: store}), gateThat(func(context.Context) { time.Sleep(55 * time.Millisecond) })
			var got starts
			repeat(30, 10*time.Second, func(ctx context.Context, _ int) { _ = retry.Do(ctx, got.record, th, gate) })
			between(t, "attempts", len(got.times), 980, 1000)
		})
	}
}

func TestCallWithADeadlineGoesAheadOfAPacedJob(t *testing.T) {
	for _, tt := range []struct {
		jobTakes  time.Duration
		perSecond float64
	}{{3 * time.Second, 0}, {latency, 1000}, {3 * time.Second, 1000}} {
		s := situation(func(w *traffic.World) traffic.Server {
			job := traffic.Limited(w.Bucket(traffic.Steady(5), 5), 429, traffic.NoHint, tt.jobTakes)
			return func(c *traffic.Call) (time.Duration, error) {
				if c.Flow == "job" {
					return job(c)
				}
				return 10 * time.Millisecond, nil
			}
		}, traffic.Job(600, 200), traffic.Stream(traffic.Steady(0.5), time.Minute, 2*time.Second))
		got := traffic.Run(t, s, traffic.Throttled("", throttle.Settings{PerSecond: tt.perSecond}), 1)
		testkit.Equal(t, fmt.Sprint("lost at ", tt), got.Flows[1].Lost, 0)
	}
}

func TestTrafficAboveTheLimitIsNotAllLate(t *testing.T) {
	s := situation(func(*traffic.World) traffic.Server {
		return func(c *traffic.Call) (time.Duration, error) { return c.About(200 * time.Millisecond), nil }
	}, traffic.Stream(traffic.Steady(20), time.Minute, 2*time.Second))
	got := traffic.Run(t, s, traffic.Throttled("", throttle.Settings{PerSecond: 10}), 1)
	between(t, "successes", got.Calls-got.Lost, 570, 620)
}

func TestNoCallWaitsTwoMinutesAfterMostAttemptsWereRefused(t *testing.T) {
	for seed := range uint64(40) {
		var waitedAt time.Duration
		s := situation(func(w *traffic.World) traffic.Server {
			return func(c *traffic.Call) (time.Duration, error) {
				if c.Attempts == 1 && w.Now() > c.Began {
					waitedAt = w.Now()
				}
				if w.Between(10*time.Second, 70*time.Second) && c.Rand.Float64() < 0.8 {
					return c.About(latency), traffic.Fail(429, 0)
				}
				return c.About(time.Second / 2), nil
			}
		}, traffic.Job(1400, 4))
		traffic.Run(t, s, traffic.Default, seed)
		between(t, fmt.Sprint("the last wait under seed ", seed), waitedAt, 0, 190*time.Second)
	}
}

func TestHintsThatComeTogetherAreNoPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := throttle.New(throttle.Settings{})
		testkit.Together(5, func(int) {
			_ = retry.Do(t.Context(), func(context.Context) error {
				time.Sleep(latency)
				return retry.Later(errRefused, time.Minute)
			}, th, stop.After(1))
		})
		start := time.Now()
		testkit.Is(t, retry.Do(t.Context(), succeed, th), nil)
		testkit.Equal(t, "time", time.Since(start), 0)
	})
}

func TestMaxWaitingThatTheUserSetHoldsForFailuresWithNoMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := throttle.New(throttle.Settings{MaxWaiting: 5})
		bringDown(th)
		testkit.Is(t, retry.Do(t.Context(), succeed, th), nil) // the outage is over, and the pace is low
		var busy atomic.Int32
		testkit.Together(20, func(int) {
			if errors.Is(retry.Do(t.Context(), succeed, th), throttle.ErrBusy) {
				busy.Add(1)
			}
		})
		testkit.Equal(t, "calls that failed", busy.Load(), 15)
	})
}

func TestFinishedCallIsNotKept(t *testing.T) {
	type key struct{}
	th, fake := throttle.New(throttle.Settings{PerSecond: 1}), retry.WithClock(clock.NewFake())
	kept := func() weak.Pointer[[100]byte] {
		value := new([100]byte)
		for range 2 { // the second call has to wait
			testkit.Is(t, retry.Do(context.WithValue(context.Background(), key{}, value), succeed, th, fake), nil)
		}
		return weak.Make(value)
	}()
	runtime.GC()
	testkit.Equal(t, "the context's value is gone", kept.Value() == nil, true)
	runtime.KeepAlive(th)
}
