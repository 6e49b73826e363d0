package throttle

import "math"

// A streak counts failures in a row, and knows whether chance would explain them.
//
// "In a row" goes by the order in which the attempts started, not that of their
// outcomes. Refusals often come back much sooner than successes, and a few of
// them among many attempts that are still running mean nothing.
type streak struct {
	length      int    // of the failures that are evidence
	failures    int    // all of them
	first, last uint64 // the lowest and the highest serial number among those
	succeeded   uint64 // the highest serial number of a success

	reached bool // it is long enough, and no matter of chance

	// Of the outcomes before this streak, with the older ones fading.
	pastFailures, pastOutcomes float64
}

const (
	// Chance does not explain a streak that it gives once in so many outcomes. A
	// busy client still meets one now and then, so the price must be small.
	rarity = 10_000

	// The share of failures is that among about so many outcomes, which gives
	// it to within a few points.
	shareSpan = 200

	// Of the attempts from the first failure to the last, this share must have
	// failed. The rest allows for answers that come out of order.
	minDensity = 0.75
)

// fail counts a failure. One that is not evidence only keeps the streak
// unbroken. Least is the shortest streak that means anything.
func (s *streak) fail(serial uint64, evidence bool, least int) {
	if serial < s.succeeded {
		if evidence {
			s.remember(1, 1)
		}
		return
	}
	if s.failures == 0 {
		s.first, s.last = serial, serial
	}
	s.first, s.last = min(s.first, serial), max(s.last, serial)
	if s.failures++; evidence {
		s.length++
	}
	dense := float64(s.failures) >= minDensity*float64(s.last-s.first+1)
	s.reached = s.reached || dense && s.length >= least && float64(s.length) >= s.needed(least)
}

// succeed counts a success, which ends the streak unless it started before that.
// A long streak is remembered only up to the length that it needed, so that one
// long outage does not pass for a high share of failures.
func (s *streak) succeed(serial uint64, least int) {
	s.succeeded = max(s.succeeded, serial)
	if serial > s.first && s.failures > 0 {
		counted := float64(s.length)
		if s.reached {
			counted = s.needed(least)
		}
		s.remember(counted, counted)
		s.length, s.failures, s.reached = 0, 0, false
	}
	s.remember(0, 1)
}

func (s *streak) remember(failures, outcomes float64) {
	keep := min(shareSpan/(s.pastOutcomes+outcomes), 1)
	s.pastFailures, s.pastOutcomes = (s.pastFailures+failures)*keep, (s.pastOutcomes+outcomes)*keep
}

// share returns the share of failures before this streak.
func (s *streak) share() float64 { return s.pastFailures / max(s.pastOutcomes, 1) }

// needed returns the length from which chance is no explanation.
func (s *streak) needed(least int) float64 {
	return max(float64(least), math.Log(rarity)/-math.Log(s.share()))
}
