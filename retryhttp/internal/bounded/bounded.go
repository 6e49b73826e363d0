// Package bounded waits a limited time for work that may block.
package bounded

import (
	"context"
	"time"
)

// Run runs f on a goroutine, and reports whether it finished before d passed
// and ctx ended. The time is real whatever the policy's clock, as the network is.
func Run(ctx context.Context, d time.Duration, f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}
