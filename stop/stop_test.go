package stop_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/stop"
)

func TestConditions(t *testing.T) {
	const s = time.Second
	three, minute := stop.After(3), stop.Elapsed(time.Minute)
	slow := stop.Func(func(i attempt.Info) bool { return i.Took > s })
	for _, tt := range []struct {
		condition stop.Condition
		text      string
		no, yes   attempt.Info
	}{
		{three, "stop.After(3)", attempt.Info{Number: 2}, attempt.Info{Number: 3}},
		{minute, "stop.Elapsed(1m0s)", attempt.Info{Elapsed: 60*s - 1, Wait: time.Hour}, attempt.Info{Elapsed: 60 * s}},
		{stop.Within(5 * s), "stop.Within(5s)", attempt.Info{Elapsed: s, Wait: 4*s - 1}, attempt.Info{Elapsed: s, Wait: 4 * s}},
		{stop.Within(5 * s), "stop.Within(5s)", attempt.Info{}, attempt.Info{Elapsed: s, Wait: math.MaxInt64}},
		{slow, "stop.Func(func)", attempt.Info{Took: s}, attempt.Info{Took: 2 * s}},
		{stop.Any(stop.Never(), three), "stop.Any(stop.Never(), stop.After(3))", attempt.Info{Number: 2}, attempt.Info{Number: 3}},
		{
			stop.All(three, minute), "stop.All(stop.After(3), stop.Elapsed(1m0s))",
			attempt.Info{Number: 9}, attempt.Info{Number: 3, Elapsed: time.Hour},
		},
	} {
		t.Run(fmt.Sprint(tt.condition, " ", tt.text), func(t *testing.T) {
			testkit.Equal(t, "String", tt.condition.String(), tt.text)
			testkit.Equal(t, tt.text, []bool{tt.condition.Reached(tt.no), tt.condition.Reached(tt.yes)}, []bool{false, true})
		})
	}
}

func TestInvalidConditionIsReached(t *testing.T) {
	for _, c := range []stop.Condition{
		{}, stop.After(0), stop.Within(-1), stop.Func(nil), stop.Any(), stop.All(), stop.All(stop.Never(), stop.Any(stop.Condition{})),
	} {
		testkit.Equal(t, c.String(), c.Reached(attempt.Info{Number: -1}), true)
	}
}

func TestCombinatorKeepsItsOwnMembers(t *testing.T) {
	members := []stop.Condition{stop.Never()}
	c := stop.Any(members...)
	members[0] = stop.After(1)
	testkit.Equal(t, c.String(), c.Reached(attempt.Info{Number: math.MaxInt}), false)
}
