package throttle_test

import (
	"context"
	"fmt"
	"time"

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
			if attempts++; fake.Now().Before(back) {
				return errRefused
			}
			return nil
		}, orders, stop.Never(), wait.None(), retry.WithClock(fake)) != nil {
			failed++
		}
	}
	fmt.Println(failed, "calls failed, with fewer than 40 retries:", attempts < 140)
	// Output: 0 calls failed, with fewer than 40 retries: true
}
