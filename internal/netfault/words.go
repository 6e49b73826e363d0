package netfault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/retrying/retrying/internal/errtree"
)

// This file has the faults that the standard library reports in errors of no
// exported type. Tests provoke them on real sockets, and fail if the words change.

// damagedRecord holds the TLS alerts for bytes that changed on the way.
var damagedRecord = []string{
	"tls: bad record MAC", "tls: decryption failed", "tls: record overflow",
	"tls: unexpected message", "tls: error decoding message", "tls: error decrypting message",
}

// passingByOp holds the words of passing faults by the Op of their *net.OpError.
var passingByOp = map[string][]string{
	"local error":  damagedRecord,
	"remote error": damagedRecord,
	socksConnect: {
		"general SOCKS server failure", "network unreachable", "host unreachable", "connection refused", "TTL expired",
	},
}

// lostConnection holds the starts of messages.
var lostConnection = []string{
	"http: server closed idle connection",
	"http: unexpected EOF reading trailer",
	cannotRewind,
	"stream error: ",
	"http2: server sent GOAWAY",
	"http2: Transport received GOAWAY",
	"http2: Transport received Server's graceful shutdown GOAWAY",
	"http2: Transport: cannot retry err",
	"http2: client connection lost",
	"http2: client conn ",
	"tls: received record with version",
	"tls: oversized record received",
}

var failedHandshakes = []string{"tls: failed to verify certificate", "x509: ", "CRYPTO_ERROR ", "no compatible QUIC version"}

// brokenHTTP2 matches an HTTP/2 connection error, and not one of gRPC.
var brokenHTTP2 = regexp.MustCompile(`^connection error: [A-Z0-9_]+$`)

func saysPassing(message string) bool {
	// A reply that is cut inside a line of its headers reads as malformed.
	if cause, ok := strings.CutPrefix(message, "net/http: HTTP/1.x transport connection broken: "); ok {
		return strings.HasPrefix(cause, "malformed ")
	}
	return brokenHTTP2.MatchString(message) ||
		slices.ContainsFunc(lostConnection, func(start string) bool { return strings.HasPrefix(message, start) })
}

func containsAny(message string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(message, w) })
}

// A Refusal is the way in which an HTTP/2 request is known not to have been
// processed (RFC 9113, section 8.7).
type Refusal int

// The refusals.
const (
	NotRefused    Refusal = iota
	Retiring              // its connection was being closed in good order
	StreamRefused         // the server turned it away
	Rejected              // the server closed the connection, with an error, before it got that far
)

var refusedStream = regexp.MustCompile(`^stream error: stream ID \d+; REFUSED_STREAM`)

// RefusalIn returns the refusal that an error of net/http tells of.
func RefusalIn(err error) Refusal {
	refusal := NotRefused
	errtree.Any(err, func(err error) bool {
		switch message := strings.TrimPrefix(fmt.Sprint(err), "http2: Transport: cannot retry err ["); {
		case strings.HasPrefix(message, "http2: Transport received Server's graceful shutdown GOAWAY"),
			strings.HasPrefix(message, "http2: client conn not usable"):
			refusal = Retiring
		case refusedStream.MatchString(message):
			refusal = StreamRefused
		case strings.HasPrefix(message, "http2: Transport received GOAWAY from server"),
			strings.HasPrefix(message, "http2: client conn could not be established"):
			refusal = Rejected
		}
		return refusal != NotRefused
	})
	return refusal
}

// CannotRewind reports whether net/http wanted to move a request to another
// connection, and had no way to get its body again.
func CannotRewind(err error) bool {
	return errtree.Any(err, func(err error) bool { return fmt.Sprint(err) == cannotRewind })
}

const cannotRewind = "net/http: cannot rewind body after connection loss"
