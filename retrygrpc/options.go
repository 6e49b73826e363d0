package retrygrpc

import (
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// takeOnFinish returns opts without grpc.OnFinish, which gRPC would run for each
// attempt, and a function that runs those.
func takeOnFinish(opts []grpc.CallOption) ([]grpc.CallOption, func(error)) {
	if !slices.ContainsFunc(opts, isOnFinish) {
		return opts, func(error) {}
	}
	all := slices.Clone(opts)
	return slices.DeleteFunc(slices.Clone(opts), isOnFinish), func(err error) {
		for _, opt := range all {
			if o, ok := opt.(grpc.OnFinishCallOption); ok {
				o.OnFinish(err)
			}
		}
	}
}

func isOnFinish(opt grpc.CallOption) bool {
	_, ok := opt.(grpc.OnFinishCallOption)
	return ok
}

func isOutput(opt grpc.CallOption) bool {
	switch opt.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption:
		return true
	}
	return false
}

// outputs are what gRPC tells of a call through grpc.Header, grpc.Trailer and grpc.Peer.
type outputs struct {
	header, trailer metadata.MD
	peer            peer.Peer
}

// callOptions returns the caller's options, with the variables of o in place of the caller's.
func (o *outputs) callOptions(callers []grpc.CallOption) []grpc.CallOption {
	opts := slices.DeleteFunc(slices.Clone(callers), isOutput)
	return append(opts, grpc.Header(&o.header), grpc.Trailer(&o.trailer), grpc.Peer(&o.peer))
}

// setOutputs fills in the variables that the caller has named in its options.
func setOutputs(opts []grpc.CallOption, from outputs) {
	for _, opt := range opts {
		switch o := opt.(type) {
		case grpc.HeaderCallOption:
			*o.HeaderAddr = from.header
		case grpc.TrailerCallOption:
			*o.TrailerAddr = from.trailer
		case grpc.PeerCallOption:
			*o.PeerAddr = from.peer
		}
	}
}
