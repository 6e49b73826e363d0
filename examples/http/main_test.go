package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/internal/testkit"
)

func TestExample(t *testing.T) {
	var out strings.Builder
	testkit.Is(t, run(&out, clock.NewFake()), nil)
	want := `(?s)attempt=1 .*HTTP 503.*attempt=2 wait=1s .*HTTP 429.*succeeded after retries.*200 OK.*404 Not Found.*` +
		`2 calls, 4 attempts, 2 successes, 2 failures`
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("the output does not match %s:\n%s", want, &out)
	}
}
