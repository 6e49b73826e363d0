package config_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/retrying/retrying/config"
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
