package throttle

import (
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/sat"
)

// A limit says when PerSecond allows the next attempt to start. It knows nothing of
// outcomes. The queue's lock guards it. Gap is the time between two turns.
type limit interface {
	// next describes the next turn.
	next(now time.Time, gap time.Duration) nextTurn

	// prepare gets turns ready for the calls that wait, of which the first can wait
	// for the time given.
	prepare(clk clock.Clock, gap time.Duration, waiting int, within time.Duration)

	// take uses the next turn, which must be due. The attempt counts as started when
	// the turn was due, but not before the time given.
	take(notBefore time.Time, gap time.Duration)

	// giveBack undoes the last take.
	giveBack()

	// pause tells the other processes of a pause.
	pause(clk clock.Clock, d time.Duration)

	// forget drops all times, because they were those of another clock.
	forget()
}

// A nextTurn says when a limit allows the next attempt. All but the first field are
// zero for a limit without a store.
type nextTurn struct {
	// local is the time until the attempts of this process allow it.
	local time.Duration

	// shared is the time until the store allows it, as far as that is known.
	shared time.Duration

	// unbooked is set if the process holds no turn, and has to hear from the store.
	// If it has asked, the answer has been outstanding for silence.
	unbooked bool
	silence  time.Duration

	// roundTrip is how long the store takes to answer.
	roundTrip time.Duration

	// While the store fails, shareGap is the gap between the turns that this process got
	// last, and failingFor is how long the store has failed.
	shareGap, failingFor time.Duration
}

// A localLimit spaces the attempts of one process.
type localLimit struct {
	last, beforeLast time.Time // the starts of the last two attempts
}

func (l *localLimit) next(now time.Time, gap time.Duration) nextTurn {
	return nextTurn{local: untilGapEnds(now, l.last, gap)}
}

func (l *localLimit) take(notBefore time.Time, gap time.Duration) {
	l.beforeLast, l.last = l.last, notBefore.Add(untilGapEnds(notBefore, l.last, gap))
}

func (l *localLimit) giveBack()                                            { l.last = l.beforeLast }
func (l *localLimit) forget()                                              { *l = localLimit{} }
func (*localLimit) prepare(clock.Clock, time.Duration, int, time.Duration) {}
func (*localLimit) pause(clock.Clock, time.Duration)                       {}

// gapAt returns the time between attempts at a rate, or 0 for a rate of 0.
func gapAt(perSecond float64) time.Duration {
	if perSecond == 0 {
		return 0
	}
	return max(sat.Scale(time.Second, 1/perSecond), 1)
}

// untilGapEnds returns the time from now until gap has passed since last, or 0 if it has.
func untilGapEnds(now, last time.Time, gap time.Duration) time.Duration {
	if last.IsZero() {
		return 0
	}
	return max(sat.Add(gap, last.Sub(now)), 0)
}
