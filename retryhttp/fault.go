package retryhttp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/predicate"
)

var transient = predicate.Transient()

// isNetworkFault is the default choice of which errors from Base are retried.
// It names what may pass; an error that it does not know is not retried.
func isNetworkFault(err error) bool {
	return transient.Match(err) || isLostConnection(err) ||
		isDialError(err) && !errtree.Any(err, isHopelessDial)
}

// lostConnection holds the starts of the messages of errors that net/http does
// not export.
var lostConnection = []string{
	"http: server closed idle connection",
	"stream error: ",
	"http2: server sent GOAWAY",
	"http2: Transport received GOAWAY",
	"http2: Transport received Server's graceful shutdown GOAWAY",
	"http2: Transport: cannot retry err",
	"http2: client connection lost",
	"http2: client conn ",
}

func isLostConnection(err error) bool {
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
		return true
	}
	var op *net.OpError
	if errors.As(err, &op) && (op.Op == "read" || op.Op == "write") {
		return true
	}
	return errtree.Any(err, func(err error) bool {
		message := err.Error()
		return slices.ContainsFunc(lostConnection, func(start string) bool { return strings.HasPrefix(message, start) })
	})
}

// isHopelessDial looks at one error of a tree.
func isHopelessDial(err error) bool {
	switch err.(type) { //nolint:errorlint // errtree does the unwrapping
	case *net.DNSError, *net.AddrError, *net.ParseError, net.InvalidAddrError, net.UnknownNetworkError:
		return true // a DNS failure that may pass is transient
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, os.ErrPermission)
}

// A timeoutError is an error from Base that came after the request's deadline.
// Under http.Client.Timeout, such an error may say only "request canceled".
type timeoutError struct{ err error }

func (e *timeoutError) Error() string {
	return context.DeadlineExceeded.Error() + ": " + e.err.Error()
}
func (e *timeoutError) Unwrap() []error { return []error{context.DeadlineExceeded, e.err} }
func (*timeoutError) Timeout() bool     { return true }
