package retry

import "context"

// decorate returns fn inside the retry loop. Where the result is called on the
// spot, it is not allocated.
func (j *job[T]) decorate(fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		if !j.direct || ctx == nil || ctx.Err() != nil {
			return j.run(ctx, fn)
		}
		// An optimisation: setting up a Call costs more than the rest of a
		// success, so a plain policy's first attempt goes without one.
		value, err := fn(ctx)
		if err == nil {
			return value, nil
		}
		return j.resume(ctx, fn, value, err)
	}
}

// run makes a whole call.
func (j *job[T]) run(ctx context.Context, fn func(context.Context) (T, error)) (none T, _ error) {
	if j.err != nil {
		return none, j.err
	}
	if ctx == nil {
		return none, j.policy.invalid(nilContext)
	}
	var c Call
	c.init(ctx, j.policy)
	c.polling = j.polling
	return j.loop(&c, fn, none)
}

// resume makes the rest of a call whose first attempt returned value and err.
func (j *job[T]) resume(ctx context.Context, fn func(context.Context) (T, error), value T, err error) (T, error) {
	var c Call
	c.init(ctx, j.policy)
	c.begin()
	j.report(&c, value, err)
	return j.loop(&c, fn, value)
}

// loop steps c to its end. It returns the value of the last attempt, which is
// the one given if it makes none.
func (j *job[T]) loop(c *Call, fn func(context.Context) (T, error), value T) (T, error) {
	defer c.Abandon() // after a panic
	for c.Next() {
		var err error
		value, err = fn(c.Context())
		j.report(c, value, err)
	}
	return value, c.Err()
}

// report is [Call.Decide] for a result of type T, which it keeps off the heap
// unless something will look at it.
func (j *job[T]) report(c *Call, value T, err error) {
	c.record(err)
	if err == nil && j.rejects != nil && j.rejects(value) {
		var result any
		if c.timed { // no other call hands an attempt.Info to the user's code
			result = value
		}
		c.reject(result)
	}
	c.conclude(nil)
}
