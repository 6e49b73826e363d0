package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retryhttp"
)

// A brokenBase answers with half a body, which ends in an error that wraps io.EOF.
type brokenBase struct{}

func (brokenBase) RoundTrip(req *http.Request) (*http.Response, error) {
	body := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(fmt.Errorf("decrypt: %w", io.EOF)))
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Etag": {`"1"`}},
		ContentLength: 8, Body: io.NopCloser(body), Request: req,
	}, nil
}

func TestResumeThatCannotStartIsNoCleanEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := (&retryhttp.Transport{Base: brokenBase{}, Resume: true}).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()

	cancel()
	got, err := io.ReadAll(resp.Body)
	testkit.Equal(t, "the bytes", string(got), "half")
	testkit.Equal(t, "it matches io.EOF", errors.Is(err, io.EOF), false)
	testkit.Equal(t, "it matches the reason", errors.Is(err, context.Canceled), true)
}
