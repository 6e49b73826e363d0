package hedge

import (
	"math"
	"time"

	"github.com/retrying/retrying/internal/sat"
)

// A bucket is a range of latencies. Bucket b ends at 2^(b/perDoubling)
// microseconds, so each is about 2% wider than the one before.
type bucket uint16

const (
	perDoubling = 32
	buckets     = 40 * perDoubling // up to about 12 days
)

func bucketOf(d time.Duration) bucket {
	micros := max(float64(d)/float64(time.Microsecond), 1)
	return bucket(min(math.Log2(micros)*perDoubling+1, buckets-1))
}

func (b bucket) end() time.Duration {
	return sat.Scale(time.Microsecond, math.Exp2(float64(b)/perDoubling))
}

// latencies tracks one quantile of the most recent samples, in fixed memory.
type latencies struct {
	tail   float64 // the share of the samples that may lie above the quantile
	enough int     // samples, before the quantile means anything

	recent []bucket // a ring, once it has reached its capacity
	oldest int
	counts [buckets]int32

	at    bucket // holds the quantile
	above int    // samples in higher buckets
	value time.Duration
}

func newLatencies(quantile float64) *latencies {
	tail := 1 - quantile
	window := int(min(max(math.Round(20/tail), 200), 100_000)) // about 20 samples above the quantile
	return &latencies{tail: tail, enough: window / 10, recent: make([]bucket, 0, window)}
}

// quantile returns a time just above the quantile, or 0 if there are too few samples.
func (l *latencies) quantile() time.Duration {
	if len(l.recent) < l.enough {
		return 0
	}
	return l.value
}

func (l *latencies) add(d time.Duration) {
	b := bucketOf(d)
	if len(l.recent) < cap(l.recent) {
		l.recent = append(l.recent, b)
	} else {
		l.count(l.recent[l.oldest], -1)
		l.recent[l.oldest] = b
		l.oldest = (l.oldest + 1) % len(l.recent)
	}
	l.count(b, 1)

	allowed, before := int(l.tail*float64(len(l.recent))), l.at
	for l.above > allowed {
		l.at++
		l.above -= int(l.counts[l.at])
	}
	for l.at > 0 && l.above+int(l.counts[l.at]) <= allowed {
		l.above += int(l.counts[l.at])
		l.at--
	}
	if l.at != before {
		l.value = l.at.end()
	}
}

func (l *latencies) count(b bucket, change int) {
	l.counts[b] += int32(change)
	if b > l.at {
		l.above += change
	}
}
