package wait

import (
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// Max waits the longest of the strategies' waits. With [Fixed], it puts a
// floor under a strategy.
func Max(strategies ...Strategy) Strategy {
	return fold("wait.Max", strategies, func(a, b time.Duration) time.Duration { return max(a, b) })
}

// Min waits the shortest of the strategies' waits. With [Fixed], it puts a
// ceiling on a strategy.
func Min(strategies ...Strategy) Strategy {
	return fold("wait.Min", strategies, func(a, b time.Duration) time.Duration { return min(a, b) })
}

// Sum waits the sum of the strategies' waits.
func Sum(strategies ...Strategy) Strategy { return fold("wait.Sum", strategies, sat.Add) }

func fold(name string, strategies []Strategy, merge func(a, b time.Duration) time.Duration) Strategy {
	members := make([]*spec.Wait, len(strategies))
	for i, s := range strategies {
		members[i] = s.get()
	}
	w := newWait(name, func(info attempt.Info) time.Duration {
		d := members[0].Delay(info)
		for _, m := range members[1:] {
			d = merge(d, m.Delay(info))
		}
		return d
	}, spec.Args(members)...)
	w.Require(len(members) > 0, spec.NothingToCombine)
	for _, m := range members {
		w.Include(m)
	}
	return strategy(w)
}
