package retry_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

func TestInvalidOptionsSayWhatToChange(t *testing.T) {
	var (
		noPolicy *retry.Policy
		noHooks  *retry.Hooks
		noClock  *clock.Fake
	)
	for _, tt := range []struct {
		option retry.Option
		want   string
	}{
		{nil, "option 2: it is nil; leave it out"},
		{noPolicy, "option 2: it is a nil *retry.Policy"},
		{noHooks, "option 2: it is a nil *retry.Hooks"},
		{new(retry.Policy), "retry.Policy{}: this is the zero value; make one with retry.New"},
		{stop.After(0), "stop.After(0): the count includes the first attempt; use 1 or more, or stop.Never()"},
		{stop.Elapsed(-second), "stop.Elapsed(-1s): a duration cannot be negative"},
		{stop.Within(-second), "stop.Within(-1s): a duration cannot be negative"},
		{stop.Any(), "stop.Any(): it has nothing to combine"},
		{stop.Func(nil), "stop.Func(nil): the function is nil"},
		{stop.All(stop.Never(), stop.Any(stop.Condition{})), "stop.Condition{}: this is the zero value"},
		{wait.Fixed(-1), "wait.Fixed(-1ns): a duration cannot be negative"},
		{wait.Random(2*second, second), "wait.Random(2s, 1s): the lower bound is above the upper"},
		{wait.Random(0, -second), "wait.Random(0s, -1s): a duration cannot be negative"},
		{wait.Linear(0, -second, second), "wait.Linear(0s, -1s, 1s): a duration cannot be negative"},
		{wait.Exponential(second, 0), "wait.Exponential(1s, 0s): the limit is below the first wait; raise it, or use wait.NoLimit"},
		{wait.Fibonacci(2, 1), "wait.Fibonacci(2ns, 1ns): the limit is below"},
		{wait.ExponentialBy(1, 2, 0.5), "0.5): the factor must be a finite number, 1 or more"},
		{wait.ExponentialBy(1, 2, math.NaN()), "NaN): the factor"},
		{wait.ExponentialBy(1, 2, math.Inf(1)), "+Inf): the factor"},
		{wait.Decorrelated(0, second), "wait.Decorrelated(0s, 1s): a first wait of 0 never grows"},
		{wait.Sequence(), "wait.Sequence(): it is empty"},
		{wait.Sequence(1, -1), "wait.Sequence(1ns, -1ns): a duration cannot be negative"},
		{wait.Jitter(wait.None(), -1), "wait.Jitter(wait.None(), -1ns): a duration cannot be negative"},
		{wait.Min(), "wait.Min(): it has nothing to combine"},
		{wait.Func(nil), "wait.Func(nil): the function is nil"},
		{wait.Sum(wait.EqualJitter(wait.Strategy{})), "wait.Strategy{}: this is the zero value"},
		{predicate.Error(nil), "predicate.Error(nil): the function is nil"},
		{predicate.ErrorIs(), "predicate.ErrorIs(): it has nothing to look for"},
		{predicate.ErrorIs(nil), "a nil target matches no error"},
		{predicate.ErrorMatches(nil), "predicate.ErrorMatches(nil): the pattern is nil"},
		{predicate.Result[int](nil), "predicate.Result[int](nil): the function is nil"},
		{predicate.Equal[int](), "predicate.Equal(): it has nothing to compare with"},
		{predicate.Equal(math.NaN()), "predicate.Equal(NaN): == cannot match"},
		{predicate.Between(2, 1), "predicate.Between(2, 1): the lower bound is above the upper"},
		{predicate.Between(0, math.NaN()), "a bound is NaN"},
		{predicate.Not(predicate.OnResult{}), "predicate.OnResult{}: this is the zero value"},
		{retry.Unless(predicate.OnError{}), "retry.Unless: predicate.OnError{}: this is the zero value"},
		{retry.AttemptTimeout(-second), "retry.AttemptTimeout(-1s): a duration cannot be negative"},
		{retry.MaxHint(-second), "retry.MaxHint(-1s)"},
		{retry.ResetAfter(-second), "retry.ResetAfter(-1s)"},
		{retry.WithClock(nil), "retry.WithClock(nil): the clock is nil"},
		{retry.WithClock(noClock), "retry.WithClock(nil): the clock is nil"},
		{retry.WithRand(nil), "retry.WithRand(nil): the function is nil"},
		{wait.JitterBy(wait.None(), 20), "wait.JitterBy(wait.None(), 20): the fraction must be from 0 to 1"},
		{wait.JitterBy(wait.None(), math.NaN()), "the fraction must be"},
		{retry.Gate(nil), "retry.Gate(nil): the function is nil"},
		{retry.On(predicate.OnError{}), "predicate.OnError{}: this is the zero value"},
		{retry.On(predicate.None(), stop.After(0)), "retry.On(predicate.None(), …): stop.After(0)"},
		{retry.On(predicate.None(), retry.Standard()), "it takes only stops and waits"},
		{retry.On(predicate.None(), retry.On(predicate.None())), "it takes only stops and waits"},
		{retry.ErrorForm(3), "retry.ErrorForm(3): use retry.DefaultErrors"},
		{retry.ErrorForm(-1), "retry.ErrorForm(-1)"},
	} {
		t.Run(fmt.Sprint(tt.want), func(t *testing.T) {
			p, err := retry.New(retry.Name("job"), tt.option)
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, "job: invalid retry policy: ", tt.want)
			testkit.Equal(t, "policy is nil", p == nil, true)

			r, err := failing(nil, tt.option)
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Equal(t, "calls", len(r.calls), 0)
		})
	}
}

