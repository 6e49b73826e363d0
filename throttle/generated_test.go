package throttle_test

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/internal/traffic"
	"github.com/retrying/retrying/throttle"
)

var situations = flag.Int("situations", 0, "how many situations to generate, in place of a quick sample")

// eachGenerated runs check on the situations that the flags ask for, or else on a few small ones.
func eachGenerated(t *testing.T, few int, check func(*testing.T, *generated)) {
	testkit.SkipSimulation(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // virtual time is fastest on one thread
	left := *situations
	if left == 0 {
		left = few
	}
	for seed := *firstSeed; left > 0; seed++ {
		s := generate(seed)
		if *situations > 0 || s.calls <= 2000 {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, s) })
			left--
		}
	}
}

func TestGeneratedSituations(t *testing.T) {
	var score traffic.Score
	eachGenerated(t, 40, func(t *testing.T, g *generated) {
		s := g.situation()
		plain, got := traffic.Run(t, s, g.contender(nil), g.seed), traffic.Run(t, s, g.contender(&throttle.Settings{}), g.seed)
		verdict := traffic.Judge(s, plain, got)
		score.Add(verdict, got)
		if verdict != traffic.Pass {
			t.Logf("%s: %v\nthrottled: %v; plain: %v", verdict, g, got, plain)
		}
	})
	t.Log(score)

	// The aim is that all pass. The throttle does not reach that, and these bounds keep it from getting worse.
	for verdict, share := range map[traffic.Verdict]float64{traffic.Worse: 0.06, traffic.Slow: 0.08, traffic.NoHelp: 0.05} {
		expected := share * float64(score.Runs)
		chance := math.Sqrt(expected) // a small sample strays by about this much
		if got := score.Verdicts[verdict]; float64(got) > expected+chance {
			t.Errorf("%s: %d of %d", verdict, got, score.Runs)
		}
	}
}

func TestStrictFormWithoutMarksActsAsPlainRetries(t *testing.T) {
	strict := &throttle.Settings{IsFailure: func(a attempt.Info) bool { return a.Overloaded }}
	eachGenerated(t, 10, func(t *testing.T, g *generated) {
		g.refusals = "plain"
		g.pollEvery = max(g.pollEvery, seconds(0.5)) // jitter would make two runs differ by chance
		s := g.situation()
		testkit.Equal(t, g.String(), traffic.Run(t, s, g.contender(strict), g.seed), traffic.Run(t, s, g.contender(nil), g.seed))
	})
}
