package retry_test

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// quick has the limits of Standard, and skips the waits.
func quick() *retry.Policy { return retry.MustNew(retry.Standard(), retry.WithClock(clock.NewFake())) }

// busyTwice returns work that fails twice and then succeeds.
func busyTwice() func(context.Context) error {
	calls := 0
	return func(context.Context) error {
		calls++
		if calls <= 2 {
			return errBusy
		}
		return nil
	}
}

// A loop held by hand does what Do does.
func ExampleBegin() {
	ctx, policy, work := context.Background(), quick(), busyTwice()

	call := retry.Begin(ctx, policy)
	defer call.Close()
	for call.Next() {
		fmt.Println("attempt", call.Info().Number)
		call.Report(work(call.Context()))
	}
	fmt.Println(call.Err())
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
	// <nil>
}

// The pause can be sat out in a select, which can also do other work.
func ExampleCall_Report() {
	ctx, policy, work := context.Background(), retry.MustNew(stop.After(5), wait.Fixed(time.Hour)), busyTwice()
	shutdown := make(chan struct{})
	close(shutdown)

	call := retry.Begin(ctx, policy)
	defer call.Close()
	for call.Next() && call.Report(work(call.Context())) {
		select {
		case <-time.After(call.Info().Wait): // Next then has nothing left to wait for
		case <-shutdown:
			call.Close()
		}
	}
	fmt.Println(call.Err())
	// Output: gave up after 1 attempt (the call was left before it had ended): busy
}

// A rateLimiter has the Wait method of golang.org/x/time/rate.Limiter.
type rateLimiter struct {
	clock clock.Clock
	gap   time.Duration
}

func (l rateLimiter) Wait(ctx context.Context) error { return l.clock.Sleep(ctx, l.gap) }

func ExampleGate_limiter() {
	fake := clock.NewFake()
	limiter := rateLimiter{fake, 100 * time.Millisecond}

	limited := retry.Gate(func(ctx context.Context, _ attempt.Info) (context.Context, func(attempt.Info), error) {
		return nil, nil, limiter.Wait(ctx)
	})

	fmt.Println(retry.Do(context.Background(), busyTwice(), quick(), limited), fake.Sleeps())
	// Output: <nil> [100ms 100ms 100ms]
}

// A slot is held during an attempt, and not during a wait.
func ExampleGate_semaphore() {
	slots := make(chan struct{}, 10)
	bounded := retry.Gate(func(ctx context.Context, _ attempt.Info) (context.Context, func(attempt.Info), error) {
		select {
		case slots <- struct{}{}:
			return nil, func(attempt.Info) { <-slots }, nil
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	})

	show := func(context.Context, attempt.Info) { fmt.Print(len(slots), " ") }
	fmt.Println(retry.Do(context.Background(), busyTwice(), quick(), bounded, retry.Hooks{BeforeAttempt: show, OnRetry: show}))
	// Output: 1 0 1 0 1 <nil>
}

// Three layers of six attempts make 6 requests, not 216.
func ExampleUnlessNested() {
	ctx, requests := context.Background(), 0
	send := func(context.Context) error { requests++; return errBusy }

	policy := retry.MustNew(quick(), retry.UnlessNested())
	client := func(ctx context.Context) error { return retry.Do(ctx, send, policy) }
	service := func(ctx context.Context) error { return retry.Do(ctx, client, policy) }
	err := retry.Do(ctx, service, policy)
	fmt.Println(requests, err)
	// Output: 6 gave up after 6 attempts: busy
}

func ExampleInContext() {
	_ = retry.Do(context.Background(), func(ctx context.Context) error {
		a, _ := attempt.FromContext(ctx)
		fmt.Println("attempt", a.Number)
		return errBusy
	}, stop.After(2), retry.InContext())
	// Output:
	// attempt 1
	// attempt 2
}
