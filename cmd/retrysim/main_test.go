package main

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/retrying/retrying/internal/testkit"
)

func retrysim(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = run(args, &out, &errs)
	return out.String(), errs.String(), status
}

func TestEveryCommandHasThreeRepeatableOutputs(t *testing.T) {
	for header, args := range map[string][]string{
		"attempt,share_of_calls,wait_least_s,wait_median_s,wait_greatest_s,total_least_s,total_median_s,total_greatest_s": {"schedule"},
		"time_s,without_jitter,with_jitter": {"herd", "-clients", "200"},
		"time_s,plain,budget,breaker":       {"outage", "-rate", "10"},
		"time_s,plain,budget,breaker,throttle,plain_successes,budget_successes,breaker_successes,throttle_successes": {"compare"},
		"wait,writes,time_ms,gave_up": {"contention", "-clients", "5", "-policy", "attempts=2"},
	} {
		t.Run(args[0], func(t *testing.T) {
			if args[0] == "compare" && testkit.Race {
				_, errs, status := retrysim("compare", "-policy", "attempts=1")
				testkit.Equal(t, "one small run", fmt.Sprint(status, errs), "0")
				return
			}
			picture := filepath.Join(t.TempDir(), "chart.svg")
			text, errs, status := retrysim(append(args, "-svg", picture)...)
			testkit.Equal(t, "ending", fmt.Sprint(status, errs), "0")
			testkit.Equal(t, "has a chart", strings.Contains(text, "█"), true)
			for line := range strings.SplitSeq(text, "\n") {
				if utf8.RuneCountInString(line) > 80 {
					t.Errorf("over 80 columns: %s", line)
				}
			}

			var svg struct {
				Title string `xml:"title"`
			}
			testkit.Is(t, xml.Unmarshal(testkit.Must(os.ReadFile(picture)), &svg), nil)
			testkit.Equal(t, "title of the picture", svg.Title, strings.Split(text, "\n")[0])

			numbers, _, _ := retrysim(append(args, "-csv")...)
			again, _, _ := retrysim(append(args, "-csv", "-seed", "1")...)
			other, _, _ := retrysim(append(args, "-csv", "-seed", "2")...)
			testkit.Equal(t, "same seed, other seed", []bool{numbers == again, numbers == other}, []bool{true, false})
			testkit.Equal(t, "header", strings.Join(testkit.Must(csv.NewReader(strings.NewReader(numbers)).ReadAll())[0], ","), header)
		})
	}
}

func TestScheduleNumbers(t *testing.T) {
	out, _, _ := retrysim("schedule", "-csv", "-policy", "attempts=3 base_delay=250ms jitter=none")
	testkit.Equal(t, "rows", strings.Fields(out)[1:],
		[]string{"1,1,0,0,0,0,0,0", "2,1,0.25,0.25,0.25,0.25,0.25,0.25", "3,1,0.5,0.5,0.5,0.75,0.75,0.75"})
}

func TestExtremePoliciesStillDraw(t *testing.T) {
	testkit.SkipSimulation(t)
	for _, policy := range []string{"attempts=2 base_delay=1ns", "base_delay=1000h", "max_elapsed=1s", "factor=1e300", "jitter=20%", "attempts=unlimited max_elapsed=1m"} {
		t.Run(policy, func(t *testing.T) {
			for _, command := range []string{"schedule", "herd"} {
				picture := filepath.Join(t.TempDir(), "chart.svg")
				_, errs, status := retrysim(command, "-policy", policy, "-svg", picture)
				testkit.Equal(t, command+" "+policy, fmt.Sprint(status, errs), "0")
				testkit.Equal(t, "has NaN", bytes.Contains(testkit.Must(os.ReadFile(picture)), []byte("NaN")), false)
			}
		})
	}
}

func TestHelp(t *testing.T) {
	for want, args := range map[string][]string{"contention": {"-h"}, "at most 1000000": {"herd", "-h"}} {
		t.Run(want, func(t *testing.T) {
			out, errs, status := retrysim(args...)
			testkit.Equal(t, "ending", fmt.Sprint(status, errs), "0")
			testkit.Equal(t, want, strings.Contains(out, want), true)
		})
	}
}

func TestBadInputGetsOneLine(t *testing.T) {
	for want, args := range map[string][]string{
		"no command":                            nil,
		`"heard" is not a command`:              {"heard"},
		"not defined: -clients":                 {"schedule", "-clients", "5"},
		`invalid value "x" for flag -seed`:      {"herd", "-seed", "x"},
		`unexpected argument "attempts=3"`:      {"herd", "attempts=3"},
		`attempts is "0"`:                       {"herd", "-policy", "jitter=full\nattempts=0"},
		"-clients is 1000001; use 1 to 1000000": {"herd", "-clients", "1000001"},
		"-clients is 0; use 1 to 1000":          {"contention", "-clients", "0"},
		`-scenario is "storm"; use ratelimit`:   {"compare", "-scenario", "storm"},
		"would last over 100000 seconds":        {"compare", "-policy", "base_delay=100h"},
		"-rate is -1":                           {"outage", "-rate", "-1"},
		"-down is 1h0m0s":                       {"outage", "-down", "1h"},
		"makes no retries":                      {"herd", "-policy", "attempts=1"},
		"too many to list":                      {"schedule", "-policy", "attempts=501"},
		"over a year":                           {"schedule", "-policy", "base_delay=2000000h"},
		"would last over a year":                {"outage", "-policy", "base_delay=2000000h"},
	} {
		out, errs, status := retrysim(args...)
		if status != 2 || out != "" || strings.Count(errs, "\n") != 1 || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d, output %q, error %q; want it to say %q", args, status, out, errs, want)
		}
	}
	_, errs, status := retrysim("schedule", "-svg", t.TempDir())
	testkit.Equal(t, errs, status, 1)
}

func TestPicturesInTheManualAreCurrent(t *testing.T) {
	testkit.SkipSimulation(t)
	for name, args := range map[string][]string{"herd.svg": {"herd"}, "outage.svg": {"compare", "-scenario", "outage"}} {
		picture := filepath.Join(t.TempDir(), name)
		retrysim(append(args, "-svg", picture)...)
		read := func(path string) []string { return strings.Fields(string(testkit.Must(os.ReadFile(path)))) }
		if !slices.Equal(read(picture), read("../../docs/"+name)) {
			t.Errorf("redraw it: go run ./cmd/retrysim %s -svg docs/%s", strings.Join(args, " "), name)
		}
	}
}

func TestGuardsInThePolicyRunOnlyAsARowOfCompare(t *testing.T) {
	testkit.SkipSimulation(t)
	for _, command := range []string{"schedule", "herd", "outage", "compare"} {
		plain, _, _ := retrysim(command, "-csv", "-policy", "attempts=3")
		guarded, _, _ := retrysim(command, "-csv", "-policy", "attempts=3 rate=90/s breaker=on budget=1%")
		testkit.Equal(t, command+" is the same", plain == guarded, command != "compare")
	}
	plain, _, _ := retrysim("compare")
	guarded, _, _ := retrysim("compare", "-policy", "rate=100/s")
	rows := func(text string) []string {
		_, table, _ := strings.Cut(text, "all done")
		return strings.Fields(table)
	}
	testkit.Equal(t, "rows", rows(guarded), append(rows(plain), "configured", "10000", "0", "0", "4.88s", "1m40s"))
}
