package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/retrying/retrying/cmd/retrysim/internal/draw"
	"github.com/retrying/retrying/cmd/retrysim/internal/sim"
)

func compare(o *options) (*report, error) {
	scenarios := sim.Scenarios()
	i := slices.IndexFunc(scenarios, func(s sim.Scenario) bool { return s.Name == o.scenario })
	if i < 0 {
		return nil, fmt.Errorf("-scenario is %q; use %s", o.scenario, scenarioNames)
	}
	s := scenarios[i]
	trials, err := s.Compare(o.guarded, o.seed)
	if err != nil {
		return nil, err
	}

	chart := &draw.Timelines{Unit: "attempts per second", Step: time.Second, ShadeFrom: s.From, ShadeTo: s.To}
	if s.To > 0 {
		chart.ShadeLabel = "the dependency serves nothing"
	}
	rows := [][]string{row("", "calls", "failed calls", "failed attempts", "mean time", "all done")}
	var names, successNames []string
	var attempts, successes [][]int
	for _, t := range trials {
		chart.Panels = append(chart.Panels, draw.Timeline{Title: fmt.Sprintf("%s: %d calls fail", t.Name, t.FailedCalls), Counts: t.Attempts})
		rows = append(rows, row(t.Name, t.Calls, t.FailedCalls, t.FailedAttempts, draw.Duration(t.Mean), draw.Duration(t.End)))
		names, successNames = append(names, t.Name), append(successNames, t.Name+"_successes")
		attempts, successes = append(attempts, t.Attempts), append(successes, t.Successes)
	}
	return &report{
		title: s.Title, subtitle: o.subtitle(), chart: chart, summary: table(rows),
		numbers: bySecond(append(names, successNames...), append(attempts, successes...)),
	}, nil
}
