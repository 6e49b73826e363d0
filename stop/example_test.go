package stop_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// starts prints when each attempt of a failing call starts, with waits of 4s.
func starts(condition stop.Condition) {
	fake := clock.NewFake()
	began := fake.Now()
	var times []time.Duration
	_ = retry.Do(context.Background(), func(context.Context) error {
		times = append(times, fake.Now().Sub(began))
		return io.EOF
	}, condition, wait.Fixed(4*time.Second), retry.WithClock(fake))
	fmt.Println(times)
}

func ExampleAfter() {
	starts(stop.After(3))
	// Output: [0s 4s 8s]
}

func ExampleWithin() {
	starts(stop.Within(10 * time.Second))
	// Output: [0s 4s 8s]
}

// The last wait may run past the limit.
func ExampleElapsed() {
	starts(stop.Elapsed(10 * time.Second))
	// Output: [0s 4s 8s 12s]
}

// At least three attempts, and at least fifteen seconds.
func ExampleAll() {
	starts(stop.All(stop.After(3), stop.Elapsed(15*time.Second)))
	// Output: [0s 4s 8s 12s 16s]
}

func ExampleFunc() {
	starts(stop.Func(func(a attempt.Info) bool { return errors.Is(a.Err, io.EOF) && a.Number >= 2 }))
	// Output: [0s 4s]
}

// An hour, with no limit on attempts.
func ExampleNever() {
	fmt.Println(retry.MustNew(retry.MustNew(stop.After(6)), stop.Never(), stop.Within(time.Hour)))
	// Output: retry.New(stop.Never(), stop.Within(1h0m0s))
}
