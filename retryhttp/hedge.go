package retryhttp

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp/internal/delivery"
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

// mayHedge reports whether the request can be sent twice at the same time. That
// takes more than idempotence: a PUT that has lost may land after the caller's next one.
func (r *request) mayHedge() bool {
	return r.transport.Hedge != nil && r.replayable && reqbody.CanSendTwice(r.body) &&
		(!isPutOrDelete(r.original) || hasKey(r.original))
}

// errMayBeOwnDoing keeps an answer such as 404 from beating the copy that caused it.
var errMayBeOwnDoing = errors.New("another copy of the write may have been applied")

// sendHedged makes one attempt as a race. It returns the result that decided it,
// and what its copies may have done.
func (r *request) sendHedged(ctx context.Context, clk clock.Clock, earlier possibleEffects, retireConn bool) (winner *result, _ possibleEffects) {
	group := &hedgeGroup{earlier: earlier, finished: map[*result]*reqbody.Fence{}}
	defer func() { group.close(winner) }()
	shared := *r
	shared.original = r.original.Clone(r.original.Context()) // a loser may read it after the caller has moved on
	shared.original.Trailer = r.original.Trailer

	winner, err := hedge.Wrap(func(race context.Context) (*result, error) {
		own := shared
		fence := group.start(&own)
		res := own.send(ctx, sendOptions{race, retireConn}) // the winner's body must outlive the race
		defer group.finish(res, fence)
		others := group.effects()
		res.outcome = r.transport.judgeStatus(res.outcome, clk, others)
		switch {
		case res.localFault:
			return res, retry.Permanent(res.err)
		case res.err == nil && others.applied && !isRead(res.sent) && res.resp.StatusCode >= http.StatusBadRequest:
			return res, errMayBeOwnDoing
		}
		return res, res.err
	}, r.transport.Hedge, nil)(ctx)

	switch {
	case winner == nil: // the context has ended
		winner = failedResult(err)
		winner.silentHTTP2 = delivery.MayUseHTTP2(r.transport.base(), r.original)
	case winner.err != nil && !winner.localFault:
		winner.err = err // with what the other copies were told
	}
	if winner.resp != nil && r.transport.Prepare == nil {
		winner.resp.Request = r.original
	}
	return winner, group.effects()
}

// A hedgeGroup is the copies of one hedged attempt. It drops all results but the
// winner's, and cuts the losers off from the caller's body.
type hedgeGroup struct {
	earlier possibleEffects

	mu       sync.Mutex
	fences   []*reqbody.Fence // one for each copy
	finished map[*result]*reqbody.Fence
	closed   bool
}

// start notes a copy, and puts its body behind a fence.
func (g *hedgeGroup) start(r *request) *reqbody.Fence {
	fence := new(reqbody.Fence)
	if r.body != nil {
		fenced := *r.original
		fenced.GetBody = fence.GetBody(fenced.GetBody)
		r.body, r.original = fence.Body(r.body), &fenced
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fences = append(g.fences, fence)
	if g.closed {
		fence.Close()
	}
	return fence
}

// effects returns what the other copies, and earlier attempts, may have done.
func (g *hedgeGroup) effects() possibleEffects {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.fences) > 1 {
		return possibleEffects{stillRunning: true, applied: true}
	}
	return g.earlier
}

func (g *hedgeGroup) finish(res *result, fence *reqbody.Fence) {
	g.mu.Lock()
	late := g.closed
	if !late {
		g.finished[res] = fence
	}
	g.mu.Unlock()
	if late {
		res.drop()
	}
}

func (g *hedgeGroup) close(winner *result) {
	g.mu.Lock()
	g.closed = true
	fences := g.fences
	g.mu.Unlock()
	for _, fence := range fences {
		if fence != g.finished[winner] {
			fence.Close()
		}
	}
	for res := range g.finished {
		if res != winner {
			res.drop()
		}
	}
}
