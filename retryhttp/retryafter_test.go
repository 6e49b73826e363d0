package retryhttp_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/wait"
)

func retryAfter(value, date string) (time.Duration, bool) {
	resp := &http.Response{Header: http.Header{"Retry-After": {value}, "Date": {date}}}
	return retryhttp.RetryAfter(resp, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
}

var readable = map[string]time.Duration{
	"0": 0, " 007 ": 7 * time.Second, "1.5": 1500 * time.Millisecond, "0.0000000019": 1,
	"9223372036": 9223372036 * time.Second, "9223372037": wait.NoLimit, strings.Repeat("9", 400): wait.NoLimit,
	"Sat, 01 Jan 2000 00:01:00 GMT": time.Minute, "Fri, 31 Dec 1999 00:00:00 GMT": 0, "Fri, 31 Dec 9999 00:00:00 GMT": wait.NoLimit,
}

var junk = []string{"", "-5", "+5", "soon", "1e3", "0x10", "NaN", "Inf", "1.", ".5", "1.2.3", "1,5", "5s", "1 2", "٣"}

func TestRetryAfter(t *testing.T) {
	for value, want := range readable {
		testkit.Equal(t, value, fmt.Sprint(retryAfter(value, "")), fmt.Sprint(want, true))
	}
	for _, value := range junk {
		testkit.Equal(t, value, fmt.Sprint(retryAfter(value, "")), "0s false")
	}
	testkit.Equal(t, "no response", fmt.Sprint(retryhttp.RetryAfter(nil, time.Time{})), "0s false")
}

func FuzzRetryAfter(f *testing.F) {
	for _, value := range slices.Concat(junk, slices.Sorted(maps.Keys(readable))) {
		f.Add(value, "Sunday, 06-Nov-94 08:49:37 GMT")
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		if d, ok := retryAfter(value, date); d < 0 || (!ok && d != 0) {
			t.Errorf("got %v, %v", d, ok)
		}
	})
}

func TestDatesCloseToHTTPsAreRead(t *testing.T) {
	for _, date := range []string{
		"Sat, 01 Jan 2000 00:00:30 UTC", "Sat, 1 Jan 2000 00:00:30 +0000", "sat,01 jan 2000 01:00:30 +01:00", "01 Jan 2000 00:00:30 Z",
		"Sat, 01-Jan-2000 00:00:30 GMT", "Friday, 31-Dec-99 16:00:30 PST", "Saturday, 1 January 2000 00:00:30", "Sat Jan  1 00:00:30 2000",
		"Sat, 01 Jan 2000 02:00:30 GMT+0200", "2000-01-01T00:00:30Z", "2000-01-01 00:00:30", `"Sat, 01 Jan 2000 00:00:30 GMT"`,
	} {
		testkit.Equal(t, date, fmt.Sprint(retryAfter(date, "")), "30s true")
		testkit.Equal(t, "Date: "+date, fmt.Sprint(retryAfter("Sat, 01 Jan 2000 00:00:40 GMT", date)), "10s true")
	}
	testkit.Equal(t, "a zone that could be anywhere", fmt.Sprint(retryAfter("Sat, 01 Jan 2000 00:00:30 IST", "")), "0s false")
}

func TestMillisecondHeadersWin(t *testing.T) {
	s := newServer(t, false)
	for _, name := range []string{"retry-after-ms", "x-ms-retry-after-ms"} {
		t.Run(name, func(t *testing.T) {
			s.play(status(429, name, "2500", "Retry-After", "3"), status(429, name, "1500.5"), status(429, name, "soon", "Retry-After", "3"), status(200))
			s.expect(s.get(), "200", 4)
			testkit.Equal(t, "waits", fmt.Sprint(s.clock.Sleeps()), "[2.5s 1.5005s 3s]")
		})
	}
}
