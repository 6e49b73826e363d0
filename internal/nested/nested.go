// Package nested tells an attempt under retry.UnlessNested how the calls that were
// made with its context have ended.
package nested

import (
	"context"
	"errors"
	"sync/atomic"
)

// A Watch is the context of such an attempt. A nil *Watch has seen nothing.
type Watch struct {
	context.Context
	failed, timedOut atomic.Bool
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

// Watched reports whether ctx belongs to an attempt under UnlessNested.
func Watched(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// Fail tells every attempt that ctx belongs to that a call in it has given up. Ctx may be nil.
func Fail(ctx context.Context) { tell(ctx, func(w *Watch) { w.failed.Store(true) }) }

// TimeOut tells them that a deadline has ended a call that would have gone on.
func TimeOut(ctx context.Context) { tell(ctx, func(w *Watch) { w.timedOut.Store(true) }) }

func tell(ctx context.Context, note func(*Watch)) {
	if ctx == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	for w, ok := ctx.Value(key{}).(*Watch); ok; w, ok = w.Context.Value(key{}).(*Watch) {
		note(w)
	}
}
