package hedge

import (
	"context"
	"os"

	"github.com/retrying/retrying/internal/errtree"
)

// A groupError reads as the first of its errors, and has the marks of all.
type groupError struct{ all []error }

func (e *groupError) Error() string   { return errtree.Message(e.all[0]) }
func (e *groupError) Unwrap() []error { return e.all }
func (e *groupError) Timeout() bool {
	return errtree.Is(e.all[0], context.DeadlineExceeded) || errtree.Is(e.all[0], os.ErrDeadlineExceeded)
}
