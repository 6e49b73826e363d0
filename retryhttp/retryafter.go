package retryhttp

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/retrying/retrying/internal/sat"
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
	at, ok := parseDate(value)
	if !ok {
		return 0, false
	}
	from, ok := parseDate(h.Get("Date"))
	if !ok {
		from = now()
	}
	return max(at.Sub(from), 0), true
}

// zones are the names that RFC 822 allows. Package time would take one that it
// does not know for UTC.
var zones = map[string]string{
	"GMT": "+0000", "UTC": "+0000", "UT": "+0000", "Z": "+0000",
	"EST": "-0500", "EDT": "-0400", "CST": "-0600", "CDT": "-0500",
	"MST": "-0700", "MDT": "-0600", "PST": "-0800", "PDT": "-0700",
}

var (
	weekday = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*`)
	dashed  = regexp.MustCompile(`-([A-Z]{3})-`)

	dateLayouts = []string{"2 Jan 2006 15:04:05", "2 Jan 06 15:04:05", "2 January 2006 15:04:05", "Jan 2 15:04:05 2006", "2006-01-02 15:04:05"}
)

// parseDate reads a date with or without its weekday. One with no zone is in UTC.
func parseDate(text string) (time.Time, bool) {
	text = strings.ToUpper(strings.Trim(text, " \t\""))
	if text == "" {
		return time.Time{}, false
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, true
	}
	text = dashed.ReplaceAllString(weekday.ReplaceAllString(text, ""), " $1 ")
	words := strings.Fields(strings.NewReplacer(",", " ", "GMT+", "+", "GMT-", "-", "UTC+", "+", "UTC-", "-").Replace(text))
	if last := len(words) - 1; last > 0 && zones[words[last]] != "" {
		words[last] = zones[words[last]]
	}
	text = strings.Join(words, " ")
	for _, layout := range dateLayouts {
		for _, zone := range [...]string{" -0700", " -07:00", ""} {
			if at, err := time.Parse(layout+zone, text); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// parseDecimal reads digits with an optional fraction, but no sign and no
// exponent, in a unit that has so many decimal places of nanoseconds.
func parseDecimal(text string, places int) (time.Duration, bool) {
	whole, fraction, hasPoint := strings.Cut(strings.TrimSpace(text), ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) {
		return 0, false
	}
	var d time.Duration
	for _, digit := range whole + (fraction + "000000000")[:places] {
		d = sat.Add(sat.Mul(d, 10), time.Duration(digit-'0'))
	}
	return d, true
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
