package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/retrying/retrying/keyed"
	"github.com/retrying/retrying/retry"
)

// BenchmarkKeyed measures For on a key that is present, on all cores.
func BenchmarkKeyed(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		hosts, names := keyed.New(size, func(host string) (*retry.Policy, error) { return retry.New(retry.Name(host)) }), make([]string, size)
		for i := range names {
			names[i] = fmt.Sprint("host", i)
			hosts.For(names[i])
		}
		b.Run(fmt.Sprintf("keys=%d/lib=retrying", size), func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					hosts.For(names[rand.IntN(size)])
				}
			})
		})
	}
}
