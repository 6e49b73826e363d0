package retryhttp

import (
	"context"
	"errors"
	"sync"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
)

// checkHedger returns what is wrong with h. A call on a context that has ended
// finds that out, and is not counted.
func checkHedger(h *hedge.Hedger) error {
	if h == nil {
		return nil
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := hedge.Wrap(func(context.Context) (*sending, error) { return nil, nil }, h, nil)(ended)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// mayHedge reports whether the request can be sent twice at the same time.
func (x *exchange) mayHedge() bool {
	if x.transport.Hedge == nil || !x.replayable || x.accept != nil {
		return false
	}
	_, remade := x.body.(*remadeBody)
	return x.body == nil || remade
}

// A heat is the sendings of one hedged attempt. They do not use the context that
// package hedge gives them, because the winner's body must outlive that.
type heat struct {
	mu       sync.Mutex
	entrants int
	running  []*sending // and those that were dropped for a resend
	ended    []*sending
	over     bool

	room [2]*sending // for the usual one in each list, which saves allocations
}

// hedge makes one attempt as a race, and returns the sending that decided it.
func (x *exchange) hedge(ctx context.Context, clk clock.Clock) (winner *sending) {
	h, inDoubt := new(heat), x.inDoubt
	h.running, h.ended = h.room[:0:1], h.room[1:1]
	defer func() { h.close(winner) }()

	winner, err := hedge.Wrap(func(context.Context) (*sending, error) {
		var s *sending
		defer func() { h.leave(s) }()
		x.send(ctx, func(next *sending) {
			h.join(next, s == nil)
			s = next
		})
		s.checkStatus(clk, inDoubt || h.contested())
		if s.local {
			return s, retry.Permanent(s.err)
		}
		return s, s.err
	}, x.transport.Hedge, nil)(ctx)

	if winner == nil { // the context has ended
		winner = x.newSending(ctx)
		winner.err = err
	}
	x.inDoubt = inDoubt || h.contested()
	return winner
}

// join notes a sending, and cancels it if it comes too late.
func (h *heat) join(s *sending, newEntrant bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.over {
		s.cancel(nil)
		return
	}
	if h.running = append(h.running, s); newEntrant {
		h.entrants++
	}
}

// contested reports whether the request has gone out more than once.
func (h *heat) contested() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.entrants > 1
}

// leave notes the end of a sending, and drops it if it comes too late to count.
func (h *heat) leave(s *sending) {
	h.mu.Lock()
	over := h.over
	if !over {
		h.ended = append(h.ended, s)
	}
	h.mu.Unlock()
	if over {
		s.drop()
	}
}

// close cancels all but the winner, and drops those of them that have ended.
func (h *heat) close(winner *sending) {
	h.mu.Lock()
	h.over = true // so nothing changes the lists now
	h.mu.Unlock()
	for _, s := range h.running {
		if s != winner {
			s.cancel(nil)
		}
	}
	for _, s := range h.ended {
		if s != winner {
			s.drop()
		}
	}
}
