//go:build unix

package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retryhttp"
	"github.com/retrying/retrying/retryredis"
	"github.com/retrying/retrying/throttle"
)

// joinFleet is the work of one process.
func joinFleet(t *testing.T, redisAddr, url string) {
	client := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer client.Close()
	transport := &retryhttp.Transport{Options: []retry.Option{
		throttle.New(throttle.Settings{PerSecond: 200, Store: retryredis.New(client, "nginx")}),
	}}
	spread(250, 20, func(int) {
		if _, err := fetch(transport, http.MethodGet, url, nil); err != nil {
			t.Error(err)
		}
	})()
}

func TestEightProcessesShareOneLimit(t *testing.T) {
	const member = "RETRYING_FLEET"
	if redisAddr, url, ok := strings.Cut(os.Getenv(member), " "); ok {
		joinFleet(t, redisAddr, url)
		return
	}
	addr, port := freeAddr()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	newHome(t).start(syscall.SIGKILL, func() error { return client.Ping(t.Context()).Err() },
		program(t, "redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "")
	n := startNginx(t, false, "limit_req_zone $server_port zone=all:1m rate=200r/s; log_format status $status;",
		"access_log statuses status; limit_req zone=all burst=20 nodelay; "+refuseWith429)
	n.write("file", []byte("ok"))
	count := func(status string) int { return strings.Count(string(must(os.ReadFile(n.dir+"/statuses"))), status) }

	join := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run", "^"+t.Name()+"$")
		cmd.Env, cmd.Stdout = append(os.Environ(), fmt.Sprintf("%s=%s %s/file", member, addr, n.url)), new(strings.Builder)
		check(cmd.Start())
		return cmd
	}
	var fleet [8]*exec.Cmd
	for i := range fleet {
		fleet[i] = join()
	}
	await(t, func() bool { return count("200") > 200 })
	check(fleet[0].Process.Kill())
	_ = fleet[0].Wait()
	fleet[0] = join()
	for _, cmd := range fleet {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %s", err, cmd.Stdout)
		}
	}
	t.Logf("%d served, %d refused", count("200"), count("429"))
	equal(t, "under 2% refused", count("429") < 40, true)
}
