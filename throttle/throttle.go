// Package throttle makes the calls to one dependency back off together.
//
// With retries alone, each call learns by itself that the server is refusing,
// and the others keep sending. A [Throttle] is one queue in front of the
// attempts, first ones included, that finds the pace which the dependency
// accepts. So a rate limit or an outage delays calls, and does not lose them.
//
// A Throttle is a retry.Option. Make one for each dependency, and give it to
// every policy that calls that dependency.
package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
)

// ErrBusy is matched by the reason when a call gives up in the queue: it has
// waited for MaxWait, has found MaxWaiting calls there, or has a deadline that
// comes before the end of a pause. The message says which.
var ErrBusy = errors.New("throttle is busy")

// Settings configure a [Throttle]. A zero field takes its default. A field that
// is negative or not finite makes every policy with the throttle invalid.
type Settings struct {
	// PerSecond is a limit that is known: attempts are spaced evenly, and never go
	// faster. The default is none.
	PerSecond float64

	// MaxWait is the longest that one call may spend in the queue, over all of its
	// attempts since it last made retry.Progress. The default is 2m.
	MaxWait time.Duration

	// MaxWaiting is the most calls in the queue. The default is 10,000, and unless
	// there is a PerSecond, attempts beyond the default go unpaced and do not fail.
	MaxWaiting int

	// IsFailure judges an attempt. By default a failure is an error that is
	// retryable or marked retry.Overloaded, or an expired deadline. An attempt that
	// panicked, or that failed because its caller cancelled it, counts as nothing,
	// and one that made progress as a success; IsFailure is not asked about those.
	//
	// The strict form never guesses, and suits polls and keys that always fail:
	//
	//	IsFailure: func(a attempt.Info) bool { return a.Overloaded }
	IsFailure func(attempt.Info) bool

	// Store, if set, makes PerSecond the limit for all the throttles that share it
	// together, and a pause hold for all of them. It needs a PerSecond.
	Store Store

	// OnStoreError, if set, hears of each error of the Store, and of its silence. It
	// runs on a goroutine of the throttle's own, about once a second while that lasts.
	OnStoreError func(error)
}

// A Throttle holds nothing back while retries alone can cope. When most attempts
// fail it paces them, first come first served, and it speeds up again as failures
// fall. When everything fails it sends only probes. A Retry-After that three
// failures in a row confirm pauses all calls. Failures that slowing down does not
// cure do not hold it down.
//
// Errors marked retry.Overloaded and timeouts set the pace. Until it has seen a
// mark, other failures do too, but never below one attempt a second.
//
// The pace is an estimate, so a call that can wait no longer makes its attempt out
// of turn. Only PerSecond, a pause, an outage or a MaxWaiting that you have set can
// make a call fail in the queue.
//
// Waiting in the queue is no attempt, costs no budget token, holds no breaker
// probe, and is outside retry.AttemptTimeout. It ends with the call's context,
// and no retry starts past stop.Within.
//
// Nested calls may share a throttle: an attempt passes its turn on to the first
// call that is made with its context.
//
// A Throttle is safe for concurrent use. Unless it has a [Store], it has no goroutine and no
// clock: it waits through the policy of each call, so the policies that share one should
// share a clock. If the time goes back, it forgets what it has learned. The zero
// value is invalid.
type Throttle struct{ queue *queue }

// New returns a throttle that has seen no failure.
func New(s Settings) *Throttle {
	bounded := s.MaxWaiting != 0
	s.MaxWait = cmp.Or(s.MaxWait, 2*time.Minute)
	s.MaxWaiting = cmp.Or(s.MaxWaiting, 10_000)
	t := new(Throttle)
	t.queue = newQueue(t, s, bounded)
	return t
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

// SetPerSecond changes the limit, also for the calls that are waiting. 0 lifts it,
// unless there is a Store. A bad value gives an error
// and changes nothing.
func (t *Throttle) SetPerSecond(perSecond float64) error {
	if !t.made() {
		return errors.New("throttle.SetPerSecond: " + zeroAdvice)
	}
	if advice := t.queue.checkPerSecond(perSecond); advice != "" {
		return fmt.Errorf("throttle.SetPerSecond(%v): %s", perSecond, advice)
	}
	t.queue.setPerSecond(perSecond)
	return nil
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

// Of returns the last throttle of a *retry.Policy, or nil if it has none. It reaches
// one that package keyed or config has made.
func Of(policy interface{ Apply(*spec.Spec) }) *Throttle {
	all := spec.LayerOf(policy).Throttles
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1].(*queue).owner
}

// Apply makes a *Throttle a retry.Option. Only package retry calls it.
func (t *Throttle) Apply(s *spec.Spec) {
	if !t.made() {
		s.Refuse("throttle.Throttle{}", zeroAdvice)
		return
	}
	q := t.queue
	if q.Store != nil && match.IsNil(q.Store) {
		s.Refuse(fmt.Sprintf("throttle.Settings{Store: (%T)(nil)}", q.Store), "the store is a nil pointer; check what it was made from, such as a client and a name")
	}
	if advice := q.checkPerSecond(q.PerSecond); advice != "" {
		s.Refuse(fmt.Sprintf("throttle.Settings{PerSecond: %v}", q.PerSecond), advice)
	}
	if q.MaxWait < 0 {
		s.Refuse(fmt.Sprintf("throttle.Settings{MaxWait: %v}", q.MaxWait), valueAdvice)
	}
	if q.MaxWaiting < 0 {
		s.Refuse(fmt.Sprintf("throttle.Settings{MaxWaiting: %v}", q.MaxWaiting), valueAdvice)
	}
	spec.AddOnce(&s.Throttles, spec.Throttle(q))
}

const (
	zeroAdvice  = "this is the zero value; make one with throttle.New"
	valueAdvice = "use a finite value above 0, or 0 for the default"
)

// checkPerSecond says what is wrong with a limit, or returns "".
func (s *Settings) checkPerSecond(perSecond float64) string {
	switch {
	case !(perSecond >= 0) || math.IsInf(perSecond, 1):
		return valueAdvice
	case perSecond == 0 && s.Store != nil:
		return "a Store needs a limit to share; use a value above 0"
	}
	return ""
}

func (t *Throttle) made() bool { return t != nil && t.queue != nil }
