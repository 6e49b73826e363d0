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

	// Retryable says whether the outcome is of a kind that the policy retries. So it is
	// also true for the last attempt of a call that runs out of attempts.
	Retryable bool

	// LastWait is the wait that came before this attempt.
	LastWait time.Duration

	// Wait is the wait that would follow this attempt. It is set for stop conditions and
	// OnRetry hooks. In an OnDone hook it is 0, unless the call finished the whole wait
	// and was then denied its next attempt.
	Wait time.Duration

	// Rand is the source behind [Info.Random]. Nil means math/rand/v2.
	Rand func() float64

	// Hint is the wait that Err asked for, through retry.Later or a RetryAfter
	// method, or 0.
	Hint time.Duration

	// Overloaded is set if Err has the mark retry.Overloaded, or asks for a wait.
	Overloaded bool

	// Queued is how long this attempt waited in throttles and gates. If a call ends while
	// its next attempt is still queued, OnDone sees how long that next attempt was queued.
	// So the values that OnRetry and OnDone see add up to the total for the call.
	Queued time.Duration
}

// FromContext returns the Info of the attempt that ctx belongs to, as it was when the
// attempt began. It uses the nearest enclosing call that has the option
// retry.InContext, and returns false if there is no such call.
func FromContext(ctx context.Context) (Info, bool) {
	if ctx == nil {
		return Info{}, false
	}
	info, ok := ctx.Value(ctxkey.Info{}).(Info)
	return info, ok
}

// Random returns a random number in [0, 1). If Rand returns a number outside that
// range, Random uses the nearest number inside it. NaN counts as 0.
//
// Every random wait strategy calls Random once for each wait. If your own strategy does
// the same, retry.WithRand makes it repeatable too.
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
