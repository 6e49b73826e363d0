// Package clock is the source of time for a retry policy: the [Real] clock in
// production, and a [Fake] in tests. Give one to a policy with retry.WithClock.
package clock

import (
	"context"
	"errors"
	"time"
)

// A Clock tells the time and waits. It must be safe for concurrent use.
type Clock interface {
	// Now returns the current time.
	Now() time.Time

	// Sleep waits for d and returns nil, or returns ctx.Err() if ctx ends first.
	Sleep(ctx context.Context, d time.Duration) error

	// AfterFunc calls f once d has passed. Calling stop prevents that, and
	// reports whether it came in time.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

var errNilContext = errors.New("clock: the context is nil; pass context.Background()")

// Real returns the clock of package time, which policies use by default.
// Inside a testing/synctest bubble it follows the bubble's time.
func Real() Clock { return system }

type realClock struct{}

var system = new(realClock)

func (*realClock) Now() time.Time { return time.Now() }

func (*realClock) Sleep(ctx context.Context, d time.Duration) error {
	if ctx == nil {
		return errNilContext
	}
	if err := ctx.Err(); err != nil || d <= 0 {
		return err
	}
	timer := time.NewTimer(d)
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		timer.Stop()
		return ctx.Err()
	}
}

func (*realClock) AfterFunc(d time.Duration, f func()) func() bool {
	if f == nil {
		f = func() {}
	}
	return time.AfterFunc(d, f).Stop
}
