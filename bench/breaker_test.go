package bench

import (
	"context"
	"testing"

	"github.com/sony/gobreaker/v2"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
)

// breakers each make one successful call through a closed breaker. For
// retrying that includes the whole loop; gobreaker has none.
var breakers = []struct {
	name  string
	build func(context.Context) func() error
}{
	{"retrying", func(ctx context.Context) func() error {
		call := retry.WrapContext(func(context.Context) (int, error) { return 1, nil },
			stop.After(attempts), breaker.New(breaker.Settings{}))
		return func() error { _, err := call(ctx); return err }
	}},
	{"gobreaker", func(context.Context) func() error {
		cb, fn := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{}), func() (int, error) { return 1, nil }
		return func() error { _, err := cb.Execute(fn); return err }
	}},
}

func BenchmarkBreakerOneCore(b *testing.B) {
	for _, lib := range breakers {
		b.Run("lib="+lib.name, func(b *testing.B) { measure(b, lib.build(b.Context())) })
	}
}

func BenchmarkBreakerAllCores(b *testing.B) {
	for _, lib := range breakers {
		b.Run("lib="+lib.name, func(b *testing.B) { measureInParallel(b, lib.build(b.Context())) })
	}
}
