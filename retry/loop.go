package retry

import "context"

// run is the loop. Every decorator, and the HTTP transport, ends up here.
func (j *job[T]) run(ctx context.Context, fn func(context.Context) (T, error)) (value T, err error) {
	if j.err != nil || ctx == nil {
		return value, j.unusable()
	}
	var c call
	c.policy, c.ctx, c.driver = j.policy, ctx, j.driver
	for {
		// May an attempt start?
		if ctx.Err() != nil {
			return value, c.end(c.interrupted())
		}

		// Make it, and judge it.
		if j.supervised {
			if refusal := j.supervise(&c, fn, &value); refusal != nil {
				return value, c.end(refusal)
			}
		} else if value, err = fn(ctx); err != nil {
			c.begin()
			c.judge(err)
		} else {
			return value, nil // nothing in the policy could reject it, or wants to hear of it
		}
		if !c.retryable {
			return value, c.end(c.notRetryable())
		}

		// May another follow, and when?
		if ending := c.schedule(); ending != nil {
			return value, c.end(ending)
		}

		// Wait for it.
		if failure := c.policy.clock.Sleep(ctx, c.wait); failure != nil {
			return value, c.end(c.sleepFailed(failure))
		}
		c.countWait()
	}
}
