package throttle

import (
	"strings"
	"testing"
	"time"

	"github.com/retrying/retrying/internal/testkit"
)

// feed has l learn outcomes: 'f' fails at once, 's' fails slowly, and '.' succeeds.
func (l *law) feed(outcomes string) *law {
	for _, o := range outcomes {
		took := map[rune]time.Duration{'f': 10, '.': 10, 's': 100}[o] * time.Millisecond
		l.learn(outcome{failed: o != '.', took: took, after: 10 * time.Millisecond, era: l.era, othersWait: true})
	}
	return l
}

func TestWhatATestConcludes(t *testing.T) {
	for outcomes, want := range map[string]mode{
		strings.Repeat(".", 24):           holding,
		strings.Repeat(".", 25):           cruising,
		"ff" + strings.Repeat(".", 37):    holding,
		"ff" + strings.Repeat(".", 38):    cruising,
		"fff" + strings.Repeat(".", 37):   climbing,
		strings.Repeat("f.", 9):           holding,
		strings.Repeat(".f", 10):          climbing,
		strings.Repeat(".fffff", 2):       holding,
		strings.Repeat(".fffff", 2) + ".": climbing,
	} {
		l := (&law{mode: holding, rate: 10, best: 100, depth: shallow}).feed(outcomes)
		testkit.Equal(t, outcomes, l.mode, want)
		testkit.Equal(t, outcomes+" is noise", l.noise > 0, want == climbing)
	}
}

func TestNoiseIsForgottenOnceItHasGone(t *testing.T) {
	l := newLaw()
	l.noise = 0.3
	testkit.Equal(t, "after a run that chance can give", l.feed(strings.Repeat(".", 20)).noise, 0.3)
	testkit.Equal(t, "after a longer one", l.feed(strings.Repeat(".", 20)).noise, 0)
}

func TestOnlySlowFailuresSetAHorizon(t *testing.T) {
	// By an alarm, by a cut, and by going down.
	for outcomes, want := range map[string]bool{".sssssss": true, ".fffffff": false, ".fffffff.s": true, ".sssssss.f": false, ".fffffffffs": true} {
		l := newLaw()
		testkit.Equal(t, outcomes, l.feed(outcomes).pipe.horizon.Round(time.Millisecond) == 55*time.Millisecond, want)
	}
}
