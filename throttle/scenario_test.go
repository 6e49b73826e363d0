package throttle_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// These tests run whole workloads on virtual time. With -v they print their figures.
// Calls start at odd nanoseconds, so that the scheduler has no ties to break and
// a seed gives the same run each time.

const latency = 20*time.Millisecond + 1

var errRefused = errors.New("refused")

// A dependency decides, under a lock, how an attempt that arrives at a time
// since the start ends, and how long it takes.
type dependency func(now time.Duration, random *rand.Rand) (time.Duration, error)

// A workload is the calls to one dependency, and what came of them.
type workload struct {
	answer dependency
	start  time.Time
	seed   uint64

	mu              sync.Mutex
	random          *rand.Rand
	refused, failed int
	took            time.Duration   // the sum over all calls
	successes       []time.Duration // when each came
}

func newWorkload(seed uint64, answer dependency) *workload {
	return &workload{answer: answer, start: time.Now(), seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
}

func (w *workload) policy(process int, more ...retry.Option) *retry.Policy {
	return retry.MustNew(append(more, retry.Standard(), retry.WithRand(rand.New(rand.NewPCG(w.seed, uint64(1+process))).Float64))...)
}

func (w *workload) call(ctx context.Context, policy *retry.Policy) {
	began := time.Now()
	err := retry.Do(ctx, func(ctx context.Context) error {
		w.mu.Lock()
		took, err := w.answer(time.Since(w.start), w.random)
		if err != nil {
			w.refused++
		}
		w.mu.Unlock()
		if cut := clock.Real().Sleep(ctx, took); cut != nil {
			return cut
		}
		return err
	}, policy)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.took += time.Since(began); err != nil {
		w.failed++
	} else {
		w.successes = append(w.successes, time.Since(w.start))
	}
}

// bulk has workers make the calls as fast as they can, in processes that each
// have a throttle. It returns the time that took.
func (w *workload) bulk(calls, workers, processes int) time.Duration {
	jobs := make(chan struct{}, calls)
	for range calls {
		jobs <- struct{}{}
	}
	close(jobs)
	testkit.Together(processes, func(process int) {
		policy := w.policy(process, throttle.New(throttle.Settings{}))
		testkit.Together(workers, func(worker int) {
			time.Sleep(time.Duration(rand.New(rand.NewPCG(w.seed, uint64(process*workers+worker))).IntN(1e6)))
			for range jobs {
				w.call(context.Background(), policy)
			}
		})
	})
	return time.Since(w.start)
}

// steady starts calls at an even rate, each with a deadline of a minute.
func (w *workload) steady(perSecond int, span time.Duration, policy *retry.Policy) {
	var calls sync.WaitGroup
	for range perSecond * int(span/time.Second) {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			w.call(ctx, policy)
		})
		time.Sleep(time.Second/time.Duration(perSecond) + 17)
	}
	calls.Wait()
}

// bucket is a token bucket whose rate may change with the time.
func bucket(burst float64, refusal error, rate func(now time.Duration) float64) dependency {
	tokens, last := burst, time.Duration(0)
	return func(now time.Duration, _ *rand.Rand) (time.Duration, error) {
		tokens, last = min(burst, tokens+rate(now)*(now-last).Seconds()), now
		if tokens < 1 {
			return latency, refusal
		}
		tokens--
		return latency, nil
	}
}

func always(rate float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return rate }
}

// quota allows so many attempts in each period, and says when the next begins.
func quota(most int, period time.Duration) dependency {
	used := map[time.Duration]int{}
	return func(now time.Duration, _ *rand.Rand) (time.Duration, error) {
		if used[now/period]++; used[now/period] > most {
			return latency, retry.Later(errRefused, (period - now%period + time.Second - 1).Truncate(time.Second))
		}
		return latency, nil
	}
}

// uneven makes a success take anything up to 400ms.
func uneven(d dependency) dependency {
	return func(now time.Duration, random *rand.Rand) (time.Duration, error) {
		if took, err := d(now, random); err != nil {
			return took, err
		}
		return time.Duration(random.Int64N(4e8)), nil
	}
}

func flaky(share float64, refusal error) dependency {
	return func(_ time.Duration, random *rand.Rand) (time.Duration, error) {
		return latency, map[bool]error{true: refusal}[random.Float64() < share]
	}
}

// eachSeed runs a scenario in a bubble, with as many seeds as -seeds says.
func eachSeed(t *testing.T, name string, scenario func(t *testing.T, seed uint64)) {
	t.Run(name, func(t *testing.T) {
		testkit.SkipUnderRace(t)
		for seed := range *seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { scenario(t, seed) }) })
		}
	})
}

