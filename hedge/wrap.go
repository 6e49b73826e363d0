package hedge

import (
	"context"
	"log"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/retry"
)

// Wrap returns fn decorated to hedge by h. Each attempt runs on a goroutine of
// its own.
//
// The first success wins and the others are cancelled; the call does not wait
// for them. A failure never beats an attempt that is still running. When none
// is, the call returns the failure at once, and leaves the rest to a retry
// policy around it, which sees one attempt. If the context ends first, the call
// returns its error.
//
// The winner's context ends when the call returns, so fn must finish reading
// what lives on it. A loser's successful result goes to discard, exactly once,
// on the loser's goroutine. Discard may be nil.
//
// A panic in fn comes up on the caller's goroutine. If the call has returned by
// then, the panic is written to the standard logger.
func Wrap[T any](fn func(context.Context) (T, error), h *Hedger, discard func(T)) func(context.Context) (T, error) {
	err := h.usable()
	if err == nil && fn == nil {
		err = invalid("the function to hedge is nil; pass one")
	}
	return func(ctx context.Context) (none T, _ error) {
		switch {
		case err != nil:
			return none, err
		case ctx == nil:
			return none, invalid("the context is nil; pass context.Background()")
		case ctx.Err() != nil:
			return none, ctx.Err()
		}
		r := &race[T]{hedger: h, fn: fn, discard: discard}
		return r.run(ctx)
	}
}

// A race is one call and its attempts.
type race[T any] struct {
	hedger  *Hedger
	fn      func(context.Context) (T, error)
	discard func(T)

	ctx     context.Context // of every attempt; it ends when the race is over
	cancel  context.CancelFunc
	decided chan struct{} // closed when an attempt has ended the race
	delay   time.Duration
	began   time.Time // zero if the hedger does not learn

	mu               sync.Mutex
	started, running int
	firstEnded       bool
	stopTimer        func() bool
	over             bool
	result           *result[T] // the best so far
	slot             result[T]  // where result points, to save an allocation
}

// A result is how one attempt ended.
type result[T any] struct {
	value T
	err   error

	returned bool // false after a panic or runtime.Goexit
	panicked any
	final    bool // no retry policy would repeat it
}

func (r *race[T]) run(parent context.Context) (none T, _ error) {
	r.ctx, r.cancel = context.WithCancel(parent)
	r.decided, r.started, r.running = make(chan struct{}), 1, 1
	r.delay = r.hedger.begin()
	if r.hedger.latencies != nil {
		r.began = r.hedger.settings.Clock.Now()
	}
	if r.delay > 0 {
		r.arm()
	}
	go r.attempt(true)

	select {
	case <-r.decided:
	case <-parent.Done():
	}
	res := r.close()
	switch {
	case res == nil:
		return none, parent.Err()
	case res.panicked != nil:
		panic(res.panicked)
	case !res.returned:
		runtime.Goexit()
	}
	return res.value, res.err
}

// arm sets the timer for the next extra attempt. It holds no lock while it calls the clock.
func (r *race[T]) arm() {
	stop := r.hedger.settings.Clock.AfterFunc(r.delay, r.addAttempt)
	r.mu.Lock()
	over := r.over
	r.stopTimer = stop
	r.mu.Unlock()
	if over {
		stop()
	}
}

func (r *race[T]) addAttempt() {
	r.mu.Lock()
	allowed := r.ctx.Err() == nil && !r.over && (r.result == nil || !r.result.final) && r.hedger.allowExtra()
	if allowed {
		r.started++
		r.running++
	}
	more := r.started <= r.hedger.settings.Extra
	r.mu.Unlock()
	if !allowed {
		return
	}
	if more {
		r.arm()
	}
	go r.attempt(false)
}

// retryAll is asked whether an error is marked as not to be retried.
var retryAll = retry.MustNew()

func (r *race[T]) attempt(first bool) {
	var res result[T]
	defer func() {
		if !res.returned {
			res.panicked = recover()
		}
		switch late := !r.offer(res, first); {
		case late && res.panicked != nil:
			log.Printf("hedge: panic in an attempt whose call had returned: %v\n%s", res.panicked, debug.Stack())
		case late && res.returned && res.err == nil && r.discard != nil:
			r.discard(res.value)
		}
	}()
	res.value, res.err = r.fn(r.ctx)
	if res.err != nil {
		_, again := retryAll.Delay(attempt.Info{Err: res.err})
		res.final = !again
	}
	res.returned = true
}

// offer takes in the end of an attempt, and reports false if the race is over.
func (r *race[T]) offer(res result[T], first bool) bool {
	succeeded := res.returned && res.err == nil
	took := r.sinceBegan()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return false
	}
	if first {
		r.endFirst(took, succeeded)
	} else if succeeded {
		r.hedger.countWin()
	}

	// A failure marked Permanent or Abort must not be lost to a later one.
	decisive := succeeded || !res.returned
	if decisive || r.result == nil || !r.result.final {
		r.slot, r.result = res, &r.slot
	}
	if r.running--; decisive || r.running == 0 {
		r.over = true
		close(r.decided)
	}
	return true
}

// close ends the race. It returns nil if that was cut short with nothing to show.
func (r *race[T]) close() *result[T] {
	took := r.sinceBegan()
	r.mu.Lock()
	res, stopTimer := r.result, r.stopTimer
	if !r.over && res != nil && !res.final {
		res = nil
	}
	r.over = true
	r.endFirst(took, false)
	r.mu.Unlock()

	if stopTimer != nil {
		stopTimer()
	}
	r.cancel()
	return res
}

// endFirst tells the hedger, once, how long the first attempt ran. It needs the lock.
func (r *race[T]) endFirst(took time.Duration, succeeded bool) {
	if !r.firstEnded && r.hedger.latencies != nil {
		r.hedger.learn(took, succeeded)
	}
	r.firstEnded = true
}

func (r *race[T]) sinceBegan() time.Duration {
	if r.hedger.latencies == nil {
		return 0
	}
	return r.hedger.settings.Clock.Now().Sub(r.began)
}
