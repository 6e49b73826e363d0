package wait

import (
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// Random waits lo + r·(hi − lo): any time from lo to hi.
func Random(lo, hi time.Duration) Strategy {
	part := spec.Call("wait.Random", lo, hi)
	part.RequireDurations()
	part.Require(lo <= hi, "the lower bound is above the upper; swap them")
	return newStrategy(part, func(info attempt.Info) time.Duration { return sat.Between(lo, hi, info.Random()) })
}

// Decorrelated waits min(limit, first + r·(3·last − first)), where last is the
// wait before, or first if that is longer. So each wait lies between first and
// three times the one before. First must be above 0.
func Decorrelated(first, limit time.Duration) Strategy {
	part := limited("wait.Decorrelated", first, limit, limitArg(limit))
	part.Require(first > 0, "a first wait of 0 never grows; use one above 0")
	return newStrategy(part, func(info attempt.Info) time.Duration {
		return min(limit, sat.Between(first, sat.Mul(max(info.LastWait, first), 3), info.Random()))
	})
}

// Jitter waits s + r·spread, which can pass the limit of s.
func Jitter(s Strategy, spread time.Duration) Strategy {
	return jittered(spec.Call("wait.Jitter", s, spread), s, func(d time.Duration, r float64) time.Duration {
		return sat.Add(d, sat.Between(0, spread, r))
	})
}

// FullJitter waits r·s: any time from 0 to s. It is the usual choice for
// keeping clients apart.
func FullJitter(s Strategy) Strategy {
	return jittered(spec.Call("wait.FullJitter", s), s, func(d time.Duration, r float64) time.Duration {
		return sat.Between(0, d, r)
	})
}

// EqualJitter waits s/2 + r·s/2: any time from half of s to s.
func EqualJitter(s Strategy) Strategy {
	return jittered(spec.Call("wait.EqualJitter", s), s, func(d time.Duration, r float64) time.Duration {
		return sat.Between(d/2, d, r)
	})
}

// jittered returns a strategy that mixes the wait of s with one draw.
func jittered(part spec.Part, s Strategy, mix func(d time.Duration, r float64) time.Duration) Strategy {
	inner := s.get()
	part.Include(inner)
	return newStrategy(part, func(info attempt.Info) time.Duration { return mix(inner.Delay(info), info.Random()) })
}
