package sim

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// maxProcesses bounds the memory of a world: each process has a stack.
const maxProcesses = 50_000

var errTooManyProcesses = fmt.Errorf("over %d calls would be waiting at once; lower -rate, or the delays in -policy", maxProcesses)

// A world runs processes that share state, and is their clock. Each is a
// coroutine and only one runs at a time, so the order of events depends on
// virtual time alone.
type world struct {
	clock.Fake
	runLimits
	start   time.Time
	running *process
	alive   int
}

type process struct {
	resume  func()
	suspend func(struct{}) bool
}

func newWorld() *world {
	w := new(world)
	w.start = w.Now()
	return w
}

func (w *world) elapsed() time.Duration { return w.Now().Sub(w.start) }

// spawn runs body until it first sleeps.
func (w *world) spawn(body func()) {
	if w.alive == maxProcesses {
		w.fail(errTooManyProcesses)
		return
	}
	w.alive++
	p := new(process)
	next, _ := iter.Pull(func(suspend func(struct{}) bool) { // run takes every process to its end
		p.suspend = suspend
		body()
		w.alive--
	})
	p.resume = func() {
		w.running = p
		next()
	}
	p.resume()
}

// A deadlineContext has a deadline in the time of a world. Its Done is nil,
// since a process may wait only through the world.
type deadlineContext struct {
	context.Context
	world *world
	end   time.Duration
}

func (w *world) withTimeout(d time.Duration) context.Context {
	return &deadlineContext{context.Background(), w, w.elapsed() + d}
}

func (b *deadlineContext) Err() error {
	if timeLeft(b) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

type deadlineKey struct{}

func (b *deadlineContext) Value(key any) any {
	if key == (deadlineKey{}) {
		return b
	}
	return b.Context.Value(key)
}

func timeLeft(ctx context.Context) time.Duration {
	if b, ok := ctx.Value(deadlineKey{}).(*deadlineContext); ok {
		return b.end - b.world.elapsed()
	}
	return sat.Max
}

// Sleep lets the other processes run until d has passed or ctx has ended.
func (w *world) Sleep(ctx context.Context, d time.Duration) error {
	if d > maxSpan {
		w.fail(errTooLong)
	}
	d = min(d, timeLeft(ctx))
	if d > 0 && w.err == nil {
		p := w.running
		w.AfterFunc(d, p.resume)
		p.suspend(struct{}{})
	}
	return cmp.Or(w.err, ctx.Err())
}

// TimeLeft is the time to the deadline of ctx.
func (*world) TimeLeft(ctx context.Context) time.Duration { return timeLeft(ctx) }

// NewSignal makes the world a [spec.Scheduler], for a throttle's queue.
func (w *world) NewSignal() spec.Signal { return &signal{world: w, process: w.running} }

type signal struct {
	world   *world
	process *process
	woken   bool
	stop    func() bool // of the alarm that will resume the process; nil while that runs
}

func (s *signal) Wait(ctx context.Context) {
	if left := min(timeLeft(ctx), maxSpan); !s.woken && left > 0 {
		s.stop = s.world.AfterFunc(left, s.process.resume)
		s.process.suspend(struct{}{})
	}
	s.woken, s.stop = false, nil
}

// Wake leaves the resuming to an alarm, since its caller may hold a lock.
func (s *signal) Wake() {
	if s.stop != nil && !s.woken {
		s.stop()
		s.world.AfterFunc(time.Nanosecond, s.process.resume)
	}
	s.woken = true
}

// run moves the time on until every process has ended.
func (w *world) run() error {
	w.Advance(sat.Max)
	return w.err
}
