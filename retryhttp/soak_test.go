package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/observe"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
)

// A soakServer answers each try of each request by a draw seeded with both.
type soakServer struct {
	t         *testing.T
	arrivals  [5000]atomic.Int32
	effects   [5000]atomic.Int32
	clocks    [5000]clock.Fake // each request times out when its handler says so, and not before
	openConns atomic.Int32
}

func soakBody(id int) string {
	return strings.Repeat(fmt.Sprint(id, ","), id%3000)
}

func (s *soakServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := testkit.Must(strconv.Atoi(r.URL.RawQuery))
	draw := rand.New(rand.NewPCG(uint64(id), uint64(s.arrivals[id].Add(1)))).IntN(100)
	switch { // before the body is read
	case draw < 5:
		reset(w, r)
		return
	case draw < 10:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if r.Method != http.MethodGet && string(body) != soakBody(id) {
		s.t.Errorf("request %d arrived with the wrong body, of %d bytes", id, len(body))
	}
	s.effects[id].Add(1)
	switch {
	case draw < 25:
		reply(503, "down")(w, r)
	case draw < 30:
		reset(w, r)
	case draw < 32:
		s.clocks[id].Advance(time.Hour)
		stall(w, r)
	case draw < 33:
		stalledGzip(w, r)
	case draw < 36:
		w.Header().Set("Connection", "close") // which is a GOAWAY in HTTP/2
	}
}

// soakRequest varies the method, the key and the kind of body with id.
func soakRequest(base string, id int) *http.Request {
	method := []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPost}[id%4]
	var body io.Reader
	if method != http.MethodGet {
		body = strings.NewReader(soakBody(id))
		if id/4%2 == 0 {
			body = tracked(soakBody(id))
		}
	}
	req := testkit.Must(http.NewRequest(method, fmt.Sprint(base, "?", id), body))
	if id%4 == 3 {
		req.Header.Set("Idempotency-Key", fmt.Sprint(id))
	}
	return req
}

// A cutConn breaks off after it has read so many bytes.
type cutConn struct {
	net.Conn
	left int
}

func (c *cutConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

// soakBase cuts every fourth connection at a random byte. Over TLS it goes
// through a proxy that fails every fifth CONNECT.
func soakBase(t *testing.T, server *httptest.Server) *http.Transport {
	var dials, connects atomic.Uint64
	base := server.Client().Transport.(*http.Transport)
	base.Protocols, base.MaxIdleConnsPerHost = server.Config.Protocols, 50
	base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if n := dials.Add(1); err == nil && n%4 == 0 {
			conn = &cutConn{conn, rand.New(rand.NewPCG(n, 0)).IntN(3000)}
		}
		return conn, err
	}
	if server.TLS != nil {
		base.Proxy = newProxy(t, server.Listener.Addr().String(), func() string {
			if connects.Add(1)%5 == 0 {
				return "HTTP/1.1 503 Service Unavailable\r\n\r\n"
			}
			return ""
		})
	}
	return base
}

func TestSoak(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run on real sockets")
	}
	t.Run("http1", func(t *testing.T) { soak(t, false, false) })
	t.Run("http2", func(t *testing.T) { soak(t, true, false) })
	t.Run("http2 through a proxy", func(t *testing.T) { soak(t, true, true) })
}

func soak(t *testing.T, http2, proxied bool) {
	const workers = 50
	s := &soakServer{t: t}
	server := httptest.NewUnstartedServer(s)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(!http2)
	server.Config.Protocols.SetHTTP2(proxied)
	server.Config.Protocols.SetUnencryptedHTTP2(http2 && !proxied)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.openConns.Add(1)
		case http.StateClosed, http.StateHijacked:
			s.openConns.Add(-1)
		}
	}
	server.EnableHTTP2 = proxied
	if proxied {
		server.StartTLS()
	} else {
		server.Start()
	}
	defer server.Close()
	base := soakBase(t, server)
	goroutines := runtime.NumGoroutine()

	stats := observe.NewStats(0)
	client := &http.Client{Transport: &retryhttp.Transport{
		Base:    base,
		Options: []retry.Option{retry.AttemptTimeout(time.Hour), stats.Hooks()},
		PolicyFor: func(req *http.Request) *retry.Policy {
			return retry.MustNew(retry.WithClock(&s.clocks[testkit.Must(strconv.Atoi(req.URL.RawQuery))]))
		},
	}}
	requests := make([]*http.Request, len(s.effects))
	testkit.Together(workers, func(worker int) {
		for id := worker; id < len(requests); id += workers {
			requests[id] = soakRequest(server.URL, id)
			if resp, err := client.Do(requests[id]); err == nil {
				if !resp.Uncompressed { // those stall
					_, _ = io.Copy(io.Discard, resp.Body)
				}
				_ = resp.Body.Close()
			}
		}
	})

	eventually(t, "no connection is left", func() bool { client.CloseIdleConnections(); return s.openConns.Load() == 0 })
	eventually(t, "no goroutine is left", func() bool { return runtime.NumGoroutine() <= goroutines })
	for id, req := range requests {
		if n := s.effects[id].Load(); n > 1 && req.Method == http.MethodPost && req.Header.Get("Idempotency-Key") == "" {
			t.Errorf("POST %d took effect %d times", id, n)
		}
		if body, ok := req.Body.(*trackedBody); ok {
			body.expectClosedOnce(t)
		}
	}
	got := stats.Snapshot()
	t.Logf("%d calls, %d failed, %d attempts", got.Calls, got.FailedCalls, got.Attempts)
	// A quarter of the requests get one try, which fails about 35 times in 100.
	if got.Calls != 5000 || got.FailedCalls > 750 || got.Attempts < 6000 {
		t.Errorf("the retries did not do their work: %+v", got)
	}
}
