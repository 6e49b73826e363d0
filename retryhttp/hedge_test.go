package retryhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/stop"
)

// hedged has the transport send a second copy as soon as the first has arrived.
// It returns the handler for that first one.
func (s *server) hedged(first http.HandlerFunc, rest ...http.HandlerFunc) *hedge.Hedger {
	fake := clock.NewManual()
	h := hedge.New(hedge.Settings{Delay: time.Second, Clock: fake})
	s.play(append([]http.HandlerFunc{func(w http.ResponseWriter, r *http.Request) { fake.Advance(time.Second); first(w, r) }}, rest...)...)
	s.transport.Hedge = h
	return h
}

func TestHedgeWinnersBodyIsReadWholeAndTheLoserIsCancelled(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		text, returned, cancelled, read := randomText(1<<20), make(chan struct{}), make(chan struct{}), make(chan struct{})
		h := s.hedged(s.reading(func(w http.ResponseWriter, r *http.Request) { close(read); stall(w, r); close(cancelled) }),
			s.reading(func(w http.ResponseWriter, _ *http.Request) {
				<-read
				flush(w)
				<-returned
				_, _ = io.WriteString(w, text)
			}))
		resp := testkit.Must(s.with(retry.AttemptTimeout(time.Second)).client.Do(s.keyed(http.MethodPut, strings.NewReader("pay"))))
		defer resp.Body.Close()
		<-cancelled
		close(returned)
		testkit.Equal(t, "whole", string(testkit.Must(io.ReadAll(resp.Body))) == text, true)
		s.expectBodies("pay", "pay")
		testkit.Equal(t, "counters", h.Snapshot(), hedge.Snapshot{Calls: 1, Extra: 1, Won: 1, Delay: time.Second})
		testkit.Equal(t, "attempts", len(s.attempts), 1)
	})
}

func TestQuickFailureDoesNotBeatASlowerSuccess(t *testing.T) {
	bothProtocols(t, func(_ *testing.T, s *server) {
		for _, code := range []int{503, 409} {
			judged := make(chan struct{})
			s.hedged(func(w http.ResponseWriter, r *http.Request) { <-judged; reply(200, "slow")(w, r) }, status(code))
			s.transport.Classify = func(resp *http.Response) (bool, time.Duration) {
				if resp.StatusCode == code {
					close(judged)
				}
				return false, 0
			}
			req := s.request(http.MethodPost, strings.NewReader("pay"))
			req.Header.Set("Idempotency-Key", "k")
			s.expect(req, "200 slow", 1)
		}
	})
}

func TestHedgedFailuresGoToThePolicy(t *testing.T) {
	bothProtocols(t, func(t *testing.T, s *server) {
		second := make(chan struct{})
		s.hedged(func(w http.ResponseWriter, r *http.Request) { <-second; reply(503, "down")(w, r) },
			func(w http.ResponseWriter, r *http.Request) { close(second); reply(503, "down")(w, r) }, reply(503, "down"))
		s.with(stop.After(2)).expect(s.get(), "503 down", 2)

		s.hedged(stall, s.expireThen(stall))
		testkit.Is(t, s.with(stop.After(1), retry.AttemptTimeout(time.Second)).expectError(s.get(), 1), context.DeadlineExceeded)

		s.hedged(stall)
		s.transport.Prepare = func(*http.Request) error { panic(errLocal) }
		testkit.Same(t, testkit.Recovered(func() { _, _ = s.send(s.get()) }).(error), errLocal)
	})
}

func TestOnlyWhatCanBeSentTwiceAtOnceIsHedged(t *testing.T) {
	s := newServer(t, false)
	for method, body := range map[string]io.Reader{http.MethodPost: strings.NewReader("pay"), http.MethodPut: tracked("pay")} {
		t.Run(method, func(t *testing.T) {
			h := s.hedged(s.reading(status(200)))
			s.expect(s.request(method, body), "200", 1)
			s.expectBodies("pay")
			testkit.Equal(t, "calls", h.Snapshot().Calls, 0)
		})
	}
}

func after(d time.Duration, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if clock.Real().Sleep(r.Context(), d) == nil {
			next(w, r)
		}
	}
}

