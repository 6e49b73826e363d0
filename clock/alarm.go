package clock

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"time"
)

// An alarm is a timer or a blocked sleeper, waiting for a fake time.
type alarm struct {
	at      time.Time
	serial  uint64 // orders alarms that are due together
	index   int    // in the queue, or -1 once out of it
	ring    func()
	sleeper context.Context // nil for a timer
}

func (a *alarm) isTimer() bool { return a.sleeper == nil }

// isSleeper leaves out a sleeper that was cancelled and has yet to notice.
func (a *alarm) isSleeper() bool { return a.sleeper != nil && a.sleeper.Err() == nil }

// A queue is a heap of alarms, with the next to ring on top.
type queue []*alarm

func (q *queue) Len() int { return len(*q) }

func (q *queue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.serial, b.serial)) < 0
}

func (q *queue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (q *queue) Push(x any) {
	a := x.(*alarm)
	a.index = len(*q)
	*q = append(*q, a)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	a := (*q)[last]
	a.index = -1
	*q = slices.Delete(*q, last, last+1)
	return a
}

// add queues a to ring d from now, behind those due at the same time.
func (f *Fake) add(a *alarm, d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.added++
	a.at, a.serial = f.nowLocked().Add(d), f.added
	heap.Push(&f.alarms, a)
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// remove reports whether a was still queued.
func (f *Fake) remove(a *alarm) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a.index < 0 {
		return false
	}
	heap.Remove(&f.alarms, a.index)
	return true
}

// move takes the time forward by d, one alarm at a time, unless one of them
// ends ctx. The lock is not held while an alarm rings.
func (f *Fake) move(ctx context.Context, d time.Duration) error {
	f.mu.Lock()
	target := f.nowLocked().Add(d)
	for len(f.alarms) > 0 && !f.alarms[0].at.After(target) {
		a := heap.Pop(&f.alarms).(*alarm)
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
		changed := f.watch(n, kind)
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

// watch returns a channel that closes when the queue grows, or nil if it
// already holds n alarms of the given kind.
func (f *Fake) watch(n int, kind func(*alarm) bool) <-chan struct{} {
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
