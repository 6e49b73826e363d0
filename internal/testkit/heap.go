package testkit

import (
	"runtime"
	"testing"
)

// Heap returns the bytes of heap that are still reachable.
func Heap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// NoAllocs fails the test if f allocates.
func NoAllocs(t *testing.T, what string, f func()) {
	t.Helper()
	if n := testing.AllocsPerRun(200, f); n != 0 {
		t.Errorf("%s allocates %v times, want 0", what, n)
	}
}
