package throttle

import (
	"context"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/spec"
)

func newSignal(clk clock.Clock) spec.Signal {
	if scheduler, ok := clk.(spec.Scheduler); ok {
		return scheduler.NewSignal()
	}
	return make(channel, 1)
}

type channel chan struct{}

func (c channel) Wait(ctx context.Context) {
	select {
	case <-c:
	case <-ctx.Done():
	}
}

func (c channel) Wake() {
	select {
	case c <- struct{}{}:
	default:
	}
}
