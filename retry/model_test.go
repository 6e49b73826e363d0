package retry_test

import (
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

// A step is the outcome of one attempt in a script.
type step struct {
	Kind        string
	Takes, Hint time.Duration
}

func (s step) outcome() (string, error) {
	return s.Kind, map[string]error{
		"retryable": errBoom, "refused": errOther, "permanent": retry.Permanent(errBoom), "later": retry.Later(errOther, s.Hint),
	}[s.Kind]
}

// settings is a policy in numbers. A limit of 0 is left out.
type settings struct {
	Attempts                                          int
	Elapsed, Within, MaxHint, ResetAfter, First, Step time.Duration
}

func (s settings) options() []retry.Option {
	opts := []retry.Option{
		wait.Linear(s.First, s.Step, wait.NoLimit), predicate.ErrorIs(errBoom), predicate.Equal("rejected"),
		retry.ResetAfter(s.ResetAfter), retry.DetailedErrors,
	}
	add := func(given bool, opt retry.Option) {
		if given {
			opts = append(opts, opt)
		}
	}
	add(s.Attempts > 0, stop.After(s.Attempts))
	add(s.Elapsed > 0, stop.Elapsed(s.Elapsed))
	add(s.Within > 0, stop.Within(s.Within))
	add(s.MaxHint > 0, retry.MaxHint(s.MaxHint))
	return opts
}

// model is the loop with nothing but its rules. The script ends in "ok".
func model(s settings, script []step) (waits []time.Duration, reason error) {
	var n int
	var elapsed time.Duration
	for _, step := range script {
		n++
		elapsed += step.Takes
		var hint time.Duration
		switch step.Kind {
		case "ok":
			return waits, nil
		case "refused", "permanent":
			return waits, retry.ErrNotRetryable
		case "later":
			hint = step.Hint
		}
		if s.ResetAfter > 0 && step.Takes >= s.ResetAfter {
			n, elapsed = 1, 0
		}
		pause := max(hint, s.First+s.Step*time.Duration(n-1))
		if s.MaxHint > 0 && hint > s.MaxHint || s.Attempts > 0 && n >= s.Attempts ||
			s.Elapsed > 0 && elapsed >= s.Elapsed || s.Within > 0 && elapsed+pause >= s.Within {
			break
		}
		waits = append(waits, pause)
		elapsed += pause
	}
	return waits, retry.ErrExhausted
}

func TestLoopAgreesWithAPlainModel(t *testing.T) {
	kinds := rapid.SampledFrom([]string{"retryable", "rejected", "later", "retryable", "rejected", "later", "refused", "permanent"})
	testkit.Property(t, func(t *rapid.T) {
		upTo := func(most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(t, "seconds")) * second
		}
		s := settings{rapid.IntRange(0, 9).Draw(t, "attempts"), upTo(60), upTo(60), upTo(9), upTo(5), upTo(3), upTo(2)}
		var script []step
		for range rapid.IntRange(0, 12).Draw(t, "length") {
			script = append(script, step{kinds.Draw(t, "kind"), upTo(4), upTo(6)})
		}
		script = append(script, step{Kind: "ok"})

		c, calls := clock.NewFake(), 0
		value, err := retry.Wrap(func() (string, error) {
			calls++
			c.Advance(script[calls-1].Takes)
			return script[calls-1].outcome()
		}, append(s.options(), retry.WithClock(c))...)()

		waits, reason := model(s, script)
		testkit.Is(t, err, reason)
		testkit.Equal(t, "waits", c.Sleeps(), waits)
		testkit.Equal(t, "calls", calls, len(waits)+1)
		testkit.Equal(t, "value", value, script[calls-1].Kind)
	})
}
