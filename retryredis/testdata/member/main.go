// Command member makes 20 attempts under a shared limit of 20 a second, through the
// Redis server at the address given. A test builds it against an earlier release.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryredis"
	"github.com/retrying/retrying/throttle"
)

func main() {
	client := redis.NewClient(&redis.Options{Addr: os.Args[1]})
	limit := throttle.New(throttle.Settings{
		PerSecond:    20,
		Store:        retryredis.New(client, "api"),
		OnStoreError: func(err error) { fmt.Println("store error:", err) },
	})
	fmt.Println("ready")
	for range 20 {
		if err := retry.Do(context.Background(), func(context.Context) error { return nil }, limit); err != nil {
			log.Fatal(err)
		}
	}
}
