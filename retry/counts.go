package retry

import "github.com/retrying/retrying/internal/spec"

// counts are the numbers that stops and waits see.
type counts struct {
	attempts int // all of them, across resets

	// Since the last reset:
	number      int   // attempts
	limitedByOn int   // failures that count against the attempt limit of an On, and not the policy's
	tokens      int   // spent from each budget
	owned       []int // failures by the On that owns them; nil until there is one
}

func (n *counts) addAttempt() {
	n.attempts++
	n.number++
}

// addFailure counts a failure for the On that owns it. Owner counts from 1, and is 0 for none.
func (n *counts) addFailure(cases []*spec.Case, owner int) {
	if owner == 0 {
		return
	}
	if n.owned == nil {
		n.owned = make([]int, len(cases))
	}
	n.owned[owner-1]++
	if cases[owner-1].HasOwnLimit {
		n.limitedByOn++
	}
}

// reset makes the latest attempt the first.
func (n *counts) reset() {
	clear(n.owned)
	n.number, n.limitedByOn, n.tokens = 1, 0, 0
}
