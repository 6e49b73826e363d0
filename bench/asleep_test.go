package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const asleepEnv = "BENCH_ASLEEP"

// BenchmarkAsleep reports the heap and stack that one call holds during its
// wait. Each figure comes from a new process, because the runtime reuses dead
// goroutines and sizes new stacks by those it has seen.
func BenchmarkAsleep(b *testing.B) {
	for _, calls := range []int{10_000, 100_000} {
		for _, lib := range libraries {
			b.Run(fmt.Sprintf("calls=%d/lib=%s", calls, lib.name), func(b *testing.B) {
				var heap, stack float64
				for b.Loop() {
					cmd := exec.Command(os.Args[0], "-test.run=^TestAsleepChild$")
					cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d", asleepEnv, lib.name, calls))
					out, err := cmd.Output()
					if err == nil {
						_, err = fmt.Sscan(string(out), &heap, &stack)
					}
					if err != nil {
						b.Fatalf("%v\n%s", err, out)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(heap+stack, "B/call")
				b.ReportMetric(stack, "stack-B/call")
			})
		}
	}
}

// TestAsleepChild is the process that BenchmarkAsleep starts. It prints the
// heap bytes and the stack bytes of one call.
func TestAsleepChild(t *testing.T) {
	name, count, _ := strings.Cut(os.Getenv(asleepEnv), " ")
	calls, err := strconv.Atoi(count)
	if err != nil {
		t.Skip("runs only under BenchmarkAsleep")
	}
	for _, lib := range libraries {
		if lib.name == name {
			synctest.Test(t, func(t *testing.T) { printSleeperSize(t, lib, calls) })
		}
	}
}

func printSleeperSize(t *testing.T, lib library, calls int) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	works, sleepers := make([]work, calls), make([]func() error, calls)
	for i := range sleepers {
		works[i] = work{failures: attempts, err: errFlaky}
		sleepers[i] = lib.build(ctx, &works[i], time.Hour)
	}

	before := memory()
	for _, call := range sleepers {
		go func() { _ = call() }() // it ends by cancellation
	}
	synctest.Wait() // until all are asleep
	after := memory()

	for i := range works {
		if works[i].failed != 1 {
			t.Fatalf("call %d made %d attempts before it slept", i, works[i].failed)
		}
	}
	perCall := func(from, to uint64) float64 { return (float64(to) - float64(from)) / float64(calls) }
	fmt.Println(perCall(before.HeapAlloc, after.HeapAlloc), perCall(before.StackInuse, after.StackInuse))
	runtime.KeepAlive(sleepers)
}

func memory() (m runtime.MemStats) {
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m
}
