package retrying_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

// These tests search for parts that are each right, and wrong together. They draw
// policies from every option, and run them on virtual time.

var combinations = flag.Uint64("combinations", 60, "how many combinations of options each search draws")

var errDown = errors.New("down")

// A system is one to three layers of policies around a dependency.
type system struct {
	*rand.Rand
	layers    []*retry.Policy // the innermost first
	hedger    *hedge.Hedger   // may be nil
	throttles []*throttle.Throttle
	inGates   atomic.Int64
}

func eachSystem(t *testing.T, check func(*testing.T, *system)) {
	for seed := range *combinations {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := &system{Rand: rand.New(rand.NewPCG(seed, 0))}
				check(t, s)
				s.checkNothingIsHeld(t)
				if t.Failed() {
					t.Logf("hedged: %v; layers: %v", s.hedger != nil, s.layers)
				}
			})
		})
	}
}

func oneOf[T any](s *system, choices ...T) T { return choices[s.IntN(len(choices))] }

// some returns each of the options half of the time.
func (s *system) some(opts ...retry.Option) (chosen []retry.Option) {
	for _, opt := range opts {
		if s.IntN(2) == 0 {
			chosen = append(chosen, opt)
		}
	}
	return chosen
}

func (s *system) guards() *retry.Policy {
	th := throttle.New(throttle.Settings{PerSecond: oneOf(s, 0, 0, 20.0), MaxWait: oneOf(s, 0, 30*time.Second), MaxWaiting: oneOf(s, 0, 20)})
	s.throttles = append(s.throttles, th)
	return retry.MustNew(s.some(th, budget.New(budget.Settings{}), breaker.New(breaker.Settings{Probes: oneOf(s, 1, 3)}))...)
}

// semaphore is a gate of one layer alone, since layers that share one can deadlock.
func (s *system) semaphore() retry.Option {
	slots := make(chan struct{}, 8)
	return retry.Gate(func(ctx context.Context, _ attempt.Info) (context.Context, func(attempt.Info), error) {
		select {
		case slots <- struct{}{}:
			s.inGates.Add(1)
			return nil, func(attempt.Info) { <-slots; s.inGates.Add(-1) }, nil
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	})
}

// draw makes the layers. Each gets the options that more returns, too.
func (s *system) draw(layers int, more func() []retry.Option) {
	shared := s.guards()
	for range layers {
		opts := append(more(), retry.Standard(), oneOf(s, shared, shared, s.guards()), stop.After(oneOf(s, 3, 4)))
		s.layers = append(s.layers, retry.MustNew(append(opts, s.some(retry.UnlessNested(), retry.InContext(), s.semaphore(),
			retry.On(predicate.ErrorIs(errDown), wait.Decorrelated(100*time.Millisecond, 5*time.Second)))...)...))
	}
}

func (s *system) wrap(fn func(context.Context) (int, error)) func(context.Context) (int, error) {
	if s.hedger != nil {
		fn = hedge.Wrap(fn, s.hedger, nil)
	}
	for _, layer := range s.layers {
		fn = retry.WrapContext(fn, layer)
	}
	return fn
}

func (s *system) checkNothingIsHeld(t *testing.T) {
	synctest.Wait()
	held := s.inGates.Load()
	for _, th := range s.throttles {
		held += int64(th.Waiting())
	}
	testkit.Equal(t, "in gates and queues", held, 0)
}

// A trouble says how long an attempt takes, and how it ends. Hint is what the error asks for.
type trouble struct {
	takes, hint time.Duration
	err         error
}

var troubles = []trouble{
	{takes: 20 * time.Millisecond},
	{takes: 20 * time.Millisecond, err: errDown},
	{takes: 20 * time.Millisecond, err: retry.Overloaded(errDown)},
	{takes: 20 * time.Millisecond, err: retry.Later(errDown, 3*time.Second), hint: 3 * time.Second},
	{takes: 20 * time.Millisecond, err: retry.Later(errDown, 30*time.Second), hint: 30 * time.Second},
	{takes: 3 * time.Second, err: errDown},
	{takes: 3 * time.Second, err: retry.Permanent(errDown)},
	{takes: time.Minute, err: errDown},
}

func TestCallsSucceedAgainAndKeepEveryWait(t *testing.T) {
	const healthyAt, boundedBy, end = 90 * time.Second, 8 * time.Minute, 9 * time.Minute
	eachSystem(t, func(t *testing.T, s *system) {
		s.draw(1+s.IntN(3), func() []retry.Option {
			return s.some(retry.AttemptTimeout(oneOf(s, time.Second, 5*time.Second)), stop.Within(20*time.Second), retry.ResetAfter(10*time.Second))
		})
		s.hedger = oneOf(s, nil, hedge.New(hedge.Settings{Delay: 500 * time.Millisecond, Extra: oneOf(s, 1, 3), Ratio: 1}))
		mix, deadline := []trouble{oneOf(s, troubles[1:]...), oneOf(s, troubles...), oneOf(s, troubles...)}, oneOf(s, 10*time.Second, time.Hour)

		var mu sync.Mutex // of s.Rand, and of each notBefore
		var calls sync.WaitGroup
		for start := time.Now(); time.Since(start) < end; time.Sleep(time.Second/2 + 7) {
			calls.Go(func() {
				began, notBefore := time.Since(start), time.Duration(0)
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				defer cancel()
				_, err := s.wrap(func(ctx context.Context) (int, error) {
					mu.Lock()
					now, met := time.Since(start), troubles[0]
					if now < healthyAt {
						met = oneOf(s, mix...)
					}
					if now < notBefore {
						t.Errorf("an attempt at %v, though the server asked to wait until %v", now, notBefore)
					}
					mu.Unlock()
					if err := clock.Real().Sleep(ctx, met.takes+13); err != nil {
						return 0, err
					}
					mu.Lock()
					defer mu.Unlock()
					notBefore = max(notBefore, time.Since(start)+met.hint)
					return 0, met.err
				})(ctx)
				if began > boundedBy && err != nil {
					t.Errorf("a call at %v has failed: %v", began, err)
				}
			})
		}
		calls.Wait()
	})
}

func TestReconnectLoopsAreStillRunningAfterAYear(t *testing.T) {
	const year, spell = 365 * 24 * time.Hour, 12 * time.Hour
	eachSystem(t, func(t *testing.T, s *system) {
		broke, reset := retry.Progress(errDown), []retry.Option(nil)
		if s.IntN(2) == 0 {
			broke, reset = errDown, []retry.Option{retry.ResetAfter(time.Minute)}
		}
		s.draw(1+s.IntN(3), func() []retry.Option { return append(s.some(stop.Within(time.Minute)), reset...) })
		refusal, start := oneOf(s, troubles[:4]...), time.Now()
		testkit.Together(2, func(loop int) {
			attempts := 0
			_, err := s.wrap(func(context.Context) (int, error) {
				attempts++
				if attempts%2 == 0 && refusal.err != nil { // the first try to reconnect
					return 0, refusal.err
				}
				time.Sleep(spell + time.Duration(loop))
				if time.Since(start) < year {
					return 0, broke
				}
				return 0, nil
			})(t.Context())
			if err != nil {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
		})
	})
}
