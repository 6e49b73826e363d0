// Package attempt describes one attempt of a retried call. Stop conditions,
// wait strategies and hooks all receive an [Info].
package attempt

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/retrying/retrying/internal/ctxkey"
)

// Info is what is known about an attempt. It is a copy: changing it has no
// effect on the call. Before the attempt has run, Took, Err, Result,
// Retryable, Hint and Overloaded are zero.
//
// A test can fill one in to exercise a stop condition or a wait strategy
// without running a call. Name the fields when you do.
type Info struct {
	// Name is the name given with retry.Name, or "".
	Name string

	// Number counts attempts from 1. It is 0 in an OnDone hook if the call
	// ended before its first attempt.
	Number int

	// Elapsed is the time since the first attempt began, on the policy's clock.
	Elapsed time.Duration

	// Took is how long this attempt ran.
	Took time.Duration

	// Err is the error that the attempt returned.
	Err error

	// Result is the value that the attempt returned if a result predicate
	// rejected it, and nil otherwise.
	Result any

	// Retryable is the verdict on the outcome. It is true for the last attempt
	// of a call that gives up, too.
	Retryable bool

	// LastWait is the wait that came before this attempt.
	LastWait time.Duration

	// Wait is the wait that would follow this attempt. It is set for stop
	// conditions and OnRetry hooks. In an OnDone hook it is 0, unless the call
	// sat out the whole wait and was then denied its next attempt.
	Wait time.Duration

	// Rand is the source behind [Info.Random]. Nil means math/rand/v2.
	Rand func() float64

	// Hint is the wait that Err asked for, through retry.Later or a RetryAfter
	// method, or 0.
	Hint time.Duration

	// Overloaded is set if Err has the mark retry.Overloaded, or asks for a wait.
	Overloaded bool

	// Queued is how long this attempt waited in throttles and gates. If a call
	// ends while it waits for an attempt, its OnDone hook sees how long that one
	// was queued. So the values that OnRetry and OnDone see add up to the whole.
	Queued time.Duration
}

// FromContext returns the attempt that ctx belongs to, as it was when it began.
// It finds that of the nearest enclosing call with the option retry.InContext,
// and reports false if there is none.
func FromContext(ctx context.Context) (Info, bool) {
	if ctx == nil {
		return Info{}, false
	}
	info, ok := ctx.Value(ctxkey.Info{}).(Info)
	return info, ok
}

// Random draws a number in [0, 1). A draw from Rand that lies outside that
// range is moved to its nearest end, and NaN counts as 0.
//
// Every random wait strategy draws from here, once for each wait. A custom
// strategy that does the same can be made repeatable with retry.WithRand.
func (i Info) Random() float64 {
	if i.Rand == nil {
		return rand.Float64()
	}
	const belowOne = 1 - 0x1p-53
	if r := i.Rand(); r > 0 {
		return min(r, belowOne)
	}
	return 0
}
