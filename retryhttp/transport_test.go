package retryhttp_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
)

func TestRetriesShareOneConnection(t *testing.T) {
	bothInBubble(t, func(t *testing.T, s *server) {
		s.base.MaxConnsPerHost = 1
		s.play(append(slices.Repeat([]http.HandlerFunc{reply(503, strings.Repeat("down", 1000))}, 29), status(200))...)
		s.with(stop.After(30), retry.AttemptTimeout(time.Hour)).expect(s.get(), "200", 30)
		testkit.Equal(t, "connections", s.conns.Load(), 1)
	})
}

func TestBadErrorBodyDoesNotBlockTheRetry(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.Copy(w, io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<30))
	}
	stalled := func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		flush(w)
		stall(w, r)
	}
	bothProtocols(t, func(_ *testing.T, s *server) {
		s.base.MaxConnsPerHost = 1
		s.play(endless, stalled, status(200)).expect(s.get(), "200", 3)
	})
}

func TestDrainingIsBoundedInBytesAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endless := &io.LimitedReader{R: rand.NewChaCha8([32]byte{}), N: 1 << 30}
		stalled, _ := io.Pipe()
		bodies := []io.ReadCloser{io.NopCloser(endless), stalled, http.NoBody}
		client := &http.Client{Transport: &retryhttp.Transport{
			Options: []retry.Option{stop.After(3), retry.WithClock(clock.NewFake())},
			Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
				body := bodies[0]
				bodies = bodies[1:]
				return &http.Response{StatusCode: 503, Body: body}, nil
			}),
		}}
		start := time.Now()
		testkit.Must(client.Get("http://localhost"))
		if took, read := time.Since(start), 1<<30-endless.N; took > 250*time.Millisecond || read > 1<<20 {
			t.Errorf("draining took %v and %d bytes", took, read)
		}
	})
}

// upgrade switches protocols, and echoes what it gets once the client has finished.
func upgrade(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	text, _ := io.ReadAll(buffered)
	_, _ = conn.Write(text)
}

func expectEcho(t *testing.T, client *http.Client, url string) {
	t.Helper()
	req := testkit.Must(http.NewRequest(http.MethodGet, url, nil))
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp := testkit.Must(client.Do(req))
	defer resp.Body.Close()
	conn := resp.Body.(interface {
		io.ReadWriteCloser
		CloseWrite() error
	})
	testkit.Must(io.WriteString(conn, "hello"))
	testkit.Is(t, conn.CloseWrite(), nil)
	testkit.Equal(t, "echo", string(testkit.Must(io.ReadAll(conn))), "hello")
}

func TestUpgradedBodyStaysWritable(t *testing.T) {
	s := newServer(t, false)
	for _, timeout := range []time.Duration{0, time.Hour} {
		expectEcho(t, s.play(status(503), upgrade).with(retry.AttemptTimeout(timeout)).client, s.URL)
	}
}

func TestBehindAReverseProxy(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		front := func(script ...http.HandlerFunc) *httptest.Server {
			proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(s.URL)))
			proxy.Transport = s.play(script...).with(retry.AttemptTimeout(time.Hour)).transport
			front := httptest.NewServer(proxy)
			t.Cleanup(front.Close)
			return front
		}
		for method, want := range map[string][]string{http.MethodPut: {"data", "data"}, http.MethodPost: {"data"}} {
			f := front(s.reading(status(503)), s.reading(status(200)))
			resp := testkit.Must(f.Client().Do(testkit.Must(http.NewRequest(method, f.URL, strings.NewReader("data")))))
			testkit.Is(t, resp.Body.Close(), nil)
			testkit.Equal(t, method+" succeeded", resp.StatusCode == http.StatusOK, method == http.MethodPut)
			f.Close()
			s.expectBodies(want...)
		}
		if !s.http2 {
			f := front(status(503), upgrade)
			expectEcho(t, f.Client(), f.URL)
		}
	})
}

