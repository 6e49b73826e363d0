package sim

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/wait"
)

// MaxContenders is the most clients in a [Contention]. The work grows with the
// square of their number.
const MaxContenders = 1000

var errConflict = errors.New("the row has changed")

// A Contention holds means over the runs of one experiment.
type Contention struct {
	Writes float64
	Time   time.Duration // until the last client is done
	GaveUp float64       // clients
}

// A Strategy is a wait under a short name.
type Strategy struct {
	Name string
	Wait wait.Strategy
}

// Strategies returns the five waits that "Exponential Backoff And Jitter", on
// the AWS Architecture Blog, compares.
func Strategies() []Strategy {
	exponential := wait.Exponential(10*time.Millisecond, 2*time.Second)
	return []Strategy{
		{"none", wait.None()},
		{"exponential", exponential},
		{"equal jitter", wait.EqualJitter(exponential)},
		{"full jitter", wait.FullJitter(exponential)},
		{"decorrelated", wait.Decorrelated(5*time.Millisecond, 2*time.Second)},
	}
}

// Runs returns how many runs [Contend] takes its means over: 100 for up to 100
// clients, and fewer for more, so that the work stays about the same.
func Runs(clients int) int { return min(100, MaxContenders*MaxContenders/(clients*clients)) }

// Contend starts clients together. Each must update one row once: it reads the
// version, then writes, which succeeds only if the version is unchanged. Each
// of the four messages takes |Normal(10ms, 2ms)|.
func Contend(policy *retry.Policy, seed uint64, clients int) (Contention, error) {
	if err := checkRange("-clients", clients, MaxContenders); err != nil {
		return Contention{}, err
	}
	var mean Contention
	runs := Runs(clients)
	for run := range uint64(runs) {
		one, err := contendOnce(policy, seed, run, clients)
		if err != nil {
			return Contention{}, err
		}
		mean.Writes += one.Writes
		mean.Time += one.Time
		mean.GaveUp += one.GaveUp
	}
	return Contention{mean.Writes / float64(runs), mean.Time / time.Duration(runs), mean.GaveUp / float64(runs)}, nil
}

func contendOnce(policy *retry.Policy, seed, run uint64, clients int) (Contention, error) {
	w, random := newWorld(), newRand(seed, run)
	policy = virtual(policy, w, random.Float64)
	message := func() time.Duration {
		return time.Duration(math.Abs(10+2*random.NormFloat64()) * float64(time.Millisecond))
	}

	var result Contention
	version := 0
	update := func(ctx context.Context) error {
		// A Sleep fails only when the run is over a limit, which count reports.
		_ = w.Sleep(ctx, message())
		seen := version
		_ = w.Sleep(ctx, message()+message())
		if err := w.count(w.elapsed()); err != nil {
			return err
		}
		result.Writes++
		outcome := errConflict
		if seen == version {
			version, outcome = version+1, nil
		}
		_ = w.Sleep(ctx, message())
		return outcome
	}
	for range clients {
		w.spawn(func() {
			if retry.Do(context.Background(), update, policy) != nil {
				result.GaveUp++
			}
			result.Time = w.elapsed()
		})
	}
	err := w.run()
	return result, err
}
