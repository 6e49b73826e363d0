package throttle

import (
	"math"
	"time"
)

// A law turns the outcomes of attempts into a pace. It is in one of four modes.
//
//	off       Nothing is held back, until five failures too many raise an alarm:
//	          those beyond the noise and one in five.
//	cruising  A failure cuts the rate by a few percent, and by more if others came
//	          just before. A success raises it, by more the longer the run of
//	          successes is. Under a rate limit, about one attempt in thirty is refused.
//	climbing  The right rate is unknown, and grows as in TCP's slow start until
//	          failures come close together.
//	holding   Cruising has taken the rate far down, so it is held there for a test.
//	          Failures that go on even so are noise, which load does not cause. If
//	          there is noise the law notes its share and climbs, or else cruises on.
//
// In any mode, a long run of failures means that the dependency is down, and
// the law starts to climb from one attempt a second. It switches off once the
// rate is far above what the callers use.
//
// An attempt that was let go before the last cut says nothing of the new rate, so
// its failure makes no further cut.
type law struct {
	mode mode
	rate float64 // attempts a second; +Inf while it is off
	era  uint64  // counts the cuts

	served  float64 // successes in about the last second
	best    float64 // the rate of successes before the present trouble
	depth   float64 // how many times the rate must fall below best before a test
	density float64 // the share of failures among about the last eight outcomes
	share   float64 // the same among about the last 64
	noise   float64 // a share of failures
	pipe    pipe

	successes, failures int // in a row
	hints               int // failures in a row that asked for a wait

	excess float64 // failures too many
	tally  tally   // the outcomes since excess was 0, or since the test began
}

type mode uint8

const (
	off mode = iota
	cruising
	climbing
	holding
)

const (
	tolerated  = 0.2 // share of failures, above the noise
	alarmLevel = 5   // failures too many
	downRun    = 10  // failures in a row
	hintRun    = 3   // hints in a row

	climbStep = 2    // attempts a second, for each success
	slowest   = 0.05 // attempts a second, while some succeed

	// Trouble that sets in at a stroke is most likely a limit. If other processes
	// share that, slowing down cures it only once they all have, so the test waits.
	shallow, deep = 3, 8

	testLength = 40 // outcomes
)

// An outcome is how one attempt ended.
type outcome struct {
	failed, timedOut bool
	took, hint       time.Duration
	after            time.Duration // since the outcome before
	era              uint64        // in which the attempt was let go
	othersWait       bool
}

type tally struct {
	all, failed float64
	span        time.Duration
}

func newLaw() law { return law{rate: math.Inf(1)} }

// window returns the most attempts that should be in flight.
func (l *law) window() float64 {
	if l.hintConfirmed() { // after the pause, one probes
		return 1
	}
	return l.pipe.window(l.served)
}

// down reports whether the run of failures is too long for chance and noise.
func (l *law) down() bool {
	return l.failures >= downRun && math.Pow(l.noise, float64(l.failures)) < 1e-6
}

// hintConfirmed reports whether the run of hints is more than failures that come
// at random would make.
func (l *law) hintConfirmed() bool {
	return l.hints >= hintRun && (l.down() || math.Pow(max(l.share, l.noise), float64(l.hints)) < 1e-3)
}

// learn takes in an outcome, and returns how long all attempts are to pause.
func (l *law) learn(o outcome) (pause time.Duration) {
	l.measure(o)
	if l.hintConfirmed() {
		pause = o.hint
	}
	switch {
	case l.down():
		l.best, l.depth, l.noise = max(l.best, l.served), deep, 0
		l.pipe.blame(o)
		l.enter(climbing, 1)
	case o.era != l.era && l.mode != cruising:
		if l.mode == climbing && !o.failed {
			l.rate = max(l.rate, l.served) // late news of a burst
		}
	case l.mode == holding:
		l.test(o)
	case l.mode == off || l.noise > 0:
		if l.watch(o) || pause > 0 {
			l.alarm(o)
		} else if l.mode != off && !o.failed {
			l.speedUp(o)
		}
	case !o.failed:
		l.speedUp(o)
	case o.era == l.era:
		l.slowDown(o)
	}
	return pause
}

