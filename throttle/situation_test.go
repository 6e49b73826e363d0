package throttle_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

// A situation is some traffic, and a dependency with one or two troubles. All of it
// follows from its seed. Each call has random numbers of its own, so that it meets
// the same luck with a throttle and without.
type situation struct {
	seed uint64

	calls     int
	perSecond float64 // at which calls arrive; 0 for a job
	workers   int     // that share a job
	processes int     // each with a throttle of its own
	span      time.Duration

	latency, refusalLatency time.Duration
	spread                  float64 // of the latency, to either side
	deadline, timeout       time.Duration
	pollEvery               time.Duration // 0 unless the calls are polls
	quiet                   time.Duration // since some earlier traffic; 0 if there was none

	refusals string // "marked", "hinted" or "plain"
	troubles []trouble
}

// The bounds on the calls in a situation: enough that 1% is several, and few enough to be quick.
const fewestCalls, mostCalls = 400, 20_000

type draw struct{ *rand.Rand }

// between draws evenly on a logarithmic scale.
func (d *draw) between(lo, hi float64) float64 { return lo * math.Pow(hi/lo, d.Float64()) }

func (d *draw) duration(lo, hi time.Duration) time.Duration {
	return seconds(d.between(lo.Seconds(), hi.Seconds())).Round(time.Millisecond)
}

func pick[T any](d *draw, choices ...T) T { return choices[d.IntN(len(choices))] }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func newSituation(seed uint64) *situation {
	d := &draw{rand.New(rand.NewPCG(seed, 1))}
	s := &situation{seed: seed, processes: 1, refusals: pick(d, "marked", "hinted", "plain"), spread: pick(d, 0.05, 0.5)}
	s.latency = d.duration(20*time.Millisecond, pick(d, 300*time.Millisecond, 10*time.Second))
	s.refusalLatency = pick(d, 20*time.Millisecond, s.latency)
	if d.IntN(3) > 0 {
		s.deadline = max(d.duration(2*time.Second, 2*time.Minute), 3*s.latency)
	}
	if d.IntN(2) == 0 {
		s.perSecond = d.between(1, 5000)
	} else {
		s.workers = int(d.between(3, 500))
	}

	s.size(s.demand())
	for _, i := range d.Perm(len(troubles))[:pick(d, 1, 1, 2)] {
		t := troubles[i](d, s)
		if s.troubles = append(s.troubles, t); t.perSecond > 0 && s.workers > 0 {
			s.size(s.capacity())
		}
	}
	return s
}

// size sets the number of calls, to last about two minutes.
func (s *situation) size(perSecond float64) {
	s.calls = min(max(int(120*perSecond), fewestCalls, 4*s.workers), mostCalls)
	s.span = seconds(float64(s.calls) / perSecond).Round(time.Millisecond)
}

// demand returns the calls a second that the traffic comes to if nothing is wrong.
func (s *situation) demand() float64 {
	return cmp.Or(s.perSecond, float64(s.workers)/s.latency.Seconds())
}

// capacity returns the calls a second that can get through.
func (s *situation) capacity() float64 {
	most := math.Inf(1)
	if s.workers > 0 {
		most = s.demand()
	}
	for _, t := range s.troubles {
		most = min(most, cmp.Or(t.perSecond, most))
	}
	return most
}

// leastTime returns how long a job must take.
func (s *situation) leastTime() time.Duration {
	least := seconds(float64(s.calls)/s.capacity()) + s.latency
	for _, t := range s.troubles {
		least += t.downtime
	}
	return least
}

// curable reports whether one process that knew the troubles could queue its calls
// so that they fit the queue, and none waits for over half of the time that it has.
func (s *situation) curable() bool {
	longest := seconds(float64(s.workers) / s.capacity())
	if s.workers == 0 {
		longest = max(seconds(float64(s.calls)/s.capacity())-s.span, 0)
	}
	for _, t := range s.troubles {
		if longest += t.stall; !t.curable {
			return false
		}
	}
	const maxWaiting = 10_000
	return s.processes == 1 && s.perSecond*longest.Seconds() < maxWaiting && longest+s.latency < min(cmp.Or(s.deadline, time.Hour), 2*time.Minute)/2
}

