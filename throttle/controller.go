package throttle

import (
	"math"
	"time"

	"github.com/retrying/retrying/internal/sat"
)

// A controller turns the outcomes of attempts into the time between attempts. Each of its
// parts answers one question, and has a file of its own:
//
//	pace     How fast may attempts go? It is off until most of them fail.
//	noise    Which failures does slowing down not cure?
//	outage   Is the dependency down? Then only probes go.
//	quota    Do outages recur because a window's quota is spent?
//	pause    Has the dependency asked everyone to wait?
//	window   Are failures slow? Then the attempts in flight are bounded too.
//	badKeys  Do the calls that keep failing have reasons of their own?
//
// All of that is an estimate. A [waiter] sees to it that no call is lost to one.
type controller struct {
	pace    pace
	outage  outage
	quota   quota
	pause   pause
	window  window
	badKeys badKeys

	served, started throughput
	latency         latency

	down     bool          // by the outage or the pause
	marks    bool          // the dependency has marked a failure, so the rest are not about load
	serial   uint64        // of the last attempt
	feedback time.Duration // how long the last failure took
	lastGood time.Time     // when the latest attempt started that has succeeded
}

// A result is how one attempt ended.
type result struct {
	serial    uint64
	number    int       // of the attempt in its call
	callStart time.Time // of the call's first attempt
	took      time.Duration

	failed     bool
	progressed bool // it ran for as long as it was healthy, so took is no latency
	marked     bool // as overloaded
	timedOut   bool
	chosen     bool // by IsFailure, so it counts without a mark
	hint       time.Duration
}

const (
	// Marked failures take the pace down to about one a minute. Without a mark it
	// is a guess, and ends at one a second.
	slowestMarked, slowestGuess = 0.02, 1.0

	// After an outage the pace starts high enough to clear the queue in this time.
	drainSeconds = 10

	// So many probes go within the time that a call can wait, however long an outage lasts.
	probesPerWait = 24

	// The pace goes off once it has been this far above the callers' needs for so many attempts.
	spareFactor, spareRun = 4, 20

	// From this attempt on, a call is halfway to giving up, and its failures count
	// double toward switching the pace on.
	lateAttempt = 3
)

func newController(serial uint64) controller {
	return controller{pace: pace{rate: math.Inf(1)}, serial: serial}
}

func (c *controller) idle() bool { return c.pace.off() && !c.down }

func (c *controller) slowest() float64 {
	if c.marks {
		return slowestMarked
	}
	return slowestGuess
}

// gap returns the time between attempts, for a call that can wait for patience in all.
func (c *controller) gap(now time.Time, patience time.Duration, inFlight, waiting int) time.Duration {
	gap := sat.Scale(time.Second, 1/max(c.pace.rate, c.slowest()))
	if c.down {
		gap = min(max(gap, c.probeGap(now, waiting)), patience/probesPerWait)
	}
	probing := c.down && c.pause.confirmed() && inFlight > 0 // after a pause, one at a time
	if probing || float64(inFlight) >= c.window.size(c.served.perSecond()) {
		gap = max(gap, min(fullGap, patience/probesPerWait))
	}
	return gap
}

// probeGap returns the time between probes. Each costs some call an attempt, so
// when few share that cost, and the outage is no guess, they go further apart.
func (c *controller) probeGap(now time.Time, waiting int) time.Duration {
	if c.marks {
		return c.outage.probeGap(now, min(waiting+1, probeSpacing))
	}
	return c.outage.probeGap(now, probeSpacing)
}

// overtaken reports whether an attempt has succeeded that started after the call did.
func (c *controller) overtaken(callStart time.Time) bool { return callStart.Before(c.lastGood) }

// exempts reports whether a retry probably has a bad key, and so need not wait.
func (c *controller) exempts(callStart time.Time) bool {
	return c.badKeys.likely() && c.overtaken(callStart) && (c.down || !c.marks)
}

// catchUp takes in the attempts that have started while the throttle was idle.
func (c *controller) catchUp(serial uint64) {
	if serial > c.serial {
		c.pace.credit(serial - c.serial)
		c.serial = serial
	}
}

