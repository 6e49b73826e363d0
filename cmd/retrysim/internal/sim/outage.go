package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/retry"
)

// The traffic of an outage runs for Lead before it and for a minute after.
const (
	Lead = 10 * time.Second
	tail = time.Minute
)

// The limits of an outage.
const (
	MaxRate = 1000
	MaxDown = 10 * time.Minute
)

// A Load is what one client configuration does to a dependency.
type Load struct {
	Name string

	// PerSecond counts the attempts in each second that calls arrive in.
	PerSecond []int

	Calls, FailedCalls int
	WhileDown          int // attempts
}

// Outage sends rate calls a second, evenly spaced, to a dependency that answers
// at once and fails for a time. It runs with plain retries, with a default
// budget and with a default breaker.
func Outage(settings config.Retry, seed uint64, rate int, down time.Duration) ([]Load, error) {
	if err := checkRange("-rate", rate, MaxRate); err != nil {
		return nil, err
	}
	if down < time.Second || down > MaxDown {
		return nil, fmt.Errorf("-down is %v; use 1s to %v", down, MaxDown)
	}
	policy, err := settings.Policy()
	if err != nil {
		return nil, err
	}
	loads := []Load{{Name: "plain"}, {Name: "budget"}, {Name: "breaker"}}
	for i, guard := range [][]retry.Option{nil, {budget.New(budget.Settings{})}, {breaker.New(breaker.Settings{})}} {
		w := newWorld()
		if err := loads[i].run(w, virtual(policy, w, newRand(seed, 0).Float64, guard...), rate, down); err != nil {
			return nil, err
		}
	}
	return loads, nil
}

func (l *Load) run(w *world, policy *retry.Policy, rate int, down time.Duration) error {
	l.PerSecond = make([]int, (Lead+down+tail)/time.Second)
	dependency := func(context.Context) error {
		now := w.elapsed()
		if err := w.count(now); err != nil {
			return err
		}
		if second := int(now / time.Second); second < len(l.PerSecond) {
			l.PerSecond[second]++
		}
		if now >= Lead && now < Lead+down {
			l.WhileDown++
			return errDown
		}
		return nil
	}
	for ; l.Calls < rate*len(l.PerSecond) && w.err == nil; l.Calls++ {
		w.Advance(time.Duration(l.Calls)*time.Second/time.Duration(rate) - w.elapsed())
		w.spawn(func() {
			if retry.Do(context.Background(), dependency, policy) != nil {
				l.FailedCalls++
			}
		})
	}
	return w.run()
}
