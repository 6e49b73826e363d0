package retryhttp

import (
	"context"
	"errors"
	"sync"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp/internal/reqbody"
)

// checkHedger returns what is wrong with h. A call on a context that has ended
// finds that out, and is not counted.
func checkHedger(h *hedge.Hedger) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := hedge.Wrap(func(context.Context) (*result, error) { return nil, nil }, h, nil)(ended)
	if h == nil || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// mayHedge reports whether the request can be sent twice at the same time.
func (r *request) mayHedge() bool {
	return r.transport.Hedge != nil && r.replayable && reqbody.CanSendTwice(r.body)
}

// sendHedged makes one attempt as a race, and returns the result that decided it.
// It takes, and returns, whether another copy may still be running on the server.
func (r *request) sendHedged(ctx context.Context, clk clock.Clock, mayStillRun bool) (winner *result, _ bool) {
	group := new(hedgeGroup)
	defer func() { group.close(winner) }()

	winner, err := hedge.Wrap(func(race context.Context) (*result, error) {
		group.start()
		res := r.send(ctx, race) // the winner's body must outlive the race
		defer group.finish(res)
		res.outcome = r.transport.judgeStatus(res.outcome, clk, mayStillRun || group.contested())
		if res.localFault {
			return res, retry.Permanent(res.err)
		}
		return res, res.err
	}, r.transport.Hedge, nil)(ctx)

	if winner == nil { // the context has ended
		winner = failedResult(err)
	}
	return winner, mayStillRun || group.contested()
}

// A hedgeGroup is the copies of one hedged attempt. It drops all results but the winner's.
type hedgeGroup struct {
	mu       sync.Mutex
	started  int
	finished []*result
	closed   bool
}

func (g *hedgeGroup) start() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.started++
}

// contested reports whether the request has gone out more than once.
func (g *hedgeGroup) contested() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.started > 1
}

func (g *hedgeGroup) finish(res *result) {
	g.mu.Lock()
	late := g.closed
	if !late {
		g.finished = append(g.finished, res)
	}
	g.mu.Unlock()
	if late {
		res.drop()
	}
}

func (g *hedgeGroup) close(winner *result) {
	g.mu.Lock()
	g.closed = true // so nothing changes the list now
	g.mu.Unlock()
	for _, res := range g.finished {
		if res != winner {
			res.drop()
		}
	}
}