func TestRedirectsAndCookiesAreLeftToTheClient(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		moved := status(307, "Location", "/new", "Set-Cookie", "id=7")
		s.play(moved, status(503), s.reading(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL, r.Header["Cookie"]) }))
		s.client.Jar = testkit.Must(cookiejar.New(nil))
		s.expect(s.request(http.MethodPut, strings.NewReader("data")), "200 /new [id=7]", 3)
		s.expectBodies("data")

		s.play(moved).client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		s.expect(s.get(), "307", 1)
	})
}

func TestCloseIdleConnectionsReachesBase(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		s.expect(s.get(), "200", 1)
		eventually(t, "a second connection is needed", func() bool {
			s.client.CloseIdleConnections()
			testkit.Must(s.send(s.get()))
			return s.conns.Load() > 1
		})
	})
}

func TestZeroTransportWorks(t *testing.T) {
	s := newServer(t, false)
	s.client.Transport = new(retryhttp.Transport)
	s.expect(s.get(), "200", 0)
}

func TestBadSettingsAreErrors(t *testing.T) {
	loop := new(retryhttp.Transport)
	loop.Base = loop
	loop.CloseIdleConnections()
	for want, transport := range map[string]*retryhttp.Transport{
		"Transport.MaxBuffer: -1 is negative":         {MaxBuffer: -1},
		"Transport.Statuses: 5 is not an HTTP status": {Statuses: []int{5}},
		"Transport.Unprocessed: 4 is not":             {Unprocessed: []int{4}},
		"make one with hedge.New":                     {Hedge: new(hedge.Hedger)},
		"Transport.Base: it leads back":               loop,
		"option 1: it is nil":                         {Options: []retry.Option{nil}},
		"type *http.Response":                         {Options: []retry.Option{predicate.Equal(503)}},
		"retry.Policy{}":                              {PolicyFor: func(*http.Request) *retry.Policy { return new(retry.Policy) }},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := transport.RoundTrip(new(http.Request))
			testkit.Is(t, err, retry.ErrInvalidPolicy)
			testkit.Mentions(t, err, want)
		})
	}

	silent := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, nil })}
	_, err := silent.RoundTrip(new(http.Request))
	testkit.Mentions(t, err, "neither a response nor an error")
	_, err = silent.RoundTrip(nil)
	testkit.Mentions(t, err, "request is nil")
}

func stalledGzip(w http.ResponseWriter, r *http.Request) {
	status(503, "Content-Encoding", "gzip")(w, r)
	flush(w)
	stall(w, r)
}

func TestStalledGzipBodyDoesNotBlockTheRetry(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		s.base.MaxConnsPerHost = 1 // so the retry also needs the stalled connection to be gone
		s.play(stalledGzip, status(200)).expect(s.get(), "200", 2)
	})
}

func TestResponseReadToItsEndLeavesNothingOnALongLivedContext(t *testing.T) {
	transport := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Body: tracked("data")}, nil
	})}
	before := testkit.Heap()
	for range 5000 {
		testkit.Must(io.ReadAll(testkit.Must(transport.RoundTrip(testkit.Must(http.NewRequestWithContext(t.Context(), "GET", "http://localhost", nil)))).Body))
	}
	if grown := testkit.Heap() - before; grown > 256<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestPolicyForCostsNoAllocation(t *testing.T) {
	req, resp, layer := testkit.Must(http.NewRequest("GET", "http://localhost", nil)), &http.Response{StatusCode: 200}, retry.MustNew(stop.After(2))
	var allocs []float64
	for _, policyFor := range []func(*http.Request) *retry.Policy{nil, func(*http.Request) *retry.Policy { return layer }} {
		transport := &retryhttp.Transport{PolicyFor: policyFor, Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil })}
		allocs = append(allocs, testing.AllocsPerRun(100, func() { testkit.Must(transport.RoundTrip(req)) }))
	}
	t.Log(allocs)
	testkit.Equal(t, "allocations with PolicyFor", allocs[1], allocs[0])
}
