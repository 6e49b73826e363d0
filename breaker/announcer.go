package breaker

import "sync"

// An announcer passes changes of state on in the order they happened, with no
// lock held. While one goroutine is at it, others leave their changes to that
// one, so a listener may itself cause a change.
type announcer struct {
	mu      sync.Mutex
	pending []change
	busy    bool
}

type change struct{ from, to State }

func (a *announcer) add(from, to State) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = append(a.pending, change{from, to})
}

func (a *announcer) announce(listener func(from, to State)) {
	for a.announceNext(listener) { //nolint:revive // the condition does the work
	}
}

func (a *announcer) announceNext(listener func(from, to State)) bool {
	a.mu.Lock()
	if a.busy || len(a.pending) == 0 {
		a.mu.Unlock()
		return false
	}
	next := a.pending[0]
	a.pending, a.busy = a.pending[1:], true
	a.mu.Unlock()

	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.busy = false
	}()
	listener(next.from, next.to)
	return true
}
