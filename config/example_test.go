package config_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/retry"
)

func Example_flag() {
	flags := flag.NewFlagSet("server", flag.ExitOnError)

	var settings config.Retry
	flags.Var(&settings, "retry", "retry policy, such as 'attempts=5 base_delay=100ms'")
	_ = flags.Parse([]string{"-retry", "attempts=5, base_delay=100ms, jitter=equal"})

	policy, err := settings.Policy()
	fmt.Println(policy, err)
	// Output: retry.New(stop.After(5), wait.EqualJitter(wait.Exponential(100ms, 1m0s)), retry.MaxHint(2m0s)) <nil>
}

func ExampleParse() {
	_ = os.Setenv("ORDERS_RETRY", "attempts=3 base_delay=250")

	_, err := config.Parse(os.Getenv("ORDERS_RETRY"))
	fmt.Println(err)
	// Output: invalid retry policy: base_delay is "250", but it needs a unit, such as ms, s, m or h; write it like base_delay=100ms
}

func ExampleRetry_UnmarshalJSON() {
	var file struct{ Orders, Search config.Retry }
	err := json.Unmarshal([]byte(`{
		"orders": "attempts=3 timeout=2s",
		"search": {"attempts": 2, "base_delay": "50ms"}
	}`), &file)
	fmt.Println(file.Orders, "|", file.Search, "|", err)
	// Output: attempts=3 timeout=2s | attempts=2 base_delay=50ms | <nil>
}

// A tenant's settings are laid over the defaults.
func ExampleRetry_Over() {
	defaults, _ := config.Parse("attempts=5 timeout=2s breaker_failures=3")
	tenant, _ := config.Parse("attempts=2 breaker=off")

	fmt.Println(tenant.Over(defaults))
	// Output: attempts=2 timeout=2s breaker=off
}

// A policy cannot change, so a reload swaps a pointer. The breaker keeps its state.
func ExampleRetry_Reload() {
	var current atomic.Pointer[retry.Policy]
	reload := func(text string) error {
		settings, err := config.Parse(text)
		if err != nil {
			return err // the current policy stays in use
		}
		policy, err := settings.Reload(current.Load())
		if err != nil {
			return err
		}
		current.Store(policy)
		return nil
	}

	fmt.Println(reload("attempts=2 breaker=on"))
	breaker.Of(current.Load()).ForceOpen()
	fmt.Println(reload("attempts=4 breaker=on"))
	fmt.Println(reload("attempts=many") != nil)
	fmt.Println(breaker.Of(current.Load()).State())
	// Output:
	// <nil>
	// <nil>
	// true
	// open
}