func TestEveryProblemIsReported(t *testing.T) {
	err := testkit.Recovered(func() { retry.MustNew(stop.After(0), wait.Fixed(-1)) }).(error)
	testkit.Mentions(t, err, "stop.After(0)", "wait.Fixed(-1ns)")
}

func TestMisuseOfADecoratorIsInvalid(t *testing.T) {
	ctx := t.Context()
	var none context.Context
	errOf := func(_ int, err error) error { return err }
	never := func(context.Context) error { t.Error("the function ran"); return nil }
	for want, errs := range map[string][]error{
		"the function to retry is nil": {
			errOf(retry.Wrap[int](nil)()), errOf(retry.WrapContext[int](nil)(ctx)), errOf(retry.WrapArg[int, int](nil)(ctx, 0)),
			retry.WrapAction[int](nil)(ctx, 0), errOf(retry.Get[int](ctx, nil)), retry.Do(ctx, nil, retry.Standard()),
		},
		"gives its function no context to": {
			errOf(retry.Wrap(func() (int, error) { return 0, never(ctx) }, retry.UnlessNested())()),
			errOf(retry.Wrap(func() (int, error) { return 0, never(ctx) }, retry.InContext())()),
		},
		"the context is nil":  {retry.Do(none, never)},
		"nil *retry.Policy":   {retry.Do(ctx, never, (*retry.Policy)(nil))},
		"make one with retry": {retry.Do(ctx, never, new(retry.Policy))},
		"predicate.Zero() cannot apply to a function that returns only an error": {
			retry.Do(ctx, never, retry.MustNew(predicate.Zero())),
			retry.WrapAction(func(ctx context.Context, _ int) error { return never(ctx) }, predicate.Zero())(ctx, 0),
		},
		"retry.AttemptTimeout(1s): retry.Wrap gives its function no context to time out; use retry.WrapContext": {
			errOf(retry.Wrap(func() (int, error) { return 0, never(ctx) }, retry.AttemptTimeout(second))()),
		},
	} {
		t.Run(want, func(t *testing.T) {
			for _, err := range errs {
				testkit.Is(t, err, retry.ErrInvalidPolicy)
				testkit.Mentions(t, err, want)
			}
		})
	}
}

func TestNoEnclosingLoopRetriesAnInvalidPolicy(t *testing.T) {
	invalid := retry.Check[int](predicate.Nil())
	r, err := failing(retry.Later(fmt.Errorf("inner: %w", invalid), 0), stop.After(3))
	testkit.Is(t, err, retry.ErrInvalidPolicy)
	testkit.Equal(t, "calls", len(r.calls), 1)
}

func TestOnePolicyIsCheckedForEachResultType(t *testing.T) {
	p := retry.MustNew(predicate.Nil())
	for range 2 {
		testkit.Is(t, retry.Check[*int](p), nil)
		testkit.Is(t, retry.Check[[]int](p), nil)
		testkit.Is(t, retry.Check[int](p), retry.ErrInvalidPolicy)
	}
}

func TestBadStopsAndWaitsAreReportedBeforeTheFirstAttempt(t *testing.T) {
	for _, bad := range []retry.Option{
		stop.After(0), stop.Condition{}, stop.Any(stop.After(1), stop.After(-1)), (*stop.Condition)(nil),
		wait.FullJitter(wait.Exponential(2, 1)), wait.Strategy{}, (*wait.Strategy)(nil), (*retry.Policy)(nil), new(retry.Policy),
	} {
		t.Run(fmt.Sprintf("%T", bad), func(t *testing.T) {
			err := retry.Do(t.Context(), func(context.Context) error {
				t.Error("the function was called")
				return nil
			}, stop.After(3), wait.None(), bad)
			testkit.Is(t, err, retry.ErrInvalidPolicy)
		})
	}
}
