package retry

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/marks"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// A Decision tells a job queue what to do with a job after [Policy.Step].
type Decision struct {
	// Again is true if the queue should deliver the job again.
	Again bool

	// After is how long the queue should wait before it does. It is 0 unless Again is true.
	After time.Duration

	// Attempts is the number to store with the job, and to pass to the next Step as made.
	Attempts int
}

// Step handles one delivery of a job from a queue that does the waiting itself. It makes
// at most one attempt, through the policy's guards, gates, timeout and hooks, and says
// whether the job should be delivered again. The error is nil only if fn succeeded.
//
// The argument made is the number of attempts so far, as the last [Decision] gave it. The
// argument elapsed is the time since the first of them, and is ignored if made is 0. After
// [Progress] or [ResetAfter], Attempts is 1 again, and elapsed should count from then.
//
// A job is given up only for its own failure. That is an error which is not retryable, a
// stop condition, [MaxHint], or a gate's error with the mark of [Permanent] or [Abort].
//
// In all other cases, Again is true. If a circuit breaker, a throttle or a gate refuses the
// attempt, or the policy or an argument is invalid, no attempt is counted, and After is a
// random time of a second or more. If the context is cancelled during the attempt, Again
// is true whatever the stops and predicates say, unless the error has the mark of Abort.
//
// If an attempt fails and the job is to come again, the OnRetry hooks run and the OnDone
// hooks do not. An [On] compares its stops with the total of attempts, because only the
// total is stored. Step can wait in a throttle for up to its MaxWait, so keep MaxWait
// below the queue's acknowledgement timeout.
func (p *Policy) Step(ctx context.Context, made int, elapsed time.Duration, fn func(context.Context) error) (Decision, error) {
	if err := p.checkStep(ctx, made, elapsed, fn != nil); err != nil {
		return Decision{Again: true, After: waitAfterRefusal(0, attempt.Info{}), Attempts: made}, err
	}
	var c Call
	c.init(ctx, p)
	c.resume(made, elapsed)
	defer c.Abandon() // after a panic
	if !c.Next() {
		return c.refusedDelivery(made), c.ending
	}

	c.record(fn(c.Context()))
	c.retryable = c.retryable || c.workerStopped() || c.cutByDeadline()
	c.conclude(nil)
	if c.phase == ended {
		return Decision{Attempts: made + 1}, c.ending
	}
	c.notify(func(h *spec.Hooks) hook { return h.OnRetry })
	decision := Decision{Again: true, After: c.wait, Attempts: c.number}
	c.end(stripMarks(c.err))
	c.tellEnclosingCalls()
	return decision, c.ending
}

func (p *Policy) checkStep(ctx context.Context, made int, elapsed time.Duration, hasFunc bool) error {
	_, err := checkCall(ctx, "Policy.Step", hasFunc, p)
	switch {
	case err != nil:
		return err
	case made < 0 || made == math.MaxInt:
		return p.invalid(fmt.Sprintf("Policy.Step: %d is no count of attempts; pass 0 at first, and then the Attempts of the last Decision", made))
	case made > 0 && elapsed < 0:
		return p.invalid(fmt.Sprintf("Policy.Step: the elapsed time of %v is negative; pass the time since the first attempt", elapsed))
	}
	return nil
}

// resume makes c one delivery of a job that has had some attempts already.
func (c *Call) resume(made int, elapsed time.Duration) {
	c.delivery, c.readsClock = true, true
	if made == 0 {
		return
	}
	c.attempts, c.number = made, made
	c.owned = slices.Repeat([]int{made}, len(c.policy.layer.Cases))
	c.watch.restart(c.policy.clock)
	c.watch.before, c.elapsed = elapsed, elapsed
}

// refusedDelivery decides on a job that got no attempt.
func (c *Call) refusedDelivery(made int) Decision {
	ending, _ := errtree.As[*Error](c.ending)
	reason := marks.Of(ending.Reason)
	refusedForGood := c.ctx.Err() == nil && reason.ForbidsRetry()
	if ending.timeLimit || refusedForGood {
		return Decision{Attempts: made}
	}
	least := max(c.policy.cooldown(), reason.Hint)
	return Decision{Again: true, After: waitAfterRefusal(least, c.info()), Attempts: made}
}

// waitAfterRefusal returns a time from least to twice that, so that jobs which were refused
// together do not come back together.
func waitAfterRefusal(least time.Duration, info attempt.Info) time.Duration {
	least = max(least, time.Second)
	return sat.Between(least, sat.Mul(least, 2), info.Random())
}

// workerStopped reports whether the attempt has failed while its worker was being stopped.
// Work that must not be done twice is still not repeated.
func (c *Call) workerStopped() bool {
	return c.err != nil && !c.marks.Aborted && (c.cancelled() || c.marks.Draining)
}

// cutByDeadline reports whether the attempt has failed because the caller's deadline passed.
func (c *Call) cutByDeadline() bool {
	return c.pastDeadline() && !c.marks.Final() && errtree.Is(c.err, context.DeadlineExceeded) &&
		!spec.AnyMatches(c.policy.layer.Unless, c.err)
}

// scheduleDelivery is [Call.schedule] for a job. Only the job's own failure ends it.
func (c *Call) scheduleDelivery() error {
	if c.workerStopped() {
		c.addFailure(c.policy.layer.Cases, c.owner)
		_ = c.chooseWait() // no stop applies
	} else {
		if c.nested.Failed() {
			return c.notRetryable()
		}
		c.countFailure()
		if ending := c.chooseWait(); ending != nil {
			return ending
		}
		_ = c.spendToken() // a spent budget does not end the job
	}
	c.wait = max(c.wait, c.policy.cooldown())
	return nil
}
