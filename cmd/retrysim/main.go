// Retrysim shows what a retry policy will do, by running it on virtual time.
//
// Usage:
//
//	retrysim schedule|herd|outage|compare|contention [flags]
//
// Run "retrysim -h" for the commands and "retrysim COMMAND -h" for their flags.
// The exit status is 2 for a bad command, flag or policy, and 1 if the output
// cannot be written.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

const usage = `retrysim shows what a retry policy will do, by running it on virtual time.

Usage: retrysim COMMAND [flags]

%s
Every command takes:
  -policy TEXT  such as 'attempts=5 base_delay=100ms max_delay=10s jitter=full';
                the other keys are max_elapsed, factor, timeout and max_hint
  -seed N       the same seed gives the same output
  -csv          print the numbers in place of the chart
  -svg FILE     also write the chart as a picture

Run 'retrysim COMMAND -h' for the rest.
`

func run(args []string, stdout, stderr io.Writer) int {
	var o options
	r, err := o.execute(args, stdout)
	status := 2
	if err == nil {
		status, err = 1, r.write(stdout, &o)
	}
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(stderr, "retrysim:", strings.ReplaceAll(err.Error(), "\n", `\n`))
	return status
}

// execute runs the command that args name. For -h it writes the help and
// returns flag.ErrHelp.
func (o *options) execute(args []string, help io.Writer) (*report, error) {
	const choices = "use schedule, herd, outage, compare or contention, followed by any flags, or -h for help"
	if len(args) == 0 {
		return nil, errors.New("no command; " + choices)
	}
	var list strings.Builder
	for _, c := range commands {
		if c.name == args[0] {
			if err := o.parse(c, args[1:], help); err != nil {
				return nil, err
			}
			return c.run(o)
		}
		fmt.Fprintf(&list, "  %-11s %s\n", c.name, c.summary)
	}
	switch args[0] {
	case "-h", "-help", "--help", "help":
		fmt.Fprintf(help, usage, &list)
		return nil, flag.ErrHelp
	}
	return nil, fmt.Errorf("%q is not a command; %s", args[0], choices)
}
