package hedge

import (
	"context"
	"os"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/wait"
)

// markReader retries all that is not marked otherwise, and waits only if it is overloaded.
var markReader = retry.MustNew(wait.Func(func(a attempt.Info) time.Duration {
	if a.Overloaded {
		return 1
	}
	return 0
}))

// readMarks reports whether err is marked as not to be retried, or else as overloaded.
func readMarks(err error) (final, overloaded bool) {
	delay, again := markReader.Delay(attempt.Info{Err: err})
	return !again, delay > 0
}

// A groupError reads as the first of its errors, and has the marks of all.
type groupError struct{ all []error }

func (e *groupError) Error() string   { return errtree.Message(e.all[0]) }
func (e *groupError) Unwrap() []error { return e.all }
func (e *groupError) Timeout() bool {
	return errtree.Is(e.all[0], context.DeadlineExceeded) || errtree.Is(e.all[0], os.ErrDeadlineExceeded)
}