// start takes in an attempt that has got its turn.
func (c *controller) start(now time.Time, serial uint64, exempt bool) {
	c.serial = serial
	c.outage.start(now)
	c.quota.start()
	c.started.add(now, sat.Max)
	if !c.down && !exempt {
		c.pace.grow(now, c.feedback)
	}
}

// learn takes in a result, while so many calls wait.
func (c *controller) learn(now time.Time, r result, waiting int, longestPause time.Duration) {
	c.window.relax(now)
	c.pause.learn(now, r, longestPause)
	if r.failed {
		c.fail(now, r, waiting)
	} else {
		c.succeed(now, r, waiting)
	}
	c.checkOutage(now, waiting)
}

func (c *controller) succeed(now time.Time, r result, waiting int) {
	if r.number > 1 && c.overtaken(r.callStart) {
		c.badKeys.succeed()
	}
	c.outage.succeed(r)
	if !r.progressed {
		c.latency.add(r.took)
	}
	if began := now.Add(-r.took); began.After(c.lastGood) {
		c.lastGood = began
	}
	longestGap := sat.Max
	if c.pace.off() || c.down { // idle time and outages say nothing of a limit
		longestGap = sat.Scale(time.Second, 1/min(max(c.served.perSecond(), slowestMarked), 1))
	}
	c.served.add(now, longestGap)

	switch p, served := &c.pace, c.served.perSecond(); {
	case p.off():
	case p.climbing && r.serial <= p.changed: // late news of a burst
		p.rate = max(p.rate, served)
	case !c.down && waiting == 0 && p.run >= spareRun && p.rate*(1-p.noise.share) > spareFactor*served:
		p.set(now, c.serial, math.Inf(1), false)
		c.window, c.quota = window{}, quota{}
	}
}

func (c *controller) fail(now time.Time, r result, waiting int) {
	c.marks = c.marks || r.marked
	c.quota.fail()
	overtaken, aboutLoad := r.number > 1 && c.overtaken(r.callStart), r.marked || r.timedOut
	c.outage.fail(now, r, !overtaken || r.marked)
	if overtaken && !aboutLoad {
		c.badKeys.fail()
	}
	switch {
	case c.down:
		c.window.fail(r, &c.latency)
	case aboutLoad:
		c.slowDown(now, r, waiting)
	case overtaken && c.badKeys.likely():
	case r.chosen || !c.marks:
		c.slowDown(now, r, waiting)
	}
}

func (c *controller) slowDown(now time.Time, r result, waiting int) {
	p, served, weight := &c.pace, c.served.perSecond(), 1.0
	if p.off() && r.number >= lateAttempt {
		weight = 2
	}
	if c.feedback = r.took; !p.fail(r.serial, weight, served) {
		return
	}
	c.window.fail(r, &c.latency)
	if p.off() {
		p.set(now, c.serial, max(served, slowestGuess), true)
		return
	}
	most := p.rate
	if waiting == 0 { // the rate may be far above what is in use
		most = 2 * max(c.started.perSecond(), served, c.slowest())
	}
	if r.hint > max(rounding, c.latency.mean) && served > 0 { // a quota was spent too soon
		most = min(most, served/(1-p.noise.share))
	}
	if p.cut(now, c.serial, served, most); p.noise.proven(now, p.rate) {
		p.set(now, c.serial, max(p.noise.accept(now), p.rate, c.slowest()), true)
		c.window = window{}
	}
}

// checkOutage notes the start or the end of an outage.
func (c *controller) checkOutage(now time.Time, waiting int) {
	wasDown := c.down
	if c.pause.confirmed() {
		c.down = c.pause.left(now) > 0 || !c.outage.seemsOver(now, fullGap)
	} else {
		c.down = c.outage.confirmed() && !c.outage.seemsOver(now, answerSlack)
	}
	switch from := max(c.served.perSecond(), slowestGuess); {
	case c.down && c.pace.off():
		c.pace.set(now, c.serial, from, true)
	case wasDown && !c.down:
		if rate, ok := c.quota.endOutage(now); ok {
			c.pace.set(now, c.serial, max(rate, c.slowest()), false)
		} else {
			c.pace.set(now, c.serial, max(from, float64(waiting)/drainSeconds), true)
		}
	}
}
