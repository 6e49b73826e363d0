package retry

import (
	"context"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// A call is the state of one run of the loop. It lives on the caller's stack,
// and is kept small so that a sleeping goroutine fits the smallest one.
type call struct {
	policy *Policy
	ctx    context.Context
	driver spec.Driver // nil, except under retryhttp

	attempts int           // all of them, across resets
	number   int           // since the last reset
	waited   time.Duration // completed waits
	start    time.Time     // where elapsed counts from, if the policy is timed
	elapsed  time.Duration

	outcome
}

// An outcome is what is known of the current attempt.
type outcome struct {
	err                        error
	result                     any // a rejected result, if anyone will look at it
	lastWait, took, hint, wait time.Duration
	retryable                  bool
	local                      bool // its error is the program's own, and says nothing about the dependency
	expired                    bool // it ran into its own timeout
	slept                      bool // its wait ran to the end
}

// begin counts an attempt and forgets the one before.
func (c *call) begin() {
	c.attempts++
	c.number++
	c.outcome = outcome{lastWait: c.wait}
}

func (c *call) countWait() {
	c.waited = sat.Add(c.waited, c.wait)
	c.slept = true
}

// describe fills in info for the current attempt.
func (c *call) describe(info *attempt.Info) {
	info.Name, info.Rand = c.policy.layer.Name.Value, c.policy.layer.Rand.Value
	info.Number, info.Elapsed, info.Took = c.number, c.elapsed, c.took
	info.Err, info.Result, info.Retryable = c.err, c.result, c.retryable
	info.LastWait, info.Wait = c.lastWait, c.wait
}

func (c *call) info() (info attempt.Info) {
	c.describe(&info)
	return info
}

// notify runs hooks for the current attempt.
func (c *call) notify(hooks []hook) {
	for _, h := range hooks {
		h(c.ctx, c.info())
	}
}

// readClock brings elapsed up to date.
func (c *call) readClock() { c.elapsed = c.policy.clock.Now().Sub(c.start) }

func (c *call) onRealClock() bool { return c.policy.clock == clock.Real() }
