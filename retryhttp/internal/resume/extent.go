package resume

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retrying/retrying/retryhttp/internal/httpdate"
)

// unknown stands for a position or a size that the server has not given.
const unknown = -1

// An extent says which bytes of a resource a response holds: from start up to,
// but without, end.
type extent struct{ start, end, size int64 }

// extentOf reads the extent of a 200, or of a 206 with one range.
func extentOf(resp *http.Response) (extent, error) {
	if resp.StatusCode == http.StatusOK {
		return extent{0, resp.ContentLength, resp.ContentLength}, nil
	}
	text := resp.Header.Get("Content-Range")
	span, size, _ := strings.Cut(strings.TrimPrefix(text, "bytes "), "/")
	first, last, _ := strings.Cut(span, "-")
	e := extent{position(first), position(last) + 1, position(size)}
	switch {
	case !strings.HasPrefix(text, "bytes ") || e.start == unknown || e.end <= e.start,
		size != "*" && e.size < e.end:
		return e, errors.New("its Content-Range cannot be read")
	case resp.ContentLength > 0 && resp.ContentLength != e.end-e.start:
		return e, fmt.Errorf("its Content-Length of %d does not fit its Content-Range", resp.ContentLength)
	case resp.ContentLength < 0 && encodingOf(resp) != "":
		return e, errors.New("it has no length, so it may have been compressed after its range was cut out")
	}
	return e, nil
}

// encodingOf returns "" for a response that is not encoded.
func encodingOf(resp *http.Response) string {
	encoding := strings.ToLower(resp.Header.Get("Content-Encoding"))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

func position(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 62) // with room to add 1
	if err != nil {
		return unknown
	}
	return int64(n)
}

// A version tells one sequence of bytes at a URL from every other.
type version struct {
	validator string // strong: an ETag, or else a date
	etag      string // as it came, which may not be valid
	encoding  string
	unzipped  bool // net/http has decoded it, so no Range can name its bytes
}

// versionOf reports false if resp has no strong validator (RFC 9110, section 8.8).
func versionOf(resp *http.Response) (version, bool) {
	etag := resp.Header.Get("ETag")
	v := version{etag, etag, encodingOf(resp), resp.Uncompressed}
	if quoted := len(etag) >= 2 && etag[0] == '"' && strings.HasSuffix(etag, `"`); quoted || strings.HasPrefix(etag, "W/") {
		return v, quoted
	}
	// A date is strong only if the resource cannot have changed twice within it.
	v.validator = resp.Header.Get("Last-Modified")
	modified, hasModified := httpdate.Parse(v.validator)
	sent, hasSent := httpdate.Parse(resp.Header.Get("Date"))
	return v, hasModified && hasSent && sent.Sub(modified) >= time.Minute
}

// matches reports whether resp holds bytes of v. A 206 to If-Range should leave out
// the headers that the client has, other than ETag (RFC 9110, section 15.3.7).
func (v version) matches(resp *http.Response, sameSize bool) bool {
	got, _ := versionOf(resp)
	if resp.StatusCode == http.StatusPartialContent {
		if got.validator == "" && v.validator != v.etag {
			got.validator = v.validator
		}
		if got.encoding == "" && sameSize { // or else it may be a server that zips only whole responses
			got.encoding = v.encoding
		}
	}
	return got == v
}
