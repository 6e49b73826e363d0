package breaker

import "fmt"

// A State is the position of a [Breaker].
type State int

const (
	// Closed lets every attempt through.
	Closed State = iota

	// Open refuses every attempt until the cooldown is over.
	Open

	// HalfOpen lets the probes through and refuses the rest.
	HalfOpen
)

// String returns "closed", "open" or "half-open".
func (s State) String() string {
	switch s {
	case Closed:
		return "closed"
	case Open:
		return "open"
	case HalfOpen:
		return "half-open"
	}
	return fmt.Sprintf("breaker.State(%d)", int(s))
}

// A generation is one stay in one state: the state in its low bits, and a count of
// the changes so far above them. A ticket is the generation that admitted its attempt.
type generation uint64

const stateBits = 2

func (g generation) state() State { return State(g & (1<<stateBits - 1)) }

func (g generation) next(s State) generation { return (g>>stateBits+1)<<stateBits | generation(s) }
