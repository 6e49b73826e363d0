package delivery_test

import (
	"testing"

	"github.com/retrying/retrying/internal/testkit"
	. "github.com/retrying/retrying/retryhttp/internal/delivery" //nolint:revive,staticcheck // so that the table reads as a specification
)

func TestJudge(t *testing.T) {
	sent := func(f Fault) Seen {
		return Seen{Fault: f, AskedForConn: true, GotConn: true, WroteHeader: true}
	}
	idle := Seen{AskedForConn: true, GotConn: true, ConnWasIdle: true}
	with := func(s Seen, change func(*Seen)) Seen { change(&s); return s }

	for _, tt := range []struct {
		what string
		seen Seen
		want Verdict
		why  string
	}{
		{"an error, and nothing else", Seen{}, Unknown,
			"RFC 9110 §9.2.2: no retry without a means to detect that the request was never applied"},
		{"an error after the headers went out", sent(Other), Unknown,
			"RFC 9110 §9.2.2: the connection may have failed after the server had acted"},
		{"a status that the user vouches for", Seen{StatusUnprocessed: true}, Refused,
			"RFC 9110 §9.2.2: the client knows by configuration that it was not applied"},

		{"REFUSED_STREAM", sent(StreamRefused), Refused,
			"RFC 9113 §8.7: the stream was closed before any processing"},
		{"GOAWAY below the stream, in good order", sent(Draining), Refused,
			"RFC 9113 §6.8 and §8.7: streams above the last identifier were not processed"},
		{"GOAWAY below the stream, with an error", sent(BeyondGoAway), Refused,
			"RFC 9113 §8.7: the same holds whatever the error code"},
		{"net/http began a resend that it could not justify", Seen{Fault: ResendStopped, AskedForConn: true}, Unknown,
			"RFC 9113 §8.7 gives no guarantee for PROTOCOL_ERROR, after which net/http may resend"},

		{"a failed dial, by a Base that does not trace", Seen{Fault: Dial}, NotSent,
			"net: an OpError of dial or proxyconnect comes before there is a connection"},
		{"a failed dial after an earlier connection carried the request", Seen{Fault: Dial, AskedForConn: true, EarlierCopy: true}, Unknown,
			"net/http: Transport.roundTrip moves on to a new connection within one call"},
		{"a refusal after an earlier connection carried the request", with(sent(Draining), func(s *Seen) { s.EarlierCopy = true }), Unknown,
			"the refusal is of the later request alone"},
		{"a failed dial after a connection that reported no headers", Seen{Fault: Dial, AskedForConn: true, GotConn: true}, Unknown,
			"a Base may report the connection and not the headers"},
		{"a proxy refused CONNECT", Seen{Fault: Tunnel, AskedForConn: true, TLS: true}, NotSent,
			"RFC 9110 §9.3.6: without a 2xx there is no tunnel"},
		{"no connection came, without TLS", Seen{AskedForConn: true}, NotSent,
			"net/http/httptrace: GotConn comes before a request is written"},
		{"the TLS handshake failed", Seen{AskedForConn: true, TLS: true, HandshakeFailed: true}, NotSent,
			"net/http: dialConn returns before it hands the connection on"},
		{"the context ended before the handshake did", Seen{AskedForConn: true, TLS: true, Canceled: true}, NotSent,
			"net/http: getConn gives up while it waits for the dial"},
		{"an error through a proxy before the handshake", Seen{AskedForConn: true, TLS: true, Proxied: true}, NotSent,
			"net/http: the tunnel is made before the handshake"},
		{"no GotConn after a handshake", Seen{AskedForConn: true, TLS: true, HandshakeDone: true, Canceled: true}, Unknown,
			"net/http: a protocol in TLSNextProto need not trace"},
		{"no GotConn and no handshake, with TLS", Seen{AskedForConn: true, TLS: true}, Unknown,
			"net/http: such a protocol may have a connection from the pool"},

		{"an idle connection died before a header", idle, NotSent,
			"net/http/httptrace: WroteHeaderField comes before any byte is flushed"},
		{"the same, but the context had ended", with(idle, func(s *Seen) { s.Canceled = true }), Unknown,
			"net/http: RoundTrip returns at once, and its writing goroutine may go on"},
		{"the same on a connection that was not idle", with(idle, func(s *Seen) { s.ConnWasIdle = false }), Unknown,
			"a Base may report the connection and not the headers"},
		{"net/http wanted the body again, and had written nothing", Seen{Fault: BodyNeeded, AskedForConn: true, GotConn: true}, NotSent,
			"net/http: shouldRetryRequest found the connection dead before use"},
		{"net/http wanted the body again, and had written a header", sent(BodyNeeded), Unknown,
			"net/http: shouldRetryRequest also resends what it takes for idempotent"},
	} {
		testkit.Equal(t, tt.what+" ("+tt.why+")", Judge(tt.seen), tt.want)
	}
}
