package retryhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

func randomText(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return string(b)
}

func TestFileIsReplayedFromItsOffsetAtAnySize(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		text, path := randomText(2<<20), filepath.Join(t.TempDir(), "upload")
		testkit.Is(t, os.WriteFile(path, []byte("skip"+text), 0o600), nil)
		file := testkit.Must(os.Open(path))
		testkit.Must(file.Seek(4, io.SeekStart))

		s.play(s.reading(status(503)), abort, s.reading(status(200))).transport.MaxBuffer = 1
		got, err := s.send(s.request(http.MethodPut, file))
		testkit.Is(t, err, nil)
		testkit.Equal(t, "response", got, "200")
		s.expectBodies(text, text)
		eventually(t, "the file is closed", func() bool { _, err := file.Stat(); return err != nil })
	})
}

func TestPipeIsStreamedThoughItIsAFile(t *testing.T) {
	r, w, err := os.Pipe()
	testkit.Is(t, err, nil)
	testkit.Must(w.WriteString("piped"))
	testkit.Is(t, w.Close(), nil)
	s := newServer(t, false)
	s.play(s.reading(status(503)), s.reading(status(200))).expect(s.request(http.MethodPut, r), "200", 2)
	s.expectBodies("piped", "piped")
}

func TestEachAttemptHasAReaderOfItsOwn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "upload")
	testkit.Is(t, os.WriteFile(path, []byte("abcdef"), 0o600), nil)
	s := newServer(t, false)
	for _, body := range []io.Reader{strings.NewReader("abcdef"), testkit.Must(os.Open(path))} {
		var readers []io.ReadCloser
		s.play().with(stop.After(3)).transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			readers = append(readers, req.Body)
			return &http.Response{StatusCode: 503}, nil
		})
		s.expect(s.request(http.MethodPut, body), "503", 3)
		for _, r := range readers { // Base is still at it after RoundTrip has returned
			testkit.Equal(t, "body", string(testkit.Must(io.ReadAll(r))), "abcdef")
			testkit.Is(t, r.Close(), nil)
		}
	}
}

func TestBodyIsClosedOnceOnEveryPath(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for name, arrange := range map[string]func(*http.Request){
			"success":        func(*http.Request) { s.play(s.reading(status(200))) },
			"unread":         func(*http.Request) { s.play(status(200)) },
			"exhausted":      func(*http.Request) { s.play(s.reading(status(503))) },
			"faults":         func(*http.Request) { s.play(abort) },
			"bad scheme":     func(r *http.Request) { r.URL.Scheme = "ftp" },
			"cancelled":      func(r *http.Request) { *r = *r.WithContext(ended) },
			"invalid policy": func(*http.Request) { s.with(stop.After(0)) },
			"Prepare fails":  func(*http.Request) { s.transport.Prepare = func(*http.Request) error { return errLocal } },
			"Prepare panics": func(*http.Request) { s.transport.Prepare = func(*http.Request) error { panic(errLocal) } },
			"Prepare swaps the body": func(*http.Request) {
				s.transport.Prepare = func(r *http.Request) error {
					r.Body = io.NopCloser(bytes.NewReader(testkit.Must(io.ReadAll(r.Body))))
					return nil
				}
			},
			"hook panics": func(*http.Request) {
				s.with(retry.Hooks{BeforeAttempt: func(context.Context, attempt.Info) { panic(errLocal) }})
			},
		} {
			for _, remade := range []bool{false, true} {
				t.Run(fmt.Sprint(name, "/GetBody=", remade), func(t *testing.T) {
					bodies := []*trackedBody{tracked("data")}
					req := s.play(status(503), status(200)).request(http.MethodPut, bodies[0])
					if remade {
						req.GetBody = func() (io.ReadCloser, error) {
							bodies = append(bodies, tracked("data"))
							return bodies[len(bodies)-1], nil
						}
					}
					arrange(req)
					panicked := testkit.Recovered(func() { _, _ = s.send(req) })
					testkit.Equal(t, "panicked", panicked != nil, strings.HasSuffix(name, "panics"))
					for _, body := range bodies {
						body.expectClosedOnce(t)
					}
				})
			}
		}
	})
}

// readerFunc runs its function and reports the end of the data.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestTrailersSetDuringTheUploadArrive(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		s.play(s.reading(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Trailer.Get("Sum")) }))
		s.transport.Prepare = func(*http.Request) error { return nil }
		trailer := http.Header{"Sum": nil}
		req := s.request(http.MethodPut, io.MultiReader(strings.NewReader("data"), readerFunc(func() { trailer.Set("Sum", "4") })))
		req.Trailer = trailer
		s.expect(req, "200 4", 1)
	})
}
