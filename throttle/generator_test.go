package throttle_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/retrying/retrying/internal/traffic"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

// A generated situation is some traffic, and a dependency with one or two troubles.
// All of it follows from its seed.
type generated struct {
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

func generate(seed uint64) *generated {
	d := &draw{rand.New(rand.NewPCG(seed, 1))}
	s := &generated{seed: seed, processes: 1, refusals: pick(d, "marked", "hinted", "plain"), spread: pick(d, 0.05, 0.5)}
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
		s.troubles = append(s.troubles, t)
		if t.perSecond > 0 && s.workers > 0 {
			s.size(s.capacity())
		}
	}
	return s
}

// size sets the number of calls, to last about two minutes.
func (s *generated) size(perSecond float64) {
	s.calls = min(max(int(120*perSecond), fewestCalls, 4*s.workers), mostCalls)
	s.span = seconds(float64(s.calls) / perSecond).Round(time.Millisecond)
}

// demand returns the calls a second that the traffic comes to if nothing is wrong.
func (s *generated) demand() float64 {
	return cmp.Or(s.perSecond, float64(s.workers)/s.latency.Seconds())
}

// capacity returns the calls a second that can get through.
func (s *generated) capacity() float64 {
	most := math.Inf(1)
	if s.workers > 0 {
		most = s.demand()
	}
	for _, t := range s.troubles {
		most = min(most, cmp.Or(t.perSecond, most))
	}
	return most
}

// curable reports whether one process that knew the troubles could queue its calls
// so that they fit the queue, and none waits for over half of the time that it has.
func (s *generated) curable() bool {
	longest := seconds(float64(s.workers) / s.capacity())
	if s.workers == 0 {
		longest = max(seconds(float64(s.calls)/s.capacity())-s.span, 0)
	}
	for _, t := range s.troubles {
		longest += t.stall
		if !t.curable {
			return false
		}
	}
	const maxWaiting = 10_000
	return s.processes == 1 && s.perSecond*longest.Seconds() < maxWaiting && longest+s.latency < min(cmp.Or(s.deadline, time.Hour), 2*time.Minute)/2
}

func (s *generated) String() string {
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

// The earlier traffic of a situation with a quiet time has ended by then.
const earlierTraffic = time.Minute

// situation returns the situation in the terms of the harness.
func (s *generated) situation() traffic.Situation {
	var start time.Duration
	var flows []traffic.Flow
	if s.quiet > 0 {
		start = earlierTraffic + s.quiet
		flows = append(flows, traffic.Job(60, 10))
	}
	flow := traffic.Job(s.calls, s.workers)
	if s.workers == 0 {
		flow = traffic.Stream(traffic.Steady(s.perSecond), start+s.span, 0)
	}
	flow.Deadline = s.deadline
	flows = append(flows, flow.Starting(start).In(s.processes))

	return traffic.Situation{Curable: s.curable(), Timeout: s.timeout, Flows: flows, Server: func(w *traffic.World) traffic.Server {
		var judges []func(arrival) answer
		for _, t := range s.troubles {
			judges = append(judges, t.build(w))
		}
		return func(c *traffic.Call) (time.Duration, error) {
			takes := seconds(s.latency.Seconds() * (1 + s.spread*(2*c.Rand.Float64()-1)))
			return s.serve(judges, arrival{w.Now() - start, w.Now() - c.Began, takes, c.Key, c.Rand.Float64()})
		}
	}}
}

func (s *generated) serve(judges []func(arrival) answer, a arrival) (time.Duration, error) {
	for _, judge := range judges {
		answer := judge(a)
		switch answer.kind {
		case hung:
			return time.Hour, nil
		case broken:
			return a.takes, errRefused
		case refused:
			return seconds(a.takes.Seconds() * s.refusalLatency.Seconds() / s.latency.Seconds()), s.refusal(answer.lasts)
		}
	}
	return a.takes, nil
}

func (s *generated) refusal(lasts time.Duration) error {
	switch s.refusals {
	case "marked":
		return traffic.Fail(429, 0)
	case "hinted":
		return traffic.Fail(429, max(lasts, time.Second))
	}
	return errRefused
}

// contender returns the policy of the situation, with throttles unless settings is nil.
func (s *generated) contender(settings *throttle.Settings) traffic.Contender {
	return traffic.Standard("", func() (opts []retry.Option) {
		if s.pollEvery > 0 {
			opts = append(opts, stop.After(60), wait.Fixed(s.pollEvery))
		}
		if settings != nil {
			opts = append(opts, throttle.New(*settings))
		}
		return opts
	})
}
