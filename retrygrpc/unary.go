package retrygrpc

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retrying/retrying/retry"
)

// A unaryCall is the arguments of one unary call.
type unaryCall struct {
	method     string
	req, reply any
	conn       *grpc.ClientConn
	invoker    grpc.UnaryInvoker
	opts       []grpc.CallOption
}

func (i *Interceptor) unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	policy, err := i.policyFor(ctx, method)
	if err != nil {
		return withStatus(err)
	}
	u := unaryCall{method, req, reply, conn, invoker, opts}
	hedged := i.mayHedge(&u)

	call := retry.Begin(ctx, policy)
	defer call.Abandon()
	for first := true; call.Next(); first = false {
		if !first {
			clearOutputs(reply, opts)
		}
		if hedged {
			i.decide(call, method, reply, i.hedge(call.Context(), ctx, u))
		} else {
			i.decide(call, method, reply, i.invoke(call.Context(), ctx, &u))
		}
	}
	return withStatus(call.Err())
}

// An attemptTrace holds the call options that tell how far an attempt got.
type attemptTrace struct {
	trailer  metadata.MD
	peer     peer.Peer // gRPC sets it only if the call had a stream
	finished bool      // gRPC has seen these options, so their silence means something

	own, all []grpc.CallOption
}

// attemptTraces is an optimisation, which saves a successful call its allocations.
var attemptTraces = sync.Pool{New: func() any {
	w := new(attemptTrace)
	w.own = []grpc.CallOption{grpc.Trailer(&w.trailer), grpc.Peer(&w.peer), grpc.OnFinish(func(error) { w.finished = true })}
	return w
}}

// invoke makes the call once, and returns nil for a success.
func (i *Interceptor) invoke(ctx, caller context.Context, u *unaryCall) *failure {
	w := attemptTraces.Get().(*attemptTrace)
	w.all = append(append(w.all, u.opts...), w.own...)
	if err := u.invoker(ctx, u.method, u.req, u.reply, u.conn, w.all...); err != nil {
		// An interceptor further in may not be done with w, so it is not used again.
		return i.classify(ending{err, w.trailer, w.finished && w.peer.Addr == nil, ranOutOfTime(ctx, caller)})
	}
	clear(w.all)
	*w = attemptTrace{own: w.own, all: w.all[:0]}
	attemptTraces.Put(w)
	return nil
}

// clearOutputs clears what an earlier attempt has left in the caller's variables.
func clearOutputs(reply any, opts []grpc.CallOption) {
	if message, ok := reply.(interface{ Reset() }); ok {
		message.Reset()
	}
	setOutputs(opts, nil, nil, peer.Peer{})
}

// setOutputs fills in the variables that the caller has named in its options.
func setOutputs(opts []grpc.CallOption, header, trailer metadata.MD, from peer.Peer) {
	for _, opt := range opts {
		switch o := opt.(type) {
		case grpc.HeaderCallOption:
			*o.HeaderAddr = header
		case grpc.TrailerCallOption:
			*o.TrailerAddr = trailer
		case grpc.PeerCallOption:
			*o.PeerAddr = from
		}
	}
}
