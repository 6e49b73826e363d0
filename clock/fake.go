package clock

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Fake is a [Clock] whose time moves only when it is told to. It starts at
// 2000-01-01 00:00 UTC and is safe for concurrent use. The zero value is the
// same as [NewFake].
//
// Timers fire in time order, those due together in the order they were set.
// They run on the goroutine that moves the time, and may use the clock.
type Fake struct {
	manual bool

	mu      sync.Mutex
	now     time.Time // zero until first read
	alarms  queue
	added   uint64        // alarms so far
	sleeps  []sleepRun    // every Sleep asked for
	changed chan struct{} // closed when an alarm is added; nil if nobody listens
}

// A sleepRun is a row of equal sleeps, so that a long test of a fixed wait
// does not fill the heap.
type sleepRun struct {
	d     time.Duration
	count int
}

// NewFake returns a clock whose Sleep moves the time forward and returns at once. So a
// test of any schedule takes no real time and needs no second goroutine.
func NewFake() *Fake { return &Fake{} }

// NewManual returns a clock whose Sleep blocks until [Fake.Advance] has moved
// the time far enough, so a test can act in the middle of a wait.
func NewManual() *Fake { return &Fake{manual: true} }

// Now returns the fake time.
func (f *Fake) Now() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nowLocked()
}

// Sleep records d and waits for d in fake time. If d is 0 or less, it returns at once.
// If ctx ends first, it returns ctx.Err(). On a clock from [NewFake], a timer may end
// ctx while Sleep moves the time. The time then stops at that timer.
func (f *Fake) Sleep(ctx context.Context, d time.Duration) error {
	if ctx == nil {
		return errNilContext
	}
	f.record(d)
	if err := ctx.Err(); err != nil || d <= 0 {
		return err
	}
	if !f.manual {
		return f.move(ctx, d)
	}

	woken := make(chan error, 1)
	a := &alarm{sleeper: ctx, ring: func() { woken <- ctx.Err() }}
	f.add(a, d)
	select {
	case err := <-woken:
		return err
	case <-ctx.Done():
		if f.remove(a) {
			return ctx.Err()
		}
		return <-woken
	}
}

// AfterFunc calls fn when the fake time has moved by d. If d is 0 or less, it
// calls fn before it returns.
func (f *Fake) AfterFunc(d time.Duration, fn func()) (stop func() bool) {
	if fn == nil {
		fn = func() {}
	}
	if d <= 0 {
		fn()
		return func() bool { return false }
	}
	a := &alarm{ring: fn}
	f.add(a, d)
	return func() bool { return f.remove(a) }
}

// Advance moves the time forward by d, firing timers and waking sleepers on
// the way. The time never moves back: a negative d does nothing.
func (f *Fake) Advance(d time.Duration) {
	_ = f.move(context.Background(), d) // only the end of the context is an error
}

// Sleeps returns the duration of every call to Sleep so far, in order, whether
// or not it ran to its end.
func (f *Fake) Sleeps() []time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []time.Duration
	for _, run := range f.sleeps {
		all = append(all, slices.Repeat([]time.Duration{run.d}, run.count)...)
	}
	return all
}

// BlockUntil waits until at least n goroutines are blocked in Sleep, or
// returns ctx.Err() if ctx ends first. Only a clock from [NewManual] blocks
// its sleepers.
func (f *Fake) BlockUntil(ctx context.Context, n int) error {
	return f.await(ctx, n, (*alarm).isSleeper)
}

// BlockUntilTimers waits until at least n timers set by AfterFunc are pending,
// or returns ctx.Err() if ctx ends first.
func (f *Fake) BlockUntilTimers(ctx context.Context, n int) error {
	return f.await(ctx, n, (*alarm).isTimer)
}

func (f *Fake) nowLocked() time.Time {
	if f.now.IsZero() {
		f.now = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return f.now
}

func (f *Fake) record(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := len(f.sleeps) - 1; last >= 0 && f.sleeps[last].d == d {
		f.sleeps[last].count++
		return
	}
	f.sleeps = append(f.sleeps, sleepRun{d, 1})
}
