package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrying/retrying/internal/testkit"
)

func TestQuickstart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		start := time.Now()
		run(&out)
		testkit.Equal(t, "time spent waiting", time.Since(start), 1300*time.Millisecond)
		for _, want := range []string{
			"attempt 2: connection reset\n  waiting 200ms\n  attempt 3: ok\n  => 9.99, error <nil>\n",
			"attempt 2: rejected <nil>\n  waiting 200ms\n  attempt 3: ok\n  => &{ID:7}, error <nil>\n",
			"attempt 4: connection refused\n  => save order: gave up after 4 attempts: connection refused\n",
		} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the output lacks\n%s\nIt is:\n%s", want, &out)
			}
		}
	})
}
