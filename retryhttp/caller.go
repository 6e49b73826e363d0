package retryhttp

import (
	"context"
	"net/http"

	"github.com/retrying/retrying/internal/timeout"
)

// A caller knows whether the sender of a request still waits for it.
type caller struct {
	// ctx is the request's context, and also ends when Request.Cancel is closed.
	ctx context.Context

	// These are nil if the request has no Cancel.
	legacy   <-chan struct{}
	cancel   func()
	finished chan struct{}
}

func watchCaller(req *http.Request) *caller {
	c := &caller{ctx: req.Context(), legacy: req.Cancel} //nolint:staticcheck // http.Client still uses it
	if c.legacy == nil {
		return c
	}
	c.ctx, c.cancel = context.WithCancel(c.ctx)
	c.finished = make(chan struct{})
	if c.gone() == nil {
		go func() {
			select {
			case <-c.legacy:
				_ = c.gone()
			case <-c.finished:
			}
		}()
	}
	return c
}

// gone returns an error if the caller has stopped waiting, though its context may
// not show that yet: http.Client.Timeout sets a deadline and closes Request.Cancel
// by two separate timers. If it finds that channel closed before any deadline, it
// cancels ctx.
func (c *caller) gone() error {
	if timeout.PastDeadline(c.ctx) {
		return context.DeadlineExceeded
	}
	select {
	case <-c.legacy:
		c.cancel()
		return context.Canceled
	default:
		return nil
	}
}

// stopWatching leaves Request.Cancel to Base.
func (c *caller) stopWatching() {
	if c.legacy != nil {
		close(c.finished)
	}
}

// release ends ctx, unless that is the request's own.
func (c *caller) release() {
	if c.legacy != nil {
		c.cancel()
	}
}
