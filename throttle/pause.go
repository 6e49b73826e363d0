package throttle

import "time"

// A pause holds all attempts for as long as the dependency has asked several in a row to wait.
type pause struct {
	streak     streak // of failures that asked for a wait
	until      time.Time
	turnedAway int // calls whose deadlines came before that
}

const (
	// One hint may be about one request, or come from one server of many.
	hintRun = 3

	// Retry-After has whole seconds, so a hint may be this much too long.
	rounding = time.Second

	// A job whose calls cannot outlast a pause fails them all in an instant. In case
	// the hints were chance, after the first few, one such call in so many makes its
	// attempt, and the rest wait for its answer.
	turnedAwayFirst, trialEvery = 12, 4
)

func (p *pause) learn(now time.Time, r result, longest time.Duration) {
	switch {
	case r.failed && r.hint > rounding:
		if p.streak.fail(r.serial, true, hintRun); p.confirmed() {
			p.extend(now.Add(min(r.hint, longest)))
		}
	case r.failed && p.confirmed():
	default:
		if p.streak.succeed(r.serial, hintRun); !p.confirmed() {
			p.until, p.turnedAway = time.Time{}, 0 // a later attempt was served, so the hints were not for all
		}
	}
}

// extend takes in the end that a hint gives. Of two that differ only by
// rounding, the earlier is nearer the truth.
func (p *pause) extend(end time.Time) {
	if later := end.Sub(p.until); later >= rounding || later < 0 && later > -rounding {
		p.until = end
	}
}

// confirmed stays true after the pause, until an attempt has been served.
func (p *pause) confirmed() bool { return p.streak.reached }

func (p *pause) left(now time.Time) time.Duration {
	if p.until.IsZero() {
		return 0
	}
	return max(p.until.Sub(now), 0)
}

// turnAway reports whether a call that cannot outlast the pause is to fail with no attempt.
func (p *pause) turnAway() bool {
	p.turnedAway++
	return p.turnedAway <= turnedAwayFirst || p.turnedAway%trialEvery != 0
}
