package throttle

import (
	"math"
	"time"
)

// A window bounds the attempts in flight, once failures are slow. That means that
// the dependency has a queue of its own, which a rate fills before any outcome
// shows it.
type window struct {
	horizon time.Duration // how long an attempt should take at most; 0 for any time
	relaxed time.Time
}

const (
	// As in TCP's first window: enough to learn from, at any rate.
	minWindow = 4

	// A failure is slow if it took so many times as long as a success, and also
	// longer than a quick refusal can take on its way.
	slowFactor, quickRefusal = 3, 100 * time.Millisecond

	// One attempt goes this often though the window is full, so that attempts
	// that hang cannot stop all others.
	fullGap = time.Second

	// The horizon grows by its own length in this time, so that one that was set
	// too low does not hold for ever.
	relaxation = 5 * time.Minute
)

// size returns the most attempts that should be in flight: by Little's law,
// those that the dependency serves within the horizon.
func (w *window) size(perSecond float64) float64 {
	if w.horizon == 0 {
		return math.Inf(1)
	}
	return minWindow + perSecond*w.horizon.Seconds()
}

func (w *window) relax(now time.Time) {
	passed := now.Sub(w.relaxed)
	w.relaxed = now
	if w.horizon > time.Hour {
		w.horizon = 0
	}
	w.horizon += time.Duration(float64(w.horizon) * min(float64(passed)/float64(relaxation), 1))
}

// fail takes in a failure that has cut the pace. If that was slow, the horizon
// is halfway between it and the quickest success.
func (w *window) fail(r result, l *latency) {
	slow := r.timedOut && r.took > slowFactor*l.least || l.mean > 0 && r.took > max(slowFactor*l.mean, quickRefusal)
	if w.horizon = 0; slow {
		w.horizon = l.least/2 + r.took/2
	}
}
