package retry

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/spec"
)

// Delay returns the wait after the attempt that info describes, or false for
// "give up". It keeps no state, and is for queues that count the attempts
// themselves and deliver a message again later.
//
// It applies marks, error predicates, [On], waits, hints and stops; not hooks,
// gates, budgets, throttles or [ResetAfter]. It is false for a nil Err, unless
// Retryable is set. Each On sees the Number given, and time limits see the Elapsed
// given. Without a LastWait, wait.Decorrelated works one out from the Number.
//
// The wait lasts until the policy's breakers have cooled down, and the refusal of
// one is retryable.
func (p *Policy) Delay(info attempt.Info) (time.Duration, bool) {
	if !p.valid() {
		return 0, false
	}
	v := verdict{retryable: info.Retryable}
	if info.Err != nil {
		v.retryable = false
		v.judge(p.layer, info.Err, false)
		forbidden := v.marks.Permanent || v.marks.Aborted || spec.AnyMatches(p.layer.Unless, info.Err)
		v.retryable = v.retryable || (!forbidden && p.keptJobFromRunning(info.Err))
	}
	if !v.retryable {
		return 0, false
	}

	info.Retryable, info.Number, info.Hint = true, max(info.Number, 1), max(info.Hint, v.marks.Hint, 0)
	info.Overloaded = info.Overloaded || v.marks.Overloaded || info.Hint > 0
	if v.marks.Progress {
		info.Number, info.Elapsed, info.LastWait = 1, 0, 0
	}
	if info.Name == "" {
		info.Name = p.layer.Name.Value
	}
	if info.Rand == nil {
		info.Rand = p.layer.Rand.Value
	}
	in := ruleInput{policy: p, info: info, policyNumber: info.Number, owned: info.Number}
	if v.owner > 0 {
		in.owner = p.layer.Cases[v.owner-1]
	}
	in.replayWaits()
	in.info.Wait = max(in.chooseWait(), p.cooldown())
	if in.hintTooLong() || in.stopped(everyStop) {
		return 0, false
	}
	return in.info.Wait, true
}

// keptJobFromRunning reports whether err tells of a worker that was stopped, or of a
// refusal by one of the policy's own guards.
func (p *Policy) keptJobFromRunning(err error) bool {
	return errtree.Is(err, context.Canceled) || errtree.Is(err, ErrDraining) ||
		slices.ContainsFunc(p.layer.Breakers, func(b spec.Breaker) bool { return errtree.Is(err, b.Refusal()) }) ||
		slices.ContainsFunc(p.layer.Throttles, func(t spec.Throttle) bool { return errtree.Is(err, t.Refusal()) })
}

// cooldown returns how long one of the policy's breakers is sure to refuse attempts.
func (p *Policy) cooldown() (longest time.Duration) {
	for _, b := range p.layer.Breakers {
		longest = max(longest, b.OpenFor(p.clock))
	}
	return longest
}
