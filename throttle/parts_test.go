package throttle

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/internal/testkit"
)

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// feed gives a new controller one attempt every 10 ms. In outcomes, '.' succeeds, 'f' fails,
// 'm' fails with a mark, 'h' asks for a minute, 's' times out, and '_' never ends.
func feed(outcomes string) *controller {
	l := newController(0)
	for i, o := range outcomes {
		now := at(float64(i) / 100)
		if l.start(now, uint64(i+1), false); o == '_' {
			continue
		}
		r := result{serial: uint64(i + 1), number: 1, took: 10 * time.Millisecond, failed: o != '.', marked: o == 'm' || o == 'h', timedOut: o == 's'}
		r.hint = map[rune]time.Duration{'h': time.Minute}[o]
		if o == 's' {
			r.took = time.Second
		}
		l.learn(now, r, 1, time.Hour)
	}
	return &l
}

var times = strings.Repeat

func TestWhatSwitchesThePaceOn(t *testing.T) {
	for outcomes, want := range map[string]bool{
		times("f", 9):                  false,
		times("f", 10):                 true,
		times("f.", 100):               false,
		times("ff.", 20):               true,
		times("mm.", 20):               true,
		"m" + times("ff.", 20):         false, // once there are marks, other failures are not about load
		times("f_________", 100) + "f": false, // what has not failed yet counts as served
	} {
		testkit.Equal(t, outcomes, !feed(outcomes).pace.off(), want)
	}
}

func TestPaceCutsOnceForARunAndGrowsBack(t *testing.T) {
	p := pace{rate: 100}
	testkit.Equal(t, "the first of a run", p.fail(5, 1, 100), true)
	p.cut(epoch, 5, 100, math.Inf(1))
	testkit.Equal(t, "rate", p.rate, 92.5)
	testkit.Equal(t, "one from before the cut, and the next of the run", p.fail(4, 1, 100) || p.fail(5, 1, 100) || p.fail(6, 1, 100), false)
	attempts := 0
	for ; p.rate < 100; attempts++ {
		p.grow(at(10), time.Millisecond)
	}
	testkit.Equal(t, "attempts until it is back", attempts, 38)
}

func TestWhatIsAnOutage(t *testing.T) {
	for outcomes, want := range map[string]bool{
		times(".", 50) + times("f", 9):              false,
		times(".", 50) + times("f", 10):             true,
		times(".", 50) + times("f", 10) + ".":       false,
		times("f_", 30):                             false, // the others are still running
		times("fff.", 50) + times("f", 20):          false, // chance gives that
		times("fff.", 50) + times("f", 40):          true,
		times(".", 50) + times("f", 10) + "_":       true,
		times("f", 10) + times("_", 20) + "f" + "f": true,
	} {
		testkit.Equal(t, outcomes, feed(outcomes).outage.confirmed(), want)
	}

	l := feed(times("f", 10) + "_")
	testkit.Equal(t, "a probe that outlives the failures", []bool{l.outage.seemsOver(at(0.2), answerSlack), l.outage.seemsOver(at(0.3), answerSlack)}, []bool{false, true})
	testkit.Equal(t, "the gap after a minute", l.probeGap(at(60), 1), 6*time.Second)
}

func TestWhatIsAPause(t *testing.T) {
	for outcomes, want := range map[string]bool{
		"hh": false, "hhh": true, "hhmh": false, "hhhm": true, "hhh.": false,
		times("h...", 20) + "hhh": false, times("h...", 20) + "hhhhhhh": true,
	} {
		testkit.Equal(t, outcomes, feed(outcomes).pause.left(at(30)) > 0, want)
	}

	var p pause
	for _, tt := range [][2]float64{{60, 60}, {60.9, 60}, {59.2, 59.2}, {30, 59.2}, {90, 90}} {
		p.extend(at(tt[0]))
		testkit.Equal(t, "the end", p.until, at(tt[1]))
	}
}

func TestOnlySlowFailuresSetAWindow(t *testing.T) {
	for outcomes, want := range map[string]bool{"." + times("s", 10): true, "." + times("f", 10): false, times("s", 10): true} {
		testkit.Equal(t, outcomes, feed(outcomes).window.size(100) < math.Inf(1), want)
	}
	var w window
	w.fail(result{took: 20 * time.Millisecond}, &latency{time.Millisecond, time.Millisecond, time.Millisecond})
	testkit.Equal(t, "a quick refusal among quicker successes", w.size(100), math.Inf(1))
}

func TestQuotaIsWhatACycleServes(t *testing.T) {
	var q quota
	for i, tt := range []struct {
		served int
		want   float64 // 0 for no quota
	}{{50, 0}, {100, 11}, {100, 11}, {50, 0}} {
		for range tt.served - 1 {
			q.start()
		}
		if rate, ok := q.endOutage(at(10 * float64(i))); ok != (tt.want > 0) || ok && math.Abs(rate-tt.want) > 1e-9 {
			t.Errorf("cycle %d: got %v, %v; want %v", i, rate, ok, tt.want)
		}
	}
}

func TestNoiseIsProvenByCutsThatNeverEnd(t *testing.T) {
	for name, tt := range map[string]struct {
		eachCut float64
		want    bool
	}{"the rate keeps falling": {0.8, true}, "it stays near what is served": {0.995, false}} {
		n, rate := noise{recent: 0.05}, 100.0
		for range 12 {
			n.cut(epoch, rate, rate)
			rate *= tt.eachCut
		}
		testkit.Equal(t, name, n.proven(epoch, rate), tt.want)
	}
}

func TestBadKeysAreRetriesThatNeverSucceed(t *testing.T) {
	var b badKeys
	fail := func(n int) bool {
		for range n {
			b.fail()
		}
		return b.likely()
	}
	testkit.Equal(t, "after nine, and ten", []bool{fail(9), fail(1)}, []bool{false, true})
	b.succeed()
	testkit.Equal(t, "after a success", []bool{fail(39), fail(1)}, []bool{false, true})
}

// A real timer rings about a millisecond late, which is two turns here.
func TestLateTimerDoesNotSlowAttemptsThatWaitToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, turn := New(Settings{PerSecond: 2000}).queue, spec.Turn{Due: time.Now(), Taken: time.Now()}
		waiting := make([]*waiter, 100)
		for i := range waiting {
			waiting[i] = &waiter{queue: q, Caller: spec.Caller{Clock: clock.Real()}}
		}
		start := time.Now()
		for ; len(waiting) > 0; time.Sleep(time.Millisecond) {
			waiting = slices.DeleteFunc(waiting, func(w *waiter) bool { return w.tryStart(t.Context(), &turn) <= 0 })
		}
		if took := time.Since(start); took != 51*time.Millisecond {
			t.Errorf("100 attempts took %v", took)
		}
	})
}
