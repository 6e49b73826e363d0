package retry

import (
	"context"

	"github.com/retrying/retrying/internal/nested"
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
