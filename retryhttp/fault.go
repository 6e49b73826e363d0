package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/netfault"
)

// diagnose works out, for an error from Base, whether the request is sure not to
// have been processed.
func (s *sending) diagnose() {
	w := s.watch
	switch cause := context.Cause(s.ctx); {
	case errors.Is(cause, errResendStopped):
		s.err = cause
		return
	case errors.Is(cause, errBodySpent):
		s.err = cause
		s.refusal = s.ifUnwritten(netfault.Retiring)
	case cause != nil: // the error may be a mere echo of that
	case netfault.CannotRewind(s.err):
		s.refusal = s.ifUnwritten(netfault.Retiring)
	case w != nil && w.asked.Load() && !w.got.Load() && !w.wrote.Load() && s.tunnelFailed():
		s.err, s.unprocessed = &netfault.Error{What: "retryhttp: the proxy did not connect", Err: s.err}, true
		return
	default:
		s.refusal = netfault.RefusalIn(s.err)
	}
	s.unprocessed = s.refusal != netfault.NotRefused || s.neverSent()
}

func (s *sending) ifUnwritten(refusal netfault.Refusal) netfault.Refusal {
	if s.watch != nil && s.watch.wrote.Load() {
		return netfault.NotRefused
	}
	return refusal
}

// neverSent reports whether the request is sure not to have left.
func (s *sending) neverSent() bool {
	w := s.watch
	switch {
	case w == nil:
		return netfault.Unconnected(s.err)
	case w.wrote.Load():
		return false
	case w.got.Load(): // an idle connection can die before a header is written
		return !s.replayable && w.idle.Load() && s.ctx.Err() == nil
	case netfault.Unconnected(s.err):
		return true
	case !w.asked.Load(): // Base does not trace
		return false
	case !isHTTPS(s.sent) || w.unsecurable.Load():
		return true
	}
	// After a handshake, a protocol in TLSNextProto takes over, and may report
	// nothing. So it takes a sign that the connection was still being made.
	return !w.secured.Load() && (s.ctx.Err() != nil || s.proxied())
}

var plainError = reflect.TypeOf(errors.New(""))

// tunnelFailed reports whether the error, which came before any connection, is a
// proxy's answer to CONNECT that may pass. Of that answer, net/http keeps only
// the words after the status code.
func (s *sending) tunnelFailed() bool {
	if !isHTTPS(s.sent) || s.watch.unsecurable.Load() || netfault.Unconnected(s.err) {
		return false
	}
	words := ""
	errtree.Any(s.err, func(err error) bool {
		if reflect.TypeOf(err) == plainError {
			words = err.Error()
		}
		return words != ""
	})
	for code := 100; code < 600 && words != ""; code++ {
		if strings.EqualFold(strings.ReplaceAll(words, "Time-out", "Timeout"), http.StatusText(code)) {
			return code == http.StatusRequestTimeout || isDefaultStatus(code)
		}
	}
	// Some proxies use words of their own, and a cut answer reads as malformed.
	return s.proxied() && !errtree.Is(s.err, context.Canceled) && !soundsFinal(errtree.Message(s.err))
}

func soundsFinal(words string) bool {
	words = strings.ToLower(words)
	for _, sign := range []string{"auth", "credential", "login", "denied", "forbid", "allowed", "blocked", "violation"} {
		if strings.Contains(words, sign) {
			return true
		}
	}
	return false
}

// proxied reports whether Base is known to send the request through a proxy.
func (s *sending) proxied() bool {
	base, _ := s.transport.base().(*http.Transport)
	if base == nil || base.Proxy == nil {
		return false
	}
	proxy, err := base.Proxy(s.sent)
	return err == nil && proxy != nil
}
