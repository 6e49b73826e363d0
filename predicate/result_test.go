package predicate_test

import (
	"fmt"
	"io"
	"math"
	"os"
	"testing"
	"time"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

type (
	status string
	color  int
	shape  int
	toggle bool
	ids    []int
	point  struct{ x, y int }
)

// verdicts checks that p retries yes and accepts no, both as the result of a
// function that returns T and through Match.
func verdicts[T any](t *testing.T, p predicate.OnResult, yes, no T) {
	t.Helper()
	for i, v := range []T{yes, no} {
		_, err := retry.Wrap(func() (T, error) { return v, nil }, p, stop.After(1))()
		testkit.Is(t, err, []error{retry.ErrRejected, nil}[i])
		testkit.Equal(t, fmt.Sprintf("%v.Match(%#v)", p, v), p.Match(v), i == 0)
	}
}

func TestNilZeroAndEmpty(t *testing.T) {
	var nobody *point
	isNil, zero, empty := predicate.Nil(), predicate.Zero(), predicate.Empty()
	verdicts(t, isNil, nobody, &point{})
	verdicts(t, isNil, nil, []int{})
	verdicts(t, isNil, nil, map[int]int{})
	verdicts(t, isNil, nil, make(chan int))
	verdicts(t, isNil, nil, func() {})
	verdicts[error](t, isNil, nil, io.EOF)
	verdicts[any](t, isNil, nobody, 0)
	verdicts(t, zero, 0, 1)
	verdicts(t, zero, point{}, point{0, 1})
	verdicts[any](t, zero, "", "x")
	verdicts[any](t, zero, nil, []int{})
	verdicts(t, empty, "", "x")
	verdicts(t, empty, []int{}, []int{0})
	verdicts(t, empty, nil, map[int]int{0: 0})
	verdicts[any](t, empty, []int{}, 0)
	verdicts[any](t, empty, nil, "x")
}

func TestEqualAndBetweenConvertLikeConstants(t *testing.T) {
	verdicts(t, predicate.Equal("queued", "pending"), status("pending"), "done")
	verdicts(t, predicate.Equal(status("pending")), "pending", "done")
	verdicts(t, predicate.Equal(0), int64(0), 1)
	verdicts(t, predicate.Equal(2.0), uint8(2), 3)
	verdicts(t, predicate.Equal(0.1), float32(0.1), 0.2)
	verdicts(t, predicate.Equal(1), 1.0, 1.5)
	verdicts(t, predicate.Equal(false), toggle(false), true)
	verdicts(t, predicate.Equal(point{1, 2}), point{1, 2}, point{2, 1})
	verdicts(t, predicate.Equal(int64(math.MaxInt64)), uint64(math.MaxInt64), math.MaxInt64+1)
	verdicts[any](t, predicate.Equal(1), int64(1), "1")
	verdicts[any](t, predicate.Equal(color(1)), color(1), shape(1))
	verdicts[any](t, predicate.Equal[any](nil, 1), nil, []int{1})
	verdicts[error](t, predicate.Equal(io.EOF), io.EOF, nil)
	verdicts(t, predicate.Between(500, 599), uint16(500), 499)
	verdicts(t, predicate.Between(500, 599), 599, 600)
	verdicts(t, predicate.Between(-5, -1), int8(-5), 0)
	verdicts(t, predicate.Between(0, 1), 0.5, math.NaN())
	verdicts(t, predicate.Between(0, 0.1), float32(0.1), 0.11)
	verdicts(t, predicate.Between(0, time.Second), time.Second, time.Second+1)
	verdicts(t, predicate.Between[int64](0, 1<<62), int64(1<<62), 1<<62+1)
	verdicts[any](t, predicate.Between(1, 2), 1.5, nil)
}

func TestResultFunctions(t *testing.T) {
	short := predicate.Result(func(s fmt.Stringer) bool { return len(s.String()) < 3 })
	verdicts(t, predicate.Result(func(n int) bool { return n < 0 }), -1, 1)
	verdicts(t, short, time.Second, time.Hour)
	verdicts[any](t, short, time.Second, nil)
	verdicts[any](t, predicate.Result(func(n int) bool { return n == 0 }), 0, "")
	verdicts[error](t, predicate.Result(func(v any) bool { return v == nil }), nil, io.EOF)

	_, err := retry.Wrap(func() (ids, error) { return ids{7}, nil },
		predicate.Result(func(s []int) bool { return s[0] == 7 }), stop.After(1))()
	testkit.Is(t, err, retry.ErrRejected)
}

func TestResultCombinators(t *testing.T) {
	small := predicate.Between(0, 9)
	verdicts(t, predicate.Not(small), 10, 9)
	verdicts(t, predicate.Any(small, predicate.Equal(20)), 20, 10)
	verdicts(t, predicate.All(small, predicate.Not(predicate.Zero())), 1, 0)
	testkit.Equal(t, "String", predicate.Any(small, predicate.Equal("a"), predicate.Result(func(int) bool { return true })).String(),
		`predicate.Any(predicate.Between(0, 9), predicate.Equal("a"), predicate.Result[int](func))`)
}

func TestPredicateThatCannotApplyNamesBothTypes(t *testing.T) {
	takesString := predicate.Result(func(string) bool { return true })
	for want, err := range map[string]error{
		"predicate.Nil() cannot apply to a result of type int":       retry.Check[int](predicate.Nil()),
		"predicate.Empty() cannot apply to a result of type *int":    retry.Check[*int](predicate.Not(predicate.Empty())),
		"type int: its function takes string; make it take int":      retry.Check[int](predicate.Any(predicate.Zero(), takesString)),
		"type error: its function takes string":                      retry.Check[error](takesString),
		"type int: its function takes error":                         retry.Check[int](predicate.Result(os.IsExist)),
		"type int: the float64 value 1.5 does not fit":               retry.Check[int](predicate.Equal(1.5)),
		"type uint: the int value -1 does not fit":                   retry.Check[uint](predicate.Equal(-1)),
		"type int8: the int value 300 does not fit":                  retry.Check[int8](predicate.Between(0, 300)),
		"type float32: the int value 16777217 does not fit":          retry.Check[float32](predicate.Equal(1<<24 + 1)),
		"type float32: the float64 value 0.123456789012 does not":    retry.Check[float32](predicate.Equal(0.123456789012)),
		"type string: the int value 65 does not fit":                 retry.Check[string](predicate.Equal(65)),
		"type predicate_test.shape: the predicate_test.color value":  retry.Check[shape](predicate.Equal(color(1))),
		"type error: the predicate_test.point value":                 retry.Check[error](predicate.Equal(point{})),
		"type *int: an untyped nil equals only a nil interface; use": retry.Check[*int](predicate.Equal[any](nil)),
	} {
		t.Run(want, func(t *testing.T) {
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, want)
		})
	}
}

func TestInvalidResultPredicateMatchesNothing(t *testing.T) {
	for _, p := range []predicate.OnResult{
		{}, predicate.Result[int](nil), predicate.Equal[any](1, []int{}), predicate.Between(2, 1),
		predicate.All[predicate.OnResult](), predicate.Not(predicate.OnResult{}),
	} {
		testkit.Equal(t, p.String(), p.Match(1), false)
	}
}
