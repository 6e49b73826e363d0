// Package testkit holds what the tests of several packages need.
package testkit

import (
	"errors"
	"flag"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// Equal fails the test if got differs from want.
func Equal[T any](t rapid.TB, what string, got, want T, opts ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, opts...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Is fails the test unless err matches every target. A nil target wants no error.
func Is(t rapid.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want one that matches %v", err, target)
		}
	}
}

// Same fails the test unless err is want itself, with nothing around it.
func Same(t rapid.TB, err, want error) {
	t.Helper()
	if err != want { //nolint:errorlint // identity is the point
		t.Errorf("got error %#v, want %#v itself", err, want)
	}
}

// Mentions fails the test unless the message of err holds every fragment.
func Mentions(t rapid.TB, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got error %v, want one that mentions %q", err, fragment)
		}
	}
}

// As returns the E in err, and ends the test if there is none.
func As[E error](t rapid.TB, err error) E {
	t.Helper()
	var target E
	if !errors.As(err, &target) {
		t.Fatalf("got error %v, want a %T", err, target)
	}
	return target
}

// Must returns v, and panics on err. It is for setting tests up.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Recovered runs f and returns the value it panicked with, or nil.
func Recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// Together runs f on n goroutines and waits for them.
func Together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// Property checks a property with a fixed seed, unless -rapid.seed or
// RAPID_SEED gives another.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" && os.Getenv("RAPID_SEED") == "" {
		Is(t, seed.Set("1"), nil)
	}
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue && os.Getenv("RAPID_CHECKS") == "" {
		Is(t, checks.Value.Set("1000"), nil)
	}
	rapid.Check(t, property)
}

// SkipSimulation skips a long simulation under -short. It also skips it under the race
// detector, which would find nothing there that a small test does not show.
func SkipSimulation(t *testing.T) {
	t.Helper()
	if Race || testing.Short() {
		t.Skip("a long simulation, which runs without -short and -race")
	}
}
