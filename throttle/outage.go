package throttle

import "time"

// An outage knows when the dependency is down, and how often to probe it then.
type outage struct {
	streak streak
	since  time.Time // when the streak began

	// A probe that runs much longer than the failures did is probably being served.
	// Slow calls could not afford to wait for its answer.
	probeSent   time.Time     // of the first attempt since the last failure, or zero
	failureTook time.Duration // of the last few
}

const (
	// Retries alone cope with fewer failures in a row than this.
	downRun = 10

	// Probes go this part of the outage's age apart. So the end of an outage is
	// noticed within a tenth of its length, be that 50 ms or a minute.
	probeSpacing = 10

	// A probe has outlived the failures after so many times their duration, and
	// answerSlack more, which leaves room for jitter.
	outlived    = 3
	answerSlack = 100 * time.Millisecond
)

func (o *outage) start(now time.Time) {
	if o.probeSent.IsZero() {
		o.probeSent = now
	}
}

func (o *outage) fail(now time.Time, r result, evidence bool) {
	if o.streak.failures == 0 {
		o.since, o.failureTook = now, r.took
	}
	o.streak.fail(r.serial, evidence, downRun)
	o.probeSent, o.failureTook = time.Time{}, o.failureTook/2+r.took/2
}

func (o *outage) succeed(r result) { o.streak.succeed(r.serial, downRun) }

// confirmed reports whether the failures since the last success amount to an outage.
func (o *outage) confirmed() bool { return o.streak.reached }

// probing reports whether a probe is out whose answer is due soon.
func (o *outage) probing(now time.Time) bool {
	return !o.probeSent.IsZero() && !o.seemsOver(now, answerSlack)
}

// seemsOver reports whether a probe has outlived the failures, by slack more.
func (o *outage) seemsOver(now time.Time, slack time.Duration) bool {
	return !o.probeSent.IsZero() && (now.Sub(o.probeSent)-slack)/outlived > o.failureTook
}

// probeGap returns that part of the outage's age, but leaves each probe the time to be answered.
func (o *outage) probeGap(now time.Time, spacing int) time.Duration {
	return max(now.Sub(o.since)/time.Duration(spacing), o.failureTook)
}
