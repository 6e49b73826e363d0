package clock

import (
	"context"
	"slices"
	"sort"
	"time"
)

// An alarm is a timer or a blocked sleeper, waiting for a fake time.
type alarm struct {
	at      time.Time
	ring    func()
	sleeper context.Context // nil for a timer
}

func (a *alarm) isTimer() bool { return a.sleeper == nil }

// isSleeper leaves out a sleeper that was cancelled and has yet to notice.
func (a *alarm) isSleeper() bool { return a.sleeper != nil && a.sleeper.Err() == nil }

// add queues a to ring d from now, behind those due at the same time.
func (f *Fake) add(a *alarm, d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a.at = f.nowLocked().Add(d)
	i := sort.Search(len(f.alarms), func(i int) bool { return f.alarms[i].at.After(a.at) })
	f.alarms = slices.Insert(f.alarms, i, a)
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// remove reports whether a was still queued.
func (f *Fake) remove(a *alarm) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.alarms, a)
	if i >= 0 {
		f.alarms = slices.Delete(f.alarms, i, i+1)
	}
	return i >= 0
}

// move takes the time forward by d, one alarm at a time, unless one of them
// ends ctx. The lock is not held while an alarm rings.
func (f *Fake) move(ctx context.Context, d time.Duration) error {
	f.mu.Lock()
	target := f.nowLocked().Add(d)
	for len(f.alarms) > 0 && !f.alarms[0].at.After(target) {
		a := f.alarms[0]
		f.alarms[0] = nil
		f.alarms = f.alarms[1:]
		f.now = a.at
		f.mu.Unlock()
		a.ring()
		if err := ctx.Err(); err != nil {
			return err
		}
		f.mu.Lock()
	}
	if target.After(f.now) { // an alarm or another goroutine may have gone further
		f.now = target
	}
	f.mu.Unlock()
	return nil
}

// await blocks until n queued alarms are of the given kind.
func (f *Fake) await(ctx context.Context, n int, kind func(*alarm) bool) error {
	if ctx == nil {
		return errNilContext
	}
	for {
		changed := f.unless(n, kind)
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unless returns a channel that closes when the queue grows, or nil if it
// already holds n alarms of the given kind.
func (f *Fake) unless(n int, kind func(*alarm) bool) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.alarms {
		if kind(a) {
			n--
		}
		if n <= 0 {
			break
		}
	}
	if n <= 0 {
		return nil
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}
