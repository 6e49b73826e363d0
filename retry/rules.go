package retry

import (
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// A ruleInput is one failure as the waits and the stops see it. Not all
// of them see the same Number.
type ruleInput struct {
	policy       *Policy
	info         attempt.Info // with the Number of the attempt
	policyNumber int          // the Number for the policy's attempt limit

	owner *spec.Case // the On that owns the error, or nil
	owned int        // the Number for its waits and stops
}

// waits returns the waits that apply, and the Number that they see.
func (in *ruleInput) waits() ([]*spec.Wait, int) {
	if in.owner != nil && len(in.owner.Waits) > 0 {
		return in.owner.Waits, in.owned
	}
	return in.policy.layer.Waits, in.info.Number
}

// longestReplay bounds the work of replayWaits. A wait that triples has reached any cap by then.
const longestReplay = 64

// replayWaits works out a LastWait that is not known, for waits that build on it.
func (in *ruleInput) replayWaits() {
	waits, number := in.waits()
	if in.info.LastWait != 0 || !slices.ContainsFunc(waits, func(w *spec.Wait) bool { return w.Kind.Chained }) {
		return
	}
	earlier := *in
	earlier.info.Hint = 0
	for n := max(number-longestReplay, 1); n < number; n++ {
		earlier.info.Number, earlier.owned = n, n
		earlier.info.LastWait = earlier.chooseWait()
	}
	in.info.LastWait = earlier.info.LastWait
}

// chooseWait returns the longest of the waits and the hint, and notes it for the stops.
func (in *ruleInput) chooseWait() time.Duration {
	number := in.info.Number
	var waits []*spec.Wait
	waits, in.info.Number = in.waits()
	longest := in.info.Hint
	in.info.Wait = 0
	for _, w := range waits {
		longest = max(longest, w.Delay(in.info))
	}
	in.info.Number, in.info.Wait = number, longest
	return longest
}

func (in *ruleInput) hintTooLong() bool {
	return in.policy.layer.MaxHint.Given && in.info.Hint > in.policy.layer.MaxHint.Value
}

func everyStop(*spec.Stop) bool { return true }

// stopped reports whether one of the chosen stops is reached.
func (in *ruleInput) stopped(chosen func(*spec.Stop) bool) bool {
	for _, s := range in.policy.layer.Stops {
		number := in.info.Number
		if s.Kind == spec.AfterStop {
			number = in.policyNumber
			if in.owner != nil && in.owner.HasOwnLimit {
				continue
			}
		}
		if chosen(s) && in.reached(s, number) {
			return true
		}
	}
	return slices.ContainsFunc(in.ownStops(), func(s *spec.Stop) bool { return chosen(s) && in.reached(s, in.owned) })
}

// timeLimitReached reports whether the limit of a stop.Within or a stop.Elapsed is reached,
// also one inside stop.All.
func (in *ruleInput) timeLimitReached() bool {
	reached := func(s *spec.Stop) bool { return s.TimeLimitReached(&in.info) }
	return slices.ContainsFunc(in.policy.layer.Stops, reached) || slices.ContainsFunc(in.ownStops(), reached)
}

// reached asks s as if the attempt had the given number.
func (in *ruleInput) reached(s *spec.Stop, number int) bool {
	in.info.Number, number = number, in.info.Number
	reached := s.Reached(&in.info)
	in.info.Number = number
	return reached
}

func (in *ruleInput) ownStops() []*spec.Stop {
	if in.owner == nil {
		return nil
	}
	return in.owner.Stops
}
