package integration

// This file makes the same call on a bare connection and through retrygrpc, which first
// meets some failures that it may retry. The caller must not be able to tell the two apart.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retrygrpc"
)

// A handlerScript is what a handler does with one call.
type handlerScript struct {
	Header, Trailer bool
	Messages        int
	Code            codes.Code
}

func (a handlerScript) give(stream grpc.ServerStream, label string) error {
	if a.Header {
		_ = stream.SendHeader(metadata.Pairs("label", label))
	}
	if a.Trailer {
		stream.SetTrailer(metadata.Pairs("label", label))
	}
	incoming, _ := metadata.FromIncomingContext(stream.Context())
	for i := range a.Messages {
		_ = stream.SendMsg(wrapperspb.String(fmt.Sprint(label, i, incoming["user"], incoming["content-type"])))
	}
	return status.Error(a.Code, label)
}

type grpcCase struct {
	Failures []handlerScript // only retrygrpc meets these
	Last     handlerScript

	Stream, Replayable, Hedged, Timeout bool
	Tunnel                              bool // the connection has no address
	HeaderFirst                         bool // the caller reads the header before any message
	Option                              string
}

func drawGRPCCase(random *rand.Rand) grpcCase {
	flip := func() bool { return random.IntN(2) == 0 }
	c := grpcCase{
		Stream: flip(), Replayable: flip(), Hedged: flip(), Timeout: flip(), Tunnel: flip(), HeaderFirst: flip(),
		Option: oneOf(random, "none", "wait for ready", "content subtype", "small messages"),
		Last:   handlerScript{flip(), flip(), random.IntN(2), oneOf(random, codes.OK, codes.OK, codes.NotFound, codes.Internal)},
	}
	if c.Stream {
		c.Last.Messages = random.IntN(4)
	}
	for range random.IntN(3) {
		headerEndsRetries := c.Stream && c.HeaderFirst
		c.Failures = append(c.Failures, handlerScript{Header: flip() && !headerEndsRetries, Trailer: flip(), Code: codes.Unavailable})
	}
	if !c.Replayable && len(c.Failures) == 0 && flip() {
		c.Last.Code = codes.Unavailable // which must not be retried
	}
	return c
}

// A grpcView is all that the caller and the server can see of a call.
type grpcView struct {
	Status, Peer                                 string
	Messages, OnFinish                           []string
	Header, Trailer, HeaderOption, TrailerOption metadata.MD
	ContextHasPeer, ContextHasValue              bool
	ContextEndedEarly, ContextEnded              bool
	LastRuns                                     int32
}

type tunnelConn struct{ net.Conn }

func (tunnelConn) RemoteAddr() net.Addr { return nil }

func (c grpcCase) run(t *testing.T, failures []handlerScript, dialOptions ...grpc.DialOption) (view grpcView) {
	var calls, lastRuns atomic.Int32
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if err := stream.RecvMsg(new(wrapperspb.StringValue)); err != nil {
			return err
		}
		if n := int(calls.Add(1)); n <= len(failures) {
			return failures[n-1].give(stream, "stale")
		}
		lastRuns.Add(1)
		time.Sleep(time.Second)
		return c.Last.give(stream, "last")
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := must(grpc.NewClient("passthrough:///memory", append(dialOptions,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := listener.DialContext(ctx)
			if c.Tunnel {
				conn = tunnelConn{conn}
			}
			return conn, err
		}))...))
	defer conn.Close() //nolint:errcheck // a test

	var from peer.Peer
	opts := []grpc.CallOption{
		grpc.Header(&view.HeaderOption), grpc.Trailer(&view.TrailerOption), grpc.Peer(&from),
		grpc.OnFinish(func(err error) { view.OnFinish = append(view.OnFinish, status.Code(err).String()) }),
	}
	switch c.Option {
	case "wait for ready":
		opts = append(opts, grpc.WaitForReady(true))
	case "content subtype":
		opts = append(opts, grpc.CallContentSubtype("proto"))
	case "small messages":
		opts = append(opts, grpc.MaxCallRecvMsgSize(3))
	}

	ctx := metadata.AppendToOutgoingContext(t.Context(), "user", "ada")
	var err error
	if c.Stream {
		err = c.readStream(must(conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/test.Store/Call", opts...)), &view)
	} else {
		var reply wrapperspb.StringValue
		err = conn.Invoke(ctx, "/test.Store/Call", wrapperspb.String("hi"), &reply, opts...)
		view.Messages = []string{reply.GetValue()}
	}
	time.Sleep(time.Hour) // so that whatever comes late has come
	view.Status, view.Peer, view.LastRuns = status.Convert(err).String(), fmt.Sprint(from.Addr, from.LocalAddr), lastRuns.Load()
	if c.Option == "small messages" { // the client ends the call itself, before or after the trailer
		view.Trailer, view.TrailerOption = nil, nil
	}
	return view
}

func (c grpcCase) readStream(stream grpc.ClientStream, view *grpcView) (err error) {
	check(errors.Join(stream.SendMsg(wrapperspb.String("hi")), stream.CloseSend()))
	ctx := stream.Context()
	if c.HeaderFirst {
		view.Header = must(stream.Header())
	}
	endedAt := make(chan time.Time, 1)
	context.AfterFunc(ctx, func() { endedAt <- time.Now() })
	for err == nil {
		var message wrapperspb.StringValue
		if err = stream.RecvMsg(&message); err == nil {
			view.Messages = append(view.Messages, message.GetValue())
		}
	}
	view.Header, view.Trailer = must(stream.Header()), stream.Trailer()

	synctest.Wait()
	view.ContextEnded = ctx.Err() != nil
	view.ContextEndedEarly = view.ContextEnded && (<-endedAt).Before(time.Now())
	_, view.ContextHasPeer = peer.FromContext(ctx)
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	view.ContextHasValue = strings.Join(outgoing["user"], "") == "ada"
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestGRPCLooksLikeABareConnection(t *testing.T) {
	random := rand.New(rand.NewPCG(*bareSeed, 0))
	for range *bareCases {
		c := drawGRPCCase(random)
		var diff string
		synctest.Test(t, func(t *testing.T) {
			interceptor := &retrygrpc.Interceptor{Replayable: func(string) bool { return c.Replayable }}
			if len(c.Failures) > 0 && !c.Replayable {
				interceptor.Unprocessed = []codes.Code{codes.Unavailable}
			}
			if c.Timeout {
				interceptor.Options = []retry.Option{retry.AttemptTimeout(time.Minute)}
			}
			if c.Hedged {
				interceptor.Hedge = hedge.New(hedge.Settings{Delay: 100 * time.Millisecond})
			}
			bare, adapted := c.run(t, nil), c.run(t, c.Failures, interceptor.DialOptions()...)
			if c.Hedged && c.Replayable && !c.Stream {
				adapted.LastRuns = 1
			}
			diff = cmp.Diff(bare, adapted)
		})
		if diff != "" {
			t.Errorf("%+v (-bare +retrygrpc):\n%s", c, diff)
		}
	}
}
