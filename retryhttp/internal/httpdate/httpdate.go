// Package httpdate reads the dates that servers put in headers, in the forms that they really use.
package httpdate

import (
	"regexp"
	"strings"
	"time"
)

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

// Parse reads a date with or without its weekday. One with no zone is in UTC.
func Parse(text string) (time.Time, bool) {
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