func (s *situation) String() string {
	text := fmt.Sprintf("%d calls at %.3g/s", s.calls, s.perSecond)
	if s.workers > 0 {
		text = fmt.Sprintf("%d calls by %d workers", s.calls, s.workers)
	}
	text += fmt.Sprintf(" in %d processes, %v or %v each, deadline %v, timeout %v, %s", s.processes, s.latency, s.refusalLatency, s.deadline, s.timeout, s.refusals)
	for _, t := range s.troubles {
		text += "; " + t.name
	}
	return text
}

// A result is what came of a situation.
type result struct {
	lost, attempts int
	mean, end      time.Duration // of a call; of the last call
}

// A run is one situation while it is played out.
type run struct {
	*situation
	start    time.Time
	policies []*retry.Policy // by process

	mu     sync.Mutex
	judges []func(arrival) answer
	result
}

// play runs the situation on virtual time, with throttles unless settings is nil.
func (s *situation) play(t *testing.T, settings *throttle.Settings) (res result) {
	synctest.Test(t, func(*testing.T) {
		r := &run{situation: s}
		for _, trouble := range s.troubles {
			r.judges = append(r.judges, trouble.build())
		}
		for range s.processes {
			r.policies = append(r.policies, s.policy(settings))
		}
		if s.quiet > 0 {
			r.start = time.Now().Add(12 * time.Hour)
			r.job(60, 10)
			time.Sleep(s.quiet)
			r.result = result{}
			for i := range r.judges {
				r.judges[i] = s.troubles[i].build()
			}
		}
		if r.start = time.Now(); s.workers > 0 {
			r.job(s.calls, s.workers)
		} else {
			r.arrive()
		}
		res = result{r.lost, r.attempts, r.mean / time.Duration(s.calls), time.Since(r.start)}
	})
	return res
}

func (s *situation) policy(settings *throttle.Settings) *retry.Policy {
	opts := []retry.Option{retry.Standard(), retry.AttemptTimeout(s.timeout)}
	if s.pollEvery > 0 {
		opts = append(opts, stop.After(60), wait.Fixed(s.pollEvery))
	}
	if settings != nil {
		opts = append(opts, throttle.New(*settings))
	}
	return retry.MustNew(opts...)
}

func (r *run) job(calls, workers int) {
	var taken atomic.Int64
	testkit.Together(workers, func(worker int) {
		time.Sleep(time.Duration(worker) * 1009)
		for id := int(taken.Add(1)); id <= calls; id = int(taken.Add(1)) {
			r.call(id, r.policies[worker%r.processes])
		}
	})
}

// arrive starts the calls at random times.
func (r *run) arrive() {
	var calls sync.WaitGroup
	random := rand.New(rand.NewPCG(r.seed, 2))
	for id := range r.calls {
		calls.Go(func() { r.call(id, r.policies[id%r.processes]) })
		time.Sleep(seconds(random.ExpFloat64()/r.perSecond) + 1)
	}
	calls.Wait()
}

func (r *run) call(id int, policy *retry.Policy) {
	ctx, began := context.Background(), time.Now()
	if r.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.deadline)
		defer cancel()
	}
	random := rand.New(rand.NewPCG(r.seed, uint64(3+id)))
	key := random.Float64()
	err := retry.Do(ctx, func(ctx context.Context) error {
		takes := seconds(r.latency.Seconds() * (1 + r.spread*(2*random.Float64()-1)))
		takes, err := r.serve(arrival{time.Since(r.start), time.Since(began), takes, key, random.Float64()})
		return cmp.Or(clock.Real().Sleep(ctx, takes), err)
	}, policy, retry.WithRand(random.Float64))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.mean += time.Since(began); err != nil {
		r.lost++
	}
}

var errBroken = errors.New("broken")

func (r *run) serve(a arrival) (time.Duration, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts++
	for _, judge := range r.judges {
		switch verdict := judge(a); verdict.kind {
		case hung:
			return time.Hour, nil
		case broken:
			return a.takes, errBroken
		case refused:
			return seconds(a.takes.Seconds() * r.refusalLatency.Seconds() / r.latency.Seconds()), r.refusal(verdict.until - a.at)
		}
	}
	return a.takes, nil
}

func (s *situation) refusal(lasts time.Duration) error {
	switch s.refusals {
	case "marked":
		return retry.Overloaded(errRefused)
	case "hinted":
		return retry.Later(errRefused, max(lasts+time.Second-1, time.Second).Truncate(time.Second))
	}
	return errRefused
}

func (r result) String() string {
	return fmt.Sprintf("%d lost, %d attempts, mean %v, end %v", r.lost, r.attempts, r.mean.Round(time.Millisecond), r.end.Round(time.Second))
}
