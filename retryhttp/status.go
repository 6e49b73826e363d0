package retryhttp

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A StatusError stands for a response with a retryable status. Hooks and
// breakers find it in an attempt's error with errors.As, and so does a caller
// whose request was cancelled during the wait that followed.
type StatusError struct {
	// Code is the status code, such as 503.
	Code int
}

// Error returns a message such as "HTTP 503 Service Unavailable".
func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

var defaultStatuses = []int{
	http.StatusTooManyRequests,
	http.StatusInternalServerError,
	http.StatusBadGateway,
	http.StatusServiceUnavailable,
	http.StatusGatewayTimeout,
}

// classify joins Statuses and Classify.
func (t *Transport) classify(resp *http.Response) (again bool, after time.Duration) {
	statuses := t.Statuses
	if statuses == nil {
		statuses = defaultStatuses
	}
	if t.Classify != nil {
		again, after = t.Classify(resp)
	}
	return again || slices.Contains(statuses, resp.StatusCode), after
}
