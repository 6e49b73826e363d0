package predicate

import (
	"github.com/retrying/retrying/internal/netfault"
	"github.com/retrying/retrying/internal/spec"
)

// Transient retries the network errors that tend to pass by themselves, found
// anywhere in the error's tree:
//
//   - a timeout: an error whose Timeout method returns true, as that of
//     context.DeadlineExceeded does;
//   - a connection that was refused, reset, aborted or broken, and a network or
//     a host that is down or cannot be reached, through a SOCKS proxy too;
//   - io.ErrUnexpectedEOF, or io.EOF as the cause of a net.OpError or a
//     url.Error, but not a bare io.EOF;
//   - an HTTP reply that is cut in its headers, an HTTP/2 stream reset or
//     GOAWAY, and a damaged TLS record;
//   - a temporary DNS failure, but not "no such host".
//
// Whether it is safe to repeat the work is for the caller to judge: after most
// of these, the other side may have done it.
func Transient() OnError { return transient }

var transient = newOnError(spec.Call("predicate.Transient"), netfault.Transient)
