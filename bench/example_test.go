package bench

import (
	"fmt"
	"time"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// The fixed policies of docs/migrating.md.

func kubernetesPolicy() *retry.Policy {
	return retry.MustNew( // for retry.DefaultRetry
		wait.Random(10*time.Millisecond, 11*time.Millisecond),
		stop.After(5),
		retry.BareErrors,
	)
}

func dskitPolicy() *retry.Policy {
	return retry.MustNew( // for the defaults of its flags
		wait.EqualJitter(wait.Exponential(200*time.Millisecond, 10*time.Second)),
		stop.After(10),
	)
}

func jpilloraPolicy() *retry.Policy {
	return retry.MustNew(wait.Exponential(100*time.Millisecond, 10*time.Second))
}

// This prints the least and the greatest of the first, the third and the ninth wait.
func Example_portedWaits() {
	defaultBackoff := retry.MustNew(stop.After(4), wait.JitterBy(wait.ExponentialBy(10500*time.Microsecond, wait.NoLimit, 5), 1.0/21))
	for _, policy := range []*retry.Policy{kubernetesPolicy(), defaultBackoff, dskitPolicy(), jpilloraPolicy()} {
		var ranges []string
		for _, n := range []int{1, 3, 9} {
			if least, most, ok := waitRange(policy, n); ok {
				ranges = append(ranges, fmt.Sprint(least, "-", most))
			}
		}
		fmt.Println(ranges)
	}
	// Output:
	// [10ms-11ms 10ms-11ms]
	// [10ms-11ms 250ms-275ms]
	// [100ms-200ms 400ms-800ms 5s-10s]
	// [100ms-100ms 400ms-400ms 10s-10s]
}
