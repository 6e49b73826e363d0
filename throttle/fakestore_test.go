package throttle_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
)

type health int32

const (
	healthy health = iota
	dead           // returns an error
	frozen         // returns when its context ends
	panics
)

// A fakeStore is a [throttle.Store] in memory that is some way off, and can fail.
type fakeStore struct {
	roundTrip time.Duration
	health    atomic.Int32

	mu           sync.Mutex
	free, paused time.Time
}

func (s *fakeStore) become(h health) { s.health.Store(int32(h)) }

// request runs f halfway through the round trip.
func (s *fakeStore) request(ctx context.Context, f func(now time.Time) time.Duration) (time.Duration, error) {
	if err := clock.Real().Sleep(ctx, s.roundTrip/2); err != nil {
		return 0, err
	}
	defer time.Sleep(s.roundTrip / 2)
	switch health(s.health.Load()) {
	case dead:
		return 0, errors.New("connection refused")
	case frozen:
		<-ctx.Done()
		return 0, ctx.Err()
	case panics:
		panic("a bug in the store")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return f(time.Now()), nil
}

func (s *fakeStore) Reserve(ctx context.Context, turns int, gap, within time.Duration) (time.Duration, error) {
	return s.request(ctx, func(now time.Time) time.Duration {
		first := slices.MaxFunc([]time.Time{now, s.free, s.paused}, time.Time.Compare)
		if first.Sub(now) <= within {
			s.free = first.Add(time.Duration(turns) * gap)
		}
		return first.Sub(now)
	})
}

func (s *fakeStore) Pause(ctx context.Context, d time.Duration) (time.Duration, error) {
	return s.request(ctx, func(now time.Time) time.Duration {
		if now.Add(d).After(s.paused) {
			s.paused = now.Add(d)
		}
		return s.paused.Sub(now)
	})
}

// inBubble runs a test on virtual time, and lets the last requests to a store end.
// The bubble fails the test if a goroutine is left after that.
func inBubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		test(t)
		time.Sleep(time.Minute)
	})
}

// starts records when attempts start.
type starts struct {
	mu    sync.Mutex
	times []time.Time
}

// record is an attempt that succeeds at once.
func (s *starts) record(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, time.Now())
	return nil
}

// mostWithin returns the most attempts that have started in any span of that length.
func (s *starts) mostWithin(length time.Duration) int {
	most, from := 0, 0
	for i, at := range s.times {
		for at.Sub(s.times[from]) >= length {
			from++
		}
		most = max(most, i-from+1)
	}
	return most
}

// repeat has each worker call f again and again for a time. It waits for them.
func repeat(workers int, length time.Duration, f func(ctx context.Context, worker int)) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(length, cancel)
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				f(ctx, worker)
			}
		})
	}
	all.Wait()
}
