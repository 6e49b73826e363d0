package bench

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
)

// stub answers every request with 200 and touches no network.
type stub struct{}

func (stub) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

// BenchmarkHTTP sends a GET through each library's RoundTripper. What a library
// adds is its figure less that of the stub.
func BenchmarkHTTP(b *testing.B) {
	peer := retryablehttp.NewClient()
	peer.Logger = nil
	peer.HTTPClient = &http.Client{Transport: stub{}}

	layer := retry.MustNew(stop.After(3))
	for _, lib := range []struct {
		name      string
		transport http.RoundTripper
	}{
		{"retrying", &retryhttp.Transport{Base: stub{}}},
		{"retrying.PolicyFor", &retryhttp.Transport{Base: stub{}, PolicyFor: func(*http.Request) *retry.Policy { return layer }}},
		{"retryablehttp", &retryablehttp.RoundTripper{Client: peer}},
		{"stub", stub{}},
	} {
		b.Run("lib="+lib.name, func(b *testing.B) {
			req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost/", http.NoBody)
			if err != nil {
				b.Fatal(err)
			}
			req.Header.Set("Accept", "application/json")
			measure(b, func() error {
				resp, err := lib.transport.RoundTrip(req)
				if err != nil {
					return err
				}
				return resp.Body.Close()
			})
		})
	}
}
