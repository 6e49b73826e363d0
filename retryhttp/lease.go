package retryhttp

import (
	"io"
	"net/http"
	"sync/atomic"
)

// A lease is one attempt's reader of a file. It calls release once: at Close, or
// at the end of the data, since Prepare may read a body and put another in its place.
type lease struct {
	r       io.Reader
	release func()
	err     atomic.Pointer[error] // what ended the reading, unless Close did
	closed  atomic.Bool
}

func (l *lease) Read(p []byte) (int, error) {
	if err := l.err.Load(); err != nil {
		return 0, *err
	}
	if l.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := l.r.Read(p)
	if err != nil && !l.closed.Load() {
		ended := err
		l.err.Store(&ended)
		l.release()
	}
	return n, err
}

func (l *lease) Close() error {
	l.closed.Store(true)
	l.release()
	return nil
}

func (l *lease) failure() error {
	if err := l.err.Load(); err != nil && *err != io.EOF { //nolint:errorlint // only EOF itself is a clean end
		return *err
	}
	return nil
}

func (l *lease) isClosed() bool { return l.closed.Load() }
