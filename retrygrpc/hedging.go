package retrygrpc

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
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
	reply proto.Message
	outputs
	failure *failure
}

// onlyPredicates leaves of a policy the question whether an error is retryable.
var onlyPredicates = retry.MustNew(stop.Never(), wait.None(), retry.MaxHint(wait.NoLimit))

// hedge makes one attempt as a race, and returns nil for a success.
func (i *Interceptor) hedge(ctx, caller context.Context, u unaryCall, policy *retry.Policy) *failure {
	req, replyType := clone(u.req), u.reply.(proto.Message).ProtoReflect().Type()
	shared := slices.Clone(u.opts) // a loser may read them after the caller has moved on

	a, err := hedge.Wrap(func(ctx context.Context) (*answer, error) {
		a := &answer{reply: replyType.New().Interface()}
		a.failure = i.invoke(ctx, caller, &unaryCall{u.method, req, a.reply, u.conn, u.invoker, a.callOptions(shared)})
		if a.failure == nil {
			return a, nil
		}
		_, retryable := retry.MustNew(policy, onlyPredicates).Delay(attempt.Info{Err: a.failure})
		switch {
		case !retryable && !a.failure.transient: // it is the server's answer
			return a, nil
		case a.failure.forbidden:
			return a, retry.Permanent(a.failure)
		}
		return a, a.failure
	}, i.Hedge, nil)(ctx)

	if a == nil { // the context has ended
		return i.classify(ending{err: status.FromContextError(err).Err(), timedOut: ranOutOfTime(ctx, caller)}).withTold(err)
	}
	assign(u.reply, a.reply)
	setOutputs(u.opts, a.outputs)
	return a.failure.withTold(err)
}

// withTold returns f, which may be nil, with what the other attempts of a hedge were told.
func (f *failure) withTold(hedgeErr error) *failure {
	group, ok := hedgeErr.(interface{ Unwrap() []error })
	if !ok || f == nil {
		return f
	}
	merged := *f
	for _, err := range group.Unwrap() {
		if other, ok := errors.AsType[*failure](err); ok {
			merged.after = max(merged.after, other.after)
			merged.overloaded, merged.forbidden = merged.overloaded || other.overloaded, merged.forbidden || other.forbidden
		}
	}
	return &merged
}
