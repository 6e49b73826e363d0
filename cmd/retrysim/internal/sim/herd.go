package sim

import (
	"errors"
	"time"

	"github.com/retrying/retrying/config"
)

// MaxHerd is the most clients in a [Herd].
const MaxHerd = 1_000_000

const maxBuckets = 2000

// A Herd is the retries of clients that all failed at time 0, and keep failing.
// Their first attempts are left out, since no policy can spread those.
type Herd struct {
	Bucket time.Duration
	Jitter string

	// Plain and Jittered count the arrivals in each bucket.
	Plain, Jittered []int
}

// NewHerd runs the clients with no jitter, and with the jitter of settings, or
// full jitter if that is none. A bucket is a tenth of the first wait, doubled
// as often as it takes to fit the run.
func NewHerd(settings config.Retry, seed uint64, clients int) (Herd, error) {
	if err := checkRange("-clients", clients, MaxHerd); err != nil {
		return Herd{}, err
	}
	h := Herd{Jitter: settings.Jitter}
	if h.Jitter == "" || h.Jitter == "none" {
		h.Jitter = "full"
	}

	run := func(settings config.Retry, jitter string, clients int, arrive func(time.Duration)) error {
		settings.Jitter = jitter
		policy, err := settings.Policy()
		if err != nil {
			return err
		}
		s := newSingleCall(policy, newRand(seed, 0).Float64)
		for i := 0; i < clients && err == nil; i++ {
			_, err = s.call(0, func(n int, at time.Duration) {
				if n > 0 {
					arrive(at)
				}
			})
		}
		return err
	}

	oneRetry := config.Retry{Attempts: 2, BaseDelay: settings.BaseDelay, MaxDelay: settings.MaxDelay}
	err := run(oneRetry, "none", 1, func(at time.Duration) { h.Bucket = max(at/10, 1) })
	if err == nil {
		err = run(settings, "none", clients, func(at time.Duration) { i := h.bucketAt(at); h.Plain[i]++ })
	}
	if err == nil {
		err = run(settings, h.Jitter, clients, func(at time.Duration) { i := h.bucketAt(at); h.Jittered[i]++ })
	}
	if err == nil && len(h.Plain) == 0 {
		err = errors.New("the policy makes no retries; raise attempts or max_elapsed in -policy")
	}
	return h, err
}

// bucketAt makes room in both series for an arrival, and returns its index.
func (h *Herd) bucketAt(at time.Duration) int {
	for at/h.Bucket >= maxBuckets {
		h.Bucket *= 2
		h.Plain, h.Jittered = joinPairs(h.Plain), joinPairs(h.Jittered)
	}
	i := int(at / h.Bucket)
	for len(h.Plain) <= i {
		h.Plain, h.Jittered = append(h.Plain, 0), append(h.Jittered, 0)
	}
	return i
}

func joinPairs(counts []int) []int {
	joined := make([]int, (len(counts)+1)/2)
	for i, n := range counts {
		joined[i/2] += n
	}
	return joined
}
