package retryotel_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryotel"
	"github.com/retrying/retrying/stop"
)

func ExampleNew() {
	telemetry := retryotel.New(retryotel.Settings{}) // to the global providers
	policy := retry.MustNew(retry.Standard(), telemetry, retry.Name("load user"))

	loadUser := func(context.Context) error { return nil }
	fmt.Println(retry.Do(context.Background(), loadUser, policy))
	// Output: <nil>
}

// The metrics reach Prometheus through OpenTelemetry's exporter.
func Example_prometheus() {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		log.Fatal(err)
	}
	settings := retryotel.Settings{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))}
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // serve this at /metrics

	tokens := budget.New(budget.Settings{})
	unwatch, err := retryotel.Watch(settings, "users", tokens)
	if err != nil {
		log.Fatal(err)
	}
	defer unwatch() //nolint:errcheck // the program is ending
	loadUser := func(context.Context) error { return context.DeadlineExceeded }
	_ = retry.Do(context.Background(), loadUser, retryotel.New(settings), retry.Name("load"), stop.After(3), tokens,
		retry.WithClock(clock.NewFake()))

	scrape := httptest.NewRecorder()
	metrics.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "retry_") {
			fmt.Print(line)
		}
	}
	// Output:
	// retry_attempts_total{error_type="deadline_exceeded",retry_attempt_outcome="retryable",retry_policy_name="load"} 3
	// retry_budget_tokens{retry_dependency_name="users"} 8
	// retry_calls_total{error_type="deadline_exceeded",retry_call_ending="exhausted",retry_policy_name="load"} 1
}
