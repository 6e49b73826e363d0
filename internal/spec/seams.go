package spec

import (
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
)

// A Budget is what the loop sees of a budget.Budget.
type Budget interface {
	fmt.Stringer

	// Earn credits one call.
	Earn(clock.Clock)

	// Spend takes the token for one retry, or says why it cannot.
	Spend(clock.Clock) error

	// Refund returns a token whose retry another budget refused.
	Refund()
}

// A Breaker is what the loop sees of a breaker.Breaker.
type Breaker interface {
	fmt.Stringer

	// Timed reports whether Report may read the times in an attempt.Info.
	Timed() bool

	// Admit lets an attempt through, or says why not. Each ticket must come
	// back once, through Report or Abandon.
	Admit(clock.Clock) (Ticket, error)

	// Report counts an attempt. Failed is the default verdict on it.
	Report(t Ticket, clk clock.Clock, info attempt.Info, failed bool)

	// Abandon returns the ticket of an attempt that counts as nothing.
	Abandon(Ticket)

	// RefusesAfter returns the error of Admit if the breaker is sure to refuse
	// an attempt made after the wait, and nil otherwise.
	RefusesAfter(clk clock.Clock, wait time.Duration) error
}

// A Ticket is a breaker's record of when it admitted an attempt.
type Ticket uint64

// A Driver has more say in a call than options can give. When the argument of
// a function decorated by retry.WrapArg is a Driver, the loop consults it.
// That is how retryhttp runs on the one loop.
type Driver interface {
	// Start is called before the first attempt. The driver applies the attempt
	// timeout itself, because its results outlive their attempt.
	Start(Timing)

	// Local reports whether the last attempt's error arose on this side. Such
	// an error is not retried and tells a breaker nothing.
	Local() bool

	// Obstacle says why the last attempt, though it failed, cannot be repeated.
	// If it returns "", a repeat stays possible until the call ends.
	Obstacle() string

	// Commit is called before the wait, once the retry is certain.
	Commit()
}

// Timing is what a [Driver] needs to know of the policy.
type Timing struct {
	Clock          clock.Clock
	AttemptTimeout time.Duration // 0 for none
}
