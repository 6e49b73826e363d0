package retryhttp_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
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

func TestStreamIsReplayedWhileItFits(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		for _, tt := range []struct {
			limit          int64
			size, attempts int
		}{{100, 100, 2}, {100, 101, 1}, {0, 1 << 20, 2}, {0, 1<<20 + 1, 1}} {
			text := randomText(tt.size)
			body := tracked(text)
			s.play(s.reading(reply(503, "down"))).with(stop.After(2)).transport.MaxBuffer = tt.limit
			s.expect(s.request(http.MethodPut, body), "503 down", tt.attempts)
			s.expectBodies(slices.Repeat([]string{text}, tt.attempts)...)
			body.expectClosedOnce(t)
		}
		testkit.Is(t, s.ending, retry.ErrNotRetryable)
		testkit.Mentions(t, s.ending, "MaxBuffer")
	})
}

// The first attempt ends while its read of the source is blocked. What that
// read gets later must reach the second, along with more than MaxBuffer keeps.
func TestStreamGoesOnFromWhereItStalled(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		early := func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
			flush(w)
		}
		for _, ending := range []http.HandlerFunc{early, s.expireThen(stall)} {
			r, w := io.Pipe()
			rest := randomText(100_000)
			go func() { _, _ = io.WriteString(w, "head") }()
			s.play(func(rw http.ResponseWriter, req *http.Request) {
				_, _ = io.ReadFull(req.Body, make([]byte, 4))
				ending(rw, req)
			}, func(rw http.ResponseWriter, req *http.Request) {
				go func() { _, _ = io.WriteString(w, rest); _ = w.Close() }()
				s.reading(status(200))(rw, req)
			}).with(retry.AttemptTimeout(time.Second)).transport.MaxBuffer = 10
			s.expect(s.request(http.MethodPut, r), "200", 2)
			s.expectBodies("head" + rest)
		}
	})
}

// Base reads on, past MaxBuffer, between the verdict and the retry.
func TestStreamStaysWholeWhileARetryIsDecided(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, resume := randomText(1000), make(chan struct{})
		var bodies []string
		var early []byte
		transport := &retryhttp.Transport{
			MaxBuffer: 100,
			Options:   []retry.Option{wait.Func(func(attempt.Info) time.Duration { close(resume); synctest.Wait(); return 0 })},
			Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if bodies = append(bodies, ""); len(bodies) == 1 {
					go func() { <-resume; early, _ = io.ReadAll(iotest.OneByteReader(req.Body)) }()
					return nil, io.EOF
				}
				bodies[1] = string(testkit.Must(io.ReadAll(req.Body)))
				return &http.Response{StatusCode: 200}, req.Body.Close()
			}),
		}
		_, err := transport.RoundTrip(testkit.Must(http.NewRequest(http.MethodPut, "http://localhost", tracked(text))))
		synctest.Wait()
		testkit.Is(t, err, nil)
		testkit.Equal(t, "the second attempt is whole", bodies[1] == text, true)
		testkit.Equal(t, "bytes that the first got", len(early), 101)
	})
}

func TestDuplexKeepsWorking(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		s.play(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			flush(w)
			for lines := bufio.NewScanner(r.Body); lines.Scan(); flush(w) {
				fmt.Fprintln(w, strings.ToUpper(lines.Text()))
			}
		}).with(retry.AttemptTimeout(time.Second))
		r, w := io.Pipe()
		resp := testkit.Must(s.client.Do(s.request(http.MethodPut, r)))
		defer resp.Body.Close()
		replies := bufio.NewReader(resp.Body)
		for _, line := range []string{"ping\n", "pong\n"} {
			testkit.Must(io.WriteString(w, line))
			testkit.Equal(t, "reply", testkit.Must(replies.ReadString('\n')), strings.ToUpper(line))
		}
		testkit.Is(t, w.Close(), nil)
	})
}

// zeros is an endless body that notes the largest heap it has seen.
type zeros struct {
	read int
	heap atomic.Int64
}

func (z *zeros) Read(p []byte) (int, error) {
	const every = 32 << 20
	if z.read/every != (z.read+len(p))/every {
		z.heap.Store(max(z.heap.Load(), testkit.Heap()))
	}
	z.read += len(p)
	clear(p)
	return len(p), nil
}

func TestHugeStreamIsSentOnceInLittleMemory(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		const size = 256 << 20
		s.play(func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			reply(503, fmt.Sprint(n))(w, r)
		})
		before, source := testkit.Heap(), new(zeros)
		s.expect(s.request(http.MethodPut, io.LimitReader(source, size)), fmt.Sprint("503 ", size), 1)
		extra := source.heap.Load() - before
		t.Logf("extra heap: %d KiB", extra>>10)
		if extra > 16<<20 {
			t.Errorf("the heap grew by %d MiB", extra>>20)
		}
	})
}

func TestStreamThatFailsIsNotRetried(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		body := &trackedBody{Reader: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))}
		err := s.play(s.reading(status(200))).expectError(s.request(http.MethodPut, body), 1)
		testkit.Same(t, errors.Unwrap(err), io.ErrUnexpectedEOF)
		body.expectClosedOnce(t)
	})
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
	})
}

// readerFunc runs its function and reports the end of the data.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestTrailersSetDuringTheUploadArrive(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		s.play(s.reading(status(503)), s.reading(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Trailer.Get("Sum")) }))
		s.transport.Prepare = func(*http.Request) error { return nil }
		trailer := http.Header{"Sum": nil}
		req := s.request(http.MethodPut, io.MultiReader(strings.NewReader("data"), readerFunc(func() { trailer.Set("Sum", "4") })))
		req.Trailer = trailer
		s.expect(req, "200 4", 2)
	})
}
