package config

import (
	"slices"
	"strconv"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/budget"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// Reload returns the policy that [Retry.Policy] would return, but keeps the state of the
// guards that have not changed. Use it when the settings are read again in a running program.
//
// Reload keeps a circuit breaker, a throttle or a budget of old if this package has made
// that guard, and the guard's settings are the same as before. So an open breaker stays
// open, and a limit that an operator has set with SetPerSecond survives. If only the rate
// has changed, the same throttle gets the new rate, also for the calls that still use old.
//
// Options that were added to old in code are not carried over, so add them again. If the
// settings are wrong, Reload returns an error and changes nothing. Old may be nil.
func (r Retry) Reload(old *retry.Policy) (*retry.Policy, error) {
	layer, err := r.layer(spec.LayerOf(old))
	if err != nil {
		return nil, err
	}
	return retry.New(retry.Standard(), layer)
}

// guards returns an option with the guards of settings that have been checked. It takes
// the guards that have not changed from old.
func (r Retry) guards(old *spec.Layer) retry.Option {
	var g guardOption
	if saysOn(r.Throttle) || r.throttleKey() != "" {
		g.Throttles = []spec.Throttle{r.throttle(old.Throttles)}
	}
	if saysOn(r.Breaker) || r.breakerKey() != "" {
		made := breaker.New(breaker.Settings{Failures: r.BreakerFailures, Window: r.BreakerWindow, Cooldown: r.BreakerCooldown})
		g.Breakers = []spec.Breaker{reuse(spec.LayerOf(made).Breakers[0], old.Breakers)}
	}
	if m := budgetForm.FindStringSubmatch(r.Budget); m != nil {
		percent, _ := strconv.ParseFloat(m[1], 64)
		made := budget.New(budget.Settings{Ratio: percent / 100})
		g.Budgets = []spec.Budget{reuse(spec.LayerOf(made).Budgets[0], old.Budgets)}
	}
	return g
}

// throttle makes or reuses a throttle, and then gives it the rate if that has changed.
func (r Retry) throttle(old []spec.Throttle) spec.Throttle {
	t := reuse(spec.LayerOf(throttle.New(throttle.Settings{MaxWait: r.ThrottleMaxWait})).Throttles[0], old)
	configured := *t.Origin().Load()
	_, perSecond, _ := parseRate(r.Rate)
	if perSecond != configured.PerSecond {
		configured.PerSecond = perSecond
		t.Origin().Store(&configured)
		_ = throttle.Of(guardOption{Throttles: []spec.Throttle{t}}).SetPerSecond(perSecond) // the rate has been checked
	}
	return t
}

// reuse returns the guard among old that this package has made with the settings of made.
// If there is none, it returns made.
func reuse[G spec.Stateful](made G, old []G) G {
	settings := made.String()
	for _, guard := range slices.Backward(old) {
		if configured := guard.Origin().Load(); configured != nil && configured.Settings == settings {
			return guard
		}
	}
	made.Origin().Store(&spec.Configured{Settings: settings})
	return made
}

// A guardOption adds guards to a policy.
type guardOption struct {
	Budgets   []spec.Budget
	Breakers  []spec.Breaker
	Throttles []spec.Throttle
}

func (g guardOption) Apply(s *spec.Spec) {
	spec.AddOnce(&s.Budgets, g.Budgets...)
	spec.AddOnce(&s.Breakers, g.Breakers...)
	spec.AddOnce(&s.Throttles, g.Throttles...)
}
