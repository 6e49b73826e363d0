// Http sends two requests through retryhttp to a flaky loopback server, with a
// log of the retries and the statistics at the end.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/wait"
)

func main() {
	if err := run(os.Stdout, clock.Real()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(w io.Writer, clk clock.Clock) error {
	server := httptest.NewServer(flakyOrders())
	defer server.Close()

	logger := slog.New(slog.NewTextHandler(w, nil))
	stats := observe.NewStats(10)
	client := retryhttp.NewClient(
		retry.Name("orders"),
		wait.FullJitter(wait.Exponential(200*time.Millisecond, 5*time.Second)),
		observe.Log(logger),
		stats.Hooks(),
		retry.WithClock(clk),
	)

	for _, path := range []string{"/orders", "/missing"} {
		resp, err := client.Get(server.URL + path)
		if err != nil {
			return err
		}
		logger.Info("response", "path", path, "status", resp.Status)
		if err := resp.Body.Close(); err != nil {
			return err
		}
	}

	s := stats.Snapshot()
	fmt.Fprintf(w, "\n%d calls, %d attempts, %d successes, %d failures, waited %v\n",
		s.Calls, s.Attempts, s.Successes, s.Failures, s.Waited.Round(time.Millisecond))
	for _, r := range s.Recent {
		fmt.Fprintf(w, "  attempt %d after %v: %s\n", r.Number, r.WaitBefore.Round(time.Millisecond), cmp.Or(r.Err, "answered"))
	}
	return nil
}

// flakyOrders answers /orders with 503, then 429, then 200.
func flakyOrders() http.Handler {
	var requests atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/orders", func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	return mux
}
