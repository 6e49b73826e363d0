package predicate

import (
	"errors"
	"io"
	"net"
	"net/url"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/spec"
)

// Transient retries the network errors that tend to pass by themselves, found
// anywhere in the error's tree:
//
//   - a timeout: an error whose Timeout method returns true, as that of
//     context.DeadlineExceeded does;
//   - a connection that was refused, reset, aborted or broken;
//   - [io.ErrUnexpectedEOF], or [io.EOF] as the cause of a [net.OpError] or a
//     [url.Error], but not a bare io.EOF;
//   - a temporary DNS failure, but not "no such host".
//
// Whether it is safe to repeat the work is for the caller to judge: after most
// of these, the other side may have done it.
func Transient() OnError {
	return newOnError(spec.Call("predicate.Transient"), func(err error) bool {
		return errors.Is(err, io.ErrUnexpectedEOF) || isAny(err, connectionErrors) || errtree.Any(err, isTransient)
	})
}

// isTransient looks at one error of a tree.
func isTransient(err error) bool {
	switch e := err.(type) { //nolint:errorlint // errtree does the unwrapping
	case *net.DNSError:
		return e.Temporary() && !e.IsNotFound
	case *net.OpError, *url.Error: // their Timeout only repeats that of the error inside
		return errors.Is(e, io.EOF)
	case interface{ Timeout() bool }:
		return e.Timeout()
	}
	return false
}
