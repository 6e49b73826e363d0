package retry_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// A watch starts its count over once a message has arrived.
func ExampleProgress() {
	ctx, policy, connections := context.Background(), quick(), 0
	watch := func(_ context.Context, handle func(string)) error {
		connections++
		if connections <= 20 {
			handle("event")
		}
		return io.ErrUnexpectedEOF
	}

	err := retry.Do(ctx, func(ctx context.Context) error {
		received := false
		err := watch(ctx, func(string) { received = true })
		if received {
			return retry.Progress(err)
		}
		return err
	}, policy)

	fmt.Println(err)
	// Output: gave up after 25 attempts: unexpected EOF
}

func ExamplePoll() {
	ctx, fake, states := context.Background(), clock.NewFake(), []string{"queued", "running", "done"}
	jobState := func(context.Context) (string, error) { return states[len(fake.Sleeps())], nil }

	err := retry.Poll(ctx, func(ctx context.Context) (bool, error) {
		state, err := jobState(ctx)
		return state == "done", err
	}, wait.Fixed(2*time.Second), stop.Within(time.Minute), retry.WithClock(fake))

	fmt.Println(err, fake.Sleeps())
	// Output: <nil> [2s 2s]
}

// A queue counts the deliveries, and the policy says when the next is due.
func ExamplePolicy_Delay() {
	policy := retry.MustNew(stop.After(3), wait.Exponential(time.Minute, time.Hour))
	requeue := func(delay time.Duration) { fmt.Println("again in", delay) }
	deadLetter := func(err error) { fmt.Println("dead letter:", err) }

	firstTried := time.Now()
	for deliveries, err := 1, errBusy; deliveries <= 3; deliveries++ {
		failure := attempt.Info{Number: deliveries, Elapsed: time.Since(firstTried), Err: err}
		if delay, again := policy.Delay(failure); again {
			requeue(delay)
		} else {
			deadLetter(err)
		}
	}
	// Output:
	// again in 1m0s
	// again in 2m0s
	// dead letter: busy
}

// Each mirror has a breaker, so one that is down is soon passed over at no cost.
func Example_failover() {
	ctx, policy := context.Background(), retry.MustNew(quick(), stop.After(2))
	mirrors := []struct {
		get     func(context.Context) (string, error)
		breaker *breaker.Breaker
	}{
		{func(context.Context) (string, error) { fmt.Print("down, "); return "", errBusy }, breaker.New(breaker.Settings{Failures: 2})},
		{func(context.Context) (string, error) { return "data", nil }, breaker.New(breaker.Settings{})},
	}

	fetch := func() (data string, err error) {
		for _, m := range mirrors {
			if data, err = retry.Get(ctx, m.get, policy, m.breaker); err == nil {
				break
			}
		}
		return data, err
	}

	fmt.Println(fetch())
	fmt.Println(fetch())
	// Output:
	// down, down, data <nil>
	// data <nil>
}

// Only the items that failed are sent again.
func Example_batch() {
	ctx, policy, pending := context.Background(), quick(), []string{"a", "b", "c"}
	send := func(_ context.Context, items []string) (failed []string, err error) {
		fmt.Println("sending", items)
		return items[1:], nil
	}

	left, err := retry.Get(ctx, func(ctx context.Context) ([]string, error) {
		failed, err := send(ctx, pending)
		if err == nil {
			pending = failed
		}
		return pending, err
	}, policy, predicate.Not(predicate.Empty()))

	fmt.Println(left, err)
	// Output:
	// sending [a b c]
	// sending [b c]
	// sending [c]
	// [] <nil>
}

// The cached value stands in when the call gives up, and not when it is refused outright.
func Example_fallback() {
	ctx, policy, cached := context.Background(), quick(), 42
	load := func(context.Context) (int, error) { return 0, errBusy }

	price, err := retry.Get(ctx, load, policy)
	if errors.As(err, new(*retry.Error)) && ctx.Err() == nil {
		price, err = cached, nil
	}

	fmt.Println(price, err)
	// Output: 42 <nil>
}

// A policy is immutable, so to change it is to swap a pointer.
func Example_changePolicy() {
	var current atomic.Pointer[retry.Policy]
	reload := func(text string) error {
		settings, err := config.Parse(text)
		if err != nil {
			return err // and the policy stays as it was
		}
		layer, _ := settings.Layer() // what Parse accepts is valid
		current.Store(retry.MustNew(quick(), layer))
		return nil
	}

	for _, text := range []string{"attempts=2", "attempts=none", "attempts=4"} {
		refused := reload(text) != nil
		fmt.Println(refused, retry.Do(context.Background(), func(context.Context) error { return errBusy }, current.Load()))
	}
	// Output:
	// false gave up after 2 attempts: busy
	// true gave up after 2 attempts: busy
	// false gave up after 4 attempts: busy
}

// A limit from elsewhere, in which 0 means none.
func Example_zeroMeansNoLimit() {
	for _, limits := range []struct {
		attempts int
		elapsed  time.Duration
	}{{3, 0}, {0, 5 * time.Second}} {
		policy := retry.MustNew(
			stop.After(cmp.Or(limits.attempts, math.MaxInt)),
			stop.Within(cmp.Or(limits.elapsed, wait.NoLimit)),
			wait.Fixed(time.Second),
		)

		fmt.Println(retry.Do(context.Background(), func(context.Context) error { return errBusy }, policy, retry.WithClock(clock.NewFake())))
	}
	// Output:
	// gave up after 3 attempts: busy
	// gave up after 5 attempts: busy
}
