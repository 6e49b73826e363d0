package throttle

import (
	"strings"
	"testing"
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/throttle/internal/pace"
)

func (d decision) String() string {
	switch {
	case d.action == proceed:
		return "go"
	case d.action == skipPace:
		return "skip the pace"
	case d.action == fail:
		return "fail: " + d.err.Error()
	case d.onTime:
		return "sleep " + d.sleep.String()
	}
	return "wait up to " + d.sleep.String()
}

func TestDecide(t *testing.T) {
	const ms, second = time.Millisecond, time.Second
	type change = func(*facts)
	var (
		behind    = func(f *facts) { f.first, f.waiting[paced] = false, 5 }
		queued    = func(f *facts) { f.queued = true }
		limited   = func(f *facts) { f.gap = 2 * second }
		bounded   = func(f *facts) { f.strictlyBounded = true }
		full      = func(f *facts) { f.first, f.waiting[paced] = false, f.maxWaiting }
		deadline  = func(f *facts) { f.untilDeadline = 20 * second }
		gap       = func(d time.Duration) change { return func(f *facts) { f.pace.Gap = d } }
		latency   = func(d time.Duration) change { return func(f *facts) { f.pace.Latency = d } }
		waited    = func(d time.Duration) change { return func(f *facts) { f.waited = d } }
		in        = func(s stage) change { return func(f *facts) { f.stage = s } }
		next      = func(n nextTurn) change { return func(f *facts) { f.stage, f.gap, f.turn = starting, second, n } }
		pause     = func(a pace.Advice) change { return func(f *facts) { f.pace = a } }
		outageFor = func(age time.Duration) change {
			return func(f *facts) { f.pace.Outage, f.pace.OutageAge, f.sawOutage = true, age, true }
		}
	)
	// Unless a case changes that, the call is first, MaxWait is 100 s, and the last call entered 1 s ago.
	for _, tt := range []struct {
		name    string
		changes []change
		want    string
	}{
		{"nothing holds it", nil, "go"},
		{"the pace holds it", []change{gap(3 * second)}, "sleep 2s"},
		{"the limit is slower than the pace", []change{gap(second), limited}, "sleep 1s"},
		{"others came first", []change{behind}, "wait up to 1m40s"},

		{"the pace gets half of the time to the deadline", []change{behind, deadline}, "wait up to 10s"},
		{"that half is over", []change{behind, deadline, waited(10 * second)}, "skip the pace"},
		{"slow attempts leave less for the pace", []change{behind, deadline, latency(3 * second)}, "wait up to 7s"},
		{"the pace gets half of stop.Within", []change{behind, func(f *facts) { f.TimeLeft = 6 * second }}, "wait up to 3s"},
		{"earlier waits count", []change{behind, func(f *facts) { f.Queued = 100 * second }}, "skip the pace"},
		{"a limit keeps a tenth of MaxWait", []change{behind, limited, waited(90 * second)}, "skip the pace"},
		{"out of turn, with no limit", []change{behind, in(unpaced), gap(time.Hour)}, "go"},
		{"out of turn, the limit still holds", []change{in(unpaced), gap(time.Hour), limited}, "sleep 1s"},
		{"the limit has taken MaxWait", []change{in(unpaced), limited, waited(100 * second)}, "fail: throttle is busy: the call has waited for 1m40s"},
		{"the limit has taken stop.Within", []change{in(unpaced), limited, func(f *facts) { f.TimeLeft = 0 }}, "fail: out of time"},
		{"too late for an attempt", []change{behind, in(unpaced), limited, deadline, latency(2 * second), waited(17 * second)}, "fail: throttle is busy: the rate limit has left too little time"},
		{"too late, but nobody else waits", []change{in(unpaced), limited, deadline, latency(2 * second), waited(17 * second)}, "sleep 1s"},

		{"in an outage it waits longer", []change{behind, queued, deadline, outageFor(second)}, "wait up to 16s"},
		{"in an old outage it does not try", []change{behind, queued, deadline, outageFor(time.Minute), waited(19 * second)}, "wait up to 1m21s"},
		{"an outage has taken MaxWait", []change{behind, queued, outageFor(second), waited(100 * second)}, "fail: throttle is busy: the call has waited"},
		{"a new call may probe", []change{behind, outageFor(second), gap(second)}, "go"},
		{"an old call leaves it the probe", []change{queued, outageFor(second), gap(second), waited(60 * second)}, "sleep 250ms"},

		{"a pause holds it", []change{pause(pace.Advice{Pause: 30 * second})}, "sleep 30s"},
		{"the pause outlasts it", []change{deadline, pause(pace.Advice{Pause: 30 * second})}, "fail: throttle is busy: the dependency has asked for a pause of 30s"},
		{"it tests the pause", []change{deadline, pause(pace.Advice{Pause: 30 * second, MayTestPause: true})}, "skip the pace"},

		{"the user's MaxWaiting", []change{full, bounded, gap(second)}, "fail: throttle is busy: 10 calls are waiting"},
		{"the default MaxWaiting under the pace", []change{full, gap(second)}, "skip the pace"},
		{"the default MaxWaiting under the limit", []change{full, gap(second), limited}, "fail: throttle is busy: 10 calls are waiting"},
		{"it has a place already", []change{full, bounded, queued}, "wait up to 1m40s"},

		{"calls that have passed their gates come first", []change{limited, func(f *facts) { f.sinceEntry, f.waiting[starting] = time.Hour, 2 }}, "wait up to 1m30s"},
		{"after the gates the pace is ignored", []change{next(nextTurn{}), gap(time.Hour)}, "go"},
		{"after the gates the limit holds", []change{next(nextTurn{local: second})}, "sleep 1s"},
		{"it wakes to ask for a pause", []change{next(nextTurn{shared: second, roundTrip: 10 * ms})}, "sleep 980ms"},
		{"it waits for the store beyond MaxWait", []change{next(nextTurn{unbooked: true, roundTrip: 60 * ms}), waited(100 * second)}, "wait up to 120ms"},
		{"the store is too slow for its deadline", []change{next(nextTurn{unbooked: true, silence: 80 * ms}), func(f *facts) { f.untilDeadline = 120 * ms }}, "go"},
		{"the store has no turn in time", []change{next(nextTurn{unbooked: true, shared: time.Hour})}, "fail: throttle is busy: the next shared turn is in 1h0m0s"},
		{"without the store it keeps to its share", []change{next(nextTurn{}), func(f *facts) { f.untilShare = 5 * second }}, "sleep 5s"},
		{"but only as long as to the pace", []change{next(nextTurn{}), deadline, func(f *facts) { f.untilShare = time.Minute }}, "sleep 10s"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := facts{
				call:  call{Caller: spec.Caller{Number: 1, TimeLeft: sat.Max}, untilDeadline: sat.Max},
				first: true, maxWait: 100 * second, maxWaiting: 10, sinceEntry: second,
			}
			for _, change := range tt.changes {
				change(&f)
			}
			if got := decide(&f).String(); !strings.HasPrefix(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
