package breaker

import "sync"

// A notifier passes changes of state on in the order they happened, with no
// lock held. While one goroutine is at it, others leave their changes to that
// one, so a listener may itself cause a change.
type notifier struct {
	mu      sync.Mutex
	pending []change
	busy    bool
}

type change struct{ from, to State }

func (n *notifier) add(from, to State) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending = append(n.pending, change{from, to})
}

func (n *notifier) notify(listener func(from, to State)) {
	for n.notifyNext(listener) { //nolint:revive // the condition does the work
	}
}

func (n *notifier) notifyNext(listener func(from, to State)) bool {
	n.mu.Lock()
	if n.busy || len(n.pending) == 0 {
		n.mu.Unlock()
		return false
	}
	next := n.pending[0]
	n.pending, n.busy = n.pending[1:], true
	n.mu.Unlock()

	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.busy = false
	}()
	listener(next.from, next.to)
	return true
}