var seeds = flag.Uint64("seeds", 1, "how many seeds to run each scenario with")

func expect(t *testing.T, ok bool, format string, args ...any) {
	t.Helper()
	if t.Logf(format, args...); !ok {
		t.Error("that misses the target")
	}
}

func TestBulkJobLosesNoCall(t *testing.T) {
	changing := func(now time.Duration) float64 { return []float64{100, 20, 300}[min(now/(30*time.Second), 2)] }
	later := retry.Later(errRefused, time.Second)
	for _, tt := range []struct {
		name                      string
		calls, workers, processes int
		dependency                func() dependency
		least                     float64 // seconds that the limit allows
		refused                   int
		time                      float64
	}{
		{"100 a second", 10_000, 500, 1, func() dependency { return bucket(20, errRefused, always(100)) }, 99.8, 1000, 1.10},
		{"with Retry-After", 10_000, 200, 1, func() dependency { return bucket(20, later, always(100)) }, 99.8, 700, 1.10},
		{"5 a second", 1000, 50, 1, func() dependency { return bucket(5, errRefused, always(5)) }, 199, 145, 1.10},
		{"600 in each minute", 6000, 200, 1, func() dependency { return quota(600, time.Minute) }, 540, 529, 1.10},
		{"ten processes", 10_000, 20, 10, func() dependency { return bucket(20, errRefused, always(100)) }, 99.8, 1000, 1.10},
		{"a limit that changes", 15_600, 200, 1, func() dependency { return bucket(20, errRefused, changing) }, 99.9, 1000, 1.13},
		{"no limit, 1% refused", 50_000, 50, 1, func() dependency { return flaky(0.01, errRefused) }, 26, 1000, 1.10},

		// The same kinds with other numbers, so that the controller is not fitted to those above.
		{"1,000 a second", 30_000, 100, 1, func() dependency { return bucket(20, errRefused, always(1000)) }, 30, 3000, 1.15},
		{"40 a second, no burst", 3000, 100, 1, func() dependency { return bucket(2, later, always(40)) }, 75, 300, 1.15},
		{"uneven latency", 10_000, 200, 1, func() dependency { return uneven(bucket(20, errRefused, always(100))) }, 99.8, 1000, 1.10},
		{"a large burst", 10_000, 100, 1, func() dependency { return bucket(500, errRefused, always(50)) }, 190, 1000, 1.10},
		{"2 a second", 400, 10, 1, func() dependency { return bucket(2, errRefused, always(2)) }, 199, 100, 1.10},
		{"2,000 in ten seconds", 20_000, 100, 1, func() dependency { return quota(2000, 10*time.Second) }, 90, 1000, 1.15},
		{"thirty processes", 15_000, 10, 30, func() dependency { return bucket(20, errRefused, always(150)) }, 99.9, 2500, 1.10},
	} {
		eachSeed(t, tt.name, func(t *testing.T, seed uint64) {
			w := newWorkload(seed, tt.dependency())
			ratio := w.bulk(tt.calls, tt.workers, tt.processes).Seconds() / tt.least
			expect(t, w.failed == 0 && w.refused <= tt.refused && ratio <= tt.time, "%d failed, %d refused, time %.3f", w.failed, w.refused, ratio)
		})
	}
}

func TestOutageLosesFewCalls(t *testing.T) {
	for _, tt := range []struct {
		perSecond int
		down      time.Duration
	}{{100, 45 * time.Second}, {20, 30 * time.Second}, {200, 20 * time.Second}} {
		eachSeed(t, fmt.Sprint(tt), func(t *testing.T, seed uint64) {
			up, whileDown := bucket(20, errRefused, always(3*float64(tt.perSecond))), 0
			w := newWorkload(seed, func(now time.Duration, random *rand.Rand) (time.Duration, error) {
				if now >= 10*time.Second && now < 10*time.Second+tt.down {
					whileDown++
					return latency, errRefused
				}
				return up(now, random)
			})
			w.steady(tt.perSecond, 115*time.Second, w.policy(0, throttle.New(throttle.Settings{})))
			expect(t, w.failed <= 50 && whileDown <= 150, "%d failed, %d attempts while down", w.failed, whileDown)
		})
	}
}

