package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// The functions of docs/migrating.md. They run beside their libraries in port_test.go.

func limits(attempts int, elapsed time.Duration) stop.Condition { // 0 or less is no limit
	return stop.Any(stop.After(cmp.Or(max(attempts, 0), math.MaxInt)), stop.Within(cmp.Or(max(elapsed, 0), wait.NoLimit)))
}

func growing(first, limit time.Duration, factor float64) wait.Strategy {
	return wait.ExponentialBy(max(min(first, limit), 0), max(limit, 0), factor)
}

func fromCenkalti(initial, maxInterval, maxElapsed time.Duration, multiplier, randomization float64, maxTries int) *retry.Policy {
	if maxInterval <= 0 || multiplier < 1 {
		maxInterval, multiplier = initial, 1
	}
	waits := wait.Max(growing(initial, maxInterval, multiplier), wait.Sequence(max(initial, 0), 0))
	return retry.MustNew(wait.JitterBy(waits, min(math.Abs(randomization), 1)), limits(maxTries, maxElapsed), retry.BareErrors)
}

func fromAvast(attempts uint, delay, maxDelay, maxJitter time.Duration) *retry.Policy {
	waits := wait.Jitter(growing(delay, wait.NoLimit, 2), max(maxJitter, 0))
	if maxDelay > 0 {
		waits = wait.Min(waits, wait.Fixed(maxDelay))
	}
	return retry.MustNew(waits, limits(int(attempts), 0), retry.BareErrors)
}

func fromSethvargo(base, cappedAt time.Duration, jitterPercent, maxRetries uint64) *retry.Policy {
	waits := wait.JitterBy(growing(base, cappedAt, 2), min(float64(jitterPercent)/100, 1))
	return retry.MustNew(waits, limits(int(maxRetries+1), 0), predicate.None(), retry.BareErrors)
}

func fromRetryablehttp(retryMax int, waitMin, waitMax time.Duration) *retryhttp.Transport {
	statuses := []int{429, 500}
	for code := 502; code <= 599; code++ {
		statuses = append(statuses, code)
	}
	return &retryhttp.Transport{
		Statuses:   statuses,
		Replayable: func(*http.Request) bool { return true }, // it repeats a POST too
		Options:    []retry.Option{growing(waitMin, waitMax, 2), limits(max(retryMax, 0)+1, 0), retry.MaxHint(wait.NoLimit)},
		GiveUp: func(last *http.Response, err error) (*http.Response, error) {
			if last != nil {
				last.Body.Close()
			}
			return nil, err
		},
	}
}

type viaClient struct{ *http.Client }

func (c viaClient) RoundTrip(r *http.Request) (*http.Response, error) { return c.Do(r) }

func keepClient(transport *retryhttp.Transport, httpClient *http.Client, logger *log.Logger) {
	transport.Base = viaClient{httpClient}
	transport.Prepare = func(r *http.Request) error { logger.Println(r.Method, r.URL.Redacted()); return nil }
}

func bridge(err error) error {
	if permanent := new(backoff.PermanentError); errors.As(err, &permanent) {
		return retry.Permanent(permanent.Err)
	}
	return err
}

func atLeastOnce(ctx context.Context, work func(context.Context) error, policy *retry.Policy) error {
	if ctx.Err() != nil {
		return work(ctx)
	}
	return retry.Do(ctx, work, policy)
}

func endless(ctx context.Context, work func(context.Context) error, waits wait.Strategy) error {
	again := retry.Progress(errors.New("succeeded")) // the waits start over
	err := retry.Do(ctx, func(ctx context.Context) error { return cmp.Or(work(ctx), again) }, waits, retry.UntilDeadline())
	return err
}

func ticking(waits wait.Strategy) wait.Strategy {
	ticker := wait.Func(func(a attempt.Info) time.Duration { return waits.Delay(a) - a.Took })
	return ticker
}

func Example_nextBackOff() {
	policy, n, start, err := fromCenkalti(time.Second, time.Minute, 0, 2, 0, 0), 3, time.Now(), errFlaky
	next, ok := policy.Delay(attempt.Info{Number: n, Err: err, Elapsed: time.Since(start)})
	fmt.Println(next, ok)
	// Output: 4s true
}
