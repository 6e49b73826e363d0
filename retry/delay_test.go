package retry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/throttle"
	"github.com/retrying/retrying/wait"
)

func TestDelayDeliversAgainWhatWasNotTheJobsFault(t *testing.T) {
	guarded := retry.MustNew(stop.After(3), wait.Fixed(second), predicate.ErrorIs(errBoom), throttle.New(throttle.Settings{}))
	unguarded := retry.MustNew(stop.After(3), wait.Fixed(second), predicate.ErrorIs(errBoom))
	for name, tt := range map[string]struct {
		policy *retry.Policy
		err    error
		again  bool
	}{
		"its own throttle was busy":   {guarded, &retry.Error{Reason: throttle.ErrBusy}, true},
		"it has no throttle":          {unguarded, throttle.ErrBusy, false},
		"the worker was cancelled":    {unguarded, fmt.Errorf("send: %w", context.Canceled), true},
		"the work must not run again": {unguarded, retry.Abort(context.Canceled), false},
		"another error":               {guarded, errOther, false},
	} {
		t.Run(name, func(t *testing.T) {
			_, again := tt.policy.Delay(attempt.Info{Number: 1, Err: tt.err})
			testkit.Equal(t, "again", again, tt.again)
		})
	}
}
