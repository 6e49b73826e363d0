package throttle

import (
	"math"
	"time"

	"github.com/retrying/retrying/internal/sat"
)

// A law turns the outcomes of attempts into the time between attempts. Each of its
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
type law struct {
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

func newLaw(serial uint64) law { return law{pace: pace{rate: math.Inf(1)}, serial: serial} }

func (l *law) idle() bool { return l.pace.off() && !l.down }

func (l *law) slowest() float64 {
	if l.marks {
		return slowestMarked
	}
	return slowestGuess
}

// gap returns the time between attempts, for a call that can wait for patience in all.
func (l *law) gap(now time.Time, patience time.Duration, inFlight, waiting int) time.Duration {
	gap := sat.Scale(time.Second, 1/max(l.pace.rate, l.slowest()))
	if l.down {
		gap = min(max(gap, l.probeGap(now, waiting)), patience/probesPerWait)
	}
	probing := l.down && l.pause.confirmed() && inFlight > 0 // after a pause, one at a time
	if probing || float64(inFlight) >= l.window.size(l.served.perSecond()) {
		gap = max(gap, min(fullGap, patience/probesPerWait))
	}
	return gap
}

// probeGap returns the time between probes. Each costs some call an attempt, so
// when few share that cost, and the outage is no guess, they go further apart.
func (l *law) probeGap(now time.Time, waiting int) time.Duration {
	if l.marks {
		return l.outage.probeGap(now, min(waiting+1, probeSpacing))
	}
	return l.outage.probeGap(now, probeSpacing)
}

// overtaken reports whether an attempt has succeeded that started after the call did.
func (l *law) overtaken(callStart time.Time) bool { return callStart.Before(l.lastGood) }

// exempts reports whether a retry probably has a bad key, and so need not wait.
func (l *law) exempts(callStart time.Time) bool {
	return l.badKeys.likely() && l.overtaken(callStart) && (l.down || !l.marks)
}

// catchUp takes in the attempts that have started while the throttle was idle.
func (l *law) catchUp(serial uint64) {
	if serial > l.serial {
		l.pace.credit(serial - l.serial)
		l.serial = serial
	}
}

// start takes in an attempt that has got its turn.
func (l *law) start(now time.Time, serial uint64, exempt bool) {
	l.serial = serial
	l.outage.start(now)
	l.quota.start()
	l.started.add(now, sat.Max)
	if !l.down && !exempt {
		l.pace.grow(now, l.feedback)
	}
}

// learn takes in a result, while so many calls wait.
func (l *law) learn(now time.Time, r result, waiting int, longestPause time.Duration) {
	l.window.relax(now)
	l.pause.learn(now, r, longestPause)
	if r.failed {
		l.fail(now, r, waiting)
	} else {
		l.succeed(now, r, waiting)
	}
	l.checkOutage(now, waiting)
}

func (l *law) succeed(now time.Time, r result, waiting int) {
	if r.number > 1 && l.overtaken(r.callStart) {
		l.badKeys.succeed()
	}
	l.outage.succeed(r)
	if !r.progressed {
		l.latency.add(r.took)
	}
	if began := now.Add(-r.took); began.After(l.lastGood) {
		l.lastGood = began
	}
	longestGap := sat.Max
	if l.pace.off() || l.down { // idle time and outages say nothing of a limit
		longestGap = sat.Scale(time.Second, 1/min(max(l.served.perSecond(), slowestMarked), 1))
	}
	l.served.add(now, longestGap)

	switch p, served := &l.pace, l.served.perSecond(); {
	case p.off():
	case p.climbing && r.serial <= p.changed: // late news of a burst
		p.rate = max(p.rate, served)
	case !l.down && waiting == 0 && p.run >= spareRun && p.rate*(1-p.noise.share) > spareFactor*served:
		p.set(now, l.serial, math.Inf(1), false)
		l.window, l.quota = window{}, quota{}
	}
}

func (l *law) fail(now time.Time, r result, waiting int) {
	l.marks = l.marks || r.marked
	l.quota.fail()
	overtaken, aboutLoad := r.number > 1 && l.overtaken(r.callStart), r.marked || r.timedOut
	l.outage.fail(now, r, !overtaken || r.marked)
	if overtaken && !aboutLoad {
		l.badKeys.fail()
	}
	switch {
	case l.down:
		l.window.fail(r, &l.latency)
	case aboutLoad:
		l.slowDown(now, r, waiting)
	case overtaken && l.badKeys.likely():
	case r.chosen || !l.marks:
		l.slowDown(now, r, waiting)
	}
}

func (l *law) slowDown(now time.Time, r result, waiting int) {
	p, served, weight := &l.pace, l.served.perSecond(), 1.0
	if p.off() && r.number >= lateAttempt {
		weight = 2
	}
	if l.feedback = r.took; !p.fail(r.serial, weight, served) {
		return
	}
	l.window.fail(r, &l.latency)
	if p.off() {
		p.set(now, l.serial, max(served, slowestGuess), true)
		return
	}
	most := p.rate
	if waiting == 0 { // the rate may be far above what is in use
		most = 2 * max(l.started.perSecond(), served, l.slowest())
	}
	if r.hint > max(rounding, l.latency.mean) && served > 0 { // a quota was spent too soon
		most = min(most, served/(1-p.noise.share))
	}
	if p.cut(now, l.serial, served, most); p.noise.proven(now, p.rate) {
		p.set(now, l.serial, max(p.noise.accept(now), p.rate, l.slowest()), true)
		l.window = window{}
	}
}

// checkOutage notes the start or the end of an outage.
func (l *law) checkOutage(now time.Time, waiting int) {
	wasDown := l.down
	if l.pause.confirmed() {
		l.down = l.pause.left(now) > 0 || !l.outage.seemsOver(now, fullGap)
	} else {
		l.down = l.outage.confirmed() && !l.outage.seemsOver(now, answerSlack)
	}
	switch from := max(l.served.perSecond(), slowestGuess); {
	case l.down && l.pace.off():
		l.pace.set(now, l.serial, from, true)
	case wasDown && !l.down:
		if rate, ok := l.quota.endOutage(now); ok {
			l.pace.set(now, l.serial, max(rate, l.slowest()), false)
		} else {
			l.pace.set(now, l.serial, max(from, float64(waiting)/drainSeconds), true)
		}
	}
}
