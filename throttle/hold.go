package throttle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// This file decides whether a waiter goes, waits or fails. All of it needs the lock.
//
// A waiter is held either by what is known (PerSecond, a pause, a long outage) or
// by the controller's estimate. Only the first kind can make a call fail in the queue.
// Under the second, a waiter that can wait no longer goes ahead of its turn.

const (
	// A real timer can ring about this late, which must not lower the pace.
	timerSlack = 2 * time.Millisecond

	// A waiter keeps this part of its time in reserve, beyond what an attempt takes.
	reservePart = 20

	// If a probe takes this part of a call's time, waiting for its answer costs
	// more calls than the waits of plain retries do.
	slowProbePart = 12

	// The longest common window of a rate limit.
	longestWindow = time.Minute
)

// errOutOfTime tells a waiter to leave its place to those who have more time.
var errOutOfTime = errors.New("the deadline is too near for an attempt")

// decide returns how long the waiter has to wait for its turn, which is 0 or less if it goes now.
func (w *waiter) decide(first bool) (time.Duration, error) {
	paused := w.controller.pause.left(w.now)
	if paused > 0 && paused >= w.lifeLeft() && !w.controller.outage.probing(w.now) {
		if w.controller.pause.turnAway() {
			return 0, fmt.Errorf("%w: the dependency has asked for a pause of %v: %w", ErrBusy, paused.Round(time.Millisecond), context.DeadlineExceeded)
		}
		if w.untilAllowed(first) <= 0 {
			return 0, nil
		}
	}
	if w.outOfTime() {
		return 0, errOutOfTime
	}

	known := w.untilAllowed(first)
	if paused > 0 {
		known = max(known, paused)
	}
	turn := max(known, w.untilDue(w.released, w.controller.gap(w.now, w.patience(), w.inFlight, w.waiters.Len())))
	full := w.place == nil && w.waiters.Len() >= w.MaxWaiting
	mayGo := known <= 0 && (first || w.perSecond == 0)
	switch {
	case first && turn <= 0:
		return turn, nil
	case mayGo && w.Retry && w.controller.exempts(w.arrived.Add(-w.Elapsed)):
		w.exempt = true
		return 0, nil
	case mayGo && w.waited >= w.lastMoment() && !w.surelyDown():
		w.controller.pace.noise.overflow()
		return 0, nil
	case paused > 0 && w.waited >= w.MaxWait-w.Queued && w.untilAllowed(first) <= 0: // no pause holds a call for longer
		return 0, nil
	case full && w.perSecond == 0 && (!w.strictlyBounded || !w.controller.marks && !w.controller.down):
		return 0, nil
	case full:
		return 0, fmt.Errorf("%w: %d calls are waiting, which is its MaxWaiting", ErrBusy, w.MaxWaiting)
	case w.waited >= w.limit():
		return 0, w.overLimit()
	}
	return max(turn, 1), nil
}

// untilAllowed returns the time until PerSecond allows the next turn.
// With a Store, that is asked last, and only for the first waiter.
func (w *waiter) untilAllowed(first bool) time.Duration {
	switch {
	case w.Store == nil:
		return w.untilDue(w.released, w.leastGap())
	case first:
		return 0
	}
	return sat.Max
}

// limit returns how long the waiter may wait, from its arrival.
func (w *waiter) limit() time.Duration { return min(w.MaxWait-w.Queued, w.TimeLeft) }

func (w *waiter) overLimit() error {
	if w.TimeLeft < w.MaxWait-w.Queued {
		return spec.ErrOutOfTime
	}
	return fmt.Errorf("%w: the call has waited for %v, which is its MaxWait", ErrBusy, w.MaxWait)
}

func (w *waiter) lifeLeft() time.Duration { return w.life - w.waited }

// patience returns how long the call can wait in all.
func (w *waiter) patience() time.Duration {
	return sat.Add(max(min(w.limit(), w.life), 0), w.Queued)
}

// lastMoment returns how long the waiter can wait and still make its attempt.
// The less slowing down has cured, the less it waits.
func (w *waiter) lastMoment() time.Duration {
	moment := min(w.MaxWait-w.Queued, w.TimeLeft-w.TimeLeft/reservePart)
	if w.life < sat.Max {
		needs := w.patience() / 2 // until a success has shown how long one takes
		if l := w.controller.latency; l.mean > 0 {
			needs = sat.Add(l.long, l.long/2+w.patience()/reservePart)
		}
		moment = min(moment, w.life-needs)
	}
	return sat.Scale(max(moment, 0), 1-w.controller.pace.noise.share)
}

// surelyDown reports whether an attempt at the last moment would be wasted.
func (w *waiter) surelyDown() bool {
	l, age := &w.controller, w.now.Sub(w.controller.outage.since)
	switch {
	case !l.down, l.quota.recurring() && age < longestWindow:
		return false
	case w.life >= w.limit(): // it has no deadline to meet, and MaxWait is the user's word
		return true
	}
	return age/2 >= w.patience() && max(l.outage.failureTook, l.latency.mean) <= w.patience()/slowProbePart
}

// outOfTime reports whether the waiter's deadline is too near for an attempt, while
// others wait. In a long outage that is true of whoever is first. Such probes
// would all time out, and the throttle would never learn that the outage is over.
func (w *waiter) outOfTime() bool {
	needs := w.controller.latency.least
	if w.controller.down {
		// Before any success, probes that time out show that attempts need longer.
		needs = max(needs, min(w.waited, cmp.Or(w.controller.latency.long, sat.Mul(w.controller.outage.failureTook, 2))))
	}
	return w.lifeLeft() < needs && w.waiters.Len() > 1 && !w.controller.pace.off()
}
