package retryredis_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryredis"
	"github.com/retrying/retrying/throttle"
)

// Every process runs this. Here the server never answers, and the call is made all the same.
func Example() {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr().String()})
	defer client.Close()

	shared := throttle.New(throttle.Settings{
		PerSecond:    50, // for all processes together
		Store:        retryredis.New(client, "search-api"),
		OnStoreError: func(err error) { log.Print(err) },
	})

	search := func(context.Context) error { fmt.Println("searching"); return nil }
	fmt.Println(retry.Do(context.Background(), search, retry.Standard(), shared))
	// Output:
	// searching
	// <nil>
}
