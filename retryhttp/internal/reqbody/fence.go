package reqbody

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/retrying/retrying/retryhttp/internal/bounded"
)

// A Fence stands between the caller's body and one copy of a hedged request. Once
// it is closed, that copy touches the body no more, so the caller may reuse it.
type Fence struct {
	closed atomic.Bool
	inUse  sync.RWMutex // held for reading while the caller's code or memory is in use
}

var errFenced = errors.New("retryhttp: another copy of the request has won")

// Close returns when no read is in progress, or after a short time if one is blocked.
// What that read gets is not sent.
func (f *Fence) Close() {
	f.closed.Store(true)
	if f.inUse.TryLock() {
		f.inUse.Unlock()
		return
	}
	bounded.Run(context.Background(), fenceTime, func() {
		f.inUse.Lock()
		f.inUse.Unlock() //nolint:staticcheck,gocritic // it only waits
	})
}

// fenceTime is long enough for any read that does not block, even on a busy machine.
const fenceTime = 10 * closeTime

// GetBody returns get behind the fence.
func (f *Fence) GetBody(get func() (io.ReadCloser, error)) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		f.inUse.RLock()
		defer f.inUse.RUnlock()
		if f.closed.Load() {
			return nil, errFenced
		}
		body, err := get()
		if body == nil || err != nil {
			return nil, err
		}
		return fencedReader{body, f}, nil
	}
}

// Body returns b, for which [CanSendTwice] holds, behind the fence.
func (f *Fence) Body(b Body) Body { return fencedBody{b.(*getBody), f} }

type fencedBody struct {
	*getBody
	fence *Fence
}

func (b fencedBody) Open(ctx context.Context) (io.ReadCloser, error) {
	return openOnce(ctx, b.fence.GetBody(b.next))
}

type fencedReader struct {
	io.ReadCloser
	fence *Fence
}

func (r fencedReader) Read(p []byte) (int, error) {
	r.fence.inUse.RLock()
	defer r.fence.inUse.RUnlock()
	if r.fence.closed.Load() {
		return 0, errFenced
	}
	n, err := r.ReadCloser.Read(p)
	if r.fence.closed.Load() {
		return 0, errFenced
	}
	return n, err
}
