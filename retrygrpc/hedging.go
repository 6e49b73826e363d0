package retrygrpc

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
)

// checkHedger returns what is wrong with h. A call on a context that has ended
// finds that out, and is not counted.
func checkHedger(h *hedge.Hedger) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := hedge.Wrap(func(context.Context) (*answer, error) { return nil, nil }, h, nil)(ended)
	if h == nil || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (i *Interceptor) mayHedge(u *unaryCall) bool {
	if i.Hedge == nil {
		return false
	}
	_, canCopy := u.req.(proto.Message)
	_, canMake := u.reply.(proto.Message)
	return canCopy && canMake && i.isReplayable(u.method)
}

// An answer is what one of the hedged calls got. Each has its own, since a loser
// may still be running when the caller has moved on.
type answer struct {
	reply           proto.Message
	header, trailer metadata.MD
	peer            peer.Peer
	failure         *failure
}

// hedge makes one attempt as a race, and returns nil for a success.
func (i *Interceptor) hedge(ctx, caller context.Context, u unaryCall) *failure {
	req, reply := proto.Clone(u.req.(proto.Message)), u.reply.(proto.Message)
	replyType, shared := reply.ProtoReflect().Type(), slices.DeleteFunc(slices.Clone(u.opts), isOutput)

	a, err := hedge.Wrap(func(ctx context.Context) (*answer, error) {
		a := &answer{reply: replyType.New().Interface()}
		opts := append(slices.Clip(shared), grpc.Header(&a.header), grpc.Trailer(&a.trailer), grpc.Peer(&a.peer))
		switch a.failure = i.invoke(ctx, caller, &unaryCall{u.method, req, a.reply, u.conn, u.invoker, opts}); {
		case a.failure == nil || !a.failure.transient: // any other status is the server's answer
			return a, nil
		case a.failure.forbidden:
			return a, retry.Permanent(a.failure)
		}
		return a, a.failure
	}, i.Hedge, nil)(ctx)

	if a == nil { // the context has ended
		return i.classify(ending{err: status.FromContextError(err).Err(), timedOut: ranOutOfTime(ctx, caller)})
	}
	proto.Reset(reply)
	proto.Merge(reply, a.reply)
	setOutputs(u.opts, a.header, a.trailer, a.peer)
	return a.failure
}

func isOutput(opt grpc.CallOption) bool {
	switch opt.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption:
		return true
	}
	return false
}
