package sim

import (
	"context"
	"time"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
)

// A singleCall runs calls that do not affect one another, one after the other, to a
// dependency that stays down. It is their clock.
type singleCall struct {
	clock.Fake
	runLimits
	policy *retry.Policy
}

func newSingleCall(p *retry.Policy, random func() float64, more ...retry.Option) *singleCall {
	s := new(singleCall)
	s.policy = virtual(p, s, random, more...)
	return s
}

// Sleep is that of a fake, without its record of every wait.
func (s *singleCall) Sleep(_ context.Context, d time.Duration) error {
	s.Advance(d)
	return nil
}

// call makes one call whose attempts each last takes. It tells visit when each
// began, counting from 0, and returns how long the call lasted.
func (s *singleCall) call(takes time.Duration, visit func(attempt int, at time.Duration)) (time.Duration, error) {
	start, n := s.Now(), 0
	_ = retry.Do(context.Background(), func(context.Context) error { // it always fails; s.err says if that matters
		at := s.Now().Sub(start)
		if err := s.count(at); err != nil {
			return err
		}
		visit(n, at)
		n++
		s.Advance(takes)
		return errDown
	}, s.policy)
	return s.Now().Sub(start), s.err
}
