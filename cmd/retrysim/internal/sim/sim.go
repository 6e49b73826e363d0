// Package sim holds the models of retrysim. Each runs real policies through
// the real loop, on virtual time, and gives the same result for the same seed.
package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
)

// Limits that keep a run to seconds and to a modest amount of memory.
const (
	maxAttempts = 20_000_000
	maxSpan     = 365 * 24 * time.Hour
)

var (
	errDown = errors.New("the dependency is down")

	errTooManyAttempts = fmt.Errorf("the run needs over %d attempts; lower attempts in -policy, or the traffic", maxAttempts)
	errTooLong         = errors.New("a call would last over a year; lower attempts or the delays in -policy")
)

// newRand returns one of the independent streams of a seed.
func newRand(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

// virtual returns p on a model's clock and random source. The models say how
// long an attempt takes, so no timeout applies.
func virtual(p *retry.Policy, clk clock.Clock, random func() float64, more ...retry.Option) *retry.Policy {
	return retry.MustNew(append(more, p, retry.WithClock(clk), retry.WithRand(random), retry.AttemptTimeout(0))...)
}

// A runLimits ends a run that has grown too large.
type runLimits struct {
	attempts int
	err      error
}

// count notes an attempt at a time since the start, and returns a permanent
// error once the run is over a limit.
func (m *runLimits) count(at time.Duration) error {
	m.attempts++
	if m.attempts > maxAttempts {
		m.fail(errTooManyAttempts)
	} else if at > maxSpan {
		m.fail(errTooLong)
	}
	return retry.Permanent(m.err)
}

func (m *runLimits) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

func checkRange(flag string, n, most int) error {
	if n < 1 || n > most {
		return fmt.Errorf("%s is %d; use 1 to %d", flag, n, most)
	}
	return nil
}
