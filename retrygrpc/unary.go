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
			forget(reply, opts)
		}
		if hedged {
			i.decide(call, method, reply, i.hedge(call.Context(), ctx, u))
		} else {
			i.decide(call, method, reply, i.invoke(call.Context(), ctx, &u))
		}
	}
	return withStatus(call.Err())
}

// A witness holds the call options that tell how far an attempt got.
type witness struct {
	trailer  metadata.MD
	peer     peer.Peer // gRPC sets it only if the call had a stream
	finished bool      // gRPC has seen these options, so their silence means something

	own, all []grpc.CallOption
}

// witnesses is an optimisation, which saves a successful call its allocations.
var witnesses = sync.Pool{New: func() any {
	w := new(witness)
	w.own = []grpc.CallOption{grpc.Trailer(&w.trailer), grpc.Peer(&w.peer), grpc.OnFinish(func(error) { w.finished = true })}
	return w
}}

// invoke makes the call once, and returns nil for a success.
func (i *Interceptor) invoke(ctx, caller context.Context, u *unaryCall) *failure {
	w := witnesses.Get().(*witness)
	w.all = append(append(w.all, u.opts...), w.own...)
	if err := u.invoker(ctx, u.method, u.req, u.reply, u.conn, w.all...); err != nil {
		// An interceptor further in may not be done with w, so it is not used again.
		return i.judge(ending{err, w.trailer, w.finished && w.peer.Addr == nil, ranOutOfTime(ctx, caller)})
	}
	clear(w.all)
	*w = witness{own: w.own, all: w.all[:0]}
	witnesses.Put(w)
	return nil
}

// forget clears what an earlier attempt has left in the caller's variables.
func forget(reply any, opts []grpc.CallOption) {
	if message, ok := reply.(interface{ Reset() }); ok {
		message.Reset()
	}
	deliver(opts, nil, nil, peer.Peer{})
}

// deliver fills in the variables that the caller has named in its options.
func deliver(opts []grpc.CallOption, header, trailer metadata.MD, from peer.Peer) {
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
