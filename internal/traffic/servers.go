package traffic

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A World gives a server the time and random numbers.
type World struct {
	start time.Time
	rand  *rand.Rand
}

// Now returns the time since the run began.
func (w *World) Now() time.Duration { return time.Since(w.start) }

// Between reports whether the time is in the given span.
func (w *World) Between(from, to time.Duration) bool { return w.Now() >= from && w.Now() < to }

// Steady returns a rate that never changes.
func Steady(rate float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return rate }
}

// During returns a rate that is inside in the given span, and outside at other times.
func During(outside, inside float64, from, to time.Duration) func(time.Duration) float64 {
	return func(at time.Duration) float64 {
		if at >= from && at < to {
			return inside
		}
		return outside
	}
}

// A Limiter admits a cost now, or says how long it would take until it did.
type Limiter func(cost float64) (ok bool, wait time.Duration)

// Bucket returns a token bucket that starts full.
func (w *World) Bucket(rate func(time.Duration) float64, size float64) Limiter {
	tokens, last := size, w.Now()
	return func(cost float64) (bool, time.Duration) {
		perSecond := rate(w.Now())
		tokens, last = min(size, tokens+perSecond*(w.Now()-last).Seconds()), w.Now()
		if tokens < cost {
			return false, time.Duration((cost - tokens) / perSecond * 1e9)
		}
		tokens -= cost
		return true, 0
	}
}

// Window returns a limit for each fixed window of time. The first window has begun at a random time.
func (w *World) Window(limit float64, length time.Duration) Limiter {
	phase := time.Duration(w.rand.Int64N(int64(length)))
	current, used := time.Duration(-1), 0.0
	return func(cost float64) (bool, time.Duration) {
		at := w.Now() + phase
		if at/length != current {
			current, used = at/length, 0
		}
		if used+cost > limit {
			return false, length - at%length
		}
		used += cost
		return true, 0
	}
}

// Sliding returns a limit on the attempts in any span of the given length. It ignores costs.
func (w *World) Sliding(limit int, length time.Duration, countRefusals bool) Limiter {
	var recent []time.Duration
	return func(float64) (bool, time.Duration) {
		for len(recent) > 0 && recent[0] <= w.Now()-length {
			recent = recent[1:]
		}
		ok := len(recent) < limit
		if ok || countRefusals {
			recent = append(recent, w.Now())
		}
		return ok, recent[max(len(recent)-limit, 0)] + length - w.Now()
	}
}

// A Pool has seats for work, and a queue. Work goes on after its caller has left.
type Pool struct {
	World  *World
	busy   []time.Duration // when each seat that is taken comes free
	queued []time.Duration // when each request in the queue starts
}

// Take takes a seat, and returns the wait for it. It reports false if the queue is full.
func (p *Pool) Take(seats, queue int, work time.Duration) (wait time.Duration, ok bool) {
	now := p.World.Now()
	past := func(at time.Duration) bool { return at <= now }
	p.busy = slices.DeleteFunc(p.busy, past)
	for len(p.queued) > 0 && past(p.queued[0]) {
		p.queued = p.queued[1:]
	}
	if len(p.busy) < seats {
		p.busy = append(p.busy, now+work)
		return 0, true
	}
	first := slices.Min(p.busy)
	if len(p.queued) >= queue {
		return first - now, false
	}
	p.busy[slices.Index(p.busy, first)] += work
	p.queued = append(p.queued, first)
	return first - now, true
}

// perKey makes a limiter for each key.
func perKey(newLimiter func() Limiter) func(key int) Limiter {
	limiters := map[int]Limiter{}
	return func(key int) Limiter {
		if limiters[key] == nil {
			limiters[key] = newLimiter()
		}
		return limiters[key]
	}
}

// A Hint turns the wait that a limiter needs into a Retry-After.
type Hint func(wait time.Duration) time.Duration

// NoHint gives no Retry-After.
func NoHint(time.Duration) time.Duration { return 0 }

// ExactHint asks for the wait that the limiter needs.
func ExactHint(wait time.Duration) time.Duration { return wait }

// FixedHint always asks for d.
func FixedHint(d time.Duration) Hint { return func(time.Duration) time.Duration { return d } }

// Limited returns a server behind one limiter.
func Limited(limiter Limiter, status int, hint Hint, latency time.Duration) Server {
	return func(c *Call) (time.Duration, error) {
		if ok, wait := limiter(1); !ok {
			return c.About(min(latency, 40*time.Millisecond)), Fail(status, hint(wait))
		}
		return c.About(latency), nil
	}
}
