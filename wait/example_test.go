package wait_test

import (
	"fmt"
	"time"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/wait"
)

// firstFive prints the waits after the first five attempts.
func firstFive(s wait.Strategy) {
	var waits []time.Duration
	for n := 1; n <= 5; n++ {
		waits = append(waits, s.Delay(attempt.Info{Number: n}))
	}
	fmt.Println(waits)
}

// extremes prints the shortest and the longest first wait.
func extremes(s wait.Strategy) {
	draw := func(r float64) time.Duration {
		return s.Delay(attempt.Info{Number: 1, Rand: func() float64 { return r }})
	}
	fmt.Println(draw(0), "to", draw(1))
}

func ExampleExponential() {
	firstFive(wait.Exponential(time.Second, 10*time.Second))
	// Output: [1s 2s 4s 8s 10s]
}

func ExampleLinear() {
	firstFive(wait.Linear(time.Second, 2*time.Second, 6*time.Second))
	// Output: [1s 3s 5s 6s 6s]
}

// The first retry comes at once.
func ExampleSequence() {
	firstFive(wait.Sequence(0, time.Second, time.Minute))
	// Output: [0s 1s 1m0s 1m0s 1m0s]
}

// Max with Fixed puts a floor under a strategy.
func ExampleMax() {
	firstFive(wait.Max(wait.Fixed(3*time.Second), wait.Exponential(time.Second, time.Minute)))
	// Output: [3s 3s 4s 8s 16s]
}

func ExampleFullJitter() {
	extremes(wait.FullJitter(wait.Fixed(10 * time.Second)))
	// Output: 0s to 10s
}

func ExampleJitterBy() {
	extremes(wait.JitterBy(wait.Fixed(10*time.Second), 0.2))
	// Output: 8s to 12s
}

func ExampleHint() {
	above := wait.Sum(wait.Hint(), wait.Fixed(time.Second))
	fmt.Println(above.Delay(attempt.Info{Hint: 30 * time.Second}))
	// Output: 31s
}
