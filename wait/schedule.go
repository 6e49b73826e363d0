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
	return newStrategy(spec.Call("wait.Fixed", d), func(attempt.Info) time.Duration { return d })
}

// Linear waits min(limit, first + step·(n−1)).
// Linear(1s, 2s, 6s) gives 1s, 3s, 5s, 6s, 6s.
func Linear(first, step, limit time.Duration) Strategy {
	part := limited("wait.Linear", first, limit, step, limitArg(limit))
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
	part := limited("wait.Exponential", first, limit, limitArg(limit))
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Double(first, earlier(info)))
	})
}

// ExponentialBy waits min(limit, first·factorⁿ⁻¹), for a finite factor of 1 or
// more. ExponentialBy(1s, 20s, 3) gives 1s, 3s, 9s, 20s.
func ExponentialBy(first, limit time.Duration, factor float64) Strategy {
	part := limited("wait.ExponentialBy", first, limit, limitArg(limit), factor)
	part.Require(factor >= 1 && !math.IsInf(factor, 1), "the factor must be a finite number, 1 or more")
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Scale(first, math.Pow(factor, float64(earlier(info)))))
	})
}

// Fibonacci waits first times the n-th Fibonacci number, at most limit.
// Fibonacci(1s, 6s) gives 1s, 1s, 2s, 3s, 5s, 6s.
func Fibonacci(first, limit time.Duration) Strategy {
	part := limited("wait.Fibonacci", first, limit, limitArg(limit))
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Mul(first, nth(fibonacci, info)))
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
	return newStrategy(part, func(info attempt.Info) time.Duration { return nth(waits, info) })
}

// earlier returns n − 1.
func earlier(info attempt.Info) uint64 { return uint64(max(info.Number, 1) - 1) }

// nth returns the n-th item, or the last if there are fewer.
func nth[T any](items []T, info attempt.Info) T {
	return items[min(earlier(info), uint64(len(items)-1))]
}

// limited describes the call name(first, rest...) of a wait that grows to limit.
func limited(name string, first, limit time.Duration, rest ...any) spec.Part {
	part := spec.Call(name, append([]any{first}, rest...)...)
	part.RequireDurations()
	part.Require(limit >= first, "the limit is below the first wait; raise it, or use wait.NoLimit for none")
	return part
}

// limitArg prints NoLimit by name.
func limitArg(limit time.Duration) any {
	if limit == NoLimit {
		return "wait.NoLimit"
	}
	return limit
}
