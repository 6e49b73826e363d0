// Package breaker stops calls to a dependency that keeps failing, and lets them
// through again once it has recovered.
//
// A [Breaker] is a retry.Option. Make one for each dependency and give it to
// every policy that calls that dependency.
package breaker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// ErrOpen is the reason when a call gives up because its breaker is open, or is
// half-open with all of its probes taken.
var ErrOpen = errors.New("circuit breaker is open")

// Settings configure a [Breaker]. A zero field takes its default. A negative
// field, or a Window below Failures, makes every policy with the breaker invalid.
type Settings struct {
	// Failures is the number of failed attempts, among the last Window, that
	// opens the breaker. The default is 5.
	Failures int

	// Window is the number of recent attempts that count. The default is
	// Failures, so that the failures must come in a row.
	Window int

	// Cooldown is how long the breaker stays open. The default is 30s.
	Cooldown time.Duration

	// Probes is the number of attempts let through when half-open. All must
	// succeed for the breaker to close. The default is 1.
	Probes int

	// IsFailure judges an attempt. What is not a failure is a success, since the
	// dependency answered. By default a failure is a retryable error or an
	// expired deadline, so a rejected result or a "not found" is a success.
	//
	// An attempt that panicked, or that failed because its caller cancelled it,
	// counts as neither, and one that made progress as a success; IsFailure is not
	// asked about those. An error such as "no such host" is never a success.
	IsFailure func(attempt.Info) bool

	// OnChange, if set, hears of each change of state, in order and one at a
	// time. It runs on the goroutine of some call, or of Reset or ForceOpen, and
	// may use the breaker.
	OnChange func(from, to State)
}

// A Breaker counts the outcomes of attempts, and refuses attempts with
// [ErrOpen] while it is open. The outcome of an attempt that began before the
// latest change of state is ignored.
//
// Nested calls may share a breaker. While it is closed, each counts its own
// attempts. While it is half-open, the outer attempt passes its probe on to the
// inner one, which is the one that reaches the dependency.
//
// A Breaker is safe for concurrent use. It has no goroutine and no clock: it
// takes the time from the policy of each call, so the policies that share one
// should share a clock. The zero value is invalid.
type Breaker struct{ circuit *circuit }

// New returns a closed breaker.
func New(s Settings) *Breaker {
	s.Failures = cmp.Or(s.Failures, 5)
	s.Cooldown = cmp.Or(s.Cooldown, 30*time.Second)
	s.Probes = cmp.Or(s.Probes, 1)
	s.Window = cmp.Or(s.Window, max(s.Failures, 1))
	b := new(Breaker)
	b.circuit = &circuit{Settings: s, owner: b}
	return b
}

// State returns the state as of the last call. A breaker whose cooldown is
// over stays [Open] until a call arrives.
func (b *Breaker) State() State {
	if !b.made() {
		return Closed
	}
	return b.circuit.current().state()
}

// OpenUntil returns when the cooldown ends, on the clock of the policy, which suits
// a Retry-After. It is zero if the breaker is closed, half-open or forced open.
func (b *Breaker) OpenUntil() time.Time {
	if !b.made() {
		return time.Time{}
	}
	return b.circuit.openUntil()
}

// ForceOpen makes the breaker refuse every attempt until [Breaker.Reset].
func (b *Breaker) ForceOpen() {
	if b.made() {
		b.circuit.forceOpen()
	}
}

// Reset closes the breaker and forgets all attempts, those in flight too.
func (b *Breaker) Reset() {
	if b.made() {
		b.circuit.reset()
	}
}

// Of returns the last breaker of a *retry.Policy, or nil if it has none. It reaches
// one that package keyed or config has made.
func Of(policy interface{ Apply(*spec.Spec) }) *Breaker {
	all := spec.LayerOf(policy).Breakers
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1].(*circuit).owner
}

// Apply makes a *Breaker a retry.Option. Only package retry calls it.
func (b *Breaker) Apply(s *spec.Spec) {
	if !b.made() {
		s.Refuse("breaker.Breaker{}", "this is the zero value; make one with breaker.New")
		return
	}
	c := b.circuit
	requirePositive(s, "Failures", c.Failures)
	requirePositive(s, "Window", c.Window)
	requirePositive(s, "Cooldown", c.Cooldown)
	requirePositive(s, "Probes", c.Probes)
	if c.Window > 0 && c.Window < c.Failures {
		s.Refuse(fmt.Sprintf("breaker.Settings{Window: %d}", c.Window),
			fmt.Sprintf("it can never hold %d failures; raise Window or lower Failures", c.Failures))
	}
	spec.AddOnce(&s.Breakers, spec.Breaker(c))
}

func (b *Breaker) made() bool { return b != nil && b.circuit != nil }

func requirePositive[N int | time.Duration](s *spec.Spec, field string, value N) {
	if value < 0 {
		s.Refuse(fmt.Sprintf("breaker.Settings{%s: %v}", field, value), "use a value above 0, or 0 for the default")
	}
}
