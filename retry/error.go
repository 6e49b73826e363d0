package retry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/retrying/retrying/internal/errtree"
)

var (
	// ErrExhausted is the reason when a stop condition or [MaxHint] ends a call.
	ErrExhausted = errors.New("retries exhausted")

	// ErrNotRetryable is the reason when an error may not be retried. Only
	// [DetailedErrors] reports it, and package retryhttp for a request that
	// cannot be repeated.
	ErrNotRetryable = errors.New("not retryable")

	// ErrRejected stands in for the last error when the last attempt returned a
	// result that a predicate rejected.
	ErrRejected = errors.New("the result was rejected")

	// ErrInvalidPolicy is matched by the error for options that cannot work.
	// No enclosing call retries it.
	ErrInvalidPolicy = errors.New("invalid retry policy")
)

// An Error says why a call gave up. [errors.Is] and [errors.As] see both Reason
// and Last. When calls are nested they also see the reasons of the inner ones;
// the Reason of the outermost Error says why the outermost call ended.
type Error struct {
	// Name is the name given with [Name], or "".
	Name string

	// Attempts counts all attempts made, across any [ResetAfter].
	Attempts int

	// Waited is the sum of the waits that ran to their end.
	Waited time.Duration

	// Reason is [ErrExhausted], [ErrNotRetryable], budget.ErrSpent,
	// breaker.ErrOpen, or an error that matches both the context's error and
	// its cause.
	Reason error

	// Last is the last attempt's error, [ErrRejected] if its result was
	// rejected, or nil if no attempt was made.
	Last error

	detail string // what the message says in place of Reason
}

// Error returns a message such as
//
//	save order: gave up after 5 attempts: connection refused
//
// A reason other than a stop condition is given in parentheses. The message
// never holds a result.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(prefix(e.Name))
	switch e.Attempts {
	case 0:
		b.WriteString("gave up before the first attempt")
	case 1:
		b.WriteString("gave up after 1 attempt")
	default:
		fmt.Fprintf(&b, "gave up after %d attempts", e.Attempts)
	}
	switch {
	case e.detail != "":
		fmt.Fprintf(&b, " (%s)", e.detail)
	case e.Reason == nil || e.Reason == ErrExhausted: //nolint:errorlint // a cause that wraps it is worth printing
	case e.Last == nil:
		fmt.Fprintf(&b, ": %v", e.Reason)
	default:
		fmt.Fprintf(&b, " (%v)", e.Reason)
	}
	if e.Last != nil {
		fmt.Fprintf(&b, ": %v", e.Last)
	}
	return b.String()
}

// Unwrap returns Reason and Last, leaving out one that is nil.
func (e *Error) Unwrap() []error {
	errs := make([]error, 0, 2)
	for _, err := range [...]error{e.Reason, e.Last} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Timeout reports whether the call ran out of time or its last attempt did.
// It is false if the call was cancelled. The errors of net/http and
// os.IsTimeout rely on this method.
func (e *Error) Timeout() bool {
	return errtree.Any(e.Reason, isTimeout) ||
		!errors.Is(e.Reason, context.Canceled) && errtree.Any(e.Last, isTimeout)
}

func isTimeout(err error) bool {
	t, ok := err.(interface{ Timeout() bool })
	return ok && t.Timeout()
}

// invalid returns the error for a policy that has the given problems.
func invalid(name string, problems ...string) error {
	return fmt.Errorf("%s%w: %s", prefix(name), ErrInvalidPolicy, strings.Join(problems, "; and "))
}

func prefix(name string) string {
	if name == "" {
		return ""
	}
	return name + ": "
}
