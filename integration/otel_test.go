package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retrygrpc"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/retryotel"
	"github.com/retrying/retrying/wait"
)

// traced runs a call under a span, and returns each span as "parent > child".
func traced(t *testing.T, call func(context.Context, *sdktrace.TracerProvider, *retry.Policy)) (family []string) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	ctx, caller := provider.Tracer("test").Start(t.Context(), "caller")
	call(ctx, provider, retry.MustNew(retryotel.New(retryotel.Settings{TracerProvider: provider}), wait.None(), retry.AttemptTimeout(time.Minute)))
	caller.End()
	equal(t, "all have ended", len(recorder.Ended()), len(recorder.Started()))
	for _, child := range recorder.Started() {
		for _, parent := range recorder.Started() {
			if child.Parent().Equal(parent.SpanContext()) {
				family = append(family, parent.Name()+" > "+child.Name())
			}
		}
	}
	return family
}

func TestSpansUnderRetryHTTPWithOtelHTTPBeneath(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "body")
	}))
	defer server.Close()
	equal(t, "spans", traced(t, func(ctx context.Context, provider *sdktrace.TracerProvider, policy *retry.Policy) {
		transport := &retryhttp.Transport{Base: otelhttp.NewTransport(nil, otelhttp.WithTracerProvider(provider)), Options: []retry.Option{policy}}
		resp := must(transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil))))
		defer resp.Body.Close()
		equal(t, "body", string(must(io.ReadAll(resp.Body))), "body")
	}), []string{"caller > attempt", "attempt > HTTP GET", "caller > attempt", "attempt > HTTP GET"})
}

func TestSpansUnderRetryGRPC(t *testing.T) {
	var calls atomic.Int32
	server, listener := grpc.NewServer(grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
		if calls.Add(1)%2 == 1 {
			return ctx, status.Error(codes.Unavailable, "down")
		}
		return ctx, nil
	})), must(net.Listen("tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	equal(t, "spans", traced(t, func(ctx context.Context, _ *sdktrace.TracerProvider, policy *retry.Policy) {
		interceptor := &retrygrpc.Interceptor{Options: []retry.Option{policy}, Replayable: func(string) bool { return true }}
		conn := must(grpc.NewClient(listener.Addr().String(), append(interceptor.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))...))
		client := healthpb.NewHealthClient(conn)
		must(client.Check(ctx, new(healthpb.HealthCheckRequest)))
		must(must(client.Watch(ctx, new(healthpb.HealthCheckRequest))).Recv())
		check(conn.Close())
	}), slices.Repeat([]string{"caller > attempt"}, 4))
}
