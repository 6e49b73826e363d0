package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

type inventory struct{ lookups int }

func (inv *inventory) Stock(_ context.Context, item string) (int, error) {
	inv.lookups++
	if inv.lookups < 3 {
		return 0, errors.New("busy")
	}
	return len(item), nil
}

// A method value that takes an argument is decorated like any function.
func ExampleWrapArg() {
	inv := new(inventory)
	stock := retry.WrapArg(inv.Stock, retry.Standard(), retry.WithClock(clock.NewFake()))
	fmt.Println(stock(context.Background(), "bolt"))
	// Output: 4 <nil>
}

// One policy serves functions of any result type.
func ExamplePolicy() {
	ctx := context.Background()
	storage := retry.MustNew(stop.After(4), wait.Fixed(time.Second), predicate.Transient())

	count, _ := retry.Get(ctx, func(context.Context) (int, error) { return 2, nil }, storage)
	names, _ := retry.Get(ctx, func(context.Context) ([]string, error) { return []string{"a", "b"}, nil }, storage)
	err := retry.Do(ctx, func(context.Context) error { return errors.New("not found") }, storage)
	fmt.Println(count, names, err)
	// Output: 2 [a b] not found
}

func ExamplePolicy_layers() {
	patient := retry.MustNew(retry.Standard(), stop.After(10), wait.Fixed(time.Second))
	fmt.Println(patient)
	// Output: retry.New(stop.After(10), wait.Fixed(1s), retry.MaxHint(2m0s))
}

// A library lays its user's options over its default policy.
func ExamplePolicy_libraryDefaults() {
	defaults := retry.MustNew(stop.After(3), wait.Fixed(time.Second))
	newPolicy := func(userOptions ...retry.Option) (*retry.Policy, error) {
		overrides, err := retry.New(userOptions...)
		if err != nil {
			return nil, err
		}
		return retry.New(defaults, overrides)
	}

	fmt.Println(newPolicy(stop.After(10)))
	fmt.Println(retry.New(stop.After(3), stop.After(10))) // in one list, both apply
	// Output:
	// retry.New(stop.After(10), wait.Fixed(1s)) <nil>
	// retry.New(stop.After(3), stop.After(10)) <nil>
}

func ExampleErrTimeLimit() {
	down := func(context.Context) error { return errors.New("busy") }
	policy := retry.MustNew(stop.After(10), stop.Within(time.Minute), wait.Fixed(25*time.Second), retry.WithClock(clock.NewFake()))

	err := retry.Do(context.Background(), down, policy)
	switch {
	case errors.Is(err, retry.ErrTimeLimit):
		fmt.Println("out of time")
	case errors.Is(err, retry.ErrExhausted):
		fmt.Println("out of attempts")
	}
	// Output: out of time
}

func Example_customStopAndWait() {
	squares := wait.Func(func(a attempt.Info) time.Duration {
		return time.Duration(a.Number*a.Number) * time.Second
	})
	tooLong := stop.Func(func(a attempt.Info) bool { return a.Wait > 20*time.Second })

	fake := clock.NewFake()
	down := func(context.Context) error { return errors.New("busy") }
	err := retry.Do(context.Background(), down, squares, tooLong, retry.WithClock(fake))
	fmt.Println(err, fake.Sleeps())
	// Output: gave up after 5 attempts: busy [1s 4s 9s 16s]
}

// A connection that stayed up starts over with the shortest wait and all of its
// attempts. Only three quick failures in a row end the call.
func ExampleResetAfter() {
	fake := clock.NewFake()
	uptimes := []time.Duration{0, 0, 24 * time.Hour, 0, 0}
	serve := func(context.Context) error {
		fake.Advance(uptimes[0])
		uptimes = uptimes[1:]
		return errors.New("connection lost")
	}

	err := retry.Do(context.Background(), serve,
		stop.After(3), wait.Exponential(time.Second, time.Minute), retry.ResetAfter(time.Minute), retry.WithClock(fake))
	fmt.Println(err, fake.Sleeps())
	// Output: gave up after 5 attempts: connection lost [1s 2s 1s 2s]
}

// A fake clock tests the exact waits of a five-minute schedule, and takes no real time.
func ExampleWithClock() {
	policy := retry.MustNew(stop.Within(5*time.Minute), wait.Exponential(5*time.Second, time.Minute))

	fake := clock.NewFake()
	down := func(context.Context) error { return errors.New("busy") }
	err := retry.Do(context.Background(), down, policy, retry.WithClock(fake))
	fmt.Println(fake.Sleeps())
	fmt.Println(err)
	// Output:
	// [5s 10s 20s 40s 1m0s 1m0s 1m0s]
	// gave up after 8 attempts: busy
}

