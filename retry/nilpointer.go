package retry

import (
	"reflect"

	"github.com/retrying/retrying/internal/errtree"
)

// nilSafe returns err in a form that package errors can search without a panic.
func nilSafe(err error) error {
	if errtree.IsNilPointer(err) {
		return nilPointer{err}
	}
	return err
}

// A nilPointer stands for an error that is a nil pointer, and calls none of its methods.
type nilPointer struct{ err error }

func (n nilPointer) Error() string { return errtree.Message(n.err) }

func (n nilPointer) Is(target error) bool { return errtree.Is(n.err, target) }

func (n nilPointer) As(target any) bool {
	to, from := reflect.ValueOf(target).Elem(), reflect.ValueOf(n.err)
	if to.Type() != from.Type() {
		return false
	}
	to.Set(from)
	return true
}
