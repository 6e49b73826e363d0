package throttle

import (
	"math"
	"time"
)

// A pipe follows how long attempts take. Slow failures mean that the dependency
// has a queue of its own, which a rate fills before any outcome shows it. Then the
// attempts in flight are bounded too, as in TCP.
type pipe struct {
	least, mean time.Duration // of successes; 0 before the first
	horizon     time.Duration // how long an attempt should take at most; 0 for any time
}

const (
	minWindow = 4

	// The horizon grows by its own length in this time, so that one that was set
	// too low does not hold for ever.
	relaxation = 5 * time.Minute
)

// window returns the most attempts that should be in flight: by Little's law,
// those that the dependency serves within the horizon.
func (p *pipe) window(perSecond float64) float64 {
	if p.horizon == 0 {
		return math.Inf(1)
	}
	return minWindow + perSecond*p.horizon.Seconds()
}

func (p *pipe) measure(o outcome) {
	if p.horizon > time.Hour {
		p.horizon = 0
	} else if p.horizon > 0 {
		p.horizon += time.Duration(float64(p.horizon) * min(float64(o.after)/float64(relaxation), 1))
	}
	switch {
	case o.failed:
	case p.mean == 0:
		p.least, p.mean = o.took, o.took
	default:
		p.least, p.mean = min(p.least, o.took), p.mean+(o.took-p.mean)/32
	}
}

// blame takes in a failure that has cut the rate. If that was slow, the horizon
// is halfway between it and the quickest success.
func (p *pipe) blame(o outcome) {
	if p.horizon = 0; o.timedOut && o.took > p.mean || p.mean > 0 && o.took > 3*p.mean {
		p.horizon = (p.least + o.took) / 2
	}
}
