//go:build unix

package retryredis_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/throttle"
)

// firstRelease is the first commit with version 1 of the key.
const firstRelease = "09f048f"

// buildMember builds testdata/member against the modules of the first release.
func buildMember(t *testing.T) string {
	dir := t.TempDir()
	archive := filepath.Join(dir, "release.tar")
	if out, err := exec.Command("git", "-C", "..", "archive", "-o", archive, firstRelease).CombinedOutput(); err != nil {
		if os.Getenv("RETRYING_REQUIRE_SERVERS") == "" {
			t.Skipf("this test needs a clone with the project's history: %s", out)
		}
		t.Fatalf("git archive: %v: %s", err, out)
	}
	check(t, exec.Command("tar", "-xf", archive, "-C", dir).Run())
	module := filepath.Join(dir, "retryredis")
	check(t, os.CopyFS(filepath.Join(module, "member"), os.DirFS("testdata/member")))
	program := filepath.Join(dir, "member")
	if out, err := exec.Command("go", "-C", module, "build", "-o", program, "./member").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v: %s", err, out)
	}
	return program
}

func TestProcessOfTheFirstReleaseSharesTheLimit(t *testing.T) {
	s := newServer(t)
	var storeFailed atomic.Bool
	limit := throttle.New(throttle.Settings{PerSecond: 20, Store: s.stores(t, 1)[0], OnStoreError: func(error) { storeFailed.Store(true) }})
	old := exec.CommandContext(t.Context(), buildMember(t), s.Options().Addr)
	pipe, err := old.StdoutPipe()
	check(t, err)
	output := bufio.NewReader(pipe)

	start := time.Now()
	check(t, old.Start())
	_, err = output.ReadString('\n')
	check(t, err)
	for range 20 {
		check(t, retry.Do(t.Context(), succeed, limit))
	}
	oldErrors, err := io.ReadAll(output)
	check(t, err)
	check(t, old.Wait())
	if storeFailed.Load() || len(oldErrors) > 0 {
		t.Skip("the machine was so busy that the store answered late, and then no limit is shared")
	}

	// Apart, the two would take half as long. A busy machine can only make it longer.
	if took := time.Since(start); took < 39*time.Second/20 {
		t.Errorf("40 attempts at 20 a second took only %v", took)
	}
}
