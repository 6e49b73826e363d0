package integration

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/quic-go/quic-go/http3"

	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/wait"
)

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
