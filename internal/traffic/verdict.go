package traffic

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

// A Verdict compares a run with that of plain retries.
type Verdict string

// The verdicts. The first that applies counts.
const (
	// Worse loses more calls than plain retries, by over 1% of all calls.
	Worse Verdict = "loses more"

	// Slow is much slower where plain retries lose under 1%. A job takes a quarter longer
	// and 5s more, or a stream's mean latency is twice as long and 0.5s more.
	Slow Verdict = "much slower"

	// NoHelp loses over 1% of the calls in a curable situation.
	NoHelp Verdict = "no help"

	// Pass is none of those.
	Pass Verdict = "pass"
)

// Judge returns the verdict on a result.
func Judge(s Situation, plain, got Result) Verdict {
	if float64(got.Lost-plain.Lost) > 0.01*float64(got.Calls) {
		return Worse
	}
	for i, f := range s.Flows {
		slow := got.Flows[i].Mean() > 2*plain.Flows[i].Mean()+500*time.Millisecond
		if f.Workers > 0 {
			slow = got.Flows[i].End > plain.Flows[i].End*5/4+5*time.Second
		}
		if slow && plain.Loss() < 0.01 {
			return Slow
		}
	}
	if s.Curable && got.Loss() > 0.01 {
		return NoHelp
	}
	return Pass
}

// A Score sums up the runs of one contender.
type Score struct {
	Runs       int
	Verdicts   map[Verdict]int
	loss, load float64 // sums over the runs
}

// Add counts a run.
func (s *Score) Add(v Verdict, r Result) {
	if s.Verdicts == nil {
		s.Verdicts = map[Verdict]int{}
	}
	s.Runs++
	s.Verdicts[v]++
	s.loss += r.Loss()
	s.load += float64(r.Attempts) / float64(r.Calls)
}

func (s Score) String() string {
	runs := float64(s.Runs)
	return fmt.Sprintf("%d of %d pass, %d lose more, %d much slower, %d no help; mean loss %.1f%%, %.2f attempts a call",
		s.Verdicts[Pass], s.Runs, s.Verdicts[Worse], s.Verdicts[Slow], s.Verdicts[NoHelp], 100*s.loss/runs, s.load/runs)
}

// Compare runs each of the [Situations] under so many seeds from the first, with plain
// retries and with each contender. It logs the runs that do not pass and all scores, and
// returns the scores of the contenders. Each situation is a subtest.
func Compare(t *testing.T, firstSeed, seeds uint64, contenders ...Contender) []Score {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // virtual time is fastest on one thread
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var plainScore Score
	scores := make([]Score, len(contenders))
	for _, s := range Situations {
		t.Run(s.Name, func(t *testing.T) {
			for seed := firstSeed; seed < firstSeed+seeds; seed++ {
				plain := Run(t, s, Plain, seed)
				plainScore.Add(Judge(s, plain, plain), plain)
				for i, who := range contenders {
					got := Run(t, s, who, seed)
					verdict := Judge(s, plain, got)
					scores[i].Add(verdict, got)
					if verdict != Pass {
						t.Logf("%s, seed %d, %s: %s: %v; plain: %v", s.Name, seed, who.Name, verdict, got, plain)
					}
				}
			}
		})
	}
	t.Logf("%s: %v", Plain.Name, plainScore)
	for i, who := range contenders {
		t.Logf("%s: %v", who.Name, scores[i])
	}
	return scores
}
