// Package budget limits retries to a share of all calls, so that a failing dependency
// does not get several times its usual load.
//
// A [Budget] is a retry.Option. Make one for each dependency, and give it to every
// policy that calls that dependency:
//
//	orders := retry.MustNew(retry.Standard(), budget.New(budget.Settings{}))
package budget

import (
	"errors"
	"fmt"
	"math"

	"github.com/retrying/retrying/internal/spec"
)

// ErrSpent is the reason when a call gives up because its budget has no token.
var ErrSpent = errors.New("retry budget is spent")

// Settings configure a [Budget]. A zero field takes its default. A field that
// is negative or not finite makes every policy with the budget invalid.
type Settings struct {
	// Ratio is the number of tokens that a call earns with its first attempt.
	// The default, 0.1, allows one retry for every ten calls.
	Ratio float64

	// Burst is the number of tokens at the start, and the most that can be
	// saved up. The default is 10.
	Burst int

	// PerSecond is the number of tokens that each second earns. It is for a program that
	// makes too few calls to earn enough through Ratio. The default is 0.
	PerSecond float64
}

// A Budget holds tokens for retries. Each retry costs one token, which is taken when
// the retry is scheduled. A call that finds no token gives up at once with [ErrSpent].
// First attempts are never refused. So over any span of time,
//
//	retries <= Burst + Ratio·calls + PerSecond·seconds
//
// This bound does not count the retries just before and just after an attempt that
// reported retry.Progress. Nor does it hold for Policy.Step, where a spent budget does
// not end a job.
//
// A Budget is safe for concurrent use, and starts no goroutine. It takes the time from
// the policy of each call, so policies that share a budget should share a clock too.
// The zero value is invalid.
type Budget struct{ account *account }

// New returns a full budget.
func New(s Settings) *Budget {
	if s.Ratio == 0 {
		s.Ratio = 0.1
	}
	if s.Burst == 0 {
		s.Burst = 10
	}
	b := new(Budget)
	b.account = &account{Settings: s, owner: b}
	return b
}

// Tokens returns the number of tokens left, as of the last call. It is 0 for
// an invalid budget.
func (b *Budget) Tokens() float64 {
	var check spec.Spec
	b.Apply(&check)
	if len(check.Problems) > 0 {
		return 0
	}
	return b.account.tokens()
}

// Of returns the last budget of a *retry.Policy, or nil if the policy has none. Use it
// to reach a budget that package keyed or config has made.
func Of(policy interface{ Apply(*spec.Spec) }) *Budget {
	all := spec.LayerOf(policy).Budgets
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1].(*account).owner
}

// Apply makes a *Budget a retry.Option. Only package retry calls it.
func (b *Budget) Apply(s *spec.Spec) {
	if b == nil || b.account == nil {
		s.Refuse("budget.Budget{}", "this is the zero value; make one with budget.New")
		return
	}
	a := b.account
	check := func(field string, value float64) {
		if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
			s.Refuse(fmt.Sprintf("budget.Settings{%s: %v}", field, value), "use a finite number above 0, or 0 for the default")
		}
	}
	check("Ratio", a.Ratio)
	check("Burst", float64(a.Burst))
	check("PerSecond", a.PerSecond)
	spec.AddOnce(&s.Budgets, spec.Budget(a))
}
