package retry

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/spec"
)

// Delay returns the wait that would follow the attempt that info describes, or false if
// the policy would give up. It keeps no state and makes no attempt. For a job queue,
// use [Policy.Step], which also knows whether the job was sent at all.
//
// Delay applies marks, error predicates, [On], waits, hints and stops. It does not
// apply hooks, gates, budgets, throttles or [ResetAfter]. If info.Err is nil, Delay
// returns false, unless info.Retryable is set.
//
// Every On sees info.Number, and time limits see info.Elapsed. If info.LastWait is 0,
// wait.Decorrelated works out a last wait from the Number.
//
// The wait lasts at least until the policy's circuit breakers have cooled down. Some
// errors are retryable whatever the predicates say: a refusal by the policy's own
// breaker or throttle, context.Canceled and [ErrDraining].
func (p *Policy) Delay(info attempt.Info) (time.Duration, bool) {
	if !p.valid() {
		return 0, false
	}
	v := verdict{retryable: info.Retryable}
	if info.Err != nil {
		v.retryable = false
		v.judge(p.layer, info.Err, false)
		forbidden := v.marks.ForbidsRetry() || spec.AnyMatches(p.layer.Unless, info.Err)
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
