package retry

import "context"

// loop returns fn inside the retry loop. Every decorator, and the HTTP
// transport, runs this one. It is a closure so that WrapContext can hand it out
// as it is; where it is called on the spot, it is not allocated.
func (j *job[T]) loop(fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (value T, err error) {
		if j.err != nil || ctx == nil {
			return value, j.unusable()
		}

		// Setting up the state costs as much as the rest of a successful call.
		// So if the policy has nothing to do before the first attempt and no say
		// in its success, that attempt goes first, and the loop takes up its error.
		if !j.supervised && ctx.Err() == nil {
			if value, err = fn(ctx); err == nil {
				return value, nil
			}
		}

		var c call
		c.policy, c.ctx, c.driver = j.policy, ctx, j.driver
		for ; ; err = nil {
			if err != nil {
				c.begin()
				c.judge(err)
			} else if refusal := j.attempt(&c, fn, &value); refusal != nil {
				return value, c.end(refusal)
			}
			if !c.retryable {
				return value, c.end(c.notRetryable())
			}
			if ending := c.schedule(); ending != nil {
				return value, c.end(ending)
			}
			if failure := c.policy.clock.Sleep(ctx, c.wait); failure != nil {
				return value, c.end(c.sleepFailed(failure))
			}
			c.countWait()
		}
	}
}
