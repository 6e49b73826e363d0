package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

// One policy for all calls to a dependency.
func Example() {
	orders := retry.MustNew(
		retry.Standard(),
		retry.Name("orders"),
		retry.AttemptTimeout(5*time.Second),
		retry.UnlessNested(),
		throttle.New(throttle.Settings{MaxWait: 30 * time.Second}),
	)

	// The dependency is down for 20 seconds, and is spared nearly all of the attempts.
	fake, attempts, failed := clock.NewFake(), 0, 0
	back := fake.Now().Add(20 * time.Second)
	for range 100 {
		if retry.Do(context.Background(), func(context.Context) error {
			attempts++
			if fake.Now().Before(back) {
				return errors.New("connection refused")
			}
			return nil
		}, orders, stop.Never(), wait.None(), retry.WithClock(fake)) != nil {
			failed++
		}
	}
	fmt.Println(failed, "calls failed, with fewer than 40 retries:", attempts < 140)
	// Output: 0 calls failed, with fewer than 40 retries: true
}

// The strict form counts only what is marked as overload, so polls are never held back.
func Example_strict() {
	strict := throttle.New(throttle.Settings{IsFailure: func(a attempt.Info) bool { return a.Overloaded }})

	pending := func(context.Context) error { return errors.New("pending") }
	_ = retry.Do(context.Background(), pending, strict, stop.After(1000))
	fmt.Println(strict.Rate())
	// Output: +Inf
}
