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
	entrants []*entrant
	over     bool
}

type entrant struct {
	cancel context.CancelFunc
	ended  *sending // nil while it runs
}

// hedge makes one attempt as a race, and returns the sending that decided it.
func (x *exchange) hedge(ctx context.Context, clk clock.Clock) (winner *sending) {
	h, inDoubt := new(heat), x.inDoubt
	defer func() { h.close(winner) }()

	winner, err := hedge.Wrap(func(context.Context) (*sending, error) {
		ctx, cancel := context.WithCancel(ctx)
		e := &entrant{cancel: cancel}
		if !h.join(e) {
			return nil, context.Canceled
		}
		var s *sending
		defer func() { h.leave(e, s) }()
		x.send(ctx, &s)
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

func (h *heat) join(e *entrant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.over {
		e.cancel()
	} else {
		h.entrants = append(h.entrants, e)
	}
	return !h.over
}

// contested reports whether the request has gone out more than once.
func (h *heat) contested() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.entrants) > 1
}

// leave notes the end of a sending, and drops it if it comes too late to count.
func (h *heat) leave(e *entrant, s *sending) {
	h.mu.Lock()
	over := h.over
	if !over {
		e.ended = s
	}
	h.mu.Unlock()
	if over && s != nil {
		s.drop()
	}
}

// close cancels or drops all but the winner.
func (h *heat) close(winner *sending) {
	h.mu.Lock()
	h.over = true
	h.mu.Unlock()
	for _, e := range h.entrants { // nothing changes them now
		if e.ended == winner && winner != nil {
			cancel := winner.cancel
			winner.cancel = func(cause error) { cancel(cause); e.cancel() }
			continue
		}
		e.cancel()
		if e.ended != nil {
			e.ended.drop()
		}
	}
}
