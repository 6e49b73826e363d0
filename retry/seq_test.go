package retry_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// upTo returns an open function for the numbers from 1 to n. Before each number, and before
// the end, it asks fault for an error.
func upTo(n int, fault func(ctx context.Context, next int) error) func(context.Context, *int) iter.Seq2[int, error] {
	return func(ctx context.Context, last *int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for next := *cmp.Or(last, new(int)) + 1; ; next++ {
				if err := fault(ctx, next); err != nil {
					yield(-1, err)
					return
				}
				if next > n || !yield(next, nil) {
					return
				}
			}
		}
	}
}

func noFault(context.Context, int) error { return nil }

func collect(t rapid.TB, values iter.Seq2[int, error]) (got []int, last error) {
	for value, err := range values {
		testkit.Is(t, last, nil)
		last = err
		if err == nil {
			got = append(got, value)
		}
	}
	return got, last
}

func TestSeqYieldsEveryValueExactlyOnce(t *testing.T) {
	faults := []error{nil, nil, nil, nil, nil, nil, nil, nil, errBoom, errBoom, errBoom, retry.Later(errBoom, second), errOther, context.Canceled}
	testkit.Property(t, func(t *rapid.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		n := rapid.IntRange(0, 12).Draw(t, "values")
		got, err := collect(t, retry.Seq(ctx, upTo(n, func(context.Context, int) error {
			fault := rapid.SampledFrom(faults).Draw(t, "fault")
			if errors.Is(fault, context.Canceled) {
				cancel()
				return nil // as a sequence that does not watch its context
			}
			return fault
		}), stop.After(3), drawGuards(t)))

		for i, value := range got {
			testkit.Equal(t, "value", value, i+1)
		}
		if err == nil {
			testkit.Equal(t, "values of a call that succeeded", len(got), n)
		}
	})
}

func TestValueIsProgress(t *testing.T) {
	fake, broken := clock.NewFake(), map[int]bool{}
	values := retry.Seq(t.Context(), upTo(5, func(_ context.Context, next int) error {
		if next == 1 || broken[next] {
			return nil
		}
		broken[next] = true
		return errBoom
	}), stop.After(2), wait.Exponential(second, time.Hour), budget.New(budget.Settings{Burst: 1}), retry.WithClock(fake))
	for range 2 { // each range is a new call
		got, err := collect(t, values)
		testkit.Equal(t, "values", fmt.Sprint(got, err), "[1 2 3 4 5] <nil>")
	}
	testkit.Equal(t, "waits", fake.Sleeps(), seconds(1, 1, 1, 1, 1))
}

func TestFirstValueEndsTheTimeoutAndFreesGuardsAndGates(t *testing.T) {
	onBothClocks(t, func(t *testing.T, clk clock.Clock) {
		var events []string
		b := breaker.New(breaker.Settings{Failures: 1, Cooldown: second})
		quiet := true
		values := retry.Seq(t.Context(), upTo(2, func(ctx context.Context, _ int) error {
			if quiet {
				quiet = false
				return clk.Sleep(ctx, time.Hour)
			}
			return ctx.Err()
		}), stop.After(2), wait.Fixed(2*second), retry.AttemptTimeout(5*second), b, noting("gate ", &events), retry.WithClock(clk))

		for value, err := range values {
			testkit.Is(t, err, nil)
			testkit.Equal(t, fmt.Sprint("breaker at value ", value), b.State(), breaker.Closed)
			testkit.Equal(t, "gates entered and left", len(events), 4)
			testkit.Is(t, clk.Sleep(t.Context(), time.Hour), nil) // a slow reader
		}
		testkit.Equal(t, "gates entered and left in the end", len(events), 4)
	})
}

func TestReaderThatLeavesEndsTheCall(t *testing.T) {
	var attemptCtx context.Context
	ending := errBoom
	values := retry.Seq(t.Context(), upTo(9, func(ctx context.Context, _ int) error { attemptCtx = ctx; return nil }),
		retry.AttemptTimeout(time.Hour), retry.Hooks{OnDone: func(_ context.Context, _ attempt.Info, err error) { ending = err }})

	for _, err := range values {
		testkit.Is(t, err, nil)
		break
	}
	testkit.Is(t, ending, nil)
	testkit.Is(t, attemptCtx.Err(), context.Canceled)

	testkit.Equal(t, "panic", testkit.Recovered(func() {
		for _, err := range values {
			testkit.Is(t, err, nil)
			panic("reader")
		}
	}), any("reader"))
	testkit.Is(t, attemptCtx.Err(), context.Canceled)
}

func TestSeqReportsBadInput(t *testing.T) {
	for want, values := range map[string]iter.Seq2[int, error]{
		"the function for retry.Seq is nil": retry.Seq[int](t.Context(), nil),
		"the context is nil":                retry.Seq(nil, upTo(1, noFault)), //nolint:staticcheck // that is the point
		"cannot apply to retry.Seq":         retry.Seq(t.Context(), upTo(1, noFault), predicate.Zero()),
		"returned a nil sequence":           retry.Seq(t.Context(), func(context.Context, *int) iter.Seq2[int, error] { return nil }),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := collect(t, values)
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, want)
		})
	}
}

func TestSeqAllocatesNothingForEachValue(t *testing.T) {
	allocations := func(n int) float64 {
		return testing.AllocsPerRun(5, func() {
			for _, err := range retry.Seq(t.Context(), upTo(n, noFault), retry.Standard()) {
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	testkit.Equal(t, "allocations for 10,000 values", allocations(10_000), allocations(1))
}
