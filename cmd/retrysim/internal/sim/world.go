package sim

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
)

// maxProcesses bounds the memory of a world: each process has a stack.
const maxProcesses = 50_000

var errTooManyProcesses = fmt.Errorf("over %d calls would be waiting at once; lower -rate, or the delays in -policy", maxProcesses)

// A world runs processes that share state, and is their clock. Each is a
// coroutine and only one runs at a time, so the order of events depends on
// virtual time alone.
type world struct {
	clock.Fake
	meter
	start   time.Time
	running *process
	alive   int
}

type process struct {
	resume func()
	pause  func(struct{}) bool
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
	next, _ := iter.Pull(func(pause func(struct{}) bool) { // run takes every process to its end
		p.pause = pause
		body()
		w.alive--
	})
	p.resume = func() {
		w.running = p
		next()
	}
	p.resume()
}

// Sleep lets the other processes run until d has passed.
func (w *world) Sleep(_ context.Context, d time.Duration) error {
	if d > maxSpan {
		w.fail(errTooLong)
	}
	if d > 0 && w.err == nil {
		p := w.running
		w.AfterFunc(d, p.resume)
		p.pause(struct{}{})
	}
	return w.err
}

// run moves the time on until every process has ended.
func (w *world) run() error {
	w.Advance(sat.Max)
	return w.err
}
