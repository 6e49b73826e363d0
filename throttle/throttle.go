// Package throttle makes the calls to one dependency back off together.
//
// With retries alone, each call learns by itself that the server is refusing,
// and the others keep sending. A [Throttle] is one queue in front of the
// attempts, first ones included, that finds the pace which the dependency
// accepts. So a rate limit or an outage delays calls, and does not lose them.
//
// A Throttle is a retry.Option. Make one for each dependency, and give it to
// every policy that calls that dependency; of nested calls, to the innermost.
package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// ErrBusy is the reason when a call gives up because it has waited for MaxWait,
// or has found MaxWaiting calls in the queue.
var ErrBusy = errors.New("throttle is busy")

// Settings configure a [Throttle]. A zero field takes its default. A field that
// is negative or not finite makes every policy with the throttle invalid.
type Settings struct {
	// PerSecond is a limit that is known: attempts are spaced evenly, and never go
	// faster. The default is none.
	PerSecond float64

	// MaxWait is the longest that one call may spend in the queue, over all of its
	// attempts. The default is 2m.
	MaxWait time.Duration

	// MaxWaiting is the most calls in the queue. The default is 10,000.
	MaxWaiting int

	// IsFailure judges an attempt. By default a failure is a retryable error or
	// an expired deadline, as for a breaker. An attempt that panicked, or that
	// failed because its caller cancelled it, counts as nothing.
	IsFailure func(attempt.Info) bool
}

// A Throttle holds nothing back while its dependency is healthy. When failures
// rise it paces the attempts, first come first served, and it speeds up again as
// they fall. When everything fails it sends about one attempt a second. A
// Retry-After that three failures in a row confirm pauses all calls. Failures
// that slowing down does not cure do not hold it down.
//
// Waiting in the queue is no attempt, costs no budget token, holds no breaker
// probe, and is outside retry.AttemptTimeout. It ends with the call's context,
// and no retry starts past stop.Within.
//
// A Throttle is safe for concurrent use. It has no goroutine and no clock: it
// waits through the policy of each call, so the policies that share one should
// share a clock. The zero value is invalid.
type Throttle struct{ queue *queue }

// New returns a throttle that has seen no failure.
func New(s Settings) *Throttle {
	s.MaxWait = cmp.Or(s.MaxWait, 2*time.Minute)
	s.MaxWaiting = cmp.Or(s.MaxWaiting, 10_000)
	return &Throttle{newQueue(s)}
}

// Rate returns the attempts a second that the throttle allows as of the last
// attempt, apart from any pause. It is +Inf while it holds nothing back.
func (t *Throttle) Rate() float64 {
	if !t.made() {
		return math.Inf(1)
	}
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	return t.queue.rate()
}

// Waiting returns the number of calls in the queue.
func (t *Throttle) Waiting() int {
	if !t.made() {
		return 0
	}
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	return t.queue.waiters.Len()
}

// Apply makes a *Throttle a retry.Option. Only package retry calls it.
func (t *Throttle) Apply(s *spec.Spec) {
	if !t.made() {
		s.Refuse("throttle.Throttle{}", "this is the zero value; make one with throttle.New")
		return
	}
	const advice = "use a finite value above 0, or 0 for the default"
	q := t.queue
	if !(q.PerSecond >= 0) || math.IsInf(q.PerSecond, 1) {
		s.Refuse(fmt.Sprintf("throttle.Settings{PerSecond: %v}", q.PerSecond), advice)
	}
	if q.MaxWait < 0 {
		s.Refuse(fmt.Sprintf("throttle.Settings{MaxWait: %v}", q.MaxWait), advice)
	}
	if q.MaxWaiting < 0 {
		s.Refuse(fmt.Sprintf("throttle.Settings{MaxWaiting: %v}", q.MaxWaiting), advice)
	}
	spec.AddOnce(&s.Throttles, spec.Throttle(q))
}

func (t *Throttle) made() bool { return t != nil && t.queue != nil }
