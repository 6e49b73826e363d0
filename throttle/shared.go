package throttle

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/internal/sat"
)

// sharedTurns are the turns that a throttle holds of a [Store]. All of this file needs the lock.
type sharedTurns struct {
	turns     []time.Time // when each is due
	checkedAt time.Time   // when the store last showed that no pause lies over them
	noneUntil time.Time   // the store had no turn before this

	trip      <-chan struct{} // closed when the latest call for turns has finished
	tripBegan time.Time       // in real time

	failed  bool      // the last call of the store has
	triedAt time.Time // in real time

	// The time between this throttle's turns while it is busy, by the last two calls.
	// The shorter counts, since a pause may have lengthened one.
	spacing, spacingBefore time.Duration
}

const (
	// A process takes the turns of this time at once, and at least one. More would
	// let a busy one starve a quiet one. Fewer would make the trips the limit.
	batchTime = 20 * time.Millisecond

	// A turn that is taken later than this would crowd those of others, and is lost.
	turnLife = 20 * time.Millisecond

	// A pause may have begun since a turn was reserved this long ago.
	recheckAfter = 100 * time.Millisecond

	// A call with little time left waits at least this long for the store.
	shortestTripWait = 50 * time.Millisecond

	// Without the store, each turn raises the pace by this factor, and each failure
	// lowers it. So about a tenth of the attempts of a fleet are refused.
	aloneRise, aloneFall = 1.01, 1.1
)

func (s *sharedTurns) forget() {
	s.turns, s.noneUntil, s.spacing, s.spacingBefore = nil, time.Time{}, 0, 0
}

func (s *sharedTurns) gapAlone(least time.Duration) time.Duration {
	return max(min(s.spacing, s.spacingBefore), least)
}

func (s *sharedTurns) scaleGap(least time.Duration, factor float64) {
	s.spacing = sat.Scale(s.gapAlone(least), factor)
	s.spacingBefore = s.spacing
}

func (s *sharedTurns) slowDown(least time.Duration) { s.scaleGap(least, aloneFall) }

func (s *sharedTurns) inTrip() bool {
	select {
	case <-s.trip:
		return false
	default:
		return s.trip != nil
	}
}

// askStore finds a turn for the first waiter. It returns when that was due, or else
// how long to wait: for a trip to the store, or on the clock if that is nil.
func (w *waiter) askStore() (due time.Time, trip <-chan struct{}, wait time.Duration, _ error) {
	s, left := &w.shared, max(min(w.limit(), w.life)-w.waited, 0)
	for len(s.turns) > 0 && w.now.Sub(s.turns[0]) > turnLife {
		s.turns = s.turns[1:]
	}
	next := s.noneUntil
	if len(s.turns) > 0 {
		next = s.turns[0]
	}
	switch until := next.Sub(w.now); {
	case until > left && !s.failed:
		return due, nil, 0, w.noTurnInTime(until)
	case len(s.turns) > 0 && until > 0 && until <= left:
		return due, nil, until, nil
	case len(s.turns) > 0 && until <= 0 && (s.failed || w.now.Sub(s.checkedAt) <= recheckAfter):
		s.turns = s.turns[1:]
		if batch := w.batch(); !s.failed && len(s.turns) < batch/2 && len(s.turns) < w.waiters.Len()-1 && !s.inTrip() {
			w.reserve(left) // ahead of need, so that no turn is lost to the trip
		}
		return next, nil, 0, nil
	case s.failed:
		w.retryStore()
		return w.goAlone()
	case s.inTrip():
	case len(s.turns) > 0:
		w.recheck()
	default:
		w.reserve(left)
	}
	if wait = max(left/2, shortestTripWait) - time.Since(s.tripBegan); wait > 0 {
		return due, s.trip, wait, nil
	}
	return w.goAlone()
}

func (w *waiter) noTurnInTime(until time.Duration) error {
	if w.life < w.limit() {
		return fmt.Errorf("%w: the next shared turn is in %v: %w", ErrBusy, until.Round(time.Millisecond), context.DeadlineExceeded)
	}
	if w.TimeLeft < w.MaxWait-w.Queued {
		return w.overLimit()
	}
	return fmt.Errorf("%w: the next shared turn is in %v, which is beyond the MaxWait of %v", ErrBusy, until.Round(time.Millisecond), w.MaxWait)
}

// goAlone paces the waiter without the store. That pace is an estimate, so it holds
// no call past its last moment.
func (w *waiter) goAlone() (due time.Time, _ <-chan struct{}, wait time.Duration, _ error) {
	least := w.leastGap()
	wait = max(w.untilDue(w.released, least), min(w.untilDue(w.released, w.shared.gapAlone(least)), w.lastMoment()-w.waited))
	switch {
	case wait <= 0:
		w.shared.scaleGap(least, 1/aloneRise)
		return w.due(-wait), nil, 0, nil
	case w.waited >= w.limit():
		return due, nil, 0, w.overLimit()
	}
	return due, nil, min(wait, storeRetry), nil
}

func (w *waiter) batch() int { return max(int(batchTime/max(w.leastGap(), time.Microsecond)), 1) }

func (w *waiter) reserve(within time.Duration) {
	q, s, gap, turns := w.queue, &w.shared, w.leastGap(), min(w.batch(), max(w.waiters.Len(), 1))
	s.tripBegan = time.Now()
	s.trip = q.callStore(w.Clock, func(ctx context.Context) (time.Duration, error) {
		return q.Store.Reserve(ctx, turns, gap, within)
	}, func(first time.Duration) {
		if first > within {
			s.noneUntil = q.now.Add(first)
			return
		}
		for i := range turns {
			s.turns = append(s.turns, q.now.Add(first+time.Duration(i)*gap))
		}
		s.checkedAt, s.spacingBefore, s.spacing = q.now, s.spacing, sat.Add(first/time.Duration(turns), gap)
		if s.spacingBefore == 0 {
			s.spacingBefore = s.spacing
		}
	})
}

// recheck drops the turns if a pause has begun. The first is due, and is not lost to the trip.
func (w *waiter) recheck() {
	q, s := w.queue, &w.shared
	s.tripBegan = time.Now()
	s.trip = q.callStore(w.Clock, q.askPause, func(left time.Duration) {
		if s.checkedAt = q.now; left > 0 {
			s.turns = nil
		} else if len(s.turns) > 0 {
			s.turns[0] = q.now
		}
	})
}

// retryStore finds out whether the store is back. No call waits for that.
func (w *waiter) retryStore() {
	if s := &w.shared; time.Since(s.triedAt) >= storeRetry {
		s.triedAt = time.Now()
		w.callStore(w.Clock, w.askPause, func(time.Duration) {})
	}
}

func (q *queue) askPause(ctx context.Context) (time.Duration, error) { return q.Store.Pause(ctx, 0) }
