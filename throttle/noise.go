package throttle

import (
	"math"
	"time"
)

// A noise is the share of failures that slowing down does not cure, and the test
// that finds it. Under a limit the cuts stop near what is served. Under noise they
// go on, and take the rate far below that.
type noise struct {
	share float64
	found time.Time

	recent    float64   // the share of failures among about the last noiseSpan attempts
	peak      float64   // the most that was served at a cut
	cuts      int       // since the rate was last near peak, with failures few
	since     time.Time // when that was
	mark      float64   // the rate a few cuts ago
	outOfTurn float64   // the share of those attempts whose calls could not wait for their turns
}

const (
	noiseSpan = 40

	// The sawtooth under a limit stays above this part of the peak.
	nearPeak = 0.75

	// A test takes at least so many cuts. It takes fewer if over this share of
	// the calls cannot wait; a few with short deadlines must not cut it short.
	testCuts, overflowCuts, overflowShare = 10, 3, 0.05

	// Processes that share a limit are cured only once they all have slowed down, and
	// one that takes that for noise crowds the others out. So the rate must have
	// halved once more for each 5% of failures, up to a sixteenth.
	halvingsPerShare, deepest = 20, 16

	// At a low rate that would take minutes. A shared limit has settled below this
	// share after this time, so a higher one is noise too.
	settledShare, settleTime = 0.21, 15 * time.Second

	// A rate that so many cuts have left above this part of itself has found a new level.
	levelCuts, levelPart = 4, 0.7

	// The share is rounded up by this part of the rest, for the error in measuring
	// it. If calls could not wait, a wrong limit costs more, and the margin is wide.
	margin, overflowMargin = 0.2, 0.5
	mostNoise              = 0.95

	// Noise comes in clusters. So many attempts' worth of it may be in excess.
	slackAttempts = 20

	// Beside a limit, noise is tested again after this time.
	noiseLife = time.Minute
)

func (n *noise) slack() float64 { return slackAttempts * n.share }

func (n *noise) start() {
	n.recent *= 1 - 1.0/noiseSpan
	n.outOfTurn *= 1 - 1.0/noiseSpan
}

func (n *noise) overflow() { n.outOfTurn += 1.0 / noiseSpan }

func (n *noise) fail() { n.recent = min(n.recent+1.0/noiseSpan, 1) }

// overflowing reports whether the calls cannot wait for a full test.
func (n *noise) overflowing() bool { return n.outOfTurn > overflowShare }

func (n *noise) endTest() { *n = noise{share: n.share, found: n.found, recent: n.share} }

// cut takes in a cut from the given rate.
func (n *noise) cut(now time.Time, rate, served float64) {
	if n.cuts%levelCuts == 0 {
		if n.cuts > 0 && rate > n.mark*levelPart && n.recent-n.share < settledShare && !n.overflowing() {
			n.peak = 0
		}
		n.mark = rate
	}
	if (n.cuts == 0 || rate >= n.peak*nearPeak && n.recent-n.share < 2*settledShare) && !n.overflowing() {
		n.cuts, n.since, n.mark = 0, now, rate
	}
	n.cuts, n.peak = n.cuts+1, max(n.peak, served)
	if now.Sub(n.found) > noiseLife {
		n.share = 0
	}
}

// proven reports whether the cuts down to rate have shown that they cure nothing.
func (n *noise) proven(now time.Time, rate float64) bool {
	if n.overflowing() {
		return n.cuts >= overflowCuts
	}
	unexplained := max(n.recent-n.share, 0)
	depth := min(math.Exp2(1+halvingsPerShare*unexplained), deepest)
	return n.cuts >= testCuts && (rate < n.peak/depth || unexplained > settledShare && now.Sub(n.since) > settleTime)
}

// accept takes the recent failures for noise, and returns the rate to go back to.
func (n *noise) accept(now time.Time) float64 {
	seen := max(n.recent, n.share)
	extra := min(seen, margin)
	if n.overflowing() {
		extra = overflowMargin
	}
	n.share, n.found = min(seen+(1-seen)*extra, mostNoise), now
	return n.peak / (1 - n.share)
}
