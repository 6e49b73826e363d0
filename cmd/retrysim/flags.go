package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/retrying/retrying/cmd/retrysim/internal/sim"
	"github.com/retrying/retrying/config"
)

// options holds the flags of all commands.
type options struct {
	policy    config.Retry
	hasPolicy bool
	seed      uint64
	csv       bool
	svg       string

	clients, rate int
	down          time.Duration
	scenario      string
	guarded       config.Retry // as it was given; policy has no guards
}

type command struct {
	name, summary string
	flags         func(*flag.FlagSet, *options) // those of this command alone; may be nil
	run           func(*options) (*report, error)
}

var commands = []command{
	{"schedule", "each attempt's wait and total time: how long can a call take?", nil, schedule},
	{"herd", "clients fail at one moment: their retries without and with jitter", clientsFlag(1000, sim.MaxHerd), herd},
	{"outage", "the load on a dependency that is down: plain, budget and breaker", outageFlags, outage},
	{"compare", "plain retries, a budget, a breaker and a throttle in one scenario", compareFlags, compare},
	{"contention", "clients race to update one row: the work and time of five waits", clientsFlag(100, sim.MaxContenders), contention},
}

func clientsFlag(usual, most int) func(*flag.FlagSet, *options) {
	return func(flags *flag.FlagSet, o *options) {
		flags.IntVar(&o.clients, "clients", usual, fmt.Sprintf("number of clients, at most %d", most))
	}
}

func outageFlags(flags *flag.FlagSet, o *options) {
	flags.IntVar(&o.rate, "rate", 100, fmt.Sprintf("calls a second, at most %d", sim.MaxRate))
	flags.DurationVar(&o.down, "down", 45*time.Second, fmt.Sprintf("how long the dependency is down, 1s to %v", sim.MaxDown))
}

const scenarioNames = "ratelimit, outage, flaky, badkeys or overload"

func compareFlags(flags *flag.FlagSet, o *options) {
	flags.StringVar(&o.scenario, "scenario", "ratelimit", "the `name` of the trouble: "+scenarioNames)
}

func (o *options) parse(c command, args []string, help io.Writer) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var policy string
	flags.Func("policy", "the policy as `text`, such as 'attempts=5 base_delay=100ms jitter=full'\n(default: six attempts, 1s doubling to 1m, full jitter)",
		func(text string) error { policy, o.hasPolicy = text, true; return nil })
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the random draws")
	flags.BoolVar(&o.csv, "csv", false, "print the numbers as CSV in place of the chart")
	flags.StringVar(&o.svg, "svg", "", "also write the chart to this `file`")
	if c.flags != nil {
		c.flags(flags, o)
	}

	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(help, "Usage: retrysim %s [flags]\n\nShows %s\n\n", c.name, c.summary)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return err
	case err != nil:
		return fmt.Errorf("%w; see 'retrysim %s -h'", err, c.name)
	case flags.NArg() > 0:
		return errors.New("unexpected argument " + strconv.Quote(flags.Arg(0)) + "; a policy goes after -policy, in quotes")
	}
	if err := o.guarded.Set(policy); err != nil {
		return fmt.Errorf("-policy: %w", err)
	}
	o.policy = sim.WithoutGuards(o.guarded)
	return nil
}
