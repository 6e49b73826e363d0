// Package traffic runs simulated traffic against a simulated dependency, on the virtual
// time of testing/synctest. It is the harness for the tests of package throttle, and
// for the comparison with other libraries in module bench.
package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// A Situation is one dependency and the traffic to it.
type Situation struct {
	Name string

	// Curable is set if one first-come-first-served queue that knew the dependency's
	// state would save every call that can be saved, within its deadline and within
	// two minutes.
	Curable bool

	Timeout time.Duration // of an attempt; 0 means none
	Flows   []Flow
	Server  func(*World) Server
}

// A Server decides an attempt as it arrives. It returns how long the answer takes, and
// the answer. It runs under a lock.
type Server func(*Call) (time.Duration, error)

// A Flow is either a job or a stream. In a job, workers share a number of calls. In a
// stream, calls arrive at random times, whatever happens to the others.
type Flow struct {
	Name string

	Calls, Workers int                            // of a job
	Rate           func(at time.Duration) float64 // of a stream, in calls a second

	From, To  time.Duration // when it begins, and when a stream ends
	Deadline  time.Duration // of each call; 0 means none
	Processes int           // each has a client of its own; 0 means one
}

// Job returns a flow in which workers share a number of calls.
func Job(calls, workers int) Flow { return Flow{Name: "job", Calls: calls, Workers: workers} }

// Stream returns a flow of calls that arrive at a rate for a length of time.
func Stream(rate func(time.Duration) float64, length, deadline time.Duration) Flow {
	return Flow{Name: "live", Rate: rate, To: length, Deadline: deadline}
}

// Named returns the flow under another name.
func (f Flow) Named(name string) Flow {
	f.Name = name
	return f
}

// Starting returns the flow with another beginning.
func (f Flow) Starting(at time.Duration) Flow {
	f.From = at
	return f
}

// In returns the flow, spread over several processes.
func (f Flow) In(processes int) Flow {
	f.Processes = processes
	return f
}

// A Call is what a server knows of a call. Each call has random numbers of its own, so
// that it has the same luck under every contender.
type Call struct {
	Flow     string
	Process  int
	Key      float64       // from 0 to 1, and the same in every attempt
	Attempts int           // so far, with the present one
	Began    time.Duration // when the caller made the call
	Rand     *rand.Rand
}

// About returns d, give or take 30%.
func (c *Call) About(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.7 + 0.6*c.Rand.Float64()))
}

// The statuses of failures that are not HTTP responses.
const (
	ConnectionRefused = 0
	UnknownError      = -1 // no adapter marks it
)

type failure struct {
	status     int
	retryAfter time.Duration
}

func (f *failure) Error() string { return "status " + strconv.Itoa(f.status) }

func (f *failure) overloaded() bool {
	return f.status == 429 || f.status == 503 || f.status == 529 || f.status == ConnectionRefused
}

// Fail returns an error with the marks that package retryhttp would give it. It rounds
// retryAfter up to whole seconds, and 0 means no Retry-After.
func Fail(status int, retryAfter time.Duration) error {
	f := &failure{status, (retryAfter + time.Second - 1).Truncate(time.Second)}
	var err error = f
	if f.overloaded() {
		err = retry.Overloaded(err)
	}
	if f.retryAfter > 0 {
		err = retry.Later(err, f.retryAfter)
	}
	return err
}

// Read returns what the client of another library can see in an error from [Fail].
func Read(err error) (overloaded bool, retryAfter time.Duration) {
	var f *failure
	if errors.As(err, &f) {
		return f.overloaded(), f.retryAfter
	}
	return false, 0
}

// A Client makes one call, with retries.
type Client func(context.Context, func(context.Context) error) error

// A Contender is a way to retry. New makes the client of one process.
type Contender struct {
	Name string
	New  func(timeout time.Duration, random func() float64) Client
}

// Standard returns a contender that lays some options over retry.Standard. It calls
// options once for each process.
func Standard(name string, options func() []retry.Option) Contender {
	return Contender{name, func(timeout time.Duration, random func() float64) Client {
		policy := retry.MustNew(append(options(), retry.Standard(), retry.AttemptTimeout(timeout), retry.WithRand(random))...)
		return func(ctx context.Context, fn func(context.Context) error) error { return retry.Do(ctx, fn, policy) }
	}}
}

// Throttled returns a contender in which each process has a throttle.
func Throttled(name string, s throttle.Settings) Contender {
	return Standard(name, func() []retry.Option { return []retry.Option{throttle.New(s)} })
}

// The contenders of this library.
var (
	Plain   = Standard("plain", func() []retry.Option { return nil })
	Default = Throttled("default", throttle.Settings{})
	Strict  = Throttled("strict", throttle.Settings{IsFailure: func(a attempt.Info) bool { return a.Overloaded }})
)
