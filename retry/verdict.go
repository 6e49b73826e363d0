package retry

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/timeout"
)

// An outcome is what is known of the latest attempt.
type outcome struct {
	err    error
	result any // a rejected result, if anyone will look at it
	verdict

	lastWait, took, wait time.Duration
	nested               *nestedWatch // nil without UnlessNested

	reported bool // it has ended
	local    bool // its error arose on this side, and says nothing about the dependency
	expired  bool // it ran into its own timeout
	cut      bool // it failed after the caller's context had ended
	slept    bool // the wait after it ran to its end
}

// A verdict is what a policy makes of an error.
type verdict struct {
	marks
	retryable bool
	owner     int // the place of the On that owns the error, from 1; 0 if none does
}

// judge returns the verdict on err. If polling, an error is retried only if
// something asks for that.
func (p *Policy) judge(err error, polling bool) verdict {
	v := verdict{marks: marksOf(err)}
	if v.permanent || v.aborted || v.invalid || spec.AnyMatches(p.layer.Unless, err) {
		return v
	}
	v.owner = 1 + slices.IndexFunc(p.layer.Cases, func(c *spec.Case) bool { return c.When.Match(err) })
	v.retryable = v.owner > 0 || v.later || len(p.layer.OnError) == 0 && !polling || spec.AnyMatches(p.layer.OnError, err)
	return v
}

// record ends the attempt, and notes its error and the verdict on that.
func (c *Call) record(err error) {
	c.reported, c.expired = true, c.limit.Finish()
	if c.timed {
		began := c.elapsed
		c.elapsed = c.sinceStart()
		c.took = c.elapsed - began
	}
	if c.err = err; err == nil {
		return
	}
	c.cut = c.earlier != nil && (c.ctx.Err() != nil || c.pastDeadline())
	if c.local {
		c.marks = marksOf(err)
	} else {
		c.verdict = c.policy.judge(c.judgedError(), c.polling)
		c.local = c.invalid
	}
}

// reject notes that a result predicate has rejected the attempt's result.
func (c *Call) reject(result any) { c.retryable, c.result = true, result }

// judgedError returns the attempt's error as predicates and guards see it.
func (c *Call) judgedError() error {
	if c.timeoutUnsaid() {
		return &timeout.Error{Err: c.err}
	}
	return c.err
}

// timeoutUnsaid reports whether the attempt failed after its timeout with an
// error that does not match it. Many drivers use words of their own.
func (c *Call) timeoutUnsaid() bool {
	return c.expired && c.err != nil && !errtree.Is(c.err, context.DeadlineExceeded)
}

// pastDeadline can be true a moment before the context shows it.
func (c *Call) pastDeadline() bool {
	deadline, ok := c.ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

// conclude tells the verdict to all who wait for it. Then it ends the call, or
// leaves it decided on a retry.
func (c *Call) conclude(repeat func() error) {
	if c.held.tickets.len > 0 {
		c.reportToGuards()
	}
	hooked := c.notify(func(h *spec.Hooks) hook { return h.AfterAttempt })
	if c.held.dones.len > 0 {
		c.leaveGates(c.info())
		hooked = true
	}
	if !c.retryable {
		c.finish(c.notRetryable())
		return
	}
	if hooked {
		c.elapsed = c.sinceStart()
	}
	if ending := c.schedule(repeat); ending != nil {
		c.finish(ending)
	} else if c.phase == running { // unless a hook has closed the call
		c.phase = decided
	}
}

// failure returns what was wrong with the latest attempt, or nil.
func (c *Call) failure() error {
	if c.err == nil && c.retryable {
		return ErrRejected
	}
	return c.err
}

func (c *Call) info() attempt.Info {
	return attempt.Info{
		Name: c.policy.layer.Name.Value, Rand: c.policy.layer.Rand.Value,
		Number: c.number, Elapsed: c.elapsed, Took: c.took,
		Err: c.err, Result: c.result, Retryable: c.retryable, Hint: c.hint,
		LastWait: c.lastWait, Wait: c.wait,
	}
}
