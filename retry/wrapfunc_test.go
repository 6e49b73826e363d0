package retry_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

type shop struct{ calls []string }

func (s *shop) Find(ctx context.Context, id int, tags ...string) (*int, string, error) {
	info, _ := attempt.FromContext(ctx)
	s.calls = append(s.calls, fmt.Sprint(info.Number, id, tags))
	if len(s.calls) < 3 {
		return nil, fmt.Sprint("response ", len(s.calls)), errBoom
	}
	return &id, "response 3", nil
}

func TestWrapFuncGivesEachAttemptTheArgumentsAndItsOwnContext(t *testing.T) {
	want := []string{"1 7 [a b]", "2 7 [a b]", "3 7 [a b]"}
	t.Run("a method value", func(t *testing.T) {
		s := new(shop)
		found, response, err := retry.WrapFunc(s.Find, retry.InContext())(t.Context(), 7, "a", "b")
		testkit.Equal(t, "results", fmt.Sprint(*found, response, err), "7response 3<nil>")
		testkit.Equal(t, "calls", s.calls, want)
	})
	t.Run("a method expression", func(t *testing.T) {
		s := new(shop)
		_, _, err := retry.WrapFunc((*shop).Find, retry.InContext())(s, t.Context(), 7, "a", "b")
		testkit.Is(t, err, nil)
		testkit.Equal(t, "calls", s.calls, want)
	})
	t.Run("a named type with two contexts", func(t *testing.T) {
		type twoContexts func(first, second context.Context) error
		wrapped := retry.WrapFunc(twoContexts(func(first, second context.Context) error {
			_, inFirst := attempt.FromContext(first)
			testkit.Equal(t, "the attempt's context, the second", fmt.Sprint(inFirst, second), "true <nil>")
			return nil
		}), retry.InContext())
		testkit.Is(t, wrapped(t.Context(), nil), nil)
	})
}

func TestWrapFuncReturnsTheResultsOfTheLastAttempt(t *testing.T) {
	found, response, err := retry.WrapFunc(new(shop).Find, stop.After(2))(t.Context(), 7)
	testkit.Is(t, err, retry.ErrExhausted, errBoom)
	testkit.Equal(t, "results", fmt.Sprint(found, response), "<nil>response 2")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	found, response, err = retry.WrapFunc(new(shop).Find)(ended, 7)
	testkit.Is(t, err, context.Canceled)
	testkit.Equal(t, "results with no attempt", fmt.Sprint(found, response), "<nil>")
}

func TestWrapFuncJudgesTheFirstResult(t *testing.T) {
	var rejected []any
	n := 0
	count := retry.WrapFunc(func() (int, bool, error) { n++; return n, false, nil },
		predicate.Result(func(n int) bool { return n < 3 }),
		retry.Hooks{OnRetry: func(_ context.Context, a attempt.Info) { rejected = append(rejected, a.Result) }})
	got, _, err := count()
	testkit.Equal(t, "results", fmt.Sprint(got, err, rejected), "3 <nil> [1 2]")

	isNil := predicate.Result(func(r io.Reader) bool { return r == nil })
	for name, rejects := range map[string]retry.Option{"Nil": predicate.Nil(), "Result": isNil} {
		t.Run("a nil interface under "+name, func(t *testing.T) {
			_, err := retry.WrapFunc(func() (io.Reader, error) { return nil, nil }, rejects, stop.After(2))()
			testkit.Is(t, err, retry.ErrRejected)
		})
	}
}

func TestWrapFuncReportsBadInput(t *testing.T) {
	called := false
	number := func(context.Context) (int, error) { called = true; return 0, nil }
	errOf := func(_ int, err error) error { return err }
	for want, err := range map[string]error{
		"count includes the first attempt":     errOf(retry.WrapFunc(number, stop.After(0))(t.Context())),
		"cannot apply to a result of type int": errOf(retry.WrapFunc(number, predicate.Nil())(t.Context())),
		"the context is nil":                   errOf(retry.WrapFunc(number)(nil)),
		"the function to retry is nil":         retry.WrapFunc[func() error](nil)(),
		"returns only an error":                retry.WrapFunc(func() error { return nil }, predicate.Zero())(),
		"a parameter of type context.Context":  retry.WrapFunc(func() error { return nil }, retry.AttemptTimeout(second))(),
	} {
		t.Run(want, func(t *testing.T) {
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, want)
		})
	}
	testkit.Equal(t, "called", called, false)

	for _, fn := range []any{nil, 3, func() {}, func() int { return 0 }, func() *retry.Error { return nil }} {
		t.Run(fmt.Sprintf("%T", fn), func(t *testing.T) {
			message := fmt.Sprint(testkit.Recovered(func() { retry.WrapFunc(fn) }))
			testkit.Equal(t, message, strings.Contains(message, "needs a function whose last result"), true)
		})
	}
}
