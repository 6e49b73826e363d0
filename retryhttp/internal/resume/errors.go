package resume

import (
	"errors"
	"fmt"
	"io"
	"os"
)

func cannotResume(reason error) error {
	return fmt.Errorf("the answer to a request for the rest is of no use: %w", reason)
}

// An earlyEnd is the error of a body that cannot go on. It matches io.ErrUnexpectedEOF
// and all that its two errors match, but for io.EOF, which a reader would take for
// the end of the body.
type earlyEnd struct {
	broke  error // what ended the last part; nil if that was a range, and whole
	reason error
}

func (e earlyEnd) Error() string      { return "retryhttp: the body broke off: " + e.reason.Error() }
func (e earlyEnd) As(target any) bool { return errors.As(errors.Join(e.reason, e.broke), target) }
func (e earlyEnd) Timeout() bool      { return os.IsTimeout(e.reason) }
func (earlyEnd) ErrorType() string    { return "body_broke_off" }

func (e earlyEnd) Is(target error) bool {
	switch target { //nolint:errorlint // targets are compared as they are
	case io.ErrUnexpectedEOF:
		return true
	case io.EOF:
		return false
	}
	return errors.Is(errors.Join(e.reason, e.broke), target)
}

// unexpected keeps the early end of a part from passing for the end of the body.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
