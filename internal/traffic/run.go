package traffic

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
)

// A Tally counts what came of some calls.
type Tally struct {
	Calls, Lost       int
	Attempts, Refused int           // Refused counts the attempts that failed
	Latency           time.Duration // the sum over all calls
	End               time.Duration // from the beginning of the flow to the end of its last call
}

// Mean returns the mean time of a call.
func (t Tally) Mean() time.Duration { return t.Latency / time.Duration(max(t.Calls, 1)) }

// Loss returns the share of the calls that failed.
func (t Tally) Loss() float64 { return float64(t.Lost) / float64(t.Calls) }

func (t Tally) String() string {
	return fmt.Sprintf("%d of %d lost, %d attempts refused, mean %v, end %v", t.Lost, t.Calls, t.Refused, t.Mean().Round(time.Millisecond), t.End.Round(time.Second))
}

// A Result is the tally of a whole run, and that of each of its flows.
type Result struct {
	Tally
	Flows []Tally
}

// Run plays a situation out in a bubble of its own.
func Run(t *testing.T, s Situation, who Contender, seed uint64) Result {
	result := Result{Flows: make([]Tally, len(s.Flows))}
	synctest.Test(t, func(*testing.T) {
		world := &World{time.Now(), rand.New(rand.NewPCG(seed, 1))}
		r := &run{world: world, seed: seed, serve: s.Server(world), flows: s.Flows, tallies: result.Flows}
		jitter := rand.New(rand.NewPCG(seed, 2))
		for _, f := range s.Flows {
			for len(r.clients) < max(f.Processes, 1) {
				r.clients = append(r.clients, who.New(s.Timeout, jitter.Float64))
			}
		}
		for flow, f := range s.Flows {
			if f.Rate != nil {
				r.callers.Go(func() { r.stream(flow) })
			} else {
				r.startJob(flow)
			}
		}
		r.callers.Wait()
		time.Sleep(time.Minute) // for the last requests to a store
	})
	for _, f := range result.Flows {
		result.Calls += f.Calls
		result.Lost += f.Lost
		result.Attempts += f.Attempts
		result.Refused += f.Refused
		result.Latency += f.Latency
		result.End = max(result.End, f.End)
	}
	return result
}

type run struct {
	world   *World
	seed    uint64
	flows   []Flow
	clients []Client // by process
	callers sync.WaitGroup

	mu      sync.Mutex
	serve   Server
	tallies []Tally // by flow
}

func (r *run) startJob(flow int) {
	f := r.flows[flow]
	var taken atomic.Int64
	for worker := range f.Workers {
		r.callers.Go(func() {
			time.Sleep(f.From + time.Duration(worker)*20*time.Microsecond)
			for n := int(taken.Add(1)); n <= f.Calls; n = int(taken.Add(1)) {
				r.call(flow, n-1, worker)
			}
		})
	}
}

// stream draws arrivals at the peak rate, and keeps the share that the rate at their time allows.
func (r *run) stream(flow int) {
	f, peak := r.flows[flow], 0.0
	for at := f.From; at < f.To; at += 100 * time.Millisecond {
		peak = max(peak, f.Rate(at))
	}
	random := rand.New(rand.NewPCG(r.seed, 10+uint64(flow)))
	gap := func() time.Duration { return time.Duration(random.ExpFloat64() / peak * 1e9) }
	calls := 0
	for at := f.From + gap(); at < f.To; at += gap() {
		if random.Float64()*peak < f.Rate(at) {
			time.Sleep(at - r.world.Now())
			id := calls
			r.callers.Go(func() { r.call(flow, id, id) })
			calls++
		}
	}
}

func (r *run) call(flow, id, caller int) {
	f, tally := r.flows[flow], &r.tallies[flow]
	random := rand.New(rand.NewPCG(r.seed<<8+uint64(flow), uint64(id)*0x9e3779b97f4a7c15))
	c := &Call{Flow: f.Name, Process: caller % max(f.Processes, 1), Key: random.Float64(), Began: r.world.Now(), Rand: random}
	ctx := context.Background()
	if f.Deadline > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, f.Deadline)
		defer cancel()
	}
	err := r.clients[c.Process](ctx, func(ctx context.Context) error { return r.attempt(ctx, c, tally) })

	r.mu.Lock()
	defer r.mu.Unlock()
	tally.Calls++
	tally.End = r.world.Now() - f.From
	tally.Latency += r.world.Now() - c.Began
	if err != nil {
		tally.Lost++
	}
}

func (r *run) attempt(ctx context.Context, c *Call, tally *Tally) error {
	r.mu.Lock()
	c.Attempts++
	tally.Attempts++
	takes, answer := r.serve(c)
	r.mu.Unlock()

	err := cmp.Or(clock.Real().Sleep(ctx, takes), answer)
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		tally.Refused++
	}
	return err
}
