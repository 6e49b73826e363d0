package retry

import (
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
)

// timing is what a call knows of its own time.
type timing struct {
	readsClock bool          // something may look at the times
	watch      stopwatch     // since the first attempt began
	elapsed    time.Duration // as of the last reading
	waited     time.Duration // in waits that ran to their end
	waitBegan  time.Time     // when Report began the wait; zero if Next is to begin it
}

// reset makes the time start now.
func (t *timing) reset(clk clock.Clock) {
	t.elapsed = 0
	if t.readsClock {
		t.watch.restart(clk)
	}
}

// A stopwatch measures the time since its start on any clock.
type stopwatch struct {
	start time.Time

	// An optimisation: time.Since costs half as much as time.Now, so on the real
	// clock the start is kept as the time since a fixed moment.
	sinceEpoch time.Duration

	before time.Duration // had passed at the start
}

var epoch = time.Now()

func (s *stopwatch) restart(clk clock.Clock) {
	s.before = 0
	if clk == clock.Real() {
		s.sinceEpoch = time.Since(epoch)
	} else {
		s.start = clk.Now()
	}
}

func (s *stopwatch) read(clk clock.Clock) time.Duration {
	if clk == clock.Real() {
		return sat.Add(s.before, time.Since(epoch)-s.sinceEpoch)
	}
	return sat.Add(s.before, clk.Now().Sub(s.start))
}
