package budget_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

var errDown = errors.New("down")

// attempts makes a call that fails the given number of times, and returns how
// many attempts it made.
func attempts(failures int, opts ...retry.Option) (n int, err error) {
	err = retry.Do(context.Background(), func(context.Context) error {
		n++
		if n <= failures {
			return errDown
		}
		return nil
	}, opts...)
	return n, err
}

func TestSpentBudgetEndsTheCallWithoutSleeping(t *testing.T) {
	b, c := budget.New(budget.Settings{Burst: 2}), clock.NewFake()
	for _, want := range []int{3, 1, 1} { // first attempts still run
		t.Run(fmt.Sprint(want), func(t *testing.T) {
			n, err := attempts(9, b, wait.Fixed(time.Second), retry.WithClock(c))
			testkit.Equal(t, "attempts", n, want)
			testkit.Is(t, err, budget.ErrSpent, errDown)
			testkit.Mentions(t, err, "(retry budget is spent): down")
		})
	}
	testkit.Equal(t, "sleeps", len(c.Sleeps()), 2)
	testkit.Equal(t, "tokens", b.Tokens(), 0.2)
}

func TestFractionsAddUpToWholeTokens(t *testing.T) {
	for _, tt := range []struct {
		ratio         float64
		calls, tokens int
	}{{0, 10, 1}, {1.0 / 3, 3, 1}, {0.29, 100, 29}, {0.0001, 10_000, 1}, {2.5, 2, 5}, {math.MaxFloat64, 1, 30}} {
		t.Run(fmt.Sprint(tt.ratio, " ", tt.calls), func(t *testing.T) {
			b := budget.New(budget.Settings{Ratio: tt.ratio, Burst: 30})
			_, _ = attempts(99, b)
			testkit.Equal(t, "tokens when spent", b.Tokens(), 0)
			for range tt.calls - 1 {
				_, _ = attempts(0, b)
			}
			n, _ := attempts(99, b)
			testkit.Equal(t, fmt.Sprint("retries at ", tt.ratio), n-1, tt.tokens)
		})
	}
}

func TestTimeEarnsTokensUpToBurst(t *testing.T) {
	b, c := budget.New(budget.Settings{Ratio: 1e-12, Burst: 5, PerSecond: 0.5}), clock.NewFake()
	for _, tt := range []struct {
		idle    time.Duration
		retries int
	}{{0, 5}, {time.Second, 0}, {3 * time.Second, 2}, {time.Hour, 5}} {
		c.Advance(tt.idle)
		n, _ := attempts(99, b, retry.WithClock(c))
		testkit.Equal(t, fmt.Sprint("retries after ", tt.idle), n-1, tt.retries)
	}
	n, _ := attempts(99, b, retry.WithClock(clock.NewFake()))
	testkit.Equal(t, "retries on a clock that is behind", n-1, 0)
}

func TestOnlyAScheduledRetryCostsAToken(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	empty := budget.New(budget.Settings{Burst: 1})
	_, _ = attempts(9, empty)
	for _, obstacle := range []retry.Option{
		stop.After(1), wait.Fixed(time.Hour), breaker.New(breaker.Settings{Failures: 1}), empty,
	} {
		b := budget.New(budget.Settings{})
		err := retry.Do(ctx, func(context.Context) error { return errDown }, b, obstacle)
		testkit.Equal(t, err.Error(), b.Tokens(), 10)
	}
}

func TestSameBudgetTwiceCountsOnce(t *testing.T) {
	b := budget.New(budget.Settings{})
	_, _ = attempts(1, retry.MustNew(b), b, b)
	testkit.Equal(t, "tokens", b.Tokens(), 9)
}

func TestImpossibleSettingsNameTheField(t *testing.T) {
	for want, b := range map[string]*budget.Budget{
		"budget.Settings{Ratio: -0.1}":     budget.New(budget.Settings{Ratio: -0.1}),
		"budget.Settings{Ratio: NaN}":      budget.New(budget.Settings{Ratio: math.NaN()}),
		"budget.Settings{Burst: -1}":       budget.New(budget.Settings{Burst: -1}),
		"budget.Settings{PerSecond: +Inf}": budget.New(budget.Settings{PerSecond: math.Inf(1)}),
		"make one with budget.New":         {},
		"nil *budget.Budget":               nil,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := retry.New(b)
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, want)
			testkit.Equal(t, "tokens", b.Tokens(), 0)
		})
	}
}

func TestRetriesStayWithinTheBoundOverEverySpan(t *testing.T) {
	type mark struct{ retries, calls, seconds float64 }
	testkit.Property(t, func(t *rapid.T) {
		s := budget.Settings{
			Ratio: rapid.Float64Range(0.01, 2).Draw(t, "ratio"), Burst: rapid.IntRange(1, 5).Draw(t, "burst"),
			PerSecond: rapid.Float64Range(0, 1).Draw(t, "per second"),
		}
		b, c := budget.New(s), clock.NewFake()
		start, marks := c.Now(), []mark{{}}
		for calls := range rapid.IntRange(1, 30).Draw(t, "calls") {
			c.Advance(time.Duration(rapid.IntRange(0, 5000).Draw(t, "idle")) * time.Millisecond)
			retries := marks[len(marks)-1].retries
			marks = append(marks, mark{retries, float64(calls), c.Now().Sub(start).Seconds()})
			n, _ := attempts(rapid.IntRange(0, 8).Draw(t, "failures"), b, wait.Fixed(time.Second/4), retry.WithClock(c))
			now := mark{retries + float64(n-1), float64(calls + 1), c.Now().Sub(start).Seconds()}
			for _, from := range marks {
				bound := float64(s.Burst) + s.Ratio*(now.calls-from.calls) + s.PerSecond*(now.seconds-from.seconds)
				if now.retries-from.retries > bound+1e-9 || b.Tokens() < 0 || b.Tokens() > float64(s.Burst) {
					t.Fatalf("from %+v to %+v, with a bound of %v and %v tokens", from, now, bound, b.Tokens())
				}
			}
			marks = append(marks, now)
		}
	})
}
