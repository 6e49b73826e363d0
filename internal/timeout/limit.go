// Package timeout is the timeout of one attempt, on any clock.
package timeout

import (
	"context"
	"time"

	"github.com/retrying/retrying/clock"
)

// A Limit is the context of one attempt, and its timeout if it has one.
type Limit struct {
	parent context.Context
	armed  bool // there is a timeout

	// On the real clock the context is made when it is first asked for, since
	// only then is it known whether it may have a deadline, which cannot be
	// taken back.
	deadline time.Time
	bounded  context.Context
	cancel   context.CancelFunc

	timed *timedContext // on any other clock, and for Keep
	kept  bool
}

// Start begins an attempt that may take d on clk, or any time if d is 0. Every
// attempt of one Limit must have the same d.
func (l *Limit) Start(parent context.Context, clk clock.Clock, d time.Duration) {
	l.parent = parent
	if d > 0 {
		l.arm(clk, d)
	}
}

func (l *Limit) arm(clk clock.Clock, d time.Duration) {
	*l = Limit{parent: l.parent, armed: true}
	if clk == clock.Real() {
		l.deadline = time.Now().Add(d)
	} else {
		l.timed = newTimedContext(l.parent, clk, d)
	}
}

// Context returns the attempt's context, or nil before Start.
func (l *Limit) Context() context.Context {
	if !l.armed {
		return l.parent
	}
	return l.armedContext()
}

func (l *Limit) armedContext() context.Context {
	switch {
	case l.timed != nil:
		return l.timed
	case l.bounded != nil:
		return l.bounded
	case l.deadline.IsZero():
		return l.parent
	}
	l.bounded, l.cancel = context.WithDeadline(l.parent, l.deadline)
	return l.bounded
}

// Keep returns a context that [Limit.Finish] leaves alive, with the functions
// that stop its timer and that end it.
func (l *Limit) Keep() (ctx context.Context, disarm func() bool, release func()) {
	if l.timed == nil && !l.deadline.IsZero() {
		l.timed = newTimedContext(l.parent, clock.Real(), time.Until(l.deadline))
	}
	if l.timed == nil {
		return l.parent, func() bool { return true }, func() {}
	}
	l.kept = true
	return l.timed, l.timed.disarm, l.timed.release
}

// Finish ends the attempt and its context, unless that is kept. It reports
// whether the time had run out.
func (l *Limit) Finish() (expired bool) { return l.armed && l.finish() }

func (l *Limit) finish() (expired bool) {
	if l.timed != nil {
		expired = !l.timed.disarm()
		if !l.kept {
			l.timed.release()
		}
	} else if !l.deadline.IsZero() {
		expired = time.Until(l.deadline) <= 0
	}
	if l.cancel != nil {
		l.cancel()
	}
	l.deadline = time.Time{} // so that no context is made now, which nothing would end
	return expired
}

// Abandon ends the attempt and its context, a kept one too.
func (l *Limit) Abandon() {
	l.kept = false
	l.Finish()
}

// PastDeadline reports whether the deadline of ctx has passed. That can be so a
// moment before ctx shows it.
func PastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
