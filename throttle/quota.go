package throttle

import "time"

// A quota finds the limit behind outages that recur. A limit of so many attempts
// in a window looks like one outage after another, and what gets through from the
// end of one to the end of the next is the limit.
type quota struct {
	since  time.Time // the end of the last outage; zero if there was none
	served float64   // attempts since then that have not failed
	best   float64   // the highest rate of such a cycle
}

const (
	// The pace is a little above the quota, so that all of that is used.
	quotaGain = 1.1

	// A quota serves as many at a lower pace. If a cycle serves less than this part
	// of the best, the outages come whatever the load.
	quotaHolds = 0.8

	// No window is shorter than a second, so a shorter cycle is one outage that flickers.
	shortestCycle = time.Second / 2
)

func (q *quota) start() { q.served++ }
func (q *quota) fail()  { q.served = max(q.served-1, 0) }

// recurring reports whether there has been an outage before the present one.
func (q *quota) recurring() bool { return !q.since.IsZero() }

// endOutage returns the pace that fits the quota, or false if there seems to be none.
func (q *quota) endOutage(now time.Time) (rate float64, ok bool) {
	if q.recurring() {
		cycle := now.Sub(q.since)
		if cycle < shortestCycle || q.served < 2 { // one is the probe
			return 0, false
		}
		rate = q.served / cycle.Seconds()
	}
	best := 0.0
	if ok = rate > quotaHolds*q.best; ok {
		best = max(q.best, rate)
	}
	*q = quota{since: now, served: 1, best: best}
	return quotaGain * rate, ok
}
