package retry_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// A trace is one run of Python's retrying; testdata/README.md has the format.
type trace struct {
	Options pythonOptions
	Draw    float64
	Takes   float64
	Script  []string
	Want    ending
}

type ending struct {
	Calls, Rejected int
	Waits           []float64
	End             string
}

// pythonOptions are the keyword arguments of @retry; nil stands for one not given.
type pythonOptions struct {
	MaxAttempts    *int     `json:"stop_max_attempt_number"`
	MaxDelay       *float64 `json:"stop_max_delay"`
	Fixed          *float64 `json:"wait_fixed"`
	RandomMin      *float64 `json:"wait_random_min"`
	RandomMax      *float64 `json:"wait_random_max"`
	Start          *float64 `json:"wait_incrementing_start"`
	Increment      *float64 `json:"wait_incrementing_increment"`
	IncrementMax   *float64 `json:"wait_incrementing_max"`
	Multiplier     *float64 `json:"wait_exponential_multiplier"`
	ExponentialMax *float64 `json:"wait_exponential_max"`
	JitterMax      *float64 `json:"wait_jitter_max"`
	OnException    string   `json:"retry_on_exception"`
	OnResult       string   `json:"retry_on_result"`
	WrapException  bool     `json:"wrap_exception"`
}

// ms converts milliseconds, or Python's default if they were not given.
func ms(given *float64, fallback float64) time.Duration {
	return time.Duration(*cmp.Or(given, &fallback) * float64(time.Millisecond))
}

func (o *pythonOptions) strategy() wait.Strategy {
	const maxWait = 1073741823
	waits := []wait.Strategy{wait.Fixed(ms(o.Fixed, 0))}
	if o.RandomMin != nil || o.RandomMax != nil {
		waits = append(waits, wait.Random(ms(o.RandomMin, 0), ms(o.RandomMax, 1000)))
	}
	// Python accepts a first wait above the limit, which is invalid here.
	if o.Start != nil || o.Increment != nil {
		limit := ms(o.IncrementMax, maxWait)
		waits = append(waits, wait.Linear(min(ms(o.Start, 0), limit), ms(o.Increment, 100), limit))
	}
	if o.Multiplier != nil || o.ExponentialMax != nil {
		limit := ms(o.ExponentialMax, maxWait)
		waits = append(waits, wait.Exponential(min(2*ms(o.Multiplier, 1), limit), limit))
	}
	return wait.Jitter(wait.Max(waits...), ms(o.JitterMax, 0))
}

func (o *pythonOptions) translate(rejected *int) []retry.Option {
	counted := func(retryable bool) bool {
		if retryable {
			*rejected++
		}
		return retryable
	}
	opts := []retry.Option{o.strategy(), retry.BareErrors, predicate.Error(func(err error) bool {
		return counted(o.OnException == "" || errors.Is(err, errBoom))
	})}
	if o.MaxAttempts != nil {
		opts = append(opts, stop.After(*o.MaxAttempts))
	}
	if o.MaxDelay != nil {
		opts = append(opts, stop.Elapsed(ms(o.MaxDelay, 0)))
	}
	if o.OnResult != "" {
		opts = append(opts, predicate.Result(func(outcome string) bool { return counted(outcome == "nil") }))
	}
	if o.WrapException {
		opts = append(opts, retry.DetailedErrors)
	}
	return opts
}

// replay also reports whether the first attempt took the shortcut. So that it
// can, retryable outcomes are counted by a predicate and not by a hook.
func (tr *trace) replay(run route) (got ending, shortcut bool) {
	var last error
	c := clock.NewFake()
	_, err := run(func() (string, error) {
		outcome := tr.Script[got.Calls]
		got.Calls++
		shortcut = shortcut || tookShortcut()
		c.Advance(ms(&tr.Takes, 0))
		errs := map[string]error{"transient": errBoom, "fatal": errOther}
		last = errs[outcome]
		return outcome, last
	}, append(tr.Options.translate(&got.Rejected), retry.WithClock(c), retry.WithRand(func() float64 { return tr.Draw }))...)

	for _, d := range c.Sleeps() {
		got.Waits = append(got.Waits, float64(d)/float64(time.Millisecond))
	}
	switch {
	case err == nil:
		got.End = "returned"
	case errors.As(err, new(*retry.Error)):
		got.End = "retry_error"
	case errors.Is(err, last):
		got.End = "raised"
	}
	return got, shortcut
}

func TestParityWithPythonRetrying(t *testing.T) {
	recordings := bytes.Split(bytes.TrimSpace(testkit.Must(os.ReadFile("testdata/retrying-traces.jsonl"))), []byte("\n"))
	shortcuts := map[string]int{}
	for i, line := range recordings {
		var tr trace
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		testkit.Is(t, decoder.Decode(&tr), nil)
		for name, run := range routes {
			got, shortcut := tr.replay(run)
			testkit.Equal(t, fmt.Sprintf("%s, line %d: %s", name, i+1, line), got, tr.Want, cmpopts.EquateEmpty())
			if shortcut {
				shortcuts[name]++
			}
		}
	}
	if len(shortcuts) != 3 || shortcuts["Wrap"] < 20 {
		t.Errorf("recordings that took the shortcut: %v", shortcuts)
	}
	t.Logf("replayed %d recordings, %d through the shortcut", len(recordings), shortcuts["Wrap"])
}
