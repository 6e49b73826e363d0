package throttle_test

import (
	"flag"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/throttle"
)

var (
	situations = flag.Uint64("situations", 0, "how many situations to generate, in place of a quick sample")
	firstSeed  = flag.Uint64("first", 0, "the seed of the first situation")
)

// eachSituation runs check on the situations that the flags ask for, or else on a few small ones.
func eachSituation(t *testing.T, quick int, check func(*testing.T, *situation)) {
	t.Run("seed", func(t *testing.T) {
		for seed, left := *firstSeed, int(*situations); left > 0 || *situations == 0 && quick > 0; seed++ {
			s := newSituation(seed)
			if *situations == 0 && s.calls > 2000 {
				continue
			}
			left, quick = left-1, quick-1
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				check(t, s)
			})
		}
	})
}

// A target counts the situations that it applies to, and those that miss it.
type target struct {
	name    string
	allowed float64 // the share that may miss it

	mu          sync.Mutex
	all, misses int
}

func (g *target) count(t *testing.T, missed bool, story string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.all++; missed {
		g.misses++
		t.Logf("%s: %s", g.name, story)
	}
}

func TestGeneratedSituations(t *testing.T) {
	// The aim is that none is lossy. The controller does not reach that, and this keeps it from getting worse.
	lossy := &target{name: "loses more than plain retries", allowed: 0.03}
	slow := &target{name: "much slower than plain retries", allowed: 0.1}
	uncured := &target{name: "waiting could have cured it", allowed: 0.1}
	eachSituation(t, 40, func(t *testing.T, s *situation) {
		plain, got := s.play(t, nil), s.play(t, &throttle.Settings{})
		story := fmt.Sprintf("seed %d: %v\nplain: %v; throttled: %v", s.seed, s, plain, got)
		onePercent, isJob := s.calls/100, s.workers > 0

		lossy.count(t, got.lost > plain.lost+onePercent, story)
		if plain.lost < onePercent {
			slow.count(t, isJob && got.end > plain.end*5/4+5*time.Second || !isJob && got.mean > 2*plain.mean+time.Second/2, story)
		}
		if s.curable() {
			uncured.count(t, got.lost > onePercent || isJob && got.end > s.leastTime()*3/2, fmt.Sprint(story, ", at least ", s.leastTime()))
		}
	})
	for _, g := range []*target{lossy, slow, uncured} {
		chance := math.Sqrt(g.allowed * float64(g.all)) // a small sample strays by about this much
		expect(t, float64(g.misses) <= g.allowed*float64(g.all)+chance, "%s: %d of %d", g.name, g.misses, g.all)
	}
}

func TestStrictFormWithoutMarksActsAsPlainRetries(t *testing.T) {
	strict := &throttle.Settings{IsFailure: func(a attempt.Info) bool { return a.Overloaded }}
	eachSituation(t, 10, func(t *testing.T, s *situation) {
		s.refusals = "plain"
		testkit.Equal(t, s.String(), s.play(t, strict), s.play(t, nil), cmp.AllowUnexported(result{}))
	})
}
