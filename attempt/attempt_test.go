package attempt_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/internal/testkit"
)

func TestRandomStaysInRangeWhateverTheSource(t *testing.T) {
	belowOne := math.Nextafter(1, 0)
	for _, tt := range []struct{ draw, want float64 }{
		{0, 0}, {0.25, 0.25}, {1, belowOne}, {math.Inf(1), belowOne}, {-3, 0}, {math.NaN(), 0},
	} {
		info := attempt.Info{Rand: func() float64 { return tt.draw }}
		testkit.Equal(t, fmt.Sprint("draw of ", tt.draw), info.Random(), tt.want)
	}
}

func TestRandomVariesWithoutASource(t *testing.T) {
	var info attempt.Info
	if a, b := info.Random(), info.Random(); a == b || min(a, b) < 0 || max(a, b) >= 1 {
		t.Errorf("got draws %v and %v", a, b)
	}
}
