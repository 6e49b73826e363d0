package retry

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/retrying/retrying/internal/spec"
)

// UnlessNested does not retry an attempt in which a call made with its context
// has failed, since that call has done the retrying, or has found it unsafe.
// Three layers of six attempts then make 6 requests, not 216. The attempt's
// error is returned as one that is not retryable; hooks and breakers still see
// a failure.
//
// It learns of the inner call through the context, not the error. So it also
// covers an error that http.Client has flattened to a string, and a 503 that
// package retryhttp has handed back. It sees calls at any depth and on any
// goroutine, but not one that was cancelled. An inner failure that the function
// chose to tolerate counts too.
//
// [Wrap] has no context, so there the option is invalid if given directly, and
// has no effect if inherited.
func UnlessNested() Option { return unlessNested }

var unlessNested = &flag{func(s *spec.Spec) { s.UnlessNested = true }, "retry.UnlessNested()"}

// A nestedWatch is the context of an attempt under UnlessNested.
type nestedWatch struct {
	context.Context
	innerFailed atomic.Bool
}

type nestedKey struct{}

func watchNested(ctx context.Context) (context.Context, *nestedWatch) {
	w := &nestedWatch{Context: ctx}
	return w, w
}

func (w *nestedWatch) Value(key any) any {
	if key == (nestedKey{}) {
		return w
	}
	return w.Context.Value(key)
}

func (w *nestedWatch) failed() bool { return w != nil && w.innerFailed.Load() }

// reportNested tells every attempt that ctx belongs to that a call in it has failed.
func reportNested(ctx context.Context) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	for {
		w, ok := ctx.Value(nestedKey{}).(*nestedWatch)
		if !ok {
			return
		}
		w.innerFailed.Store(true)
		ctx = w.Context
	}
}
