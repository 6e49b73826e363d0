package retry

import (
	"context"

	"github.com/retrying/retrying/internal/nested"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// decorate returns fn inside the retry loop. Where the result is called on the
// spot, it is not allocated.
func (r *runner[T]) decorate(fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		if !r.skipsSetup || ctx == nil || ctx.Err() != nil {
			return r.run(ctx, fn)
		}
		// An optimisation: setting up a Call costs more than the rest of a
		// success, so a plain policy's first attempt goes without one.
		value, err := fn(ctx)
		if err == nil {
			return value, nil
		}
		return r.runAfterFailure(ctx, fn, value, err)
	}
}

// callNow makes one call under options that have not been checked.
func callNow[T any](ctx context.Context, fn func(context.Context) (T, error), hasFunc bool, opts []Option) (value T, err error) {
	// The same optimisation as in decorate. If the first attempt succeeds, no policy is built.
	early := hasFunc && ctx != nil && arePlain(opts) && ctx.Err() == nil
	if early {
		if value, err = fn(ctx); err == nil {
			return value, nil
		}
	}
	var r runner[T]
	p, borrowed, invalid := borrow(opts)
	r.bind(p, invalid, hasFunc)
	if early {
		value, err = r.runAfterFailure(ctx, fn, value, err)
	} else {
		value, err = r.decorate(fn)(ctx)
	}
	borrowed.giveBack()
	return value, err
}

// arePlain reports whether the options are known to be valid, and to have no effect until
// an attempt has failed.
func arePlain(opts []Option) bool {
	for _, opt := range opts {
		plain := false
		switch o := opt.(type) {
		case *Policy:
			plain = o.valid() && !o.needsFullLoop
		case stop.Condition:
			plain = spec.IsPlain(o)
		case wait.Strategy:
			plain = spec.IsPlain(o)
		}
		if !plain {
			return false
		}
	}
	return true
}

// run makes a whole call.
func (r *runner[T]) run(ctx context.Context, fn func(context.Context) (T, error)) (none T, _ error) {
	if r.err != nil {
		nested.Fail(ctx)
		return none, r.err
	}
	if ctx == nil {
		return none, r.policy.invalid(nilContext)
	}
	var c Call
	c.init(ctx, r.policy)
	c.polling = r.polling
	return r.loop(&c, fn, none)
}

// runAfterFailure makes the rest of a call whose first attempt returned value and err.
func (r *runner[T]) runAfterFailure(ctx context.Context, fn func(context.Context) (T, error), value T, err error) (T, error) {
	var c Call
	c.init(ctx, r.policy)
	c.begin()
	r.report(&c, value, err)
	return r.loop(&c, fn, value)
}

// loop steps c to its end. It returns the value of the last attempt, which is
// the one given if it makes none.
func (r *runner[T]) loop(c *Call, fn func(context.Context) (T, error), value T) (T, error) {
	defer c.Abandon() // after a panic
	for c.Next() {
		var err error
		value, err = fn(c.Context())
		r.report(c, value, err)
	}
	return value, c.Err()
}

// report ends an attempt as [Call.Decide] does. It keeps the result off the heap
// unless something will look at it.
func (r *runner[T]) report(c *Call, value T, err error) {
	c.record(err)
	if err == nil && r.rejects != nil && r.rejects(value) {
		var result any
		if c.readsClock { // no other call hands an attempt.Info to the user's code
			result = value
		}
		c.reject(result)
	}
	c.conclude(nil)
}
