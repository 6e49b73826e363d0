//go:build unix

package retryredis_test

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/retrying/retrying/clock"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryredis"
	"github.com/retrying/retrying/throttle"
)

// callUntilShared makes calls until one of them has booked a turn in the server.
func callUntilShared(t *testing.T, limit *throttle.Throttle, s *server) {
	t.Helper()
	await(t, "the key", func() bool {
		check(t, retry.Do(t.Context(), succeed, limit))
		return s.Exists(t.Context(), key).Val() == 1
	})
}

func TestLimitIsSharedAgainAfterAClusterFailsOver(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	leader, busPort := newClusterNode(t)
	follower, _ := newClusterNode(t)
	host, port, _ := net.SplitHostPort(leader.Options().Addr)
	check(t, leader.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
	check(t, follower.Do(ctx, "CLUSTER", "MEET", host, port, busPort).Err())
	await(t, "the meeting", func() bool {
		return follower.ClusterReplicate(ctx, fmt.Sprint(leader.Do(ctx, "CLUSTER", "MYID").Val())).Err() == nil
	})
	leader.awaitCluster(t)

	// The client's own reload must not come to the rescue while the test waits.
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{leader.Options().Addr, follower.Options().Addr}, ClusterStateReloadInterval: time.Hour})
	defer cluster.Close()
	limit := throttle.New(throttle.Settings{PerSecond: 50, Store: retryredis.New(cluster, "api")})
	callUntilShared(t, limit, leader)

	leader.kill()
	check(t, follower.Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err())
	follower.awaitCluster(t)
	check(t, follower.Del(ctx, key).Err())
	start := time.Now()
	callUntilShared(t, limit, follower)
	t.Logf("the limit was shared again after %v", time.Since(start))
}

func TestStoreIsReachedThroughASlowHandshake(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	client := redis.NewClient(&redis.Options{
		Addr: s.Options().Addr, ContextTimeoutEnabled: true,
		OnConnect: func(ctx context.Context, conn *redis.Conn) error {
			_ = clock.Real().Sleep(ctx, 400*time.Millisecond)
			return conn.Ping(ctx).Err()
		},
	})
	defer client.Close()
	limit := throttle.New(throttle.Settings{PerSecond: 50, Store: retryredis.New(client, "api")})
	callUntilShared(t, limit, s)
}

func TestUserNeedsTheDocumentedCommands(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	commands := []string{"eval", "evalsha", "time", "get", "set", "pttl"}
	for _, missing := range append(commands, "") {
		rules := []any{"ACL", "SETUSER", "limiter", "reset", "on", ">secret", "~retrying:throttle:*"}
		for _, command := range commands {
			if command != missing {
				rules = append(rules, "+"+command)
			}
		}
		check(t, s.Do(t.Context(), rules...).Err())
		check(t, s.ScriptFlush(t.Context()).Err())
		client := redis.NewClient(&redis.Options{Addr: s.Options().Addr, Username: "limiter", Password: "secret"})
		defer client.Close()

		var err error
		for i := 0; i < 2 && err == nil; i++ { // the second finds the key
			_, err = retryredis.New(client, "api").Reserve(t.Context(), 1, time.Hour, 100*time.Hour)
		}
		if (err == nil) != (missing == "") {
			t.Errorf("without %q: got %v", missing, err)
		}
		if missing == "get" {
			checkThatTheThrottleReports(t, client, err)
		}
	}
}

func checkThatTheThrottleReports(t *testing.T, client *redis.Client, want error) {
	reports := make(chan error, 100)
	limit := throttle.New(throttle.Settings{PerSecond: 50, Store: retryredis.New(client, "api"), OnStoreError: func(err error) { reports <- err }})
	await(t, "a report", func() bool {
		check(t, retry.Do(t.Context(), succeed, limit))
		return len(reports) > 0 && fmt.Sprint(<-reports) == fmt.Sprint(want)
	})
}
