// Package sat is arithmetic on non-negative durations that stops at [Max]
// where it would overflow.
package sat

import (
	"math"
	"math/bits"
	"time"
)

// Max is the longest duration.
const Max time.Duration = math.MaxInt64

// Add returns a + b.
func Add(a, b time.Duration) time.Duration {
	if b > 0 && a > Max-b {
		return Max
	}
	return a + b
}

// Mul returns d · n.
func Mul(d time.Duration, n uint64) time.Duration {
	hi, lo := bits.Mul64(uint64(d), n)
	if hi != 0 || lo > uint64(Max) {
		return Max
	}
	return time.Duration(lo)
}

// Double returns d · 2ⁿ.
func Double(d time.Duration, n uint64) time.Duration {
	return Mul(d, 1<<min(n, 63))
}

// Scale returns d · f to the nearest nanosecond, for f >= 0. Zero times
// infinity is zero.
func Scale(d time.Duration, f float64) time.Duration {
	if d == 0 || f == 1 {
		return d
	}
	product := math.Round(float64(d) * f)
	if product >= float64(Max) {
		return Max
	}
	return time.Duration(product)
}

// Between returns lo + r · (hi − lo), for lo <= hi and r in [0, 1). Rounding
// never takes it past hi.
func Between(lo, hi time.Duration, r float64) time.Duration {
	return lo + min(Scale(hi-lo, r), hi-lo)
}
