// Package nested tells an attempt under retry.UnlessNested how the calls that were
// made with its context have ended.
package nested

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A Watch is the context of such an attempt. A nil *Watch has seen nothing.
type Watch struct {
	context.Context
	failed, timedOut atomic.Bool
	hint             atomic.Int64 // a time.Duration
}

type key struct{}

// Value finds the nearest Watch.
func (w *Watch) Value(k any) any {
	if k == (key{}) {
		return w
	}
	return w.Context.Value(k)
}

// Failed reports whether an inner call has given up.
func (w *Watch) Failed() bool { return w != nil && w.failed.Load() }

// TimedOut reports whether a deadline has ended an inner call that would have gone on.
func (w *Watch) TimedOut() bool { return w != nil && w.timedOut.Load() }

// Hint returns the wait that was asked of an inner call which a deadline has ended.
func (w *Watch) Hint() time.Duration {
	if w == nil {
		return 0
	}
	return time.Duration(w.hint.Load())
}

// Watched reports whether ctx belongs to an attempt under UnlessNested.
func Watched(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// Fail tells every attempt that ctx belongs to that a call in it has given up. Ctx may be nil.
func Fail(ctx context.Context) { tell(ctx, func(w *Watch) { w.failed.Store(true) }) }

// TimeOut tells them that a deadline has ended a call that would have gone on, after a
// wait of at least hint.
func TimeOut(ctx context.Context, hint time.Duration) {
	tell(ctx, func(w *Watch) {
		w.timedOut.Store(true)
		for longest := w.Hint(); hint > longest; longest = w.Hint() {
			w.hint.CompareAndSwap(int64(longest), int64(hint))
		}
	})
}

func tell(ctx context.Context, note func(*Watch)) {
	if ctx == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	for w, ok := ctx.Value(key{}).(*Watch); ok; w, ok = w.Context.Value(key{}).(*Watch) {
		note(w)
	}
}
