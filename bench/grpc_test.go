package bench

import (
	"context"
	"net"
	"testing"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retrying/retrying/retrygrpc"
)

// BenchmarkGRPC makes a successful unary call, to a loopback server and to a stub
// at the end of the chain. What a library adds is its figure less that of "none".
func BenchmarkGRPC(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	for _, to := range []string{"stub", "server"} {
		last := grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			if to == "stub" {
				return nil
			}
			return next(ctx, method, req, reply, cc, opts...)
		})
		dial := func(name string, opts ...grpc.DialOption) contender {
			conn, err := grpc.NewClient(listener.Addr().String(), append(opts, last, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { _ = conn.Close() })
			ctx, client, req := b.Context(), healthpb.NewHealthClient(conn), new(healthpb.HealthCheckRequest)
			return contender{name, func() error { _, err := client.Check(ctx, req); return err }}
		}
		b.Run("to="+to, func(b *testing.B) {
			measureEach(b, dial("retrying", new(retrygrpc.Interceptor).DialOptions()...),
				dial("middleware", grpc.WithChainUnaryInterceptor(middleware.UnaryClientInterceptor(middleware.WithMax(6)))), dial("none"))
		})
	}
}
