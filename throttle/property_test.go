package throttle_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/internal/traffic"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// These tests check what must always hold. Each draws mixes of gates, throttles, a store,
// deadlines and calls of SetPerSecond. The flag -seeds multiplies their number.

// A mix is the setting of one run.
type mix struct {
	d         *draw
	processes int
	settings  []throttle.Settings // one for each throttle of a process
	store     *fakeStore          // of the first throttle, or nil
	gateTakes time.Duration       // at most
	gateBunch bool                // the gate lets attempts go together, once a second
	reloads   bool                // calls set the rates again, to their own or half of that
	deadline  time.Duration

	// attempted, if set, is told of each attempt as it starts, and of its call's time in the queue.
	attempted func(process int, queued time.Duration)

	mu          sync.Mutex
	queueErrors []error // of the calls that ended in a queue
}

func eachMix(t *testing.T, check func(t *testing.T, m *mix, seed uint64)) {
	count := 40 * *seeds
	if testing.Short() || testkit.Race {
		count = 5
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		d := &draw{rand.New(rand.NewPCG(seed, 3))}
		m := &mix{d: d, processes: 1, reloads: pick(d, false, true), gateBunch: pick(d, false, false, true)}
		m.gateTakes = pick(d, 0, d.duration(time.Millisecond, 300*time.Millisecond))
		m.deadline = pick(d, 0, d.duration(5*time.Second, time.Minute))
		for range pick(d, 1, 1, 2, 3) {
			m.settings = append(m.settings, throttle.Settings{MaxWait: d.duration(5*time.Second, 2*time.Minute)})
		}
		if d.IntN(2) == 0 {
			m.processes, m.store = 1+d.IntN(5), &fakeStore{roundTrip: d.duration(time.Millisecond, 200*time.Millisecond)}
			m.settings[0].Store = m.store
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, m, seed) })
	}
}

// limitsAbove gives the throttles limits far above a rate, or none.
func (m *mix) limitsAbove(perSecond float64) {
	for i, s := range m.settings {
		if s.Store != nil || m.d.IntN(2) == 0 {
			m.settings[i].PerSecond = perSecond * m.d.between(100, 1000)
		}
	}
}

func (m *mix) run(t *testing.T, seed uint64, server newServer, flows ...traffic.Flow) traffic.Result {
	for i := range flows {
		flows[i].Deadline, flows[i].Processes = m.deadline, m.processes
	}
	processes := 0
	return traffic.Run(t, situation(server, flows...), traffic.Contender{New: func(_ time.Duration, random func() float64) traffic.Client {
		processes++
		return m.client(t, processes-1, random)
	}}, seed)
}

func (m *mix) random() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.d.Float64()
}

func (m *mix) client(t *testing.T, process int, random func() float64) traffic.Client {
	opts := []retry.Option{retry.Standard(), retry.WithRand(random)}
	var throttles []*throttle.Throttle
	for _, s := range m.settings {
		throttles = append(throttles, throttle.New(s))
		opts = append(opts, throttles[len(throttles)-1])
	}
	if m.gateTakes > 0 || m.gateBunch {
		opts = append(opts, gateThat(m.gate))
	}
	policy := retry.MustNew(opts...)

	return func(ctx context.Context, fn func(context.Context) error) error {
		for i, th := range throttles {
			if m.reloads && m.random() < 0.05 {
				testkit.Is(t, th.SetPerSecond(m.settings[i].PerSecond/float64(1+int(2*m.random()))), nil)
			}
		}
		inQueue, queued := true, time.Duration(0)
		err := retry.Do(ctx, fn, policy, retry.Hooks{
			BeforeAttempt: func(_ context.Context, a attempt.Info) {
				inQueue, queued = false, queued+a.Queued
				if m.attempted != nil {
					m.attempted(process, queued)
				}
			},
			OnRetry: func(ctx context.Context, a attempt.Info) {
				// A retry that comes back just before its deadline has no time for a gate or a store.
				deadline, ok := ctx.Deadline()
				inQueue = !ok || time.Until(deadline)-a.Wait > 4*time.Second
			},
		})
		if inQueue {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.queueErrors = append(m.queueErrors, err)
		}
		return err
	}
}

