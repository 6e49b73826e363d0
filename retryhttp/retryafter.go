package retryhttp

import (
	"net/http"
	"strings"
	"time"

	"github.com/retrying/retrying/internal/sat"
)

// RetryAfter returns the wait that resp asks for in its Retry-After header,
// and whether it has one that can be read.
//
// The header holds seconds, such as 7 or 1.5, or a date in any of the three
// HTTP forms. A date counts from the response's Date header, so that a wrong
// clock on either side does no harm, or else from now. A past date gives 0,
// and a wait too long for a Duration gives the longest one.
func RetryAfter(resp *http.Response, now time.Time) (time.Duration, bool) {
	if resp == nil {
		return 0, false
	}
	value := strings.TrimSpace(resp.Header.Get("Retry-After"))
	if d, ok := parseSeconds(value); ok {
		return d, true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if sent, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		now = sent
	}
	return max(at.Sub(now), 0), true
}

// parseSeconds reads digits with an optional fraction: no sign and no exponent.
func parseSeconds(text string) (time.Duration, bool) {
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) {
		return 0, false
	}
	var d time.Duration
	for _, digit := range whole + (fraction + "000000000")[:9] { // in nanoseconds
		d = sat.Add(sat.Mul(d, 10), time.Duration(digit-'0'))
	}
	return d, true
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
