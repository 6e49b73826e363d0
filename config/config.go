// Package config reads a retry policy from a flag, an environment variable or
// a file:
//
//	attempts=5 base_delay=100ms max_delay=10s jitter=full
//
// A [Retry] is a flag.Value and an encoding.TextUnmarshaler. From JSON it reads
// that text as a string, or an object with the same keys, and likewise from YAML,
// TOML and viper. [Parse] gives the rules.
//
// Every error of this package matches [retry.ErrInvalidPolicy].
package config

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// Unlimited is the value of Attempts for no limit, attempts=unlimited in the text.
// A time limit still holds.
const Unlimited = math.MaxInt

// Retry is the settings of a policy. A zero field keeps the value of
// [retry.Standard], so a missing setting never lifts a limit.
//
// Reading text or JSON into a Retry replaces all of it: a key that is left out
// goes back to zero. A YAML, TOML or mapstructure mapping changes only the keys
// that it has. If the reading fails, the Retry is unchanged.
type Retry struct {
	// Attempts is the most attempts, the first included, or [Unlimited].
	// Key attempts; default 6.
	Attempts int

	// MaxElapsed is a time limit as in [stop.Within], on top of Attempts.
	// Key max_elapsed; default none.
	MaxElapsed time.Duration

	// BaseDelay is the first wait, before jitter. Key base_delay; default 1s, or
	// MaxDelay if that is lower.
	BaseDelay time.Duration

	// MaxDelay is the longest wait. Key max_delay; default 1m, or BaseDelay if
	// that is higher.
	MaxDelay time.Duration

	// Factor is how much each wait grows, 1 or more. It cannot be set with
	// decorrelated jitter. Key factor; default 2.
	Factor float64

	// Jitter is "full", "equal", "decorrelated", "none", or a percentage such as
	// "20%", which acts as [wait.JitterBy]. Key jitter; default full.
	Jitter string

	// Timeout bounds each attempt, as [retry.AttemptTimeout] does. Key timeout;
	// default none.
	Timeout time.Duration

	// MaxHint is the longest wait that an error may ask for, as [retry.MaxHint].
	// Key max_hint; default 2m.
	MaxHint time.Duration

	// Throttle is "on" or "off". Any other key of the throttle switches it on too.
	// Key throttle; default off.
	Throttle string

	// Rate is the throttle's limit, such as "10/s", "60/min" or "5000/h". Key rate;
	// default none.
	Rate string

	// ThrottleMaxWait is the throttle's MaxWait. Key throttle_max_wait; default 2m.
	ThrottleMaxWait time.Duration

	// Breaker is "on" or "off". Any other key of the breaker switches it on too.
	// Key breaker; default off.
	Breaker string

	// BreakerFailures is the failures that open the breaker. Key breaker_failures; default 5.
	BreakerFailures int

	// BreakerWindow is the attempts among which they count. Key breaker_window;
	// default BreakerFailures.
	BreakerWindow int

	// BreakerCooldown is how long it stays open. Key breaker_cooldown; default 30s.
	BreakerCooldown time.Duration

	// Budget is the ratio of a retry budget, such as "10%". Key budget; default none.
	Budget string
}

// Policy returns the settings laid over [retry.Standard], or an error that
// names the first key that is wrong. Each call makes new guards, as [Retry.Layer] does.
func (r Retry) Policy() (*retry.Policy, error) {
	return r.Reload(nil)
}

// Layer returns a policy with only the settings that were given, to lay over a
// policy from code. Any one of BaseDelay, MaxDelay, Factor and Jitter sets the
// whole wait, with the defaults for the others. By itself, a layer may have no
// limit at all.
//
// Each call makes a new throttle, breaker and budget, so call it once for each
// dependency. They add to those made in code, and never replace one.
func (r Retry) Layer() (*retry.Policy, error) { return r.layer(new(spec.Layer)) }

// layer takes the guards that have not changed from old.
func (r Retry) layer(old *spec.Layer) (*retry.Policy, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	var opts []retry.Option
	if r.BaseDelay != 0 || r.MaxDelay != 0 || r.Factor != 0 || r.Jitter != "" {
		opts = append(opts, r.strategy())
	}
	if r.Attempts != 0 {
		opts = append(opts, stop.After(r.Attempts))
	}
	if r.MaxElapsed != 0 {
		opts = append(opts, stop.Within(r.MaxElapsed))
	}
	if r.Timeout != 0 {
		opts = append(opts, retry.AttemptTimeout(r.Timeout))
	}
	if r.MaxHint != 0 {
		opts = append(opts, retry.MaxHint(r.MaxHint))
	}
	return retry.New(append(opts, r.guards(old))...)
}

func (r Retry) strategy() wait.Strategy {
	limit := cmp.Or(r.MaxDelay, max(r.BaseDelay, time.Minute))
	first := cmp.Or(r.BaseDelay, min(limit, time.Second))
	growing := wait.Exponential(first, limit)
	if r.Factor != 0 {
		growing = wait.ExponentialBy(first, limit, r.Factor)
	}
	if fraction, ok := percentage(r.Jitter); ok {
		return wait.JitterBy(growing, fraction)
	}
	switch strings.ToLower(r.Jitter) {
	case "none":
		return growing
	case "equal":
		return wait.EqualJitter(growing)
	case "decorrelated":
		return wait.Decorrelated(first, limit)
	}
	return wait.FullJitter(growing)
}

// check holds a Retry that was filled in by hand to the rules of the text.
func (r Retry) check() error {
	var scratch Retry
	for _, k := range keys {
		if value := k.get(r); value != "" {
			if err := k.read(&scratch, value); err != nil {
				return err
			}
		}
	}
	if r.MaxDelay != 0 && r.MaxDelay < r.BaseDelay {
		return refuse("max_delay=%v is below base_delay=%v; raise it, as in max_delay=%[2]v, or lower base_delay", r.MaxDelay, r.BaseDelay)
	}
	if r.Factor != 0 && scratch.Jitter == "decorrelated" {
		return refuse("factor has no effect with jitter=decorrelated; leave factor out, or write jitter=full")
	}
	return scratch.checkGuards()
}
