package match

import (
	"reflect"

	"github.com/retrying/retrying/internal/spec"
)

// holds applies a built-in rule. It passes result only to functions that the
// compiler knows not to keep it, so result stays on the stack. That rules out
// reflect.Value.Equal.
func holds(rule *spec.OnResult, result any) bool {
	v := reflect.ValueOf(result) // invalid for a nil interface
	switch rule.Kind {
	case spec.NilResult:
		return isNil(v)
	case spec.ZeroResult:
		return !v.IsValid() || v.IsZero()
	case spec.EmptyResult:
		return !v.IsValid() || (hasLen(v.Kind()) && v.Len() == 0)
	case spec.BetweenResult:
		return classOf(v.Kind()) == numeric && inRange(v, rule.Values[0], rule.Values[1])
	}
	for _, want := range rule.Values {
		if equal(result, want) {
			return true
		}
	}
	return false
}

// IsNil reports whether x is nil or holds a nil pointer, map or the like.
func IsNil(x any) bool { return isNil(reflect.ValueOf(x)) }

func isNil(v reflect.Value) bool { return !v.IsValid() || (canBeNil(v.Kind()) && v.IsNil()) }

func equal(result any, want reflect.Value) bool {
	v := reflect.ValueOf(result)
	if !v.IsValid() || !want.IsValid() {
		return v.IsValid() == want.IsValid()
	}
	if v.Type() == want.Type() || !converts(want.Type(), v.Type()) {
		return result == want.Interface()
	}
	switch classOf(v.Kind()) {
	case text:
		return v.String() == want.String()
	case boolean:
		return v.Bool() == want.Bool()
	}
	return inRange(v, want, want)
}
