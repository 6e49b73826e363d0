package retryredis_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
)

// These tests run fleets of throttles on virtual time, and need no server.

// A remoteStore is some way off, and can die or freeze.
type remoteStore struct {
	memoryStore
	trip         time.Duration
	dead, frozen atomic.Bool
}

func (r *remoteStore) travel(ctx context.Context) error {
	if time.Sleep(r.trip); r.frozen.Load() {
		<-ctx.Done()
	}
	if r.dead.Load() {
		return errors.New("connection refused")
	}
	return ctx.Err()
}

func (r *remoteStore) Reserve(ctx context.Context, turns int, gap, within time.Duration) (time.Duration, error) {
	if err := r.travel(ctx); err != nil {
		return 0, err
	}
	return r.memoryStore.Reserve(ctx, turns, gap, within)
}

func (r *remoteStore) Pause(ctx context.Context, d time.Duration) (time.Duration, error) {
	if err := r.travel(ctx); err != nil {
		return 0, err
	}
	return r.memoryStore.Pause(ctx, d)
}

// inBubble lets the last trips to the store end.
func inBubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) { test(t); time.Sleep(time.Second) })
}

// A fleet does a bulk job against a token bucket.
type fleet struct {
	throttles, workers, calls int
	perSecond, burst          float64
	trip                      time.Duration
	storeDies                 bool
}

func (f fleet) run(t *testing.T) (lost, refused int) {
	var (
		mu                sync.Mutex
		all               sync.WaitGroup
		begun             atomic.Int32
		store             = &remoteStore{trip: f.trip}
		tokens, at, start = f.burst, time.Now(), time.Now()
	)
	serve := func(context.Context) error {
		defer time.Sleep(20 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		if tokens, at = min(tokens+time.Since(at).Seconds()*f.perSecond, f.burst), time.Now(); tokens < 1 {
			refused++
			return retry.Overloaded(errors.New("429"))
		}
		tokens--
		return nil
	}
	for process := range f.throttles {
		policy := retry.MustNew(retry.Standard(), throttle.New(throttle.Settings{PerSecond: f.perSecond, Store: store}))
		for worker := range f.workers {
			jitter := retry.WithRand(rand.New(rand.NewPCG(uint64(process), uint64(worker))).Float64)
			all.Go(func() {
				for n := int(begun.Add(1)); n <= f.calls; n = int(begun.Add(1)) {
					if f.storeDies && n >= max(f.calls/2, 2*f.throttles*f.workers) {
						store.dead.Store(true)
					}
					if err := retry.Do(t.Context(), serve, policy, jitter); err != nil {
						mu.Lock()
						lost++
						mu.Unlock()
					}
				}
			})
		}
	}
	all.Wait()
	t.Logf("%+v: %d lost, %d refused, in %v", f, lost, refused, time.Since(start).Round(time.Second))
	return lost, refused
}

func TestFleetKeepsToItsLimit(t *testing.T) {
	fleets := []fleet{
		{throttles: 200, workers: 5, calls: 10_000, perSecond: 100, burst: 10, trip: time.Millisecond},
		{throttles: 4, workers: 5, calls: 600, perSecond: 1, burst: 2, trip: time.Millisecond},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		f := fleet{throttles: 1 + random.IntN(40), workers: 1 + random.IntN(8), calls: 1000, trip: time.Duration(random.IntN(5000)) * time.Microsecond}
		f.perSecond = math.Ceil(float64(f.throttles*f.workers) / 30 * math.Pow(100, random.Float64())) // no queue is beyond MaxWait
		f.burst = 2 + f.perSecond/10
		fleets = append(fleets, f)
	}
	for i, f := range fleets {
		for _, f.storeDies = range []bool{false, true} {
			mayLose := 0
			if f.storeDies && i >= 2 { // without the store, a call can be refused six times by chance
				mayLose = f.calls / 100
			}
			inBubble(t, func(t *testing.T) {
				if lost, refused := f.run(t); lost > mayLose || !f.storeDies && refused*100 >= f.calls {
					t.Errorf("%+v: %d lost, %d refused", f, lost, refused)
				}
			})
		}
	}
}

// share has each store's throttle make attempts for span, the first with 30 workers
// and the others with one. It returns the attempts of each, and their sum.
func share(perSecond float64, span time.Duration, stores ...throttle.Store) (each []int, sum int) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(span, cancel)
	counts := make([]atomic.Int32, len(stores))
	var all sync.WaitGroup
	for i, store := range stores {
		policy := retry.MustNew(throttle.New(throttle.Settings{PerSecond: perSecond, Store: store}))
		for range max(30*(1-i), 1) {
			all.Go(func() {
				for ctx.Err() == nil {
					_ = retry.Do(ctx, func(context.Context) error { counts[i].Add(1); return nil }, policy)
				}
			})
		}
	}
	all.Wait()
	for i := range counts {
		each, sum = append(each, int(counts[i].Load())), sum+int(counts[i].Load())
	}
	return each, sum
}

func TestBusyProcessStarvesNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := &remoteStore{trip: time.Millisecond}
		each, sum := share(50, 20*time.Second, s, s, s, s, s, s, s, s)
		for _, n := range each {
			if n < 113 || n > 137 || sum < 980 || sum > 1000 {
				t.Fatalf("shares of 1,000: %v", each)
			}
		}
	})
}

func TestTripsAreNotTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		if _, sum := share(2000, 5*time.Second, &remoteStore{trip: 2 * time.Millisecond}); sum < 9500 || sum > 10_000 {
			t.Errorf("%d attempts of 10,000", sum)
		}
	})
}

func succeed(context.Context) error { return nil }

func TestFrozenStoreHoldsUpOneCallBriefly(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		store, heard := new(remoteStore), new(atomic.Int32)
		store.frozen.Store(true)
		limit := throttle.New(throttle.Settings{PerSecond: 10, Store: store, OnStoreError: func(error) { heard.Add(1) }})
		for i := range 25 {
			start := time.Now()
			if err := retry.Do(t.Context(), succeed, limit); err != nil || time.Since(start) > time.Duration(max(1-i, 0))*250*time.Millisecond {
				t.Errorf("call %d took %v: %v", i, time.Since(start), err)
			}
			time.Sleep(200 * time.Millisecond)
		}
		if n := heard.Load(); n < 3 || n > 6 {
			t.Errorf("OnStoreError was called %d times in 5s", n)
		}
	})
}

func TestPauseOfOneHoldsAll(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		settings := throttle.Settings{PerSecond: 100, Store: new(remoteStore)}
		told, other := throttle.New(settings), throttle.New(settings)
		for range 3 {
			_ = retry.Do(t.Context(), func(context.Context) error {
				return retry.Later(retry.Overloaded(errors.New("429")), time.Minute)
			}, told, stop.After(1))
		}
		synctest.Wait()
		start := time.Now()
		if err := retry.Do(t.Context(), succeed, other); err != nil || time.Since(start).Round(time.Second) != time.Minute {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestTurnBeyondMaxWaitFailsAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		settings := throttle.Settings{PerSecond: 0.001, Store: new(remoteStore)}
		start := time.Now()
		first, second := retry.Do(t.Context(), succeed, throttle.New(settings)), retry.Do(t.Context(), succeed, throttle.New(settings))
		if first != nil || !errors.Is(second, throttle.ErrBusy) || time.Since(start) != 0 {
			t.Errorf("after %v: %v, then %v", time.Since(start), first, second)
		}
	})
}

func TestStoreNeedsALimit(t *testing.T) {
	_, unset := retry.New(throttle.New(throttle.Settings{Store: new(memoryStore)}))
	lifted := throttle.New(throttle.Settings{PerSecond: 1, Store: new(memoryStore)}).SetPerSecond(0)
	for _, err := range []error{unset, lifted} {
		if !strings.Contains(fmt.Sprint(err), "a Store needs a limit") {
			t.Errorf("got %v", err)
		}
	}
}
