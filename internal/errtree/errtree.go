// Package errtree searches the tree of errors that an error wraps.
//
// A function can return a nil pointer as its error by mistake, and the methods
// of most error types panic on one. Unlike package errors, this package calls
// no method of such an error.
package errtree

import (
	"fmt"
	"reflect"
)

// IsNilPointer reports whether err is not nil but holds a nil pointer.
func IsNilPointer(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// Message returns the message of err, or "<nil>" for a nil pointer that has none.
func Message(err error) string {
	if IsNilPointer(err) {
		return fmt.Sprint(err) // which survives the panic
	}
	return err.Error()
}

// Any reports whether match holds for err or for any error inside it. Unlike
// errors.As, it does not stop at the first error of a given type. It does not
// show match a nil pointer.
func Any(err error, match func(error) bool) bool {
	return search(err, func(err error) bool { return !IsNilPointer(err) && match(err) })
}

// Is is errors.Is.
func Is(err, target error) bool {
	return search(err, func(err error) bool { return Matches(err, target) })
}

// Matches is [Is] for err alone, without the errors inside it.
func Matches(err, target error) bool {
	if t := reflect.TypeOf(err); t == reflect.TypeOf(target) && t.Comparable() && err == target { //nolint:errorlint // this is the comparison
		return true
	}
	matcher, ok := err.(interface{ Is(error) bool })
	return ok && !IsNilPointer(err) && matcher.Is(target)
}

// As is errors.As, and returns what it finds.
func As[E any](err error) (found E, ok bool) {
	ok = search(err, func(err error) bool {
		if e, is := any(err).(E); is {
			found = e
			return true
		}
		if finder, can := err.(interface{ As(any) bool }); can && !IsNilPointer(err) {
			if target := new(E); finder.As(target) {
				found = *target
				return true
			}
		}
		return false
	})
	return found, ok
}

func search(err error, match func(error) bool) bool {
	if err == nil {
		return false
	}
	found := match(err)
	if !found {
		Children(err, func(child error) { found = found || search(child, match) })
	}
	return found
}

// Children calls visit for each error that err wraps directly.
func Children(err error, visit func(error)) {
	switch wrapper := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() error }:
		if IsNilPointer(err) {
			return
		}
		if child := wrapper.Unwrap(); child != nil {
			visit(child)
		}
	case interface{ Unwrap() []error }:
		if IsNilPointer(err) {
			return
		}
		for _, child := range wrapper.Unwrap() {
			if child != nil {
				visit(child)
			}
		}
	}
}

// Named returns an error with a message, and a short name for telemetry.
func Named(name, message string) error { return &named{name, message} }

type named struct{ name, message string }

func (e *named) Error() string     { return e.message }
func (e *named) ErrorType() string { return e.name }

var wrapError = reflect.TypeOf(fmt.Errorf("%w", error(new(named))))

// OwnMessage returns the message of err, for matching it against known words, or ""
// if err is a deep tree. Such an error prints all that it holds each time, so to
// print every error of a tree would take quadratic time.
func OwnMessage(err error) string {
	if reflect.TypeOf(err) == wrapError { // which has its message ready
		return err.Error()
	}
	deep := false
	Children(err, func(child error) { Children(child, func(error) { deep = true }) })
	if deep || err == nil {
		return ""
	}
	return fmt.Sprint(err)
}
