package timeout

import (
	"context"

	"github.com/retrying/retrying/internal/errtree"
)

// An Error is how predicates and breakers see the error of an attempt that ran
// into its timeout, if that error says so only in words of its own. It reads
// the same as Err, and also matches context.DeadlineExceeded.
type Error struct{ Err error }

func (e *Error) Error() string   { return errtree.Message(e.Err) }
func (e *Error) Unwrap() []error { return []error{context.DeadlineExceeded, e.Err} }

// Timeout is true.
func (*Error) Timeout() bool { return true }

// Temporary is true, as it is for context.DeadlineExceeded.
func (*Error) Temporary() bool { return true }
