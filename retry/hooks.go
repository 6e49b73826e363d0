package retry

import (
	"context"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/spec"
)

// Hooks is an [Option] that watches a call. Hooks run on the caller's
// goroutine, with the caller's context. Several Hooks run in the order given,
// those of policies first. A nil field is skipped.
type Hooks struct {
	// BeforeAttempt runs before every attempt.
	BeforeAttempt func(context.Context, attempt.Info)

	// AfterAttempt runs after every attempt, once the verdict is in.
	AfterAttempt func(context.Context, attempt.Info)

	// OnRetry runs before each wait, so never after the last attempt of a call
	// that a stop ends.
	OnRetry func(context.Context, attempt.Info)

	// OnDone runs once a call, with the last attempt and the error that the
	// call returns. It is skipped after a panic, and if the policy is invalid.
	OnDone func(context.Context, attempt.Info, error)
}

// Apply makes Hooks an [Option].
func (h Hooks) Apply(s *spec.Spec) { s.Hooks = append(s.Hooks, spec.Hooks(h)) }

type hook = func(context.Context, attempt.Info)

// hookLists holds a policy's hooks by the moment they run at, without the nil ones.
type hookLists struct {
	beforeAttempt, afterAttempt, onRetry []hook
	onDone                               []func(context.Context, attempt.Info, error)
}

func sortHooks(all []spec.Hooks) hookLists {
	var lists hookLists
	add := func(list *[]hook, h hook) {
		if h != nil {
			*list = append(*list, h)
		}
	}
	for _, h := range all {
		add(&lists.beforeAttempt, h.BeforeAttempt)
		add(&lists.afterAttempt, h.AfterAttempt)
		add(&lists.onRetry, h.OnRetry)
		if h.OnDone != nil {
			lists.onDone = append(lists.onDone, h.OnDone)
		}
	}
	return lists
}
