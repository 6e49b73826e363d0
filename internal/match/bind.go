// Package match applies result predicates to values.
package match

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/retrying/retrying/internal/spec"
)

// Bind returns a function that reports whether any of the rules holds for a T,
// or an error that says which rule cannot apply to T. The function allocates
// only to pass a T to a predicate.Result that takes some other type.
func Bind[T any](rules []*spec.OnResult) (func(T) bool, error) {
	return bindGroup[T](rules, reflect.TypeFor[T](), true)
}

// BindType is [Bind] for a type that is known only at run time. The function must be
// given values of that type.
func BindType(rules []*spec.OnResult, t reflect.Type) (func(any) bool, error) {
	return bindGroup[any](rules, t, true)
}

// Dynamic reports whether rule holds for the value inside result.
func Dynamic(rule *spec.OnResult, result any) bool {
	holds, err := bind[any](rule, reflect.TypeFor[any]())
	return err == nil && holds(result)
}

// bind applies rule to results of type t, which is T or else is held in a T.
func bind[T any](rule *spec.OnResult, t reflect.Type) (func(T) bool, error) {
	switch rule.Kind {
	case spec.AnyResult, spec.AllResult:
		return bindGroup[T](rule.Members, t, rule.Kind == spec.AnyResult)
	case spec.NotResult:
		holds, err := bind[T](rule.Members[0], t)
		return func(v T) bool { return !holds(v) }, err
	case spec.FuncResult:
		return bindFunc[T](rule, t)
	}
	if advice := checkType(rule, t); advice != "" {
		return nil, cannotApply(rule, t, advice)
	}
	return func(v T) bool { return holds(rule, v) }, nil
}

// bindGroup joins rules by "or" if decisive is true, and by "and" if it is false.
func bindGroup[T any](rules []*spec.OnResult, t reflect.Type, decisive bool) (func(T) bool, error) {
	members := make([]func(T) bool, len(rules))
	for i, rule := range rules {
		var err error
		if members[i], err = bind[T](rule, t); err != nil {
			return nil, err
		}
	}
	if len(members) == 1 {
		return members[0], nil
	}
	return func(v T) bool {
		return slices.ContainsFunc(members, func(holds func(T) bool) bool { return holds(v) == decisive }) == decisive
	}, nil
}

func bindFunc[T any](rule *spec.OnResult, t reflect.Type) (func(T) bool, error) {
	if f, ok := rule.Func.(func(T) bool); ok {
		return f, nil
	}
	param := reflect.TypeOf(rule.Func).In(0)
	switch {
	case isInterface(param) && t.Implements(param):
		return func(v T) bool { return rule.Boxed(v) }, nil
	case t.AssignableTo(param):
		return func(v T) bool { return rule.Boxed(reflect.ValueOf(v).Convert(param).Interface()) }, nil
	case isInterface(t) && (isInterface(param) || param.Implements(t)):
		return func(v T) bool { return any(v) != nil && rule.Boxed(v) }, nil
	}
	return nil, cannotApply(rule, t, fmt.Sprintf("its function takes %v; make it take %v", param, t))
}

func cannotApply(rule *spec.OnResult, t reflect.Type, advice string) error {
	return fmt.Errorf("%v cannot apply to a result of type %v: %s", rule, t, advice)
}

func isInterface(t reflect.Type) bool { return t.Kind() == reflect.Interface }