func (l *law) measure(o outcome) {
	l.pipe.measure(o)
	l.served /= 1 + o.after.Seconds()
	l.density, l.share = l.density*7/8, l.share*63/64
	if o.failed {
		l.density, l.share = l.density+1.0/8, l.share+1.0/64
		l.successes, l.failures = 0, l.failures+1
		if l.hints++; o.hint <= 0 {
			l.hints = 0
		}
		return
	}
	l.served++
	l.successes, l.failures, l.hints = l.successes+1, 0, 0
	if l.noise > 0 && math.Pow(1-l.noise, float64(l.successes)) < 1e-6 {
		l.noise = 0 // it has gone
	}
}

func (l *law) count(o outcome) {
	if l.tally.all > 0 {
		l.tally.span += o.after
	}
	if l.tally.all++; o.failed {
		l.tally.failed++
	}
}

// watch counts the failures too many, and reports whether they call for an alarm.
func (l *law) watch(o outcome) bool {
	l.count(o)
	if l.excess -= min(l.noise+tolerated, 0.9); o.failed {
		l.excess++
	}
	if l.excess <= 0 {
		l.excess, l.tally = 0, tally{}
	}
	return l.excess >= alarmLevel
}

// alarm sets the rate to that of the recent successes.
func (l *law) alarm(o outcome) {
	l.best, l.depth, l.noise = l.served, deep, 0
	l.pipe.blame(o)
	if t := l.tally; t.span > 5*l.pipe.least && t.failed < 0.8*t.all {
		l.best, l.depth = max(l.best, (t.all-t.failed)/t.span.Seconds()), shallow // served is too low at first
	}
	l.enter(climbing, max(l.best, 1))
	if l.hintConfirmed() { // three failures tell little, and a test at a crawl would take minutes
		l.best = max(l.best, 3*l.depth)
	}
}

func (l *law) speedUp(o outcome) {
	step := min(climbStep, l.rate)
	if l.mode == cruising {
		// The second term lets a slow process catch up with others that share the limit.
		step = min(l.rate*1e-4*float64(l.successes)+min(0.008, l.rate/200), max(climbStep, l.rate/300))
		l.best = max(l.best, min(l.served, l.rate))
	}
	l.rate += min(step, 1/o.took.Seconds()) // so that it no more than doubles before it is heard of
	if !o.othersWait && l.rate > 4*l.served && (l.noise > 0 || l.successes >= 20) {
		l.pipe.horizon = 0
		l.enter(off, math.Inf(1))
	}
}

func (l *law) slowDown(o outcome) {
	crowding := l.density - 1.0/8 // of the failures before this one
	// A slow process cuts less, again so that those who share a limit even out.
	cut := (0.04 + 0.4*crowding) * min(math.Sqrt(l.rate/15), 1)
	rate := min(l.rate, 4*max(l.served, 1)) * (1 - cut) // from a rate that was really in use
	l.pipe.blame(o)
	switch {
	case l.mode == climbing && (crowding < 0.15 || l.served < 1):
		l.rate, l.era = max(rate, 1), l.era+1
	case rate < l.best/l.depth && l.density < 0.75:
		l.enter(holding, rate)
	default:
		l.enter(cruising, max(rate, slowest))
	}
}

func (l *law) test(o outcome) {
	l.count(o)
	switch t := l.tally; {
	case t.failed >= 10 && t.all > 12, t.all >= testLength && t.failed >= 3:
		l.noise, l.pipe.horizon = t.failed/t.all, 0
		l.enter(climbing, l.best)
	case t.all >= testLength, t.all >= 25 && t.failed == 0:
		l.best = l.rate * l.depth * 0.75 // test again if it falls by another quarter
		l.enter(cruising, l.rate)
	}
}

func (l *law) enter(m mode, rate float64) {
	l.mode, l.rate, l.excess, l.tally = m, rate, 0, tally{}
	l.era++
}