func (m *mix) gate(ctx context.Context) {
	_ = clock.Real().Sleep(ctx, time.Duration(m.random()*float64(m.gateTakes)))
	if m.gateBunch {
		_ = clock.Real().Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
}

// partlyRefusing is a limit that makes the throttle pace its calls. It gives no hint, and
// no process sees ten failures in a row, so there is neither a pause nor an outage.
func partlyRefusing(perSecond float64) newServer {
	return func(w *traffic.World) traffic.Server {
		limiter := w.Bucket(traffic.Steady(perSecond), 2)
		refusedInARow, takes := map[int]int{}, latency
		return func(c *traffic.Call) (time.Duration, error) {
			takes++ // so that the answers come in the order of the attempts
			if ok, _ := limiter(1); !ok && refusedInARow[c.Process] < 3 {
				refusedInARow[c.Process]++
				return takes, traffic.Fail(429, 0)
			}
			refusedInARow[c.Process] = 0
			return takes, nil
		}
	}
}

func TestAttemptsNeverStartFasterThanPerSecond(t *testing.T) {
	eachMix(t, func(t *testing.T, m *mix, seed uint64) {
		for i := range m.settings {
			m.settings[i].PerSecond = float64(int(m.d.between(1, 50)))
		}
		fleet, each := new(starts), make([]starts, m.processes)
		m.attempted = func(process int, _ time.Duration) {
			_ = fleet.record(t.Context())
			_ = each[process].record(t.Context())
		}
		server := pick(m.d, flaky(0, nil), flaky(0.5, errRefused), downBetween(5*time.Second, 15*time.Second), fixedWindow(20, 10*time.Second, traffic.ExactHint))
		m.run(t, seed, server, traffic.Job(200, 1+m.d.IntN(60)), traffic.Stream(traffic.Steady(5), 20*time.Second, 0))

		for _, s := range m.settings {
			for i := range each {
				between(t, "most attempts of a process within one gap", each[i].mostWithin(seconds(1/s.PerSecond)-1), 0, 1)
			}
		}
		if m.store != nil { // a turn may be used up to 20 ms late
			between(t, "most attempts of the fleet in 980 ms", fleet.mostWithin(980*time.Millisecond), 1, int(m.settings[0].PerSecond))
		}
	})
}

func TestPaceAloneFailsNoCall(t *testing.T) {
	eachMix(t, func(t *testing.T, m *mix, seed uint64) {
		m.limitsAbove(50)
		if m.deadline > 0 { // each throttle may take half of what is left, and the gates need the rest
			m.deadline += 30 * time.Second
		}
		m.run(t, seed, partlyRefusing(m.d.between(0.1, 10)), traffic.Job(200, 1+m.d.IntN(100)), traffic.Stream(traffic.Steady(5), time.Minute, 0))
		testkit.Equal(t, "calls that ended in a queue", fmt.Sprint(m.queueErrors), "[]")
	})
}

func TestPaceHoldsACallForHalfOfItsTimeAtMost(t *testing.T) {
	var everHeld time.Duration
	eachMix(t, func(t *testing.T, m *mix, seed uint64) {
		m.limitsAbove(50)
		m.gateTakes, m.gateBunch = 0, false // their time would count as queued
		var allowed time.Duration
		for _, s := range m.settings {
			allowed += s.MaxWait
			if m.deadline > 0 && m.deadline/2 < s.MaxWait {
				allowed += m.deadline/2 - s.MaxWait
			}
		}
		const attempts = 6
		allowed += attempts * 30 * time.Millisecond // for limits that are far above the traffic
		if m.store != nil {
			allowed += attempts * 4 * m.store.roundTrip
		}
		m.attempted = func(_ int, queued time.Duration) {
			between(t, "time in the queue", queued, 0, allowed)
			m.mu.Lock()
			defer m.mu.Unlock()
			everHeld = max(everHeld, queued)
		}
		m.run(t, seed, partlyRefusing(m.d.between(0.1, 10)), traffic.Job(300, 1+m.d.IntN(100)))
	})
	between(t, "the longest that any call was held", everHeld, 2*time.Second, time.Hour)
}

func TestCallsNoLongerWaitSomeMinutesAfterTrouble(t *testing.T) {
	eachMix(t, func(t *testing.T, m *mix, seed uint64) {
		m.limitsAbove(2)
		m.gateTakes, m.gateBunch = 0, false
		trouble := pick(m.d, downBetween(0, time.Hour), flaky(0.8, traffic.Fail(429, 0)), flaky(0.6, errRefused),
			fixedWindow(3, time.Minute, traffic.NoHint), fixedWindow(3, time.Minute, traffic.ExactHint))
		end := m.d.duration(10*time.Second, 5*time.Minute)
		server := func(w *traffic.World) traffic.Server {
			serve := trouble(w)
			return func(c *traffic.Call) (time.Duration, error) {
				if w.Now() < end {
					return serve(c)
				}
				return latency, nil
			}
		}
		allowed := 2 * latency
		if m.store != nil {
			m.store.become(pick(m.d, healthy, dead))
			allowed += 2 * m.store.roundTrip
		}
		rate := traffic.Steady(m.d.between(0.3, 3))
		later := traffic.Stream(rate, end+5*time.Minute, 0).Starting(end + 4*time.Minute)
		got := m.run(t, seed, server, traffic.Stream(rate, later.From, 0), later).Flows[1]
		between(t, "mean time of a call, four minutes later", got.Mean(), latency, allowed)
	})
}

// The harness fails the test if a goroutine outlives the run.
func TestFailingStoreFailsNoCall(t *testing.T) {
	eachMix(t, func(t *testing.T, m *mix, seed uint64) {
		m.store = &fakeStore{roundTrip: m.d.duration(time.Millisecond, time.Second)}
		m.settings[0].Store, m.settings[0].MaxWait = m.store, m.d.duration(50*time.Millisecond, time.Minute)
		m.limitsAbove(5)
		states := slices.Repeat([]health{healthy, dead, frozen, panics}, 3)
		m.d.Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
		server := func(w *traffic.World) traffic.Server {
			return func(*traffic.Call) (time.Duration, error) {
				m.store.become(states[int(w.Now()/(5*time.Second))%len(states)])
				return latency, nil
			}
		}
		got := m.run(t, seed, server, traffic.Stream(traffic.Steady(5), time.Minute, 0))
		testkit.Equal(t, "calls that ended in a queue", fmt.Sprint(got.Lost, m.queueErrors), "0 []")
	})
}
