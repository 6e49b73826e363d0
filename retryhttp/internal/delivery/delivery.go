// Package delivery decides whether a request can have been processed. A request
// that is not replayable is sent again only if this package has proof that it was not.
package delivery

// A Verdict says what became of one round trip.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota // it may have taken effect
	NotSent                // it never left this process
	Refused                // the server has said that it did nothing
)

// Seen is all that was seen of one round trip.
type Seen struct {
	// StatusUnprocessed is set if a response came, with a status that the user has
	// listed in Transport.Unprocessed.
	StatusUnprocessed bool

	// What the error says, and whether the context had ended by then.
	Fault    Fault
	Canceled bool

	// Whether the URL is https, and whether the connection was to go through a proxy.
	TLS, Proxied bool

	// What httptrace has reported. A Base that does not trace leaves all of it false.
	AskedForConn, GotConn, ConnWasIdle bool
	HandshakeDone, HandshakeFailed     bool
	WroteHeader                        bool

	// EarlierCopy is set if Base has sent a request before the one that the fields above
	// describe, which may have been a copy of ours and may have taken effect.
	EarlierCopy bool
}

// Judge returns NotSent or Refused only on proof. Its test cites the source of each.
func Judge(s Seen) Verdict {
	switch {
	case s.EarlierCopy:
		return Unknown
	case s.StatusUnprocessed, s.Fault == Draining, s.Fault == StreamRefused, s.Fault == BeyondGoAway:
		return Refused
	case s.WroteHeader, s.Fault == ResendStopped:
		return Unknown
	case s.Fault == BodyNeeded, s.Fault == Tunnel:
		return NotSent
	case s.GotConn: // an idle connection can die before a header is written
		return notSentIf(s.ConnWasIdle && !s.Canceled)
	case s.Fault == Dial:
		return NotSent
	case !s.AskedForConn:
		return Unknown
	case !s.TLS, s.HandshakeFailed:
		return NotSent
	}
	// After a handshake, a protocol in TLSNextProto takes over, and may report
	// nothing. So it takes a sign that the connection was still being made.
	return notSentIf(!s.HandshakeDone && (s.Canceled || s.Proxied))
}

func notSentIf(proven bool) Verdict {
	if proven {
		return NotSent
	}
	return Unknown
}
