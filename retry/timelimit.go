package retry

import (
	"time"

	"github.com/retrying/retrying/internal/sat"
	"github.com/retrying/retrying/internal/spec"
)

// overdue asks the time limits again, for a retry that would start after the
// given wait. Since the verdict, the call has spent queued in throttles and
// gates, which counts as elapsed. All other time since then counts as part of
// the wait, which stop.Elapsed allows to run past its limit.
func (c *Call) overdue(queued, wait time.Duration) bool {
	return c.policy.timeLimited && c.attempts > 0 && c.askTimeLimits(queued, wait)
}

func (c *Call) askTimeLimits(queued, wait time.Duration) bool {
	var in ruleInput
	c.fillRuleInput(&in)
	in.info.Elapsed = sat.Add(c.elapsed, queued)
	in.info.Wait = sat.Add(max(c.sinceStart()-in.info.Elapsed, 0), wait)
	return in.stopped((*spec.Stop).HasTimeLimit)
}

// timeLeft returns how long a retry can wait before stop.Within rules it out.
func (c *Call) timeLeft() time.Duration {
	if !c.policy.timeLimited || c.attempts == 0 {
		return sat.Max
	}
	var in ruleInput
	c.fillRuleInput(&in)
	limit := sat.Max
	for _, stops := range [...][]*spec.Stop{c.policy.layer.Stops, in.ownStops()} {
		for _, s := range stops {
			if s.Kind == spec.WithinStop {
				limit = min(limit, s.Limit)
			}
		}
	}
	return limit - max(c.sinceStart(), 0)
}
