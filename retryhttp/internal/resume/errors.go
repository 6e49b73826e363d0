package resume

import (
	"errors"
	"fmt"
	"io"

	"github.com/retrying/retrying/internal/errtree"
)

func cannotResume(reason error) error {
	return fmt.Errorf("retryhttp: the body broke off, and the answer to a request for the rest is of no use: %w", reason)
}

// An earlyEnd hides the io.EOF of a broken connection, which a reader would take
// for the end of the body. All else in the error can still be matched.
type earlyEnd struct{ err error }

func hideEOF(err error) error {
	if errtree.Is(err, io.EOF) {
		return earlyEnd{err}
	}
	return err
}

func (e earlyEnd) Error() string      { return "retryhttp: the body broke off: " + e.err.Error() }
func (e earlyEnd) As(target any) bool { return errors.As(e.err, target) }

func (e earlyEnd) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || target != io.EOF && errors.Is(e.err, target) //nolint:errorlint // targets are compared as they are
}

// unexpected keeps the early end of a part from passing for the end of the body.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
