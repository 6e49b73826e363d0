package bench

import (
	"context"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	avast "github.com/avast/retry-go/v5"
	backoff4 "github.com/cenkalti/backoff/v4"
	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-retryablehttp"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/retry"
)

// waitRange returns the least and the greatest wait after attempt n.
func waitRange(policy *retry.Policy, n int) (least, most time.Duration, ok bool) {
	draw := func(r float64) (time.Duration, bool) {
		return policy.Delay(attempt.Info{Number: n, Retryable: true, Rand: func() float64 { return r }})
	}
	least, ok = draw(0)
	most, _ = draw(1)
	return least, most, ok
}

// A script is how each attempt ends: 'f' fails, 'p' fails for good, and '.' succeeds.
// The last repeats.
type script string

// A port runs one call, by a library or by the policy that stands for it.
type port func(next func() byte) error

// play returns the waits of one call, and whether it succeeded.
func (s script) play(t *testing.T, call port) (waits []time.Duration, ok bool) {
	synctest.Test(t, func(*testing.T) {
		calls, last := 0, time.Now()
		ok = call(func() byte {
			if calls++; calls > 1 {
				waits, last = append(waits, time.Since(last)), time.Now()
			}
			return s[min(calls, len(s))-1]
		}) == nil
	})
	return waits, ok
}

// marking turns the steps of a script into errors, with a library's marks.
func marking(next func() byte, passing, lasting error) func() error {
	return func() error { return map[byte]error{'f': passing, 'p': lasting}[next()] }
}

func ours(policy *retry.Policy, passing, lasting error) port {
	return func(next func() byte) error {
		return retry.Do(context.Background(), func(context.Context) error { return marking(next, passing, lasting)() }, policy)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// posting sends a POST through the transport that wrap makes.
func posting(wrap func(base http.RoundTripper) http.RoundTripper) port {
	return func(next func() byte) error {
		req, _ := http.NewRequest(http.MethodPost, "http://localhost", strings.NewReader("pay"))
		resp, err := wrap(roundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: map[byte]int{'f': 507, 'p': 501, '.': 200}[next()], Body: http.NoBody}, nil
		})).RoundTrip(req)
		if err == nil && resp.StatusCode != http.StatusOK {
			return errFlaky
		}
		return err
	}
}

func TestPastedPolicyBehavesAsItsLibrary(t *testing.T) {
	ctx, permanent := context.Background(), retry.Permanent(errFlaky)
	for name, pair := range map[string][2]port{
		"cenkalti v4": {ours(cenkaltiPolicy(), errFlaky, permanent), func(next func() byte) error {
			return backoff4.Retry(marking(next, errFlaky, backoff4.Permanent(errFlaky)), backoff4.NewExponentialBackOff())
		}},
		"cenkalti v5": {ours(cenkaltiPolicy(), errFlaky, permanent), func(next func() byte) error {
			_, err := backoff.Retry(ctx, func() (int, error) { return 0, marking(next, errFlaky, backoff.Permanent(errFlaky))() })
			return err
		}},
		"avast": {ours(avastPolicy(), errFlaky, permanent), func(next func() byte) error {
			return avast.New().Do(marking(next, errFlaky, avast.Unrecoverable(errFlaky)))
		}},
		"sethvargo": {ours(sethvargoPolicy(), retry.Later(errFlaky, 0), errFlaky), func(next func() byte) error {
			return sethvargo.Do(ctx, sethvargo.WithMaxRetries(5, sethvargo.NewExponential(time.Second)),
				func(context.Context) error { return marking(next, sethvargo.RetryableError(errFlaky), errFlaky)() })
		}},
		"go-retryablehttp": {posting(func(base http.RoundTripper) http.RoundTripper {
			transport := retryablehttpTransport()
			transport.Base = base
			return transport
		}), posting(func(base http.RoundTripper) http.RoundTripper {
			client := retryablehttp.NewClient()
			client.Logger, client.HTTPClient = nil, &http.Client{Transport: base}
			return &retryablehttp.RoundTripper{Client: client}
		})},
	} {
		for _, s := range []script{".", "p", "ff.", "ffp", "ffffffff.", "f"} {
			mine, theirs := s.sample(t, pair[0]), s.sample(t, pair[1])
			// Under a time limit the number of calls is random, and the last waits are few.
			if slack := float64(len(theirs.least)) / 50; mine.ok != theirs.ok || math.Abs(mine.calls-theirs.calls) > slack {
				t.Errorf("%s on %s: %.1f calls and success %v; want %.1f and %v", name, s, mine.calls, mine.ok, theirs.calls, theirs.ok)
				continue
			}
			for n := range min(len(theirs.least), 16) {
				slack := (theirs.most[n] - theirs.least[n]) / 20
				if (mine.least[n]-theirs.least[n]).Abs() > slack || (mine.most[n]-theirs.most[n]).Abs() > slack {
					t.Errorf("%s on %s, wait %d: %v to %v; want %v to %v", name, s, n+1, mine.least[n], mine.most[n], theirs.least[n], theirs.most[n])
				}
			}
		}
	}
}

// A sample is what many calls did. The peers cannot be seeded, so it is large
// enough that chance stays far within the slack of the test.
type sample struct {
	calls       float64 // the mean
	ok          bool
	least, most []time.Duration
}

func (s script) sample(t *testing.T, call port) (all sample) {
	const runs = 600
	for range runs {
		var waits []time.Duration
		waits, all.ok = s.play(t, call)
		all.calls += float64(len(waits) + 1)
		for n, d := range waits {
			if n == len(all.least) {
				all.least, all.most = append(all.least, d), append(all.most, d)
			}
			all.least[n], all.most[n] = min(all.least[n], d), max(all.most[n], d)
		}
	}
	all.calls /= runs
	return all
}
