package retry_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

type (
	ctxKey   string
	doneFunc = func(attempt.Info)
)

// noting returns a gate that notes its events, and adds its label to the context.
func noting(label string, events *[]string) retry.Option {
	return retry.Gate(func(ctx context.Context, i attempt.Info) (context.Context, doneFunc, error) {
		*events = append(*events, fmt.Sprint(label, "+", i.Number))
		return context.WithValue(ctx, ctxKey(label), true), func(i attempt.Info) {
			*events = append(*events, fmt.Sprint(label, "-", i.Number, ":", i.Err != nil))
		}, nil
	})
}

// acting returns a gate that only runs f.
func acting(f func(attempt.Info) error) retry.Option {
	return retry.Gate(func(_ context.Context, i attempt.Info) (context.Context, doneFunc, error) { return nil, nil, f(i) })
}

func TestGatesSurroundEachAttempt(t *testing.T) {
	var events []string
	a, calls := noting("a", &events), 0
	err := retry.Do(t.Context(), func(ctx context.Context) error {
		testkit.Equal(t, "has both values", ctx.Value(ctxKey("a")) != nil && ctx.Value(ctxKey("b")) != nil, true)
		calls++
		return []error{errBoom, nil}[calls-1]
	}, retry.MustNew(a), a, acting(func(attempt.Info) error { return nil }), noting("b", &events), a, tracing("", &events),
		retry.AttemptTimeout(time.Hour),
		retry.Hooks{BeforeAttempt: func(ctx context.Context, _ attempt.Info) { testkit.Equal(t, "the caller's", ctx == t.Context(), true) }})
	testkit.Is(t, err, nil)
	testkit.Equal(t, "events", strings.Join(events, " "),
		"a+1 b+1 before1 after1 b-1:true a-1:true retry1 a+2 b+2 before2 after2 b-2:false a-2:false done2")
}

func TestRefusalIsTheReason(t *testing.T) {
	var events []string
	r, err := failing(errBoom, noting("a", &events), acting(func(i attempt.Info) error { return []error{nil, errOther}[i.Number-1] }), retry.BareErrors)
	e := testkit.As[*retry.Error](t, err)
	testkit.Same(t, e.Reason, errOther)
	testkit.Same(t, e.Last, errBoom)
	testkit.Equal(t, "attempts", []int{len(r.calls), e.Attempts}, []int{1, 1})
	testkit.Equal(t, "events", strings.Join(events, " "), "a+1 a-1:true a+2 a-2:true")
}

func TestDoneRunsOnceWhateverPanics(t *testing.T) {
	fault := func(context.Context, attempt.Info) { panic(errOther) }
	for name, opt := range map[string]retry.Option{
		"a later gate":  acting(func(attempt.Info) error { panic(errOther) }),
		"BeforeAttempt": retry.Hooks{BeforeAttempt: fault},
		"a predicate":   predicate.Error(func(error) bool { panic(errOther) }),
		"AfterAttempt":  retry.Hooks{AfterAttempt: fault},
		"OnRetry":       retry.Hooks{OnRetry: fault},
		"a later done": retry.Gate(func(context.Context, attempt.Info) (context.Context, doneFunc, error) {
			return nil, func(attempt.Info) { panic(errOther) }, nil
		}),
	} {
		var events []string
		var gates []retry.Option
		for range 6 { // more than fit inline
			gates = append(gates, noting("", &events))
		}
		testkit.Equal(t, name, testkit.Recovered(func() { _, _ = failing(errBoom, append(gates, opt)...) }) != nil, true)
		testkit.Equal(t, name, strings.Join(events, ""), strings.Repeat("+1", 6)+strings.Repeat("-1:true", 6))
	}
}

func TestTimeInAGateCountsAgainstTheLimitsButNotTheTimeout(t *testing.T) {
	for limit, want := range map[stop.Condition][]time.Duration{
		stop.Within(9 * second): seconds(4, 9), stop.Elapsed(9 * second): seconds(4, 9), stop.Elapsed(10 * second): seconds(4, 9, 14),
	} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			r := newRig()
			slow := acting(func(attempt.Info) error { r.clock.Advance(4 * second); return nil })
			_, err := r.run(t.Context(), []error{errBoom}, limit, slow, wait.Fixed(second), retry.AttemptTimeout(second))
			testkit.Is(t, err, retry.ErrExhausted)
			testkit.Equal(t, limit.String(), r.calls, want)
			testkit.Equal(t, "timed out", os.IsTimeout(err), false)
		})
	}
}

func TestContextThatEndsInAGateEndsTheCall(t *testing.T) {
	for _, refusal := range []error{nil, context.Canceled} {
		t.Run(fmt.Sprint(refusal), func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			r := newRig()
			_, err := r.run(ctx, []error{nil}, acting(func(attempt.Info) error { cancel(errCause); return refusal }))
			testkit.Is(t, err, context.Canceled, errCause)
			testkit.Equal(t, "calls", len(r.calls), 0)
		})
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err := newRig().run(ctx, []error{nil}, acting(func(attempt.Info) error { cancel(); return errOther }))
	testkit.Same(t, testkit.As[*retry.Error](t, err).Reason, errOther) // a reason of its own is not lost
}

func TestNothingWaitsInAGateWithAProbeOrBehindAnOpenBreaker(t *testing.T) {
	r, b, entered := newRig(), breaker.New(breaker.Settings{Failures: 1}), 0
	_, _ = r.run(t.Context(), []error{errBoom}, b)
	gate := acting(func(attempt.Info) error {
		entered++
		_, err := r.run(t.Context(), []error{nil}, b) // the probe is free
		return err
	})
	_, err := r.run(t.Context(), []error{nil}, b, gate)
	testkit.Is(t, err, breaker.ErrOpen)
	r.clock.Advance(time.Hour)
	_, err = r.run(t.Context(), []error{nil}, b, gate)
	testkit.Is(t, err, nil)
	testkit.Equal(t, "entered", entered, 1)
}

func TestInContextGivesTheNearestCallsAttempt(t *testing.T) {
	var seen []string
	look := func(ctx context.Context) error {
		info, ok := attempt.FromContext(ctx)
		seen = append(seen, fmt.Sprint(info.Name, info.Number, ok))
		return errBoom
	}
	_ = look(t.Context())
	_ = retry.Do(t.Context(), func(ctx context.Context) error {
		_ = retry.Do(ctx, look, stop.After(1), retry.Name("plain"))
		return retry.Do(ctx, look, stop.After(1), retry.Name("inner"), retry.InContext())
	}, stop.After(2), retry.Name("outer"), retry.InContext())
	testkit.Equal(t, "seen", seen, []string{"0 false", "outer1 true", "inner1 true", "outer2 true", "inner1 true"})
}
