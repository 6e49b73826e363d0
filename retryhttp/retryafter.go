package retryhttp

import (
	"net/http"
	"strings"
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/retryhttp/internal/httpdate"
)

// RetryAfter returns the wait that resp asks for, and whether it asks for one in
// a form that can be read.
//
// The headers Retry-After-Ms and X-Ms-Retry-After-Ms hold milliseconds, and win
// over Retry-After, which is coarser. That holds seconds, such as 7 or 1.5, or a
// date: in any of the three HTTP forms, in one close to them, or as in RFC 3339.
//
// A date counts from the response's Date header, so that a wrong clock on either
// side does no harm, or else from now. A past date gives 0, and a wait too long
// for a Duration gives the longest one.
func RetryAfter(resp *http.Response, now time.Time) (time.Duration, bool) {
	if resp == nil {
		return 0, false
	}
	return retryAfter(resp.Header, func() time.Time { return now })
}

func retryAfter(h http.Header, now func() time.Time) (time.Duration, bool) {
	for _, name := range [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if d, ok := parseDecimal(h.Get(name), 6); ok {
			return d, true
		}
	}
	value := h.Get("Retry-After")
	if d, ok := parseDecimal(value, 9); ok {
		return d, true
	}
	at, ok := httpdate.Parse(value)
	if !ok {
		return 0, false
	}
	from, ok := httpdate.Parse(h.Get("Date"))
	if !ok {
		from = now()
	}
	return max(at.Sub(from), 0), true
}

// parseDecimal reads digits with an optional fraction, but no sign and no
// exponent, in a unit that has so many decimal places of nanoseconds.
func parseDecimal(text string, places int) (time.Duration, bool) {
	whole, fraction, hasPoint := strings.Cut(strings.TrimSpace(text), ".")
	badFraction := hasPoint && !isDigits(fraction)
	if !isDigits(whole) || badFraction {
		return 0, false
	}
	var d time.Duration
	for _, digit := range whole + (fraction + "000000000")[:places] {
		d = sat.Add(sat.Mul(d, 10), time.Duration(digit-'0'))
	}
	return d, true
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
