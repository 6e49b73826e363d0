package retrygrpc_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

// labelled sends a header and sets a trailer that both have the label, and then runs next.
func labelled(label string, next handler) handler {
	return func(stream grpc.ServerStream, req string) error {
		_ = stream.SendHeader(metadata.Pairs("label", label))
		stream.SetTrailer(metadata.Pairs("label", label))
		return next(stream, req)
	}
}

func TestUnprocessedCodeAfterAHeaderIsRetried(t *testing.T) {
	for _, method := range []string{write, feed} {
		for _, code := range []codes.Code{codes.Unavailable, codes.Internal, codes.Aborted} {
			t.Run(fmt.Sprint(method, " ", code), func(t *testing.T) {
				r := newRig(t, func(stream grpc.ServerStream, _ string) error {
					_ = stream.SendHeader(metadata.Pairs("label", "first"))
					return status.Error(code, "no")
				}, echo)
				r.Unprocessed = []codes.Code{code}
				r.expect(method, "hi", codes.OK, 2)
			})
		}
	}
}

// A tunnelConn has no addresses, like a stream of a Kubernetes port forward.
type tunnelConn struct{ net.Conn }

func (tunnelConn) LocalAddr() net.Addr  { return nil }
func (tunnelConn) RemoteAddr() net.Addr { return nil }

func TestWriteThroughATunnelIsSentOnce(t *testing.T) {
	r := newRig(t, failing(codes.Unavailable))
	conn := must(grpc.NewClient("passthrough:///memory", append(r.DialOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := r.listener.Load().DialContext(ctx)
			return tunnelConn{conn}, err
		}))...))
	defer conn.Close() //nolint:errcheck // a test
	r.dial = func() *grpc.ClientConn { return conn }
	r.expect(write, "", codes.Unavailable, 1)
}

func TestReopenedStreamShowsOnlyItsLastAttempt(t *testing.T) {
	// labels reads the stream to its end, and returns the label in each place that has one.
	labels := func(r *rig) string {
		var header, trailer metadata.MD
		stream := must(r.open(r.t.Context(), watch, grpc.Header(&header), grpc.Trailer(&trailer)))
		for err := error(nil); err == nil; {
			err = stream.RecvMsg(new(text))
		}
		time.Sleep(time.Minute) // an earlier attempt may be slow to finish
		return fmt.Sprint(must(stream.Header())["label"], stream.Trailer()["label"], header["label"], trailer["label"])
	}
	// intercepted has open stand between the rig's interceptor and gRPC.
	intercepted := func(r *rig, open func(ctx context.Context, next func(context.Context) (grpc.ClientStream, error)) (grpc.ClientStream, error)) *rig {
		conn := r.connect(grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			return open(ctx, func(ctx context.Context) (grpc.ClientStream, error) { return streamer(ctx, desc, cc, method, opts...) })
		}))
		r.dial = func() *grpc.ClientConn { return conn }
		return r
	}

	t.Run("the first attempt finishes late", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			stale := func(stream grpc.ServerStream, _ string) error {
				_ = echo(stream, "stale")
				<-stream.Context().Done()
				return nil
			}
			r := newRig(t, labelled("first", stale), labelled("last", echo)).with(retry.AttemptTimeout(time.Hour))
			r.with(predicate.Result(func(m *wrapperspb.StringValue) bool { return m.GetValue() == "stale" }))
			intercepted(r, func(ctx context.Context, next func(context.Context) (grpc.ClientStream, error)) (grpc.ClientStream, error) {
				late, cancel := context.WithCancel(context.WithoutCancel(ctx))
				context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
				return next(late)
			})
			equal(t, "labels", labels(r), "[last] [last] [last] [last]")
		})
	})

	t.Run("the last attempt gets no stream", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, labelled("first", failing(codes.Unavailable))).with(stop.After(2))
			intercepted(r, func(ctx context.Context, next func(context.Context) (grpc.ClientStream, error)) (grpc.ClientStream, error) {
				if r.attempts > 0 {
					return nil, status.Error(codes.Unavailable, "down")
				}
				return next(ctx)
			})
			equal(t, "labels", labels(r), "[] [] [] []")
		})
	})
}

func TestContextOfAStreamOutlivesItsAttempts(t *testing.T) {
	r := newRig(t, failing(codes.Unavailable), func(stream grpc.ServerStream, req string) error {
		_ = echo(stream, req)
		return echo(stream, req)
	})
	stream := must(r.open(t.Context(), watch))
	ctx := stream.Context()
	must(0, stream.RecvMsg(new(text)))
	equal(t, "has ended with the first attempt", ctx.Err() != nil, false)
	for err := error(nil); err == nil; {
		err = stream.RecvMsg(new(text))
	}
	equal(t, "has ended with the stream", ctx.Err() != nil, true)
}

func TestRejectedStreamIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cancelled atomic.Bool
		r := newRig(t, func(stream grpc.ServerStream, _ string) error {
			_ = echo(stream, "stale")
			<-stream.Context().Done()
			cancelled.Store(true)
			return nil
		}, echo).with(predicate.Result(func(m *text) bool { return m.GetValue() == "stale" }))
		r.expect(watch, "hi", codes.OK, 2)
		synctest.Wait()
		equal(t, "cancelled", cancelled.Load(), true)
	})
}
