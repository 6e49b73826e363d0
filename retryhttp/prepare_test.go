package retryhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/retrying/retrying/internal/testkit"
)

func TestOnlyPreparedBytesArrive(t *testing.T) {
	s := newServer(t, false)
	s.play(status(200), s.reading(abort), s.reading(status(200))).transport.Prepare = func(r *http.Request) error {
		if r.Body != nil {
			r.Body = io.NopCloser(bytes.NewReader(bytes.ToUpper(testkit.Must(io.ReadAll(r.Body)))))
		}
		return nil
	}
	s.expect(s.get(), "200", 1)
	req := s.request(http.MethodPut, strings.NewReader("pay"))
	req.Header.Set("Idempotency-Key", "k")
	s.expect(req, "200", 3)
	s.expectBodies("PAY", "PAY")
}

func TestCredentialDoesNotFollowARedirectToAnotherHost(t *testing.T) {
	s := newServer(t, false)
	s.base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) { // every name is the test's server
		return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
	}
	follow := func(prepare func(*http.Request), hosts ...string) (seen []string) {
		s.play(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			seen = append(seen, r.Header.Get("Authorization")+r.Header.Get("Cookie")+r.Header.Get("Other"))
			if len(seen) < len(hosts) {
				http.Redirect(w, r, "http://"+hosts[len(seen)], http.StatusFound)
			}
		}).transport.Prepare = func(r *http.Request) error { prepare(r); return nil }
		testkit.Must(s.send(testkit.Must(http.NewRequest(http.MethodGet, "http://"+hosts[0], nil))))
		s.mu.Lock()
		defer s.mu.Unlock()
		return seen
	}

	hosts := []string{"a.test", "A.test:81", "sub.a.test", "nota.test", "b.test", "test"}
	for name, prepare := range map[string]func(*http.Request){
		"Authorization": func(r *http.Request) { r.Header.Set("Authorization", "k=v") },
		"in lower case": func(r *http.Request) { r.Header["authorization"] = []string{"k=v"} }, //nolint:staticcheck // the point
		"Cookie":        func(r *http.Request) { r.AddCookie(&http.Cookie{Name: "k", Value: "v"}) },
	} {
		testkit.Equal(t, name, follow(prepare, hosts...), []string{"k=v", "k=v", "k=v", "", "", ""})
	}
	testkit.Equal(t, "another header", follow(func(r *http.Request) { r.Header.Set("Other", "x") }, "a.test", "b.test"), []string{"x", "x"})
	testkit.Equal(t, "a credential for each host", follow(func(r *http.Request) {
		r.AddCookie(&http.Cookie{Name: "all", Value: "1"})
		r.AddCookie(&http.Cookie{Name: "for", Value: r.URL.Host})
	}, "a.test", "b.test"), []string{"all=1; for=a.test", "for=b.test"})
}

func TestPrepareWorksOnACopy(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		s.play(status(503), func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["Token"], r.URL.RawQuery) })
		s.transport.Prepare = func(r *http.Request) error {
			r.Header.Add("Token", fmt.Sprint(len(s.attempts)))
			r.URL.RawQuery += "signed"
			return nil
		}
		req := s.request(http.MethodPut, tracked("data"))
		before := *req.Clone(req.Context())
		s.expect(req, "200 [1]signed", 2)
		testkit.Equal(t, "the request is unchanged", reflect.DeepEqual(*req, before), true)

		resp := testkit.Must(s.transport.RoundTrip(s.get()))
		defer resp.Body.Close()
		testkit.Equal(t, "the response names the request as it was sent", resp.Request.URL.RawQuery, "signed")
	})
}
