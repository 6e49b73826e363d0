package spec

import (
	"context"
	"slices"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/clock"
)

// A Layer is a set of options. Within a layer, options of one kind add up.
type Layer struct {
	Stops       []*Stop
	ClearsStops bool // stop.Never was given
	Waits       []*Wait
	OnError     []*OnError
	OnResult    []*OnResult
	Unless      []*OnError
	Hooks       []Hooks
	Budgets     []Budget
	Breakers    []Breaker

	Name           Setting[string]
	AttemptTimeout Setting[time.Duration]
	MaxHint        Setting[time.Duration]
	ResetAfter     Setting[time.Duration]
	Clock          Setting[clock.Clock]
	Rand           Setting[func() float64]
	ErrorForm      Setting[int]
}

// Hooks has the fields of retry.Hooks.
type Hooks struct {
	BeforeAttempt, AfterAttempt, OnRetry func(context.Context, attempt.Info)
	OnDone                               func(context.Context, attempt.Info, error)
}

// A Setting is an option of which the last one given wins.
type Setting[T any] struct {
	Value T
	Given bool
}

// Set gives the setting a value.
func (s *Setting[T]) Set(value T) { *s = Setting[T]{value, true} }

func (s *Setting[T]) overlay(top Setting[T]) {
	if top.Given {
		*s = top
	}
}

// overlay lays top over l. It writes to no slice that top holds, since top may
// belong to a policy in use.
func (l *Layer) overlay(top *Layer) {
	l.Stops = append(slices.DeleteFunc(l.Stops, top.replaces), top.Stops...)
	l.ClearsStops = l.ClearsStops || top.ClearsStops

	replace(&l.Waits, top.Waits)
	replace(&l.OnError, top.OnError)
	replace(&l.OnResult, top.OnResult)

	l.Unless = append(l.Unless, top.Unless...)
	l.Hooks = append(l.Hooks, top.Hooks...)
	addOnce(&l.Budgets, top.Budgets)
	addOnce(&l.Breakers, top.Breakers)

	l.Name.overlay(top.Name)
	l.AttemptTimeout.overlay(top.AttemptTimeout)
	l.MaxHint.overlay(top.MaxHint)
	l.ResetAfter.overlay(top.ResetAfter)
	l.Clock.overlay(top.Clock)
	l.Rand.overlay(top.Rand)
	l.ErrorForm.overlay(top.ErrorForm)
}

// replaces reports whether l takes the place of a stop in a layer beneath it.
func (l *Layer) replaces(beneath *Stop) bool {
	sameLimit := func(s *Stop) bool { return s.Kind == beneath.Kind }
	return l.ClearsStops || beneath.Kind != OtherStop && slices.ContainsFunc(l.Stops, sameLimit)
}

func replace[T any](list *[]T, top []T) {
	if len(top) > 0 {
		*list = top
	}
}

func addOnce[T comparable](list *[]T, top []T) {
	for _, item := range top {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}
