package retryhttp

import "net/http"

// Idempotent reports whether sending req twice has the same effect as sending it once.
// That is so if its method is GET, HEAD, OPTIONS, TRACE, PUT, DELETE, QUERY or "". It
// is also so if req has an Idempotency-Key or X-Idempotency-Key header.
//
// As in net/http, a key with a nil value counts, and is not sent:
//
//	req.Header["Idempotency-Key"] = nil
func Idempotent(req *http.Request) bool {
	if req == nil {
		return false
	}
	return isRead(req) || isPutOrDelete(req) || hasKey(req)
}

func isRead(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY":
		return true
	}
	return false
}

func isPutOrDelete(req *http.Request) bool {
	return req.Method == http.MethodPut || req.Method == http.MethodDelete
}

// isConditionalWrite reports whether req can fail its own precondition once it is applied.
func isConditionalWrite(req *http.Request) bool {
	if isRead(req) {
		return false
	}
	for name := range req.Header {
		switch http.CanonicalHeaderKey(name) {
		case "If-Match", "If-None-Match", "If-Unmodified-Since", "If":
			return true
		}
	}
	return false
}

func hasKey(req *http.Request) bool {
	_, key := req.Header["Idempotency-Key"]
	_, xKey := req.Header["X-Idempotency-Key"]
	return key || xKey
}

// sendsKey reports whether the server gets an idempotency key with req.
func sendsKey(req *http.Request) bool {
	return req.Header.Get("Idempotency-Key") != "" || req.Header.Get("X-Idempotency-Key") != ""
}

func (t *Transport) isReplayable(req *http.Request) bool {
	if t.Replayable != nil {
		return t.Replayable(req)
	}
	return Idempotent(req)
}
