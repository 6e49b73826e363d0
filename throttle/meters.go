package throttle

import "time"

// A latency follows how long successes take. Its fields are 0 before the first.
type latency struct {
	least, mean time.Duration
	long        time.Duration // few take longer
}

// latencySpan is about the number of successes that the mean is of.
const latencySpan = 32

func (l *latency) add(took time.Duration) {
	if l.mean == 0 {
		*l = latency{took, took, took}
	}
	l.least, l.mean = min(l.least, took), l.mean+(took-l.mean)/latencySpan
	l.long = max(took, l.long+(l.mean-l.long)/latencySpan)
}

// A throughput follows how many events a second there are.
type throughput struct {
	count, span float64 // recent events, and the seconds that they came in
	last        time.Time
}

// Events fade in about a second, but so many always count, since a rate
// of a few a minute cannot be read off one second.
const fewestEvents = 4

// add counts one. The time since the last counts up to longestGap.
func (t *throughput) add(now time.Time, longestGap time.Duration) {
	if t.last.IsZero() {
		t.span, t.last = 1, now
	}
	gap := min(now.Sub(t.last), longestGap).Seconds()
	keep := max(1/(1+gap), 1-1.0/fewestEvents)
	t.count, t.span, t.last = t.count*keep+1, t.span*keep+gap, now
}

func (t *throughput) perSecond() float64 {
	if t.count == 0 {
		return 0
	}
	return t.count / t.span
}
