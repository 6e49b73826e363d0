// Package retrygrpc retries gRPC calls, and only those that are safe to repeat.
//
//	interceptor := &retrygrpc.Interceptor{}
//	conn, err := grpc.NewClient(target, append(interceptor.DialOptions(), credentials)...)
//
// A method that is not replayable is repeated only if the call never left, the
// server sent a pushback, or it sent a code that is in Unprocessed. Unavailable
// alone is not enough, since a proxy reports a break in mid-call in the same way.
// Nor is RetryInfo, which a handler may have passed on from a backend.
//
// RetryInfo and the trailer grpc-retry-pushback-ms are hints. A negative or
// unreadable pushback forbids a retry.
//
// The status of a returned error is that of the last attempt; or Canceled or
// DeadlineExceeded if the context ended the call; or Unavailable if a breaker or
// a throttle refused it. errors.As also finds the *retry.Error of a call that
// gave up.
package retrygrpc

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
)

// An Interceptor retries unary calls, and server streams until the caller has
// their first message or their header. Client streams and two-way streams pass through it untouched.
//
// The zero value works. It is safe for concurrent use; do not change or copy it
// after its first call. If a field is invalid, every call that it would retry
// fails unsent, with the code Internal and an error that matches
// [retry.ErrInvalidPolicy].
type Interceptor struct {
	// Options are laid over [retry.Standard].
	//
	// An error predicate adds to Codes, and never makes a method replayable.
	// [retry.Unless] takes away. A result predicate sees the reply of a unary
	// call, or the first message of a stream.
	//
	// On a stream, [retry.AttemptTimeout] bounds only the time until the caller
	// has received the first message.
	Options []retry.Option

	// PolicyFor, if set, returns a layer to lay over Options for one call. The
	// method is as in "/package.Service/Method". It may return nil.
	PolicyFor func(ctx context.Context, method string) *retry.Policy

	// Codes are the codes to retry. Nil means Unavailable, and ResourceExhausted
	// if the server says when; an empty slice means none.
	Codes []codes.Code

	// Replayable reports whether a method may be called again after the call may
	// have reached the server. Nil means those that have an idempotency_level of
	// IDEMPOTENT or NO_SIDE_EFFECTS in the proto registry.
	Replayable func(method string) bool

	// Unprocessed are the codes by which the server says that it has done nothing.
	// They are retried for any method, whether or not they are in Codes, unless gRPC
	// itself has made the status, as for a reply that is too large. Nil means none.
	Unprocessed []codes.Code

	// Hedge, if set, hedges each attempt of a unary call that is replayable and
	// has proto messages. A code to retry counts as a failure.
	Hedge *hedge.Hedger

	once   sync.Once
	policy *retry.Policy // Options over the defaults
	err    error         // what is wrong with the fields
}

// DialOptions returns the options that put i on a connection, for unary calls and
// for streams. Interceptors that are chained after them run for each attempt.
func (i *Interceptor) DialOptions() []grpc.DialOption {
	if i == nil {
		i = new(Interceptor)
	}
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(i.unary),
		grpc.WithChainStreamInterceptor(i.stream),
		grpc.WithStatsHandler(trailerWatch{}),
	}
}

// The failures to retry are owned by an On, so that the caller's predicates, which
// replace None, add to them.
var defaults = retry.MustNew(retry.Standard(), predicate.None(), retry.On(predicate.Error(isTransient)))

// policyFor returns the policy for one call.
func (i *Interceptor) policyFor(ctx context.Context, method string) (_ *retry.Policy, err error) {
	defer func() {
		if err != nil {
			retry.Begin(ctx, new(retry.Policy)) // a call that fails at once, for retry.UnlessNested to see
		}
	}()
	i.once.Do(func() { i.policy, i.err = i.compile() })
	if i.err == nil && i.PolicyFor != nil {
		if layer := i.PolicyFor(ctx, method); layer != nil {
			return retry.New(i.policy, layer)
		}
	}
	return i.policy, i.err
}

func (i *Interceptor) compile() (*retry.Policy, error) {
	for field, list := range map[string][]codes.Code{"Codes": i.Codes, "Unprocessed": i.Unprocessed} {
		if slices.Contains(list, codes.OK) {
			return nil, fmt.Errorf("%w: retrygrpc.Interceptor.%s: OK is no failure; remove it", retry.ErrInvalidPolicy, field)
		}
	}
	if err := checkHedger(i.Hedge); err != nil {
		return nil, err
	}
	own, err := retry.New(i.Options...)
	if err != nil {
		return nil, err
	}
	return retry.New(defaults, own)
}

func (i *Interceptor) isReplayable(method string) bool {
	if i.Replayable != nil {
		return i.Replayable(method)
	}
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return false
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}
