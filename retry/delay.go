package retry

import (
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// Delay returns the wait after the attempt that info describes, or false for
// "give up". It keeps no state, and is for queues that count the attempts
// themselves and deliver a message again later.
//
// It applies marks, error predicates, [On], waits, hints and stops; not hooks,
// gates, budgets, breakers, throttles or [ResetAfter]. It is false for a nil
// Err, unless Retryable is set. Each On sees the Number given, and time limits
// see the Elapsed given.
func (p *Policy) Delay(info attempt.Info) (time.Duration, bool) {
	if !p.valid() {
		return 0, false
	}
	v := verdict{retryable: info.Retryable}
	if info.Err != nil {
		v.retryable = false
		v.judge(p.layer, info.Err, false)
	}
	if !v.retryable {
		return 0, false
	}

	info.Retryable, info.Number, info.Hint = true, max(info.Number, 1), max(info.Hint, v.hint, 0)
	info.Overloaded = info.Overloaded || v.overloaded || info.Hint > 0
	if v.progress {
		info.Number, info.Elapsed, info.LastWait = 1, 0, 0
	}
	if info.Name == "" {
		info.Name = p.layer.Name.Value
	}
	if info.Rand == nil {
		info.Rand = p.layer.Rand.Value
	}
	q := question{policy: p, info: info, shared: info.Number, owned: info.Number}
	if v.owner > 0 {
		q.owner = p.layer.Cases[v.owner-1]
	}
	wait := q.chooseWait()
	if q.hintTooLong() || q.stopped(everyStop) {
		return 0, false
	}
	return wait, true
}

// A question is one failure, as it is put to the waits and the stops. Not all
// of them see the same Number.
type question struct {
	policy *Policy
	info   attempt.Info // with the Number of the attempt
	shared int          // the Number for the policy's attempt limit

	owner *spec.Case // the On that owns the error, or nil
	owned int        // the Number for its waits and stops
}

// chooseWait returns the longest of the waits and the hint, and notes it for the stops.
func (q *question) chooseWait() time.Duration {
	waits, number := q.policy.layer.Waits, q.info.Number
	if q.owner != nil && len(q.owner.Waits) > 0 {
		waits, q.info.Number = q.owner.Waits, q.owned
	}
	longest := q.info.Hint
	q.info.Wait = 0
	for _, w := range waits {
		longest = max(longest, w.Delay(q.info))
	}
	q.info.Number, q.info.Wait = number, longest
	return longest
}

func (q *question) hintTooLong() bool {
	return q.policy.layer.MaxHint.Given && q.info.Hint > q.policy.layer.MaxHint.Value
}

func everyStop(*spec.Stop) bool { return true }

// stopped reports whether one of the chosen stops is reached.
func (q *question) stopped(chosen func(*spec.Stop) bool) bool {
	for _, s := range q.policy.layer.Stops {
		number := q.info.Number
		if s.Kind == spec.AfterStop {
			if number = q.shared; q.owner != nil && q.owner.Apart {
				continue
			}
		}
		if chosen(s) && q.reached(s, number) {
			return true
		}
	}
	return slices.ContainsFunc(q.ownStops(), func(s *spec.Stop) bool { return chosen(s) && q.reached(s, q.owned) })
}

// reached asks s as if the attempt had the given number.
func (q *question) reached(s *spec.Stop, number int) bool {
	q.info.Number, number = number, q.info.Number
	reached := s.Reached(&q.info)
	q.info.Number = number
	return reached
}

func (q *question) ownStops() []*spec.Stop {
	if q.owner == nil {
		return nil
	}
	return q.owner.Stops
}
