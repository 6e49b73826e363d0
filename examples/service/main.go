// Service shows the parts of a long-running program together: a policy for each tenant
// from a config file, a reload that keeps an open circuit breaker open, a status page, and
// a shutdown that lets attempts finish.
//
// The file service.go has the code to copy. This file plays a few seconds of its life.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	firstConfig = `{
		"default": "attempts=3 base_delay=100ms jitter=none breaker_failures=3 rate=100/s",
		"tenants": {"globex": "rate=10/s"}
	}`
	wrongConfig  = `{"default": "attempts=3 base_delay=100"}`
	secondConfig = `{
		"default": "attempts=5 base_delay=1m jitter=none breaker_failures=3 rate=100/s",
		"tenants": {"globex": "rate=20/s"}
	}`
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer) error {
	dir, err := os.MkdirTemp("", "service")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is only a temporary folder
	configFile := filepath.Join(dir, "config.json")
	if err := os.WriteFile(configFile, []byte(firstConfig), 0o600); err != nil {
		return err
	}
	s, err := newService(configFile)
	if err != nil {
		return err
	}

	ctx := context.Background()
	fmt.Fprintln(w, "One tenant's endpoint is down")
	fmt.Fprintln(w, "  acme's result:", s.deliver(ctx, "acme", refuse))
	fmt.Fprintln(w, "  globex's result:", s.deliver(ctx, "globex", accept))
	s.writeStatus(w)

	for _, text := range []string{wrongConfig, secondConfig} {
		if err := os.WriteFile(configFile, []byte(text), 0o600); err != nil {
			return err
		}
		fmt.Fprintln(w, "Reload, with the error:", s.reload())
		s.writeStatus(w)
	}

	fmt.Fprintln(w, "Shut down, with one attempt in flight and one call waiting")
	var calls sync.WaitGroup
	var inFlight, waiting error
	calls.Go(func() { inFlight = s.deliver(ctx, "globex", accept) })
	calls.Go(func() { waiting = s.deliver(ctx, "initech", refuse) })
	time.Sleep(200 * time.Millisecond)
	s.shutDown()
	calls.Wait()
	fmt.Fprintln(w, "  in flight:", inFlight)
	fmt.Fprintln(w, "  waiting:", waiting)
	return nil
}

func refuse(context.Context) error { return errors.New("connection refused") }

// accept takes half a second, unless it is cancelled.
func accept(ctx context.Context) error {
	select {
	case <-time.After(500 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
