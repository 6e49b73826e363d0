package retry_test

import (
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

var errLimited = errors.New("limited")

// A step is the outcome of one attempt in a script.
type step struct {
	Kind        string
	Takes, Hint time.Duration
	Progress    bool
}

func (s step) outcome() (string, error) {
	err := map[string]error{
		"retryable": errBoom, "refused": errOther, "permanent": retry.Permanent(errBoom), "aborted": retry.Abort(errLimited),
		"later": retry.Later(errOther, s.Hint), "limited": errLimited,
	}[s.Kind]
	if s.Progress {
		err = retry.Progress(err)
	}
	return s.Kind, err
}

// settings is a policy in numbers. A limit of 0 is left out.
type settings struct {
	Attempts                                          int
	Elapsed, Within, MaxHint, ResetAfter, First, Step time.Duration
	Results                                           bool

	On         bool // errLimited has the two below
	OnAttempts int
	OnStep     time.Duration
}

func (s settings) options() []retry.Option {
	opts := []retry.Option{
		wait.Linear(s.First, s.Step, wait.NoLimit), predicate.ErrorIs(errBoom), retry.ResetAfter(s.ResetAfter), retry.DetailedErrors,
	}
	var own []retry.Option
	add := func(to *[]retry.Option, given bool, opt retry.Option) {
		if given {
			*to = append(*to, opt)
		}
	}
	add(&opts, s.Results, predicate.Equal("rejected"))
	add(&opts, s.Attempts > 0, stop.After(s.Attempts))
	add(&opts, s.Elapsed > 0, stop.Elapsed(s.Elapsed))
	add(&opts, s.Within > 0, stop.Within(s.Within))
	add(&opts, s.MaxHint > 0, retry.MaxHint(s.MaxHint))
	add(&own, s.OnAttempts > 0, stop.After(s.OnAttempts))
	add(&own, s.OnStep > 0, wait.Linear(s.OnStep, s.OnStep, wait.NoLimit))
	add(&opts, s.On, retry.On(predicate.ErrorIs(errLimited), own...))
	return opts
}

// model is the loop with nothing but its rules. The script ends in "ok".
func model(s settings, script []step) (waits []time.Duration, reason error) {
	var n, limited int
	var elapsed time.Duration
	for _, step := range script {
		var hint time.Duration
		switch {
		case step.Kind == "ok", step.Kind == "rejected" && !s.Results:
			return waits, nil
		case step.Kind == "refused", step.Kind == "permanent", step.Kind == "aborted", step.Kind == "limited" && !s.On:
			return waits, retry.ErrNotRetryable
		case step.Kind == "later":
			hint = step.Hint
		}
		n++
		elapsed += step.Takes
		if (s.ResetAfter > 0 && step.Takes >= s.ResetAfter) || (step.Progress && step.Kind != "rejected") {
			n, limited, elapsed = 1, 0, 0
		}

		owned := step.Kind == "limited"
		if owned {
			limited++
		}
		delay := max(hint, s.First+s.Step*time.Duration(n-1))
		if owned && s.OnStep > 0 {
			delay = s.OnStep * time.Duration(limited)
		}
		count, limit := n, s.Attempts
		if owned && s.OnAttempts > 0 {
			count, limit = limited, s.OnAttempts
		} else if s.OnAttempts > 0 {
			count = n - limited
		}
		if (s.MaxHint > 0 && hint > s.MaxHint) || (limit > 0 && count >= limit) ||
			(s.Elapsed > 0 && elapsed >= s.Elapsed) || (s.Within > 0 && elapsed+delay >= s.Within) {
			break
		}
		waits = append(waits, delay)
		elapsed += delay
	}
	return waits, retry.ErrExhausted
}

func TestLoopAgreesWithAPlainModel(t *testing.T) {
	kinds := rapid.SampledFrom([]string{
		"retryable", "limited", "later", "retryable", "limited", "rejected", "later", "limited", "refused", "permanent", "aborted",
	})
	shortcuts := map[string]int{}
	testkit.Property(t, func(t *rapid.T) {
		number := func(most int) int { return rapid.IntRange(0, most).Draw(t, "number") }
		upTo := func(most int) time.Duration { return time.Duration(number(most)) * second }
		s := settings{number(9), upTo(60), upTo(60), upTo(9), upTo(5), upTo(3), upTo(2), true, number(4) > 0, number(5), upTo(3)}
		if rapid.Bool().Draw(t, "plain") {
			s.Elapsed, s.Within, s.ResetAfter, s.Results = 0, 0, 0, false
		}
		var script []step
		for range number(16) {
			script = append(script, step{kinds.Draw(t, "kind"), upTo(4), upTo(6), number(5) == 3})
		}
		script = append(script, step{Kind: "ok"})
		waits, reason := model(s, script)

		for name, run := range routes {
			c, calls := clock.NewFake(), 0
			value, err := run(func() (string, error) {
				calls++
				if tookShortcut() {
					shortcuts[name]++
				}
				c.Advance(script[calls-1].Takes)
				return script[calls-1].outcome()
			}, append(s.options(), retry.WithClock(c))...)

			testkit.Is(t, err, reason)
			testkit.Equal(t, name+": waits", c.Sleeps(), waits)
			testkit.Equal(t, name+": calls", calls, len(waits)+1)
			testkit.Equal(t, name+": value", value, script[calls-1].Kind)
		}
	})
	if len(shortcuts) != 3 || shortcuts["the full path"] > 0 || shortcuts["Call"] > 0 {
		t.Errorf("runs that took the shortcut: %v", shortcuts)
	}
}
