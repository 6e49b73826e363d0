package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
)

var question = openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}

func answer(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

var completion = answer(200, `{"choices": [{"message": {"content": "hello"}}]}`)

func at(url string) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(url), option.WithAPIKey("test")}
}

func TestModelRecipeOnEachAnswer(t *testing.T) {
	const refusal = `{"error": {"code": "rate_limit_exceeded"}}`
	for name, tt := range map[string]struct {
		first http.HandlerFunc
		want  string // the waits, and the answer or the error's code
	}{
		"429 with retry-after-ms": {answer(429, refusal, "retry-after-ms", "2500"), "[2.5s] hello"},
		"529":                     {answer(529, refusal), "[500ms] hello"},
		"x-should-retry: true":    {answer(409, refusal, "x-should-retry", "true"), "[500ms] hello"},
		"x-should-retry: false":   {answer(503, refusal, "x-should-retry", "false"), "[] rate_limit_exceeded"},
		"an empty account":        {answer(429, `{"error": {"code": "insufficient_quota"}}`), "[] insufficient_quota"},
		"a bad request":           {answer(400, `{"error": {"code": "bad"}}`), "[] bad"},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				tt.first(w, r)
			} else {
				completion(w, r)
			}
		}))
		transport, fake := modelTransport(), clock.NewFake()
		transport.Options = append(transport.Options, retry.WithClock(fake), retry.WithRand(func() float64 { return 0.5 }))
		client := modelClient(transport)
		reply, err := client.Chat.Completions.New(t.Context(), question, at(server.URL)...)
		got := fmt.Sprint(err)
		if refused, ok := errors.AsType[*openai.Error](err); ok {
			got = refused.Code
		} else if err == nil {
			got = reply.Choices[0].Message.Content
		}
		equal(t, name, fmt.Sprint(fake.Sleeps(), " ", got), tt.want)
		server.Close()
	}
}

// onVirtualTime gives test the recipe's transport, which reaches handler through memory.
func onVirtualTime(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *retryhttp.Transport)) {
	synctest.Test(t, func(t *testing.T) {
		listener, server, transport := bufconn.Listen(1<<16), &http.Server{Handler: handler}, modelTransport()
		go func() { _ = server.Serve(listener) }()
		defer server.Close() //nolint:errcheck // a test
		transport.Base = &http.Transport{MaxIdleConnsPerHost: 100, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) }}
		test(t, transport)
	})
}

func TestModelStreamOutlastsTheAttemptTimeout(t *testing.T) {
	onVirtualTime(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range 10 {
			fmt.Fprint(w, "data: {\"choices\": [{\"delta\": {\"content\": \"x\"}}]}\n\n")
			check(http.NewResponseController(w).Flush())
			time.Sleep(30 * time.Second)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}, func(t *testing.T, transport *retryhttp.Transport) {
		client, text := modelClient(transport), ""
		stream := client.Chat.Completions.NewStreaming(t.Context(), question, at("http://localhost")...)
		for stream.Next() {
			text += stream.Current().Choices[0].Delta.Content
		}
		equal(t, "text, error", fmt.Sprint(text, errors.Join(stream.Err(), stream.Close())), "xxxxxxxxxx<nil>")
	})
}

func TestModelCallsAgainstALimitAreNotLost(t *testing.T) {
	const calls, tokensEach = 2000, 300
	for name, gated := range map[string]bool{"the throttle finds it": false, "a gate counts the tokens": true} {
		var refused, failed atomic.Int32
		limit := sync.OnceValue(func() *rate.Limiter { return rate.NewLimiter(90_000.0/60, 9000+tokensEach) })
		onVirtualTime(t, func(w http.ResponseWriter, r *http.Request) {
			if !limit().AllowN(time.Now(), tokensEach) {
				refused.Add(1)
				answer(429, "{}", "retry-after-ms", "200")(w, r)
				return
			}
			time.Sleep(2 * time.Second)
			completion(w, r)
		}, func(t *testing.T, transport *retryhttp.Transport) {
			ctx := t.Context()
			if gated {
				ctx = limitTokens(transport)(ctx, tokensEach)
			}
			client, start := modelClient(transport), time.Now()
			spread(calls, 100, func(int) {
				if _, err := client.Chat.Completions.New(ctx, question, at("http://localhost")...); err != nil {
					failed.Add(1)
				}
			})()
			t.Logf("%s: %d refused, in %v", name, refused.Load(), time.Since(start).Round(time.Second))
			equal(t, name+": failed, and refused past a gate", fmt.Sprint(failed.Load(), gated && refused.Load() > 0), "0 false")
		})
	}
}
