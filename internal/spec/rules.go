package spec

import (
	"reflect"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
)

// A Stop is the inside of a stop.Condition.
type Stop struct {
	Part
	Kind    StopKind
	Members []*Stop // of an AnyStop
	Reached func(attempt.Info) bool
}

// A StopKind says what a stop does to the layers beneath it.
type StopKind int

// The kinds of stop. A [Layer] holds only the first three.
const (
	OtherStop    StopKind = iota // adds to them
	AttemptLimit                 // replaces their attempt limits
	TimeLimit                    // replaces their time limits
	NeverStop                    // clears their stops
	AnyStop                      // does what its members do
)

// A Wait is the inside of a wait.Strategy. Delay is never negative.
type Wait struct {
	Part
	Delay func(attempt.Info) time.Duration
}

// An OnError is the inside of a predicate.OnError.
type OnError struct {
	Part
	Match func(error) bool
}

// AnyMatches reports whether one of the predicates matches err.
func AnyMatches(predicates []*OnError, err error) bool {
	return slices.ContainsFunc(predicates, func(p *OnError) bool { return p.Match(err) })
}

// An OnResult is the inside of a predicate.OnResult. It is data, not a
// function, so that package match can apply it to a value of any type without
// moving that value to the heap.
type OnResult struct {
	Part
	Kind    ResultKind
	Members []*OnResult     // of AnyResult, AllResult and NotResult
	Values  []reflect.Value // of EqualResult; the two bounds of BetweenResult

	// Func is the func(U) bool of a FuncResult. Boxed calls it with a value
	// that holds a U, or with the zero U for nil; for others it is false.
	Func  any
	Boxed func(any) bool
}

// A ResultKind says which constructor made an [OnResult].
type ResultKind int

// The kinds of result predicate.
const (
	FuncResult ResultKind = iota
	NilResult
	ZeroResult
	EmptyResult
	EqualResult
	BetweenResult
	AnyResult
	AllResult
	NotResult
)
