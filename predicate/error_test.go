package predicate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
)

func TestErrorPredicates(t *testing.T) {
	wrappedEOF := fmt.Errorf("read: %w", io.EOF)
	pathErr := errors.Join(io.EOF, &fs.PathError{Op: "open", Err: fs.ErrNotExist})
	isEOF, isPath := predicate.ErrorIs(io.EOF), predicate.ErrorAs[*fs.PathError]()
	for _, tt := range []struct {
		p       predicate.OnError
		text    string
		yes, no error
	}{
		{predicate.Error(os.IsExist), "predicate.Error(func)", fs.ErrExist, io.EOF},
		{predicate.ErrorIs(fs.ErrExist, io.EOF), "predicate.ErrorIs(file already exists, EOF)", wrappedEOF, fs.ErrClosed},
		{isPath, "predicate.ErrorAs[*fs.PathError]()", pathErr, io.EOF},
		{predicate.ErrorMatches(regexp.MustCompile(`^read`)), `predicate.ErrorMatches("^read")`, wrappedEOF, io.EOF},
		{predicate.Not(isEOF), "predicate.Not(predicate.ErrorIs(EOF))", fs.ErrClosed, wrappedEOF},
		{predicate.Any(isPath, isEOF), "predicate.Any(predicate.ErrorAs[*fs.PathError](), predicate.ErrorIs(EOF))", io.EOF, fs.ErrClosed},
		{predicate.All(isEOF, isPath), "predicate.All(predicate.ErrorIs(EOF), predicate.ErrorAs[*fs.PathError]())", pathErr, io.EOF},
	} {
		t.Run(fmt.Sprint(tt.p, " ", tt.text), func(t *testing.T) {
			testkit.Equal(t, "String", tt.p.String(), tt.text)
			testkit.Equal(t, tt.text, []bool{tt.p.Match(tt.yes), tt.p.Match(tt.no), tt.p.Match(nil)}, []bool{true, false, false})
		})
	}
}

func TestInvalidErrorPredicateMatchesNothing(t *testing.T) {
	for _, p := range []predicate.OnError{
		{}, predicate.Error(nil), predicate.ErrorIs(io.EOF, nil), predicate.ErrorMatches(nil),
		predicate.All[predicate.OnError](), predicate.Not(predicate.OnError{}),
	} {
		testkit.Equal(t, p.String(), p.Match(io.EOF), false)
	}
}

func TestTransient(t *testing.T) {
	op := func(err error) error { return &net.OpError{Op: "read", Err: os.NewSyscallError("read", err)} }
	get := func(err error) error { return &url.Error{Op: "Get", Err: err} }
	for err, want := range map[error]bool{
		context.DeadlineExceeded:   true,
		op(os.ErrDeadlineExceeded): true,
		get(fmt.Errorf("hidden from url.Error.Timeout: %w", context.DeadlineExceeded)): true,
		op(syscall.ECONNREFUSED): true,
		op(syscall.ECONNRESET):   true,
		op(syscall.ENETUNREACH):  true,
		op(syscall.EHOSTUNREACH): true,
		op(syscall.ENETDOWN):     true,
		op(syscall.ETIMEDOUT):    true,
		errors.New("stream error: stream ID 3; INTERNAL_ERROR; received from peer"):                   true,
		errors.New("connection error: PROTOCOL_ERROR"):                                                true,
		errors.New("connection error: desc = bad credentials"):                                        false,
		&net.OpError{Op: "remote error", Err: errors.New("tls: bad record MAC")}:                      true,
		&net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")}:                     false,
		&net.OpError{Op: "socks connect", Err: errors.New("unknown error host unreachable")}:          true,
		&net.OpError{Op: "socks connect", Err: errors.New("username/password authentication failed")}: false,
		op(syscall.ECONNABORTED):               true,
		errors.Join(io.EOF, op(syscall.EPIPE)): true,
		io.ErrUnexpectedEOF:                    true,
		get(io.EOF):                            true,
		&net.DNSError{IsTemporary: true}:       true,
		&net.DNSError{IsTimeout: true}:         true,
		&net.DNSError{IsNotFound: true}:        false,
		io.EOF:                                 false,
		context.Canceled:                       false,
		get(context.Canceled):                  false,
		op(syscall.EACCES):                     false,
		errors.New("timeout"):                  false,
	} {
		testkit.Equal(t, fmt.Sprintf("%#v", err), predicate.Transient().Match(err), want)
	}
}

// printed counts how often its message is asked for.
type printed struct{ times *int }

func (p printed) Error() string { *p.times++; return "failed" }

func TestTransientPrintsEachErrorOfATreeAFewTimes(t *testing.T) {
	var joined error
	times := 0
	for range 1000 {
		joined = errors.Join(joined, printed{&times})
	}
	testkit.Equal(t, "a match, or over 2,000 messages", predicate.Transient().Match(joined) || times > 2000, false)
	testkit.Equal(t, "a fault deep inside", predicate.Transient().Match(errors.Join(errors.Join(joined, errors.New("http2: client connection lost")), joined)), true)
}
