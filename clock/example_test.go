package clock_test

import (
	"context"
	"fmt"
	"time"

	"github.com/retrying/retrying/clock"
)

// A sleep moves the time itself, and fires the timers on the way.
func ExampleNewFake() {
	fake := clock.NewFake()
	fake.AfterFunc(time.Minute, func() { fmt.Println("timer at", fake.Now().Format(time.TimeOnly)) })
	_ = fake.Sleep(context.Background(), time.Hour)
	fmt.Println(fake.Now().Format(time.TimeOnly), fake.Sleeps())
	// Output:
	// timer at 00:01:00
	// 01:00:00 [1h0m0s]
}

// A sleep lasts until another goroutine moves the time.
func ExampleNewManual() {
	ctx, manual, woken := context.Background(), clock.NewManual(), make(chan error)
	go func() { woken <- manual.Sleep(ctx, time.Hour) }()

	_ = manual.BlockUntil(ctx, 1)
	manual.Advance(time.Hour)
	fmt.Println(<-woken)
	// Output: <nil>
}
