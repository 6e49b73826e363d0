package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/retrying/retrying/internal/testkit"
)

func TestService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		testkit.Is(t, run(&out), nil)
		testkit.Equal(t, "output", out.String(), `One tenant's endpoint is down
  acme's result: acme: gave up after 3 attempts: connection refused
  globex's result: <nil>
  acme: breaker open, 100 attempts a second
  globex: breaker closed, 10 attempts a second
Reload, with the error: reading the settings: invalid retry policy: base_delay is "100", but it needs a unit, such as ms, s, m or h; write it like base_delay=100ms
  acme: breaker open, 100 attempts a second
  globex: breaker closed, 10 attempts a second
Reload, with the error: <nil>
  acme: breaker open, 100 attempts a second
  globex: breaker closed, 20 attempts a second
Shut down, with one attempt in flight and one call waiting
  in flight: <nil>
  waiting: initech: gave up after 1 attempt (shutting down): connection refused
`)
	})
}
