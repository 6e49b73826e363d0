package throttle

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
)

const (
	// A process books the turns of this time at once, and those of one round trip. With
	// more, a busy process would starve a quiet one. With fewer, the round trips would
	// become the limit.
	batchTime = 20 * time.Millisecond

	// A turn that is not used within this time is dropped, because a late attempt
	// would crowd those of other processes.
	maxTurnDelay = 20 * time.Millisecond

	// Before a turn is used that was booked this long ago, the store is asked whether
	// a pause has begun since.
	recheckAfter = 100 * time.Millisecond
)

// A sharedLimit books its turns in a [Store]. While the store fails, it acts as the
// localLimit in it.
type sharedLimit struct {
	localLimit
	store *storeClient

	turns     []time.Time // when each booked turn is due
	lastTaken []time.Time // turns as it was before the last take
	heardAt   time.Time   // when the store was last known to have no pause over the turns
	noneUntil time.Time   // the store has said that it has no turn before this
	askedAt   time.Time   // when the outstanding Reserve was sent; zero if there is none

	// The gap between this process's turns while it is busy, by the last two bookings.
	// The shorter one counts, because a pause may have lengthened the other.
	shareGaps [2]time.Duration
}

// batchSize returns the most turns to book at once.
func batchSize(gap, roundTrip time.Duration) int {
	return max(int((batchTime+2*roundTrip)/max(gap, time.Microsecond)), 1)
}

func (s *sharedLimit) next(now time.Time, gap time.Duration) nextTurn {
	for len(s.turns) > 0 && now.Sub(s.turns[0]) > maxTurnDelay {
		s.turns = s.turns[1:]
	}
	next := s.localLimit.next(now, gap)
	if !s.askedAt.IsZero() {
		next.silence = now.Sub(s.askedAt)
	}
	next.roundTrip = max(s.store.roundTrip, next.silence, time.Millisecond)
	switch {
	case len(s.turns) > 0:
		next.shared = max(s.turns[0].Sub(now), 0)
	case s.store.failed:
		next.shareGap, next.failingFor = min(s.shareGaps[0], s.shareGaps[1]), now.Sub(s.heardAt)
	default:
		next.unbooked = true
		if now.Sub(s.heardAt) < storeRetry { // after that, someone may have deleted the key
			next.shared = max(s.noneUntil.Sub(now), 0)
		}
	}
	return next
}

func (s *sharedLimit) prepare(clk clock.Clock, gap time.Duration, waiting int, within time.Duration) {
	now := clk.Now()
	next := s.next(now, gap)
	soon := now.Add(2 * next.roundTrip)
	runsOutSoon := len(s.turns) == 0 || !s.turns[len(s.turns)-1].After(soon)
	switch {
	case s.store.failed:
		s.store.checkAgain(clk)
	case !s.askedAt.IsZero() || next.shared > within:
	case len(s.turns) < waiting && runsOutSoon:
		s.reserve(clk, min(waiting-len(s.turns), batchSize(gap, next.roundTrip)), gap, within)
	}
	if len(s.turns) > 0 && !s.turns[0].After(soon) && now.Sub(s.heardAt) > recheckAfter {
		s.heardAt = now
		s.pause(clk, 0)
	}
}

func (s *sharedLimit) reserve(clk clock.Clock, turns int, gap, within time.Duration) {
	s.askedAt = clk.Now()
	s.store.call(clk, func(ctx context.Context, store Store) (time.Duration, error) {
		return store.Reserve(ctx, turns, gap, within)
	}, func(now time.Time, first time.Duration, ok bool) {
		s.askedAt = time.Time{}
		if !ok {
			return
		}
		s.heardAt, s.noneUntil = now, now.Add(first)
		if first > within {
			return
		}
		s.shareGaps = [2]time.Duration{s.shareGaps[1], sat.Add(first/time.Duration(turns), gap)}
		for i := range turns {
			s.turns = append(s.turns, now.Add(sat.Add(first, sat.Mul(gap, uint64(i)))))
		}
	})
}

// pause also drops the turns that lie within the pause that the store reports.
func (s *sharedLimit) pause(clk clock.Clock, d time.Duration) {
	if s.store.failed {
		return
	}
	s.store.call(clk, func(ctx context.Context, store Store) (time.Duration, error) {
		return store.Pause(ctx, d)
	}, func(now time.Time, left time.Duration, ok bool) {
		if ok && left > 0 {
			s.turns = slices.DeleteFunc(slices.Clone(s.turns), now.Add(left).After)
		}
	})
}

func (s *sharedLimit) take(notBefore time.Time, gap time.Duration) {
	s.lastTaken = nil
	if len(s.turns) > 0 {
		notBefore = notBefore.Add(max(s.turns[0].Sub(notBefore), 0))
		s.lastTaken, s.turns = s.turns[:1], s.turns[1:]
	}
	s.localLimit.take(notBefore, gap)
}

func (s *sharedLimit) giveBack() {
	s.localLimit.giveBack()
	s.turns = slices.Concat(s.lastTaken, s.turns)
}

func (s *sharedLimit) forget() { *s = sharedLimit{store: s.store} }
