package predicate

import (
	"fmt"
	"reflect"

	"golang.org/x/exp/constraints"

	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
)

// An OnResult decides whether a result that came with a nil error is rejected,
// and so retried. It is immutable and safe for concurrent use. The zero value
// is invalid.
type OnResult struct{ rule *spec.OnResult }

var unsetOnResult = &spec.OnResult{Part: spec.Unset("predicate.OnResult", "predicate.Nil")}

func (p OnResult) get() *spec.OnResult {
	if p.rule == nil {
		return unsetOnResult
	}
	return p.rule
}

// Match reports whether result would be retried. It is false for a result that
// the predicate cannot apply to, and for an invalid predicate.
func (p OnResult) Match(result any) bool {
	rule := p.get()
	return rule.Valid() && match.Dynamic(rule, result)
}

// String returns the call that made the predicate, such as "predicate.Nil()".
func (p OnResult) String() string { return p.get().String() }

// Apply makes an OnResult a retry.Option. Only package retry calls it.
func (p OnResult) Apply(s *spec.Spec) {
	if rule := p.get(); s.Accept(&rule.Part) {
		s.OnResult = append(s.OnResult, rule)
	}
}

// Result retries a result if reject returns true. It applies to results that
// are assignable to T; if T is an interface, those that implement it. Calls
// that share the predicate may run reject concurrently.
func Result[T any](reject func(T) bool) OnResult {
	return OnResult{&spec.OnResult{
		Part: spec.FuncCall(fmt.Sprintf("predicate.Result[%v]", reflect.TypeFor[T]()), reject == nil),
		Kind: spec.FuncResult,
		Func: reject,
		Boxed: func(result any) bool {
			v, ok := result.(T)
			return (ok || result == nil) && reject(v)
		},
	}}
}

// Nil retries a nil pointer, map, slice, channel, function or interface. A nil
// pointer inside a non-nil interface counts too.
func Nil() OnResult {
	return OnResult{&spec.OnResult{Part: spec.Call("predicate.Nil"), Kind: spec.NilResult}}
}

// Zero retries the zero value of any type.
func Zero() OnResult {
	return OnResult{&spec.OnResult{Part: spec.Call("predicate.Zero"), Kind: spec.ZeroResult}}
}

// Empty retries a string, slice, map, array or channel of length 0, and a nil
// interface.
func Empty() OnResult {
	return OnResult{&spec.OnResult{Part: spec.Call("predicate.Empty"), Kind: spec.EmptyResult}}
}

// Equal retries a result that equals one of the values.
//
// Numbers, strings and booleans convert to the result type where nothing is
// lost, as constants would: Equal("pending") fits a named string type and
// Equal(0) fits int64, but Equal(1.5) does not fit int, nor Equal(-1) uint.
func Equal[T comparable](values ...T) OnResult {
	args := make([]any, len(values))
	rule := &spec.OnResult{Kind: spec.EqualResult, Values: make([]reflect.Value, len(values))}
	usable := true
	for i, v := range values {
		value := reflect.ValueOf(v)
		rule.Values[i], args[i] = value, v
		if value.Kind() == reflect.String {
			args[i] = fmt.Sprintf("%q", value.String())
		}
		usable = usable && (!value.IsValid() || value.Comparable()) && value.Equal(reflect.ValueOf(v)) // false for NaN
	}
	rule.Part = spec.Call("predicate.Equal", args...)
	rule.Require(len(values) > 0, "it has nothing to compare with; pass at least one value")
	rule.Require(usable, "== cannot match NaN, a slice, a map or a function; use predicate.Result")
	return OnResult{rule}
}

// Between retries a number from lo to hi, both included. The bounds convert to
// the result type as the values of [Equal] do.
func Between[N constraints.Integer | constraints.Float](lo, hi N) OnResult {
	part := spec.Call("predicate.Between", lo, hi)
	part.Require(lo <= hi || lo > hi, "a bound is NaN; use numbers")
	part.Require(lo <= hi, "the lower bound is above the upper; swap them")
	return OnResult{&spec.OnResult{
		Part: part, Kind: spec.BetweenResult, Values: []reflect.Value{reflect.ValueOf(lo), reflect.ValueOf(hi)},
	}}
}