func TestWriteIsHedgedOnlyWithAKeyAndIsNotBeatenByItsOwnEffect(t *testing.T) {
	bothInBubble(t, func(t *testing.T, s *server) {
		for method, backup := range map[string]int{http.MethodDelete: 404, http.MethodPut: 412} {
			for req, requests := range map[*http.Request]int{s.request(method, nil): 1, s.keyed(method, nil): 2} {
				req.Header.Set("If-Match", `"1"`)
				s.play(after(time.Minute, status(204)), status(backup)).transport.Hedge = hedge.New(hedge.Settings{Delay: time.Second})
				s.expect(req, "204", 1)
				testkit.Equal(t, fmt.Sprint("requests for ", method, req.Header), s.requests, requests)
			}
		}
	})
}

func TestWhatABackupIsToldStillHolds(t *testing.T) {
	bothInBubble(t, func(t *testing.T, s *server) {
		for _, first := range []http.HandlerFunc{after(4*time.Second, status(500)), after(4*time.Second, abort), stall} {
			start := time.Now()
			s.play(first, status(503, "Retry-After", "30"), func(http.ResponseWriter, *http.Request) {
				testkit.Equal(t, "the wait was kept", time.Since(start) >= 31*time.Second, true)
			}).with(retry.WithClock(clock.Real()), retry.AttemptTimeout(5*time.Second)).transport.Hedge = hedge.New(hedge.Settings{Delay: time.Second, Extra: 3})
			s.expect(s.get(), "200", 2)
			testkit.Equal(t, "requests, marked", fmt.Sprint(s.requests, s.attempts[0].Overloaded), "3 true")
		}
	})
}

func TestLoserTouchesNothingOfTheCallersAfterRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sends atomic.Int32
		returned, seen, buffer := make(chan struct{}), make(chan string), []byte("old")
		transport := &retryhttp.Transport{Hedge: hedge.New(hedge.Settings{Delay: time.Second}), Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if sends.Add(1) == 1 {
				<-returned
				body, _ := io.ReadAll(req.Body)
				again, _ := io.ReadAll(testkit.Must(req.GetBody()))
				seen <- fmt.Sprint(req.Header.Get("Idempotency-Key"), " ", req.URL.Path, " ", string(body), " ", string(again))
			}
			return &http.Response{StatusCode: 200}, nil
		})}
		req := testkit.Must(http.NewRequest(http.MethodPut, "http://localhost/old", bytes.NewReader(buffer)))
		req.Header.Set("Idempotency-Key", "old")
		testkit.Must(transport.RoundTrip(req))
		copy(buffer, "new")
		req.Header["Idempotency-Key"][0], req.URL.Path = "new", "/new"
		close(returned)
		testkit.Equal(t, "what the loser has", <-seen, "old /old old old")
	})
}

func TestPreconditionThatFailsForEveryCopyIsTheServersAnswer(t *testing.T) {
	bothInBubble(t, func(_ *testing.T, s *server) {
		s.play(after(time.Minute, status(412)), status(412)).transport.Hedge = hedge.New(hedge.Settings{Delay: time.Second})
		req := s.keyed(http.MethodPut, nil)
		req.Header.Set("If-Match", `"1"`)
		s.expect(req, "412", 1)
	})
}

func TestPrepareGetsTheHedgedCopyOfTheBody(t *testing.T) {
	bothInBubble(t, func(t *testing.T, s *server) {
		s.play(s.reading(stall), s.reading(status(200))).transport.Hedge = hedge.New(hedge.Settings{Delay: 250 * time.Millisecond})
		s.transport.Prepare = func(req *http.Request) error {
			signed := testkit.Must(io.ReadAll(testkit.Must(req.GetBody())))
			testkit.Equal(t, "the body to sign", string(signed), "abcdef")
			return nil
		}
		s.expect(s.rewinding("abcdef"), "200", 1)
	})
}

func TestHedgedStatusThatIsUnprocessedCastsNoDoubt(t *testing.T) {
	bothInBubble(t, func(_ *testing.T, s *server) {
		s.play(status(503), status(412)).transport.Hedge = hedge.New(hedge.Settings{Delay: time.Second})
		s.transport.Unprocessed = []int{503}
		req := s.keyed(http.MethodPut, nil)
		req.Header.Set("If-Match", `"1"`)
		s.expect(req, "412", 2)
	})
}
