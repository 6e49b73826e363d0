package retrygrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// sentByServer reports whether a status is the handler's own word. One that gRPC
// has made, on either side, says nothing of what the handler did.
func sentByServer(s *status.Status, trailer metadata.MD) bool {
	switch s.Code() {
	case codes.Unavailable, codes.Internal, codes.Unknown, codes.Canceled, codes.DeadlineExceeded:
		// The client makes these in many words. A trailer shows that the server has ended the call.
		return len(trailer) > 0 && !madeByGRPC(s)
	}
	return !madeByGRPC(s)
}

// madeByGRPC knows the statuses for a message that is too large or cannot be read,
// for a stream that was reset, and for a proxy's answer.
func madeByGRPC(s *status.Status) bool {
	return slices.ContainsFunc(grpcWords, func(start string) bool { return strings.HasPrefix(s.Message(), start) })
}

var grpcWords = []string{
	"grpc: ", "trying to send message larger than max", "stream terminated by RST_STREAM", "cardinality violation",
	"unexpected HTTP status code", "malformed header: ", "transport: ", "peer header list size exceeded",
}
