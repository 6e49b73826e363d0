package bench

import "testing"

func BenchmarkSuccess(b *testing.B)       { benchmarkLoop(b, 0) }
func BenchmarkThreeFailures(b *testing.B) { benchmarkLoop(b, 3) }

func benchmarkLoop(b *testing.B, failures int) {
	for _, lib := range libraries {
		b.Run("lib="+lib.name, func(b *testing.B) {
			measure(b, lib.build(b.Context(), &work{failures: failures, err: errFlaky}, 0))
		})
	}
}

func measure(b *testing.B, call func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

func measureInParallel(b *testing.B, call func() error) {
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// The comparison is fair only if every library does the same work.
func TestEveryLibraryMakesFiveAttempts(t *testing.T) {
	for _, lib := range libraries {
		w := &work{failures: 100, err: errFlaky}
		if err := lib.build(t.Context(), w, 0)(); err == nil || w.failed != attempts {
			t.Errorf("%s made %d attempts and returned %v", lib.name, w.failed, err)
		}
	}
}
