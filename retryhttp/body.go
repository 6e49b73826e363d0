package retryhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
)

// A requestBody gives each attempt a reader of its own, since Base may still be
// reading the one before, and sees to it that the caller's body is closed once.
type requestBody interface {
	// open returns the reader for the next attempt, whose context is ctx.
	open(ctx context.Context) (io.ReadCloser, error)

	// failure returns the error of the caller's body, if it is known to have failed.
	failure() error

	// hold says why the body cannot be replayed, or returns "" and keeps it
	// replayable until the next open or finish.
	hold() string

	// detach ends the last reader's claim on the caller's body.
	detach()

	// finish says that no attempt follows. The caller's body is closed now, or
	// when the last reader is done with it.
	finish()
}

// newRequestBody returns nil for a request that has no body.
func newRequestBody(req *http.Request, maxBuffer int64) requestBody {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	if req.GetBody != nil {
		return &remadeBody{first: req.Body, remake: req.GetBody}
	}
	if file, ok := req.Body.(*os.File); ok {
		if body := newFileBody(file); body != nil {
			return body
		}
	}
	return newStream(req.Body, maxBuffer)
}

// A remadeBody is the body of a request that has GetBody.
type remadeBody struct {
	leases
	first  io.ReadCloser // the caller's, until an attempt takes it
	remake func() (io.ReadCloser, error)
}

// inMemory is the type of the bodies that http.NewRequest makes from bytes and
// strings. Closing one does nothing, and net/http sends one in the same packet
// as the headers as long as it is not wrapped.
var inMemory = reflect.TypeOf(io.NopCloser(new(strings.Reader)))

func (b *remadeBody) open(context.Context) (io.ReadCloser, error) {
	body := b.first
	b.first = nil
	if body == nil {
		var err error
		if body, err = b.remake(); err != nil {
			return nil, err
		}
		if body == nil {
			return nil, errors.New("retryhttp: GetBody returned neither a body nor an error")
		}
	}
	if body == http.NoBody || reflect.TypeOf(body) == inMemory {
		return body, nil
	}
	return b.lend(body, func() { _ = body.Close() }), nil
}

func (b *remadeBody) finish() {
	if b.first != nil {
		_ = b.first.Close()
	}
}

// A fileBody is a regular file, from its offset to its end as they were at the
// start. It is read in place.
type fileBody struct {
	leases
	file         *os.File
	offset, size int64
	users        atomic.Int32 // the exchange, and each reader that is not done
}

// newFileBody returns nil for a file that can only be streamed. That includes
// one that claims to be empty, as those under /proc do.
func newFileBody(file *os.File) *fileBody {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	b := &fileBody{file: file, offset: offset, size: max(info.Size()-offset, 0)}
	b.users.Store(1)
	return b
}

func (b *fileBody) open(context.Context) (io.ReadCloser, error) {
	b.users.Add(1)
	return b.lend(io.NewSectionReader(b.file, b.offset, b.size), b.finish), nil
}

func (b *fileBody) finish() {
	if b.users.Add(-1) == 0 {
		_ = b.file.Close()
	}
}
