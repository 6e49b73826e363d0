package retrying_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

func TestRetryWhileNil(t *testing.T) {
	fake, calls := clock.NewFake(), 0
	find := retry.Wrap(func() (*int, error) {
		calls++
		if calls < 4 {
			return nil, nil
		}
		return &calls, nil
	}, stop.After(5), wait.Exponential(time.Second, time.Minute), predicate.Nil(), retry.WithClock(fake))

	testkit.Equal(t, "result", *testkit.Must(find()), 4)
	testkit.Equal(t, "waits", fake.Sleeps(), []time.Duration{time.Second, 2 * time.Second, 4 * time.Second})
}

// A service polls a job through a client whose policy comes from configuration.
func TestThePackagesWorkTogether(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			_, _ = io.WriteString(w, "pending")
		default:
			_, _ = io.WriteString(w, "done")
		}
	}))
	defer server.Close()

	fake, stats := clock.NewFake(), observe.NewStats(0)
	policy := testkit.Must(testkit.Must(config.Parse("attempts=3 base_delay=100ms")).Policy())
	client := retryhttp.NewClient(policy, budget.New(budget.Settings{}), breaker.New(breaker.Settings{}), stats.Hooks(), retry.WithClock(fake))
	state, err := retry.Get(t.Context(), func(ctx context.Context) (string, error) {
		resp, err := client.Do(testkit.Must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)))
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}, predicate.Equal("pending"), stop.After(5), wait.Fixed(time.Minute), retry.WithClock(fake))

	testkit.Is(t, err, nil)
	testkit.Equal(t, "state", state, "done")
	testkit.Equal(t, "waits", fake.Sleeps(), []time.Duration{7 * time.Second, time.Minute})
	got := stats.Snapshot()
	testkit.Equal(t, "requests, attempts", []int64{got.Calls, got.Attempts}, []int64{2, 3})
}
