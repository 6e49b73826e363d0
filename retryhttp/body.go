package retryhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A requestBody gives each attempt a reader of its own, since Base may still be
// reading the one before, and sees to it that the caller's body is closed once.
type requestBody interface {
	// open returns the reader for the next attempt, whose context is ctx.
	open(ctx context.Context) (io.ReadCloser, error)

	// hold says why the body cannot be replayed, or else keeps it replayable
	// until the next open or finish.
	hold() error

	// finish says that no attempt follows. The caller's body is closed now, or
	// when the last reader is done with it.
	finish()
}

// A watchedReader is an attempt's reader of a body that is not in memory.
type watchedReader interface {
	io.ReadCloser

	// failure returns the error of the caller's body, if it is known to have failed.
	failure() error

	isClosed() bool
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
	first  io.ReadCloser // the caller's
	taken  atomic.Bool   // first is no longer ours to close
	remake func() (io.ReadCloser, error)
}

func (b *remadeBody) open(ctx context.Context) (io.ReadCloser, error) {
	body := b.first
	if b.taken.Swap(true) {
		var err error
		if body, err = b.remake(); err != nil {
			return nil, err
		}
		if body == nil {
			return nil, errors.New("retryhttp: GetBody returned neither a body nor an error")
		}
	}
	if isInMemory(body) {
		return body, nil
	}
	once := newStream(body, 0) // so that the attempt can end while a read is blocked
	defer once.finish()
	return once.open(ctx)
}

func (*remadeBody) hold() error { return nil }

func (b *remadeBody) finish() {
	if !b.taken.Swap(true) {
		closeSoon(b.first, closeTime)
	}
}

var nopCloser = reflect.TypeOf(io.NopCloser(new(strings.Reader)))

// isInMemory reports whether body is one that http.NewRequest makes from bytes or
// a string. It cannot fail or block, and net/http sends it in the same packet as
// the headers as long as it is not wrapped.
func isInMemory(body io.ReadCloser) bool {
	if reflect.TypeOf(body) != nopCloser {
		return body == http.NoBody
	}
	switch reflect.ValueOf(body).Field(0).Interface().(type) {
	case *strings.Reader, *bytes.Reader, *bytes.Buffer:
		return true
	}
	return false
}

// closeTime is how long a request waits for the caller's body to close.
const closeTime = 20 * time.Millisecond

// closeSoon closes body, and waits for that no longer than patience. Closing the
// body of a server's own request blocks for as long as its sender is silent.
func closeSoon(body io.Closer, patience time.Duration) {
	within(context.Background(), patience, func() { _ = body.Close() })
}

// A fileBody is a regular file, from its offset to its end as they were at the
// start. It is read in place.
type fileBody struct {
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
	return &lease{r: io.NewSectionReader(b.file, b.offset, b.size), release: sync.OnceFunc(b.finish)}, nil
}

func (*fileBody) hold() error { return nil }

func (b *fileBody) finish() {
	if b.users.Add(-1) == 0 {
		_ = b.file.Close()
	}
}
