package budget_test

import (
	"errors"
	"fmt"

	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
)

func Example() {
	attempts := 0
	dead := func() (string, error) { attempts++; return "", errors.New("connection refused") }

	call := retry.Wrap(dead, retry.Standard(), budget.New(budget.Settings{}), retry.WithClock(clock.NewFake()))
	var err error
	for range 1000 {
		_, err = call()
	}
	fmt.Println(attempts, "attempts, not 6000")
	fmt.Println(err)
	// Output:
	// 1109 attempts, not 6000
	// gave up after 1 attempt (retry budget is spent): connection refused
}