func ExampleError() {
	errBusy := errors.New("busy")
	save := func(context.Context) error { return errBusy }
	err := retry.Do(context.Background(), save,
		retry.Name("save order"), stop.After(5), wait.Fixed(time.Second), retry.WithClock(clock.NewFake()))

	fmt.Println(err)
	fmt.Println(errors.Is(err, retry.ErrExhausted), errors.Is(err, errBusy))
	var gaveUp *retry.Error
	if errors.As(err, &gaveUp) {
		fmt.Println(gaveUp.Attempts, gaveUp.Waited)
	}
	// Output:
	// save order: gave up after 5 attempts: busy
	// true true
	// 5 4s
}

// The function can ask for a longer wait, and can end the retries.
func ExamplePermanent() {
	fake := clock.NewFake()
	replies := []error{retry.Later(errors.New("busy"), 30*time.Second), retry.Permanent(errors.New("not found"))}
	err := retry.Do(context.Background(), func(context.Context) error {
		reply := replies[0]
		replies = replies[1:]
		return reply
	}, retry.Standard(), retry.WithClock(fake))
	fmt.Println(err, fake.Sleeps())
	// Output: not found [30s]
}

func ExampleCheck() {
	fmt.Println(retry.Check[int](retry.Standard(), predicate.Equal("pending")))
	// Output: invalid retry policy: predicate.Equal("pending") cannot apply to a result of type int: the string value "pending" does not fit; use a value of type int
}

func ExampleHooks() {
	report := retry.Hooks{OnRetry: func(_ context.Context, a attempt.Info) {
		fmt.Printf("attempt %d: %v; waiting %v\n", a.Number, a.Err, a.Wait)
	}}
	down := func(context.Context) error { return errors.New("busy") }
	fmt.Println(retry.Do(context.Background(), down, stop.After(3), wait.Fixed(time.Second), report, retry.WithClock(clock.NewFake())))
	// Output:
	// attempt 1: busy; waiting 1s
	// attempt 2: busy; waiting 1s
	// gave up after 3 attempts: busy
}

// A manual clock lets a test act in the middle of a wait.
func ExampleWithClock_manual() {
	manual := clock.NewManual()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() {
		down := func(context.Context) error { return errors.New("busy") }
		done <- retry.Do(ctx, down, stop.After(5), wait.Fixed(time.Minute), retry.WithClock(manual))
	}()

	_ = manual.BlockUntil(ctx, 1) // the call is in its first wait
	manual.Advance(time.Minute)
	_ = manual.BlockUntil(ctx, 1) // and now in its second
	cancel()
	fmt.Println(<-done)
	// Output: gave up after 2 attempts (context canceled): busy
}

// The README shows this test.
func TestSaveBacksOff(t *testing.T) {
	policy := retry.MustNew(stop.After(4), wait.Exponential(time.Second, time.Minute))
	save := func(context.Context) error { return errors.New("connection refused") }

	fake := clock.NewFake()
	err := retry.Do(t.Context(), save, policy, retry.WithClock(fake))
	if got := fmt.Sprint(fake.Sleeps()); err == nil || got != "[1s 2s 4s]" {
		t.Errorf("waits %s, error %v", got, err)
	}
}

// The documentation shows this test as the way to test a context deadline.
func TestGivesUpBeforeTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()

		down := func(context.Context) error { return errors.New("busy") }
		err := retry.Do(ctx, down, stop.After(10), wait.Fixed(25*time.Second))

		if took := time.Since(start); took != 50*time.Second || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

// An orderClient stands for code whose policy a test cannot reach.
type orderClient struct {
	Save func(context.Context) (int, error)
}

func newOrderClient(send func(context.Context) (int, error)) *orderClient {
	return &orderClient{retry.WrapContext(send, stop.After(4), wait.Exponential(time.Second, time.Minute))}
}

func TestPolicyInsideAConstructor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		start := time.Now()
		client := newOrderClient(func(context.Context) (int, error) { // make it inside the bubble
			at = append(at, time.Since(start))
			return 0, errors.New("busy")
		})

		if _, err := client.Save(t.Context()); err == nil || fmt.Sprint(at) != "[0s 1s 3s 7s]" {
			t.Errorf("attempts at %v: %v", at, err)
		}
	})
}
