package bench

import (
	"context"
	"errors"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

const attempts = 5

var errFlaky = errors.New("flaky")

// work fails a number of times, succeeds, and starts over. Each library gets
// the method with the signature it asks for, so that none pays for an adapter.
type work struct {
	failures, failed int
	err              error
}

func (w *work) run() error {
	if w.failed < w.failures {
		w.failed++
		return w.err
	}
	w.failed = 0
	return nil
}

func (w *work) runCtx(context.Context) error          { return w.run() }
func (w *work) runCounted(context.Context, int) error { return w.run() }
func (w *work) get() (int, error)                     { return 1, w.run() }
func (w *work) getCtx(context.Context) (int, error)   { return 1, w.run() }

// A library builds, once, whatever it can reuse, and returns a function that
// makes one call of up to five attempts, delay apart, that ctx can cancel.
type library struct {
	name  string
	build func(ctx context.Context, w *work, delay time.Duration) func() error
}

func options(delay time.Duration) []retry.Option {
	if delay == 0 {
		return []retry.Option{stop.After(attempts)}
	}
	return []retry.Option{stop.After(attempts), wait.Fixed(delay)}
}

var libraries = []library{
	{"retrying", func(ctx context.Context, w *work, delay time.Duration) func() error {
		call := retry.WrapContext(w.getCtx, options(delay)...)
		return func() error { _, err := call(ctx); return err }
	}},
	{"retrying.Get", func(ctx context.Context, w *work, delay time.Duration) func() error {
		policy, fn := retry.MustNew(options(delay)...), w.getCtx
		return func() error { _, err := retry.Get(ctx, fn, policy); return err }
	}},
	{"eapache", func(ctx context.Context, w *work, delay time.Duration) func() error {
		r, fn := retrier.New(retrier.ConstantBackoff(attempts-1, delay), nil), w.runCtx
		return func() error { return r.RunCtx(ctx, fn) }
	}},
	{"eapache.RunFn", func(ctx context.Context, w *work, delay time.Duration) func() error {
		r, fn := retrier.New(retrier.ConstantBackoff(attempts-1, delay), nil), w.runCounted
		return func() error { return r.RunFn(ctx, fn) }
	}},
	{"avast", func(ctx context.Context, w *work, delay time.Duration) func() error {
		r, fn := avast.NewWithData[int](avast.Context(ctx), avast.Attempts(attempts),
			avast.Delay(delay), avast.DelayType(avast.FixedDelay), avast.LastErrorOnly(true)), w.get
		return func() error { _, err := r.Do(fn); return err }
	}},
	{"cenkalti", func(ctx context.Context, w *work, delay time.Duration) func() error {
		opts, fn := []backoff.RetryOption{
			backoff.WithBackOff(backoff.NewConstantBackOff(delay)), backoff.WithMaxTries(attempts), backoff.WithMaxElapsedTime(0),
		}, w.get
		return func() error { _, err := backoff.Retry(ctx, fn, opts...); return err }
	}},
	{"sethvargo", func(ctx context.Context, w *work, delay time.Duration) func() error {
		w.err = sethvargo.RetryableError(w.err)
		schedule, fn := sethvargo.WithMaxRetries(attempts-1, func(uint64) (time.Duration, bool) { return delay, false }), w.getCtx
		return func() error {
			_, err := sethvargo.DoValue(ctx, schedule, fn)
			return err
		}
	}},
	{"failsafe", func(ctx context.Context, w *work, delay time.Duration) func() error {
		policy := retrypolicy.NewBuilder[int]().WithMaxAttempts(attempts).WithDelay(delay).Build()
		executor, fn := failsafe.With(policy).WithContext(ctx), w.get
		return func() error { _, err := executor.Get(fn); return err }
	}},
	{"for", func(ctx context.Context, w *work, delay time.Duration) func() error {
		fn := w.getCtx
		return func() error { return forLoop(ctx, fn, delay) }
	}},
}

// forLoop is the floor: what one would write without a library.
func forLoop(ctx context.Context, fn func(context.Context) (int, error), delay time.Duration) error {
	for n := 1; ctx.Err() == nil; n++ {
		if _, err := fn(ctx); err == nil || n == attempts {
			return err
		}
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}
