package throttle

import (
	"math"
	"time"
)

// A pace is the learned rate of attempts. It is off, climbing or steady.
//
// An attempt counts as a success when it starts, and as a failure only once it
// has failed. Refusals tend to come back at once and successes late, so counting
// outcomes would see nothing but refusals at first.
type pace struct {
	rate     float64 // attempts a second; +Inf while it is off
	climbing bool    // the right rate is unknown, and it grows as in TCP's slow start
	noise    noise

	excess float64 // failures beyond the tolerated share
	share  float64 // of failures among about the last shareOf attempts
	run    int     // attempts since failures were last in excess

	changedAt  time.Time
	changed    uint64 // the serial number of the last attempt before that
	lastFailed uint64
}

// The shares of failures that are tolerated, and the excess over them that takes effect.
const (
	// Six attempts lose under 2% of their calls if every other one fails, so
	// retries alone can cope with that. Ten failures in a row make this excess.
	offShare, offExcess = 0.5, 4.75

	// At a high rate chance soon gives any fixed excess, so it must also be what
	// is served in this time.
	offExcessSeconds = 0.05

	// A climb ends at the second failure close after another. One may be chance.
	climbShare, climbExcess = 0.15, 1.5

	// A steady pace is cut by nearly every failure, which keeps them at about this share.
	steadyShare = 0.03
)

const (
	// A cut is this part of the recent share of failures: 8% for a lone one, and
	// about all that is refused after two cuts. The share is of so few attempts
	// that it follows a change at once.
	cutPart, shareOf = 0.6, 8

	// Below this rate cuts get gentler, so that processes which share a limit even out.
	gentleRate = 10

	// A climb adds half of the rate for each attempt, and at most 2 a second,
	// which makes it grow sevenfold in a second.
	climbPart, fastestStep = 0.5, 2

	// A steady pace grows by this part of itself, times the run, for each attempt.
	// That undoes the cut for a lone failure after about 40 attempts.
	runGrowth = 1e-4

	// At high rates that would be too quick for a limit that counts by the second.
	// So it grows by at most this part in the first second, twice that in the next, and so on.
	timeGrowth = 0.1

	// It also gains a little whatever its size, so that a slow process catches up with fast ones.
	catchUpStep, catchUpPart = 0.01, 0.005

	// A limit gives refusals every few seconds. After so long and so many attempts
	// without one, it has probably gone, and the pace climbs again.
	calmTime, calmRun = 30 * time.Second, 30

	// If calls cannot wait for that, so many attempts are enough.
	hurryRun = 15
)

func (p *pace) off() bool { return math.IsInf(p.rate, 1) }

// set starts afresh at a rate, after the attempt with the given serial number.
func (p *pace) set(now time.Time, serial uint64, rate float64, climbing bool) {
	*p = pace{rate: rate, climbing: climbing, noise: p.noise, changedAt: now, changed: serial}
	p.noise.endTest()
}

func (p *pace) toleratedShare() float64 {
	share := steadyShare
	if p.off() {
		share = offShare
	} else if p.climbing {
		share = climbShare
	}
	return p.noise.share + (1-p.noise.share)*share
}

func (p *pace) toleratedExcess(served float64) float64 {
	excess := p.noise.slack()
	if p.off() {
		return excess + max(offExcess, served*offExcessSeconds)
	} else if p.climbing {
		return excess + climbExcess
	}
	return excess
}

// credit takes in so many attempts that have started.
func (p *pace) credit(attempts uint64) {
	share := p.toleratedShare()
	p.excess = max(p.excess-float64(attempts)*share, -share)
}

// grow takes in an attempt that has started at this pace. Feedback is the time that a failure takes.
func (p *pace) grow(now time.Time, feedback time.Duration) {
	p.credit(1)
	if p.off() {
		return
	}
	p.share, p.run = p.share*(1-1.0/shareOf), p.run+1
	p.noise.start()
	since := now.Sub(p.changedAt)
	if !p.climbing && p.run >= calmRun && since > calmTime {
		p.set(now, p.changed, p.rate, true)
	}
	step := p.rate * climbPart
	if !p.climbing {
		step = min(p.rate*runGrowth*float64(p.run), timeGrowth*since.Seconds()) + min(catchUpStep, p.rate*catchUpPart)
	}
	p.rate += min(step, fastestStep, 1/feedback.Seconds()) // so that it about doubles before it is heard of, and no more
}

// hurry starts a climb if no attempt has failed lately. It is for when the queue
// is too long to be served in time, so that a limit which has gone costs no calls.
func (p *pace) hurry(now time.Time, feedback time.Duration) {
	if !p.off() && !p.climbing && p.run >= hurryRun && now.Sub(p.changedAt) > 2*feedback {
		p.set(now, p.changed, p.rate, true)
	}
}

// fail takes in a failure, and reports whether it calls for a lower rate.
func (p *pace) fail(serial uint64, weight, served float64) bool {
	stale, sameRun := serial <= p.changed, serial == p.lastFailed+1
	if p.lastFailed = serial; !p.off() && p.climbing && stale {
		return false
	}
	p.excess, p.share = p.excess+weight, min(p.share+1.0/shareOf, 1)
	p.noise.fail()
	tolerated := p.toleratedExcess(served)
	if p.excess <= tolerated || p.off() {
		return p.excess > tolerated
	}
	// A failure from before the last cut says nothing of the new rate, and a run
	// of them makes one cut: if it goes on, that is an outage.
	p.run, p.excess = 0, tolerated*3/4
	return !stale && (p.climbing || !sameRun)
}

// cut lowers the rate, from no more than most.
func (p *pace) cut(now time.Time, serial uint64, served, most float64) {
	p.noise.cut(now, p.rate, min(p.rate*(1-p.share), served))
	p.rate = min(p.rate, most)
	p.rate *= 1 - cutPart*p.share*min(math.Sqrt(p.rate/gentleRate), 1)
	p.climbing, p.changedAt, p.changed = false, now, serial
}
