package bench

import (
	"context"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/traffic"
	"github.com/retrying/retrying/retry"
)

// tickingContext lets a microsecond pass each time that the AWS limiter sleeps. That limiter can ask for a sleep of 0 ns
// in a loop, which ends on a real clock and never on a virtual one.
type tickingContext struct{ context.Context }

func (c tickingContext) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return c.Context.Done()
}

// adaptive is the rate limiter of the SDK's adaptive mode, in front of each attempt of retry.Standard. It is told
// of the same marked errors. The SDK's own retry quota and backoff are left out.
func adaptive() []retry.Option {
	mode := awsretry.NewAdaptiveMode(func(o *awsretry.AdaptiveModeOptions) {
		o.Throttles = []awsretry.IsErrorThrottle{awsretry.IsErrorThrottleFunc(func(err error) aws.Ternary {
			marked, _ := traffic.Read(err)
			return aws.BoolTernary(marked)
		})}
	})
	return []retry.Option{retry.Gate(func(ctx context.Context, _ attempt.Info) (context.Context, func(attempt.Info), error) {
		release, err := mode.GetAttemptToken(tickingContext{ctx})
		return nil, func(a attempt.Info) { _ = release(a.Err) }, err
	})}
}

// shedding is failsafe-go's retry policy, set to the schedule of retry.Standard, around its adaptive throttler at
// its defaults, which counts marked errors. Its rejections draw from an unseeded source.
func shedding(timeout time.Duration, random func() float64) traffic.Client {
	var jitterLock sync.Mutex
	retries := retrypolicy.NewBuilder[any]().WithMaxAttempts(6).
		AbortIf(func(_ any, err error) bool { _, after := traffic.Read(err); return after > 2*time.Minute }).
		WithDelayFunc(func(e failsafe.ExecutionAttempt[any]) time.Duration {
			jitterLock.Lock()
			defer jitterLock.Unlock()
			_, after := traffic.Read(e.LastError())
			return max(after, time.Duration(random()*float64(time.Second<<(e.Attempts()-1))))
		}).Build()
	throttler := adaptivethrottler.NewBuilder[any]().
		HandleIf(func(_ any, err error) bool { marked, _ := traffic.Read(err); return marked }).Build()
	return func(ctx context.Context, fn func(context.Context) error) error {
		return failsafe.With[any](retries, throttler).WithContext(ctx).Run(func() error {
			if timeout == 0 {
				return fn(ctx)
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return fn(ctx)
		})
	}
}

var seeds = flag.Uint64("seeds", 0, "compare the throttles on all situations, under this many seeds")

// TestThrottles compares the throttle with its peers. Without -seeds, it only checks that each runs.
func TestThrottles(t *testing.T) {
	contenders := []traffic.Contender{
		traffic.Default,
		traffic.Strict,
		traffic.Standard("aws-sdk-go-v2", adaptive),
		{Name: "failsafe-go", New: shedding},
	}
	if *seeds > 0 {
		traffic.Compare(t, 1, *seeds, contenders...)
	}
	healthy := traffic.Situation{Flows: []traffic.Flow{traffic.Job(100, 4)}, Server: func(*traffic.World) traffic.Server {
		return func(*traffic.Call) (time.Duration, error) { return time.Millisecond, nil }
	}}
	for _, who := range contenders {
		if got := traffic.Run(t, healthy, who, 1); got.Lost != 0 || got.Attempts != 100 {
			t.Errorf("%s, with a healthy dependency: %v", who.Name, got)
		}
	}
}
