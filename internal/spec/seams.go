package spec

import (
	"context"
	"errors"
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

// A Guard lets attempts through, and learns from their outcomes. It gives each
// a ticket, which must come back once, through Report or Abandon.
type Guard interface {
	fmt.Stringer

	// Report counts an attempt. Failed is the default verdict on it.
	Report(t Ticket, clk clock.Clock, info attempt.Info, failed bool)

	// Abandon returns the ticket of an attempt that counts as nothing.
	Abandon(Ticket)
}

// A Ticket is a guard's record of an attempt that it let through.
type Ticket struct {
	// Era says which of the guard's states the attempt began in.
	Era uint64

	// Probe is set if a half-open breaker let the attempt through.
	Probe *Probe
}

// A Probe is one of the places that a half-open breaker has for attempts. The
// breaker's lock guards it.
type Probe struct {
	// Spent is set once the place was used, freed, or passed on to a nested call.
	Spent bool

	// Refusals is how many attempts the breaker had refused before this one.
	Refusals int
}

// A Breaker is what the loop sees of a breaker.Breaker.
type Breaker interface {
	Guard

	// Timed reports whether Report may read the times in an attempt.Info.
	Timed() bool

	// Admit lets an attempt through and returns its context, or says why not.
	Admit(context.Context, clock.Clock) (context.Context, Ticket, error)

	// RefusesAfter returns the error of Admit if the breaker is sure to refuse
	// an attempt made after the wait, and nil otherwise.
	RefusesAfter(clk clock.Clock, wait time.Duration) error
}

// A Throttle is what the loop sees of a throttle.Throttle.
type Throttle interface {
	Guard

	// Enter waits for the attempt's turn, and returns how long that took. The
	// call has waited for queued before. If patience runs out first, the error
	// is [ErrOutOfTime].
	Enter(ctx context.Context, clk clock.Clock, queued, patience time.Duration) (Ticket, time.Duration, error)
}

// ErrOutOfTime says that a call reached its time limit in a throttle's queue.
var ErrOutOfTime = errors.New("out of time")

// A Scheduler is a clock that runs its goroutines one at a time, as the
// simulator's does. It must be told when one waits for another.
type Scheduler interface {
	// NewSignal returns a signal for the goroutine that is running.
	NewSignal() Signal
}

// A Signal wakes one goroutine.
type Signal interface {
	// Wait returns after a call of Wake, which may come first, or when ctx ends.
	Wait(ctx context.Context)

	// Wake does not block.
	Wake()
}
