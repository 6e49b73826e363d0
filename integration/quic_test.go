package integration

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/wait"
)

func TestStreamResetOverHTTP3IsRetried(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	lender.Close()
	var requests atomic.Int32
	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	server := &http3.Server{TLSConfig: http3.ConfigureTLSConfig(lender.TLS.Clone()), Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) != 3 {
			panic(http.ErrAbortHandler)
		}
	})}
	go func() { _ = server.Serve(socket) }()
	base := &http3.Transport{TLSClientConfig: lender.Client().Transport.(*http.Transport).TLSClientConfig}
	defer func() { _, _, _ = base.Close(), server.Close(), socket.Close() }()

	transport, url := &retryhttp.Transport{Base: base, Options: []retry.Option{wait.None()}}, "https://"+socket.LocalAddr().String()
	_, getErr := transport.RoundTrip(must(http.NewRequest(http.MethodGet, url, nil)))
	_, postErr := transport.RoundTrip(must(http.NewRequest(http.MethodPost, url, nil)))
	equal(t, fmt.Sprint(postErr), fmt.Sprint(getErr, errors.Is(postErr, retry.ErrNotRetryable), requests.Load()), "<nil> true 4")
}

func TestUntrustedCertificateOverHTTP3IsFinal(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	server := &http3.Server{TLSConfig: http3.ConfigureTLSConfig(lender.TLS.Clone())}
	go func() { _ = server.Serve(socket) }()
	base, stats := new(http3.Transport), observe.NewStats(0)
	defer func() { _, _, _ = base.Close(), server.Close(), socket.Close() }()

	transport := &retryhttp.Transport{Base: base, Options: []retry.Option{wait.None(), stats.Hooks()}}
	_, err := transport.RoundTrip(must(http.NewRequest(http.MethodGet, "https://"+socket.LocalAddr().String(), nil)))
	equal(t, fmt.Sprint(err), fmt.Sprint(errors.Is(err, net.ErrClosed), strings.Contains(fmt.Sprint(err), "certificate"), stats.Snapshot().Attempts), "true true 1")
}
