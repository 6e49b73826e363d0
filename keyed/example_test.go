package keyed_test

import (
	"fmt"
	"net/http"

	"github.com/retrying/retrying/breaker"
	"github.com/retrying/retrying/keyed"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/throttle"
)

// A breaker and a throttle for each host, and an operator who cuts one off.
func Example() {
	hosts := keyed.New(10_000, func(host string) (*retry.Policy, error) {
		return retry.New(retry.Name(host), breaker.New(breaker.Settings{}), throttle.New(throttle.Settings{}))
	})
	transport := &retryhttp.Transport{PolicyFor: func(r *http.Request) *retry.Policy { return hosts.For(r.URL.Host) }}

	policy := hosts.For("localhost:1")
	err := throttle.Of(policy).SetPerSecond(5) // also for calls that are waiting; 0 lifts the limit
	breaker.Of(policy).ForceOpen()             // until you call Reset

	fmt.Println(err)
	_, err = (&http.Client{Transport: transport}).Get("http://localhost:1")
	fmt.Println(err)
	// Output:
	// <nil>
	// Get "http://localhost:1": localhost:1: gave up before the first attempt: circuit breaker is open
}
