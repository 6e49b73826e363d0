package retryhttp

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// leases is what the bodies that can always be replayed have in common.
type leases struct{ last *lease }

func (l *leases) lend(r io.Reader, release func()) *lease {
	l.last = &lease{r: r, release: sync.OnceFunc(release)}
	return l.last
}

func (l *leases) failure() error {
	if l.last != nil {
		if err := l.last.err.Load(); err != nil && !errors.Is(*err, io.EOF) {
			return *err
		}
	}
	return nil
}

func (*leases) hold() string { return "" }

// detach leaves the reader to Base, which it shares with no other attempt.
func (l *leases) detach() { l.last = nil }

// A lease is one attempt's reader. It calls release once: at Close, or at the
// end of the data, since Prepare may read a body and put another in its place.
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
