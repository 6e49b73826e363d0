package retry

import (
	"context"
	"slices"

	"github.com/retrying/retrying/internal/spec"
)

// Wrap returns fn decorated to retry by the options. Each call of the result
// starts with a fresh count and a fresh time limit. It cannot be cancelled;
// [WrapContext] can.
//
// If the options are invalid, each call returns an error that matches
// [ErrInvalidPolicy] and does not call fn. The same holds for the other
// decorators, and for [Get] and [Do].
func Wrap[T any](fn func() (T, error), opts ...Option) func() (T, error) {
	j := new(job[T])
	j.prepare(append(slices.Clip(opts), optionFunc(withoutTimeout)), fn != nil)
	run := j.loop(func(context.Context) (T, error) { return fn() })
	return func() (T, error) { return run(noContext) }
}

// WrapContext is [Wrap] for a function that takes a context. The end of that
// context ends the call, in the middle of a wait too.
func WrapContext[T any](fn func(context.Context) (T, error), opts ...Option) func(context.Context) (T, error) {
	j := new(job[T])
	j.prepare(opts, fn != nil)
	return j.loop(fn)
}

// WrapArg is [WrapContext] for a function, or a method value, that takes one
// more argument. Every attempt of a call gets the same argument.
func WrapArg[A, T any](fn func(context.Context, A) (T, error), opts ...Option) func(context.Context, A) (T, error) {
	j := new(job[T])
	j.prepare(opts, fn != nil)
	_, driven := any(*new(A)).(spec.Driver)
	return func(ctx context.Context, arg A) (T, error) {
		j := j
		if driven {
			own := *j
			own.driver, own.supervised = any(arg).(spec.Driver), true
			j = &own
		}
		return j.loop(func(ctx context.Context) (T, error) { return fn(ctx, arg) })(ctx)
	}
}

// WrapAction is [WrapArg] for a function that returns only an error. A result
// predicate is invalid here.
func WrapAction[A any](fn func(context.Context, A) error, opts ...Option) func(context.Context, A) error {
	j := new(job[noResult])
	j.prepare(opts, fn != nil)
	return func(ctx context.Context, arg A) error {
		_, err := j.loop(func(ctx context.Context) (noResult, error) { return noResult{}, fn(ctx, arg) })(ctx)
		return err
	}
}

// Get calls fn now, retrying by the options. It checks them on every call,
// unless they are a single [*Policy]: use that form on a hot path.
func Get[T any](ctx context.Context, fn func(context.Context) (T, error), opts ...Option) (T, error) {
	var j job[T]
	j.prepare(opts, fn != nil)
	return j.loop(fn)(ctx)
}

// Do is [Get] for a function that returns only an error. A result predicate is
// invalid here.
func Do(ctx context.Context, fn func(context.Context) error, opts ...Option) error {
	var j job[noResult]
	j.prepare(opts, fn != nil)
	_, err := j.loop(func(ctx context.Context) (noResult, error) { return noResult{}, fn(ctx) })(ctx)
	return err
}
