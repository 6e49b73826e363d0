package integration

import (
	"flag"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// This file searches for work that is done twice, undone or misreported. It harms
// each step of an exchange in turn, and asks the server what was applied.

var rounds = flag.Int("rounds", 0, "do every harm at every step, and then this many random pairs for each workload")

// A trial is one piece of work through a proxy. It arms that when it is ready.
type trial struct {
	*proxy
	id     int
	faults []fault
}

func (tr trial) begin() { tr.arm(tr.faults) }

func (tr trial) options() []retry.Option {
	return []retry.Option{retry.WithClock(tr.clock), retry.AttemptTimeout(attemptLimit), stop.Never(), stop.After(6), wait.None()}
}

func (tr trial) hedger() *hedge.Hedger {
	return hedge.New(hedge.Settings{Delay: hedgeDelay, Clock: tr.clock})
}

// A claim is what the client was told.
type claim int

const (
	unknown claim = iota
	applied
	notApplied
)

// A workload does its work, and returns what it was told, and the error that said so.
type workload func(trial) (claim, error)

var lastTrial atomic.Int64

// search runs work under faults. Effects returns how often each part of a trial's work was applied.
func search(t *testing.T, target string, work workload, effects func(id int) []int) {
	cases := 0
	run := func(faults ...fault) (steps int) {
		cases++
		tr := trial{newProxy(target), int(lastTrial.Add(1)), faults}
		told, err := work(tr)
		steps = tr.settle()
		parts := effects(tr.id)
		for _, n := range parts {
			if n > 1 || n != parts[0] || (told == applied && n != 1) || (told == notApplied && n != 0) {
				t.Errorf("%v: the parts were applied %v times, and the client got: %v", faults, parts, err)
				break
			}
		}
		return steps
	}

	random, steps := rand.New(rand.NewPCG(1, 0)), run()
	anyAction := func() action { return actions[random.IntN(len(actions))] }
	for step := 1; step <= steps; step++ {
		harms := actions
		if *rounds == 0 {
			harms = []action{cutBefore, actions[1+random.IntN(len(actions)-1)]}
		}
		for _, harm := range harms {
			run(fault{step, harm})
		}
	}
	for range *rounds {
		first := 1 + random.IntN(steps)
		run(fault{first, anyAction()}, fault{first + 1 + random.IntN(steps), anyAction()})
	}
	t.Logf("%d cases", cases)
}
