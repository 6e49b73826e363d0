package retry

import (
	"context"
	"fmt"
	"reflect"

	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
)

// A job is a policy fitted to a function that returns T.
type job[T any] struct {
	policy     *Policy
	supervised bool         // the policy is, or there is a driver
	rejects    func(T) bool // the result predicates; nil if there are none
	driver     spec.Driver
	err        error // why the job cannot run
}

// noResult is the result type of a function that returns only an error.
type noResult struct{}

// noContext stands in for the context of a function that takes none.
var noContext context.Context = &struct{ context.Context }{context.Background()}

// prepare fits opts to a function, which the caller has checked for nil.
func (j *job[T]) prepare(opts []Option, hasFunc bool) {
	var p *Policy
	if len(opts) == 1 {
		p, _ = opts[0].(*Policy)
	}
	if !p.valid() {
		if p, j.err = New(opts...); j.err != nil {
			return
		}
	}
	j.policy, j.supervised = p, p.supervised
	if !hasFunc {
		j.err = invalid(p.layer.Name.Value, "the function to retry is nil; pass one")
	} else if len(p.layer.OnResult) > 0 {
		j.rejects, j.err = bindResults[T](p)
	}
}

// withoutTimeout goes last in the options of a function that takes no context.
func withoutTimeout(s *spec.Spec) {
	if d := s.AttemptTimeout.Value; d > 0 {
		s.Refuse(fmt.Sprintf("retry.AttemptTimeout(%v)", d),
			"retry.Wrap gives its function no context to time out; use retry.WrapContext")
	}
	s.AttemptTimeout.Set(0)
}

// bindResults returns the result predicates of p as one function of T.
func bindResults[T any](p *Policy) (func(T) bool, error) {
	t := reflect.TypeFor[T]()
	if rejects, ok := p.bound.Load(t); ok {
		return rejects.(func(T) bool), nil
	}
	if t == reflect.TypeFor[noResult]() {
		return nil, invalid(p.layer.Name.Value, fmt.Sprintf(
			"%v cannot apply to a function that returns only an error: remove it, or use retry.Get or retry.WrapArg",
			p.layer.OnResult[0]))
	}
	rejects, err := match.Bind[T](p.layer.OnResult)
	if err != nil {
		return nil, invalid(p.layer.Name.Value, err.Error())
	}
	p.bound.Store(t, rejects)
	return rejects, nil
}

// unusable returns the error for an invalid job, or else for a nil context.
func (j *job[T]) unusable() error {
	if j.err != nil {
		return j.err
	}
	return invalid(j.policy.layer.Name.Value, "the context is nil; pass context.Background()")
}
