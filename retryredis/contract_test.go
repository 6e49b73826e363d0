package retryredis_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/retrying/retrying/throttle"
)

// A memoryStore is the least that a [throttle.Store] needs.
type memoryStore struct {
	mu           sync.Mutex
	free, paused time.Time
}

func (m *memoryStore) Reserve(_ context.Context, turns int, gap, within time.Duration) (time.Duration, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	first := slices.MaxFunc([]time.Time{now, m.free, m.paused}, time.Time.Compare)
	if first.Sub(now) <= within {
		m.free = first.Add(time.Duration(turns) * gap)
	}
	return first.Sub(now), nil
}

func (m *memoryStore) Pause(_ context.Context, d time.Duration) (time.Duration, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.Add(d).After(m.paused) {
		m.paused = now.Add(d)
	}
	return m.paused.Sub(now), nil
}

func TestMemoryStoreKeepsTheContract(t *testing.T) {
	testContract(t, func(string) throttle.Store { return new(memoryStore) })
}

// testContract is what a throttle expects of any store. Times are in hours, so that
// the time which a test takes is rounded away.
func testContract(t *testing.T, newStore func(name string) throttle.Store) {
	const anyTime = 1000
	for name, steps := range map[string]func(reserve func(turns, within int) int, pause func(int) int) (got, want []int){
		"turns follow the last that was taken": func(reserve func(int, int) int, _ func(int) int) (got, want []int) {
			return []int{reserve(1, 0), reserve(3, anyTime), reserve(1, anyTime)}, []int{0, 1, 4}
		},
		"a turn that is too far off is not taken": func(reserve func(int, int) int, _ func(int) int) (got, want []int) {
			return []int{reserve(5, 0), reserve(1, 4), reserve(1, 5), reserve(1, 0)}, []int{0, 5, 5, 6}
		},
		"turns follow a pause": func(reserve func(int, int) int, pause func(int) int) (got, want []int) {
			return []int{reserve(1, 0), pause(7), reserve(1, anyTime), reserve(1, anyTime)}, []int{0, 7, 7, 8}
		},
		"a pause frees no turn": func(reserve func(int, int) int, pause func(int) int) (got, want []int) {
			return []int{reserve(9, 0), pause(2), reserve(1, anyTime), pause(0)}, []int{0, 2, 9, 2}
		},
		"a pause is never shortened": func(_ func(int, int) int, pause func(int) int) (got, want []int) {
			return []int{pause(0), pause(5), pause(2), pause(0), pause(6)}, []int{0, 5, 5, 5, 6}
		},
		"no turn is given twice": func(reserve func(int, int) int, _ func(int) int) (got, want []int) {
			got, want = make([]int, 50), make([]int, 50)
			var all sync.WaitGroup
			for i := range got {
				all.Go(func() { got[i], want[i] = reserve(1, anyTime), i })
			}
			all.Wait()
			slices.Sort(got)
			return got, want
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStore(name)
			hours := func(d time.Duration, err error) int {
				if err != nil {
					t.Error(err)
				}
				return int(d.Round(time.Hour).Hours())
			}
			got, want := steps(func(turns, within int) int {
				return hours(store.Reserve(t.Context(), turns, time.Hour, time.Duration(within)*time.Hour))
			}, func(d int) int { return hours(store.Pause(t.Context(), time.Duration(d)*time.Hour)) })
			if !slices.Equal(got, want) {
				t.Errorf("got %v hours, want %v", got, want)
			}
		})
	}
}
