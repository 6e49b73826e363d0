package wait

import (
	"math"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// None does not wait. Laid over a policy, it removes that policy's wait.
func None() Strategy {
	return newStrategy(spec.Call("wait.None"), func(attempt.Info) time.Duration { return 0 })
}

// Fixed always waits d.
func Fixed(d time.Duration) Strategy {
	f := &fixed{d: d}
	f.Init("wait.Fixed", f, f)
	f.RequireDurations(d)
	return Strategy{&f.Wait}
}

type fixed struct {
	spec.Wait
	d time.Duration
}

func (f *fixed) Args() []any                      { return []any{f.d} }
func (f *fixed) Delay(attempt.Info) time.Duration { return f.d }

// Linear waits min(limit, first + step·(n−1)).
// Linear(1s, 2s, 6s) gives 1s, 3s, 5s, 6s, 6s.
func Linear(first, step, limit time.Duration) Strategy {
	part := spec.Call("wait.Linear", first, step, limitArg(limit))
	part.RequireDurations(step)
	requireBounds(&part, first, limit)
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Add(first, sat.Mul(step, earlier(info))))
	})
}

// Exponential waits min(limit, first·2ⁿ⁻¹).
// Exponential(1s, 10s) gives 1s, 2s, 4s, 8s, 10s.
//
// Clients that fail together also retry together, unless the strategy is
// wrapped in [FullJitter].
func Exponential(first, limit time.Duration) Strategy {
	return growing("wait.Exponential", first, limit, func(first time.Duration, info attempt.Info) time.Duration {
		return sat.Double(first, earlier(info))
	})
}

// ExponentialBy waits min(limit, first·factorⁿ⁻¹), for a finite factor of 1 or
// more. ExponentialBy(1s, 20s, 3) gives 1s, 3s, 9s, 20s.
func ExponentialBy(first, limit time.Duration, factor float64) Strategy {
	part := spec.Call("wait.ExponentialBy", first, limitArg(limit), factor)
	requireBounds(&part, first, limit)
	part.Require(factor >= 1 && !math.IsInf(factor, 1), "the factor must be a finite number, 1 or more")
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Scale(first, math.Pow(factor, float64(earlier(info)))))
	})
}

// Fibonacci waits first times the n-th Fibonacci number, at most limit.
// Fibonacci(1s, 6s) gives 1s, 1s, 2s, 3s, 5s, 6s.
func Fibonacci(first, limit time.Duration) Strategy {
	return growing("wait.Fibonacci", first, limit, func(first time.Duration, info attempt.Info) time.Duration {
		return sat.Mul(first, nth(fibonacci, info))
	})
}

// fibonacci ends with the first number that overflows any non-zero duration.
var fibonacci = func() []uint64 {
	numbers := []uint64{1, 1}
	for last := 1; numbers[last] <= math.MaxInt64; last++ {
		numbers = append(numbers, numbers[last]+numbers[last-1])
	}
	return numbers
}()

// Sequence waits the n-th of the durations, and repeats the last. It needs at
// least one, and does not limit the number of attempts.
func Sequence(durations ...time.Duration) Strategy {
	waits := slices.Clone(durations)
	part := spec.Call("wait.Sequence", spec.Args(waits)...)
	part.Require(len(waits) > 0, "it is empty; pass at least one duration")
	part.RequireDurations(waits...)
	return newStrategy(part, func(info attempt.Info) time.Duration { return nth(waits, info) })
}

// earlier returns n − 1.
func earlier(info attempt.Info) uint64 { return uint64(max(info.Number, 1) - 1) }

// nth returns the n-th item, or the last if there are fewer.
func nth[T any](items []T, info attempt.Info) T {
	return items[min(earlier(info), uint64(len(items)-1))]
}

// growing returns the strategy name(first, limit), which waits as grow says, at
// most limit.
func growing(name string, first, limit time.Duration, grow func(time.Duration, attempt.Info) time.Duration) Strategy {
	g := &growth{first: first, limit: limit, grow: grow}
	g.Init(name, g, g)
	requireBounds(&g.Part, first, limit)
	return Strategy{&g.Wait}
}

type growth struct {
	spec.Wait
	first, limit time.Duration
	grow         func(first time.Duration, info attempt.Info) time.Duration
}

func (g *growth) Args() []any                           { return []any{g.first, limitArg(g.limit)} }
func (g *growth) Delay(info attempt.Info) time.Duration { return min(g.limit, g.grow(g.first, info)) }

func requireBounds(part *spec.Part, first, limit time.Duration) {
	part.RequireDurations(first, limit)
	part.Require(limit >= first, "the limit is below the first wait; raise it, or use wait.NoLimit for none")
}

// limitArg prints NoLimit by name.
func limitArg(limit time.Duration) any {
	if limit == NoLimit {
		return "wait.NoLimit"
	}
	return limit
}
