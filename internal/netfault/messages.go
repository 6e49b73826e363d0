package netfault

import (
	"regexp"
	"slices"
	"strings"
)

// This file has the faults that the standard library reports in errors of no
// exported type. Tests provoke them on real sockets, and fail if the words change.

// damagedRecord holds the TLS alerts for bytes that changed on the way.
var damagedRecord = []string{
	"tls: bad record MAC", "tls: decryption failed", "tls: record overflow",
	"tls: unexpected message", "tls: error decoding message", "tls: error decrypting message",
}

// transientByOp holds the words of transient faults by the Op of their *net.OpError.
var transientByOp = map[string][]string{
	"local error":  damagedRecord,
	"remote error": damagedRecord,
	socksConnect: {
		"general SOCKS server failure", "network unreachable", "host unreachable", "connection refused", "TTL expired",
	},
}

// CannotRewind is what net/http says if it wants to move a request to another
// connection, and has no way to get its body again.
const CannotRewind = "net/http: cannot rewind body after connection loss"

// lostConnection holds the starts of messages.
var lostConnection = []string{
	"http: server closed idle connection",
	"http: unexpected EOF reading trailer",
	CannotRewind,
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

// resetHTTP3 matches what quic-go says of a stream or a connection that the server has ended.
var resetHTTP3 = regexp.MustCompile(`^(H3_[A-Z_]+|H3 error \(0x[0-9a-f]+\))($|: )|^stream \d+ canceled by remote with error code \d+$`)

func saysTransient(message string) bool {
	// A reply that is cut inside a line of its headers reads as malformed.
	if cause, ok := strings.CutPrefix(message, "net/http: HTTP/1.x transport connection broken: "); ok {
		return strings.HasPrefix(cause, "malformed ")
	}
	return brokenHTTP2.MatchString(message) || resetHTTP3.MatchString(message) ||
		slices.ContainsFunc(lostConnection, func(start string) bool { return strings.HasPrefix(message, start) })
}

func containsAny(message string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(message, w) })
}
