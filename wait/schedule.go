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
	return strategy(newWait("wait.None", func(attempt.Info) time.Duration { return 0 }))
}

// Fixed always waits d.
func Fixed(d time.Duration) Strategy {
	w := &spec.Wait{Kind: fixed, First: d}
	w.RequireDurations(d)
	return strategy(w)
}

var fixed = &spec.WaitKind{
	Name:  "wait.Fixed",
	Args:  func(w *spec.Wait) []any { return []any{w.First} },
	Delay: func(w *spec.Wait, _ attempt.Info) time.Duration { return w.First },
}

// Linear waits min(limit, first + step·(n−1)).
// Linear(1s, 2s, 6s) gives 1s, 3s, 5s, 6s, 6s.
func Linear(first, step, limit time.Duration) Strategy {
	w := newWait("wait.Linear", func(info attempt.Info) time.Duration {
		return min(limit, sat.Add(first, sat.Mul(step, earlier(info))))
	}, first, step, limitArg(limit))
	w.RequireDurations(step)
	requireBounds(w, first, limit)
	return strategy(w)
}

// Exponential waits min(limit, first·2ⁿ⁻¹).
// Exponential(1s, 10s) gives 1s, 2s, 4s, 8s, 10s.
//
// Clients that fail together also retry together, unless the strategy is
// wrapped in [FullJitter].
func Exponential(first, limit time.Duration) Strategy {
	return strategy(growing(exponential, first, limit))
}

var exponential = growth("wait.Exponential", func(first time.Duration, info attempt.Info) time.Duration {
	return sat.Double(first, earlier(info))
})

// ExponentialBy waits min(limit, first·factorⁿ⁻¹), for a finite factor of 1 or
// more. ExponentialBy(1s, 20s, 3) gives 1s, 3s, 9s, 20s.
func ExponentialBy(first, limit time.Duration, factor float64) Strategy {
	w := newWait("wait.ExponentialBy", func(info attempt.Info) time.Duration {
		return min(limit, sat.Scale(first, math.Pow(factor, float64(earlier(info)))))
	}, first, limitArg(limit), factor)
	requireBounds(w, first, limit)
	w.Require(factor >= 1 && !math.IsInf(factor, 1), "the factor must be a finite number, 1 or more")
	return strategy(w)
}

// Fibonacci waits first times the n-th Fibonacci number, at most limit.
// Fibonacci(1s, 6s) gives 1s, 1s, 2s, 3s, 5s, 6s.
func Fibonacci(first, limit time.Duration) Strategy {
	return strategy(growing(fibonacci, first, limit))
}

var fibonacci = growth("wait.Fibonacci", func(first time.Duration, info attempt.Info) time.Duration {
	return sat.Mul(first, nth(fibonacciNumbers, info))
})

// fibonacciNumbers ends with the first number that overflows any non-zero duration.
var fibonacciNumbers = func() []uint64 {
	numbers := []uint64{1, 1}
	for last := 1; numbers[last] <= math.MaxInt64; last++ {
		numbers = append(numbers, numbers[last]+numbers[last-1])
	}
	return numbers
}()

// Sequence waits for each of the durations in turn, and then repeats the last duration.
// It needs at least one duration. It does not limit the number of attempts.
func Sequence(durations ...time.Duration) Strategy {
	waits := slices.Clone(durations)
	w := newWait("wait.Sequence", func(info attempt.Info) time.Duration { return nth(waits, info) }, spec.Args(waits)...)
	w.Require(len(waits) > 0, "it is empty; pass at least one duration")
	w.RequireDurations(waits...)
	return strategy(w)
}

// earlier returns n − 1.
func earlier(info attempt.Info) uint64 { return uint64(max(info.Number, 1) - 1) }

// nth returns the n-th item, or the last if there are fewer.
func nth[T any](items []T, info attempt.Info) T {
	return items[min(earlier(info), uint64(len(items)-1))]
}

// growth returns the kind of the strategies name(first, limit), which wait as long as grow
// says, and at most limit.
func growth(name string, grow func(first time.Duration, info attempt.Info) time.Duration) *spec.WaitKind {
	return &spec.WaitKind{
		Name:  name,
		Args:  func(w *spec.Wait) []any { return []any{w.First, limitArg(w.Limit)} },
		Delay: func(w *spec.Wait, info attempt.Info) time.Duration { return min(w.Limit, grow(w.First, info)) },
	}
}

// growing returns a wait of a kind that growth has made.
func growing(kind *spec.WaitKind, first, limit time.Duration) *spec.Wait {
	w := &spec.Wait{Kind: kind, First: first, Limit: limit}
	requireBounds(w, first, limit)
	return w
}

func requireBounds(w *spec.Wait, first, limit time.Duration) {
	w.RequireDurations(first, limit)
	w.Require(limit >= first, "the limit is below the first wait; raise it, or use wait.NoLimit for none")
}

// limitArg prints NoLimit by name.
func limitArg(limit time.Duration) any {
	if limit == NoLimit {
		return "wait.NoLimit"
	}
	return limit
}
