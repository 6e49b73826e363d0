package hedge_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retrying/retrying/hedge"
	"github.com/retrying/retrying/retry"
)

// The first attempt hangs, and its backup answers.
func ExampleWrap() {
	var attempts atomic.Int32
	fetch := func(ctx context.Context) (string, error) {
		if attempts.Add(1) == 1 {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "data", nil
	}

	hedger := hedge.New(hedge.Settings{Delay: 10 * time.Millisecond})
	get := retry.WrapContext(hedge.Wrap(fetch, hedger, nil), retry.Standard())

	fmt.Println(get(context.Background()))
	// Output: data <nil>
}
