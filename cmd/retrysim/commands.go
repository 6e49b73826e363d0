package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/retrying/retrying/cmd/retrysim/internal/draw"
	"github.com/retrying/retrying/cmd/retrysim/internal/sim"
	"github.com/retrying/retrying/retry"
)

func (o *options) policyText() string { return cmp.Or(o.policy.String(), "retry.Standard()") }

func (o *options) subtitle() string {
	return fmt.Sprintf("policy: %s; seed %d", o.policyText(), o.seed)
}

func seconds(d time.Duration) float64 { return float64(d) / float64(time.Second) }

func schedule(o *options) (*report, error) {
	s, err := sim.NewSchedule(o.policy, o.seed)
	if err != nil {
		return nil, err
	}
	chart := &draw.Bars{Panels: []draw.BarPanel{{Title: "wait (median / greatest)"}, {Title: "total (median / greatest)"}}}
	r := &report{title: "When each attempt starts, if every one fails and takes no time", subtitle: o.subtitle(), chart: chart}
	r.numbers = append(r.numbers, row("attempt", "share_of_calls",
		"wait_least_s", "wait_median_s", "wait_greatest_s", "total_least_s", "total_median_s", "total_greatest_s"))
	rows := [][]string{row("attempt", "calls", "wait: least", "median", "greatest", "total: least", "median", "greatest")}

	for i, step := range s.Steps {
		exact, rounded := row(i+1, step.Share), row(i+1, fmt.Sprintf("%.3g%%", 100*step.Share))
		for panel, spread := range []sim.Spread{step.Wait, step.Total} {
			for _, d := range []time.Duration{spread.Least, spread.Median, spread.Greatest} {
				exact, rounded = append(exact, row(seconds(d))...), append(rounded, draw.Duration(d))
			}
			chart.Panels[panel].Bars = append(chart.Panels[panel].Bars, draw.Bar{
				Value: seconds(spread.Median), Reach: seconds(spread.Greatest),
				Text: draw.Duration(spread.Median) + " / " + draw.Duration(spread.Greatest),
			})
		}
		chart.Labels = append(chart.Labels, fmt.Sprint("attempt ", i+1))
		r.numbers, rows = append(r.numbers, exact), append(rows, rounded)
	}

	attempts := "plus the time of its attempts, which have no timeout"
	if o.policy.Timeout > 0 {
		attempts = "with attempts that run into their timeout"
	}
	r.summary = fmt.Sprintf("%s\nA call takes at most %s, %s.\n", table(rows), s.Longest.Round(time.Microsecond), attempts)
	if o.policy.MaxElapsed > 0 {
		r.summary += fmt.Sprintf("With max_elapsed, the table holds only what %d calls showed.\n", sim.Samples)
	}
	return r, nil
}

func herd(o *options) (*report, error) {
	h, err := sim.NewHerd(o.policy, o.seed, o.clients)
	if err != nil {
		return nil, err
	}
	plain, jittered := slices.Max(h.Plain), slices.Max(h.Jittered)
	r := &report{
		title: fmt.Sprintf("The retries of %d clients that fail at the same moment", o.clients), subtitle: o.subtitle(),
		chart: &draw.Timelines{Unit: "arrivals per " + draw.Duration(h.Bucket), Step: h.Bucket, Panels: []draw.Timeline{
			{Title: fmt.Sprint("no jitter: peak ", plain), Counts: h.Plain},
			{Title: fmt.Sprint(h.Jitter, " jitter: peak ", jittered), Counts: h.Jittered},
		}},
		summary: fmt.Sprintf("Peak arrivals in %s: %d without jitter, %d with it.\n", draw.Duration(h.Bucket), plain, jittered),
		numbers: [][]string{row("time_s", "without_jitter", "with_jitter")},
	}
	for i := range h.Plain {
		r.numbers = append(r.numbers, row(seconds(time.Duration(i)*h.Bucket), h.Plain[i], h.Jittered[i]))
	}
	return r, nil
}

func outage(o *options) (*report, error) {
	loads, err := sim.Outage(o.policy, o.seed, o.rate, o.down)
	if err != nil {
		return nil, err
	}
	chart := &draw.Timelines{
		Unit: "attempts per second", Step: time.Second,
		ShadeFrom: sim.Lead, ShadeTo: sim.Lead + o.down, ShadeLabel: "the dependency is down",
	}
	r := &report{
		title: fmt.Sprintf("%d calls a second meet a dependency that is down for %v", o.rate, o.down), subtitle: o.subtitle(),
		chart: chart,
	}
	var names []string
	var columns [][]int
	rows := [][]string{row("", "peak per second", "attempts while down", "calls", "failed calls")}
	for _, l := range loads {
		peak := slices.Max(l.PerSecond)
		chart.Panels = append(chart.Panels, draw.Timeline{Title: fmt.Sprint(l.Name, ": peak ", peak), Counts: l.PerSecond})
		rows = append(rows, row(l.Name, peak, l.WhileDown, l.Calls, l.FailedCalls))
		names, columns = append(names, l.Name), append(columns, l.PerSecond)
	}
	r.summary, r.numbers = table(rows), bySecond(names, columns)
	return r, nil
}

func contention(o *options) (*report, error) {
	chart := &draw.Bars{Panels: []draw.BarPanel{{Title: "writes"}, {Title: "time until all are done"}}}
	r := &report{chart: chart, numbers: [][]string{row("wait", "writes", "time_ms", "gave_up")}}
	var policies []*retry.Policy
	for _, s := range sim.Strategies() {
		chart.Labels, policies = append(chart.Labels, s.Name), append(policies, retry.MustNew(s.Wait))
		r.summary += fmt.Sprintf("%-14s%v\n", s.Name, s.Wait)
	}
	if o.hasPolicy {
		own, err := o.policy.Policy()
		if err != nil {
			return nil, err
		}
		chart.Labels, policies = append(chart.Labels, "your policy"), append(policies, own)
		r.summary += fmt.Sprintf("%-14s%v\n", "your policy", o.policyText())
	}

	for i, policy := range policies {
		c, err := sim.Contend(policy, o.seed, o.clients)
		if err != nil {
			return nil, err
		}
		ms := c.Time.Round(time.Millisecond).Milliseconds()
		writes := fmt.Sprintf("%.0f", c.Writes)
		if c.GaveUp > 0 {
			writes += fmt.Sprintf(" (%.3g gave up)", c.GaveUp)
		}
		chart.Panels[0].Bars = append(chart.Panels[0].Bars, draw.Bar{Value: c.Writes, Text: writes})
		chart.Panels[1].Bars = append(chart.Panels[1].Bars, draw.Bar{Value: seconds(c.Time), Text: fmt.Sprint(ms, " ms")})
		r.numbers = append(r.numbers, row(chart.Labels[i], c.Writes, ms, c.GaveUp))
	}
	r.title = fmt.Sprintf("%d clients each update the same row once", o.clients)
	r.subtitle = fmt.Sprintf("runs averaged: %d; seed %d", sim.Runs(o.clients), o.seed)
	return r, nil
}
