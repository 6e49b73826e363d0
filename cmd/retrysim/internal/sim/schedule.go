package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

// Samples is the number of random calls behind a [Schedule].
const Samples = 5000

const maxSteps = 500

// A Schedule is the course of a call whose attempts all fail.
type Schedule struct {
	// Steps has one entry for each attempt, if attempts take no time.
	Steps []Step

	// Longest is a time that no call outlasts, if each attempt keeps to the
	// policy's timeout. With no timeout, it leaves the attempts' own time out.
	Longest time.Duration
}

// A Step is one attempt of a [Schedule].
type Step struct {
	Share float64 // of calls that get this far
	Wait  Spread  // before the attempt
	Total Spread  // from the start of the call to the start of the attempt
}

// A Spread sums up a set of durations.
type Spread struct{ Least, Median, Greatest time.Duration }

func highestDraw() float64 { return math.Nextafter(1, 0) }

// NewSchedule runs [Samples] random calls, and two more that always draw the
// lowest and the highest number. Those make the least and the greatest exact,
// except where max_elapsed cuts them short.
func NewSchedule(settings config.Retry, seed uint64) (Schedule, error) {
	policy, err := settings.Policy()
	if err != nil {
		return Schedule{}, err
	}
	var waits, totals [maxSteps][]time.Duration
	var reached [maxSteps]int // by the random calls
	steps := 0
	sample := func(random func() float64, calls, weight int, more ...retry.Option) {
		s := newSingleCall(policy, random, more...)
		for i := 0; i < calls && err == nil; i++ {
			var last time.Duration
			_, err = s.call(0, func(n int, at time.Duration) {
				if n == maxSteps {
					s.fail(fmt.Errorf("a call can make over %d attempts, too many to list; lower attempts in -policy", maxSteps))
					return
				}
				waits[n], totals[n], last = append(waits[n], at-last), append(totals[n], at), at
				reached[n] += weight
				steps = max(steps, n+1)
			})
		}
	}
	sample(newRand(seed, 0).Float64, Samples, 1)
	sample(highestDraw, 1, 0)
	// With no waits, time would never end the call: take it only as far as the others went.
	sample(func() float64 { return 0 }, 1, 0, stop.After(steps))
	if err != nil {
		return Schedule{}, err
	}

	var schedule Schedule
	for n := range steps {
		schedule.Steps = append(schedule.Steps, Step{float64(reached[n]) / Samples, spreadOf(waits[n]), spreadOf(totals[n])})
	}
	schedule.Longest, err = longest(policy, settings)
	return schedule, err
}

func spreadOf(ds []time.Duration) Spread {
	slices.Sort(ds)
	return Spread{ds[0], ds[len(ds)/2], ds[len(ds)-1]}
}

// longest runs the call with the longest waits and attempts. Under max_elapsed
// shorter waits can fit one more attempt in, so there the call runs on to the
// latest time at which an attempt could end.
func longest(policy *retry.Policy, settings config.Retry) (time.Duration, error) {
	latest := sat.Max
	if settings.MaxElapsed > 0 {
		latest = sat.Add(settings.MaxElapsed, settings.Timeout)
	}
	took, err := newSingleCall(policy, highestDraw, stop.Elapsed(latest)).call(settings.Timeout, func(int, time.Duration) {})
	return min(took, latest), err
}
