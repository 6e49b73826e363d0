package match

import (
	"fmt"
	"reflect"

	"github.com/retrying/retrying/internal/spec"
)

// checkType says why a built-in rule cannot apply to results of type t, or
// returns "" if it can.
func checkType(rule *spec.OnResult, t reflect.Type) string {
	switch {
	case rule.Kind == spec.NilResult && !canBeNil(t.Kind()):
		return "only a pointer, map, slice, channel, function or interface can be nil; use predicate.Zero()"
	case rule.Kind == spec.EmptyResult && !hasLen(t.Kind()) && !isInterface(t):
		return "only a string, slice, map, array or channel has a length; use predicate.Zero()"
	}
	for _, v := range rule.Values {
		switch {
		case canEqual(v, t):
		case !v.IsValid():
			return "an untyped nil equals only a nil interface; use predicate.Nil()"
		default:
			return fmt.Sprintf("the %v value %#v does not fit; use a value of type %v", v.Type(), v, t)
		}
	}
	return ""
}

// canEqual reports whether a result of type t could equal v.
func canEqual(v reflect.Value, t reflect.Type) bool {
	if !v.IsValid() {
		return isInterface(t)
	}
	implements := isInterface(t) && v.Type().Implements(t)
	if v.Type() == t || implements {
		return true
	}
	if isInterface(t) { // it may hold a named type that the constant converts to
		return classOf(v.Kind()) != other && !isNamed(v.Type())
	}
	return converts(v.Type(), t) && (classOf(t.Kind()) != numeric || lossless(v, t))
}

// converts reports whether two different types hold the same class of
// constant. Two named types, such as two enumerations, are kept apart.
func converts(a, b reflect.Type) bool {
	class := classOf(a.Kind())
	return class != other && class == classOf(b.Kind()) && (!isNamed(a) || !isNamed(b))
}

func isNamed(t reflect.Type) bool { return t.PkgPath() != "" }

// A class is a group of kinds between which a constant converts.
type class int

const (
	other class = iota
	numeric
	text
	boolean
)

func classOf(k reflect.Kind) class {
	switch {
	case k >= reflect.Int && k <= reflect.Float64:
		return numeric
	case k == reflect.String:
		return text
	case k == reflect.Bool:
		return boolean
	}
	return other
}

func canBeNil(k reflect.Kind) bool {
	switch k {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Slice, reflect.Chan, reflect.Func, reflect.Interface:
		return true
	}
	return false
}

func hasLen(k reflect.Kind) bool {
	switch k {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array, reflect.Chan:
		return true
	}
	return false
}
