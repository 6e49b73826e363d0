package throttle_test

import (
	"flag"
	"testing"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/internal/traffic"
)

// The simulations run on virtual time, and print their figures with -v.
var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds to run each simulation with")
	firstSeed = flag.Uint64("first", 1, "the first seed")
)

// eachSeed runs a simulation with the seeds that the flags ask for.
func eachSeed(t *testing.T, simulate func(seed uint64)) {
	testkit.SkipSimulation(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		simulate(seed)
	}
}

func TestSituationsOfRealServices(t *testing.T) {
	testkit.SkipSimulation(t)
	score := traffic.Compare(t, *firstSeed, *seeds, traffic.Default)[0]

	// A few situations lie near the line, and goroutines that wake at the same instant
	// run in any order. So the count differs by one or two between runs.
	if score.Verdicts[traffic.Pass] < score.Runs*9/10 || score.Verdicts[traffic.Worse] > 0 {
		t.Errorf("got %v; want nine in ten to pass, and none to lose more", score)
	}
}
