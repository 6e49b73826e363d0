// Quickstart shows three retried calls in real time: one that recovers, one
// that is retried while its result is nil, and one that gives up.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

func main() { run(os.Stdout) }

type user struct{ ID int }

func run(w io.Writer) {
	policy := retry.MustNew(
		stop.After(4),
		wait.Exponential(100*time.Millisecond, time.Second),
		narrate(w),
	)

	fmt.Fprintln(w, "A flaky call that recovers")
	fetches := 0
	fetchPrice := retry.Wrap(func() (float64, error) {
		fetches++
		if fetches < 3 {
			return 0, errors.New("connection reset")
		}
		return 9.99, nil
	}, policy)
	price, err := fetchPrice()
	fmt.Fprintf(w, "  => %v, error %v\n\n", price, err)

	fmt.Fprintln(w, "Retry while nil")
	lookups := 0
	findUser := retry.Wrap(func() (*user, error) {
		lookups++
		if lookups < 3 {
			return nil, nil // not replicated yet
		}
		return &user{ID: 7}, nil
	}, policy, predicate.Nil())
	found, err := findUser()
	fmt.Fprintf(w, "  => %+v, error %v\n\n", found, err)

	fmt.Fprintln(w, "A call that gives up")
	err = retry.Do(context.Background(), func(context.Context) error {
		return errors.New("connection refused")
	}, policy, retry.Name("save order"))
	fmt.Fprintf(w, "  => %v\n", err)
}

// narrate prints each attempt and each wait.
func narrate(w io.Writer) retry.Hooks {
	return retry.Hooks{
		AfterAttempt: func(_ context.Context, a attempt.Info) {
			switch {
			case a.Err != nil:
				fmt.Fprintf(w, "  attempt %d: %v\n", a.Number, a.Err)
			case a.Retryable:
				fmt.Fprintf(w, "  attempt %d: rejected %v\n", a.Number, a.Result)
			default:
				fmt.Fprintf(w, "  attempt %d: ok\n", a.Number)
			}
		},
		OnRetry: func(_ context.Context, a attempt.Info) { fmt.Fprintf(w, "  waiting %v\n", a.Wait) },
	}
}