func TestFailuresThatLoadDoesNotCauseDoNotHoldItDown(t *testing.T) {
	for _, tt := range []struct {
		perSecond int
		share     float64
		refusal   error
		slower    time.Duration
	}{
		{100, 0.3, errRefused, 2}, {100, 0.1, errRefused, 4}, {100, 0.2, errRefused, 2}, {100, 0.5, errRefused, 4}, {30, 0.33, errRefused, 4},
		{100, 0.25, retry.Later(errRefused, time.Second), 10},
	} {
		eachSeed(t, fmt.Sprint(tt.perSecond, tt.share), func(t *testing.T, seed uint64) {
			plain := newWorkload(seed, flaky(tt.share, tt.refusal))
			plain.steady(tt.perSecond, 2*time.Minute, plain.policy(0))
			w := newWorkload(seed, flaky(tt.share, tt.refusal))
			w.steady(tt.perSecond, 2*time.Minute, w.policy(0, throttle.New(throttle.Settings{})))

			calls := time.Duration(120 * tt.perSecond)
			byChance := float64(calls) * math.Pow(tt.share, 6)
			expect(t, float64(w.failed) <= max(20, 1.3*byChance) && w.took <= tt.slower*plain.took,
				"%d failed, mean %v; without the throttle %d and %v", w.failed, w.took/calls, plain.failed, plain.took/calls)
		})
	}
}

func TestOverloadedDependencyRecovers(t *testing.T) {
	for _, tt := range []struct {
		perSecond, serves int
		timeout           time.Duration
	}{{280, 300, time.Second}, {90, 100, 2 * time.Second}, {450, 500, 300 * time.Millisecond}} {
		eachSeed(t, fmt.Sprint(tt), func(t *testing.T, seed uint64) {
			var free time.Duration // when the server has done all that it was given, abandoned work too
			w := newWorkload(seed, func(now time.Duration, _ *rand.Rand) (time.Duration, error) {
				if free = max(free, now); free >= 10*time.Second && free < 20*time.Second {
					free = 20 * time.Second
				}
				free += time.Second / time.Duration(tt.serves)
				return free - now + latency, nil
			})
			w.steady(tt.perSecond, 2*time.Minute, w.policy(0, throttle.New(throttle.Settings{}), retry.AttemptTimeout(tt.timeout)))

			perSecond := make([]int, 1000)
			for _, at := range w.successes {
				perSecond[at/time.Second]++
			}
			worst := slices.Min(perSecond[60:120])
			expect(t, worst > tt.perSecond*250/280 && w.failed < 100, "%d failed; at least %d successes a second from 60 s on", w.failed, worst)
		})
	}
}

// The load passes the limit little by little, so that no burst gives it away.
func TestProcessesWithSteadyTrafficShareALimit(t *testing.T) {
	eachSeed(t, "ten processes", func(t *testing.T, seed uint64) {
		w := newWorkload(seed, bucket(20, errRefused, always(100)))
		testkit.Together(10, func(process int) {
			time.Sleep(time.Duration(process) * 7 * time.Millisecond)
			w.steady(12, time.Minute, w.policy(process, throttle.New(throttle.Settings{})))
		})
		expect(t, w.failed <= 40 && w.refused <= 1000, "%d failed, %d refused", w.failed, w.refused)
	})
}

func TestOutageLongerThanTheDeadlinesEnds(t *testing.T) {
	eachSeed(t, "90 s", func(t *testing.T, seed uint64) {
		w := newWorkload(seed, func(now time.Duration, _ *rand.Rand) (time.Duration, error) {
			return latency, map[bool]error{true: errRefused}[now >= 10*time.Second && now < 100*time.Second]
		})
		w.steady(100, 2*time.Minute, w.policy(0, throttle.New(throttle.Settings{})))
		expect(t, w.failed < 3600, "%d failed, of which 3,000 had to", w.failed)
	})
}

// Nothing stalls here: the dependency's queue grows until attempts time out.
func TestDependencyThatIsSlowlyOverloadedKeepsServing(t *testing.T) {
	eachSeed(t, "330 for 300", func(t *testing.T, seed uint64) {
		var free time.Duration
		w := newWorkload(seed, func(now time.Duration, _ *rand.Rand) (time.Duration, error) {
			free = max(free, now) + time.Second/300
			return free - now + latency, nil
		})
		w.steady(330, time.Minute, w.policy(0, throttle.New(throttle.Settings{}), retry.AttemptTimeout(time.Second)))
		took := time.Since(w.start)
		expect(t, w.failed == 0 && took < 75*time.Second, "%d failed, done after %v of at least 66s", w.failed, took.Round(time.Second))
	})
}
