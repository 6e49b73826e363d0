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
	part.RequireDurations(lo, hi)
	part.Require(lo <= hi, "the lower bound is above the upper; swap them")
	return newStrategy(part, func(info attempt.Info) time.Duration { return sat.Between(lo, hi, info.Random()) })
}

// Decorrelated waits min(limit, first + r·(3·last − first)), where last is the
// wait before, or first if that is longer. So each wait lies between first and
// three times the one before. First must be above 0.
func Decorrelated(first, limit time.Duration) Strategy {
	s := growing("wait.Decorrelated", first, limit, func(first time.Duration, info attempt.Info) time.Duration {
		return sat.Between(first, sat.Mul(max(info.LastWait, first), 3), info.Random())
	})
	s.rule.Require(first > 0, "a first wait of 0 never grows; use one above 0")
	s.rule.Chained = true
	return s
}

// Jitter waits s + r·spread, which can pass the limit of s.
func Jitter(s Strategy, spread time.Duration) Strategy {
	jittered := jitter("wait.Jitter", s, spread, func(d time.Duration, r float64) time.Duration {
		return sat.Add(d, sat.Between(0, spread, r))
	})
	jittered.rule.RequireDurations(spread)
	return jittered
}

// JitterBy waits s·(1 − fraction + 2·fraction·r), for a fraction in [0, 1].
// JitterBy(Fixed(10s), 0.2) gives any time from 8s to 12s, so it can pass the
// limit of s.
func JitterBy(s Strategy, fraction float64) Strategy {
	jittered := jitter("wait.JitterBy", s, fraction, func(d time.Duration, r float64) time.Duration {
		return sat.Scale(d, 1-fraction+2*fraction*r)
	})
	jittered.rule.Require(fraction >= 0 && fraction <= 1, "the fraction must be from 0 to 1; for 20%, use 0.2")
	return jittered
}

// FullJitter waits r·s: any time from 0 to s. It is the usual choice for
// keeping clients apart.
func FullJitter(s Strategy) Strategy {
	return jitter("wait.FullJitter", s, nil, func(d time.Duration, r float64) time.Duration {
		return sat.Between(0, d, r)
	})
}

// EqualJitter waits s/2 + r·s/2: any time from half of s to s.
func EqualJitter(s Strategy) Strategy {
	return jitter("wait.EqualJitter", s, nil, func(d time.Duration, r float64) time.Duration {
		return sat.Between(d/2, d, r)
	})
}

// jitter returns the strategy name(s, amount), which mixes the wait of s with
// one draw. The amount is only printed, and is nil if there is none.
func jitter(name string, s Strategy, amount any, mix func(d time.Duration, r float64) time.Duration) Strategy {
	m := &mixture{inner: s.get(), amount: amount, mix: mix}
	m.Init(name, m, m)
	m.Include(m.inner)
	return Strategy{&m.Wait}
}

type mixture struct {
	spec.Wait
	inner  *spec.Wait
	amount any
	mix    func(d time.Duration, r float64) time.Duration
}

func (m *mixture) Args() []any {
	if m.amount == nil {
		return []any{m.inner}
	}
	return []any{m.inner, m.amount}
}

func (m *mixture) Delay(info attempt.Info) time.Duration {
	return m.mix(m.inner.Delay(info), info.Random())
}
