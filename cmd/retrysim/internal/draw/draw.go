// Package draw turns numbers into charts, as text and as SVG. It knows nothing
// of retries.
package draw

import (
	"slices"
	"time"
)

// A Chart can be drawn in a terminal and as a picture.
type Chart interface {
	// Text returns the chart in 80 columns.
	Text() string

	// SVG returns the chart as a document, under a title and a subtitle.
	SVG(title, subtitle string) string
}

// Timelines are counts over time, on one scale.
type Timelines struct {
	Unit   string        // what a count is, such as "attempts per second"
	Step   time.Duration // between counts
	Panels []Timeline    // of equal length, and not empty

	// ShadeFrom and ShadeTo mark a span of time, named by ShadeLabel, if that is set.
	ShadeFrom, ShadeTo time.Duration
	ShadeLabel         string
}

// A Timeline is one panel of [Timelines].
type Timeline struct {
	Title  string
	Counts []int
}

func (t *Timelines) span() time.Duration { return t.Step * time.Duration(len(t.Panels[0].Counts)) }

func (t *Timelines) peak() int {
	peak := 1
	for _, p := range t.Panels {
		peak = max(peak, slices.Max(p.Counts))
	}
	return peak
}

// columns returns the highest count under each of n columns, so that no peak
// is lost to a narrow chart.
func (p Timeline) columns(n int) []int {
	columns := make([]int, n)
	for i := range columns {
		from := i * len(p.Counts) / n
		to := max((i+1)*len(p.Counts)/n, from+1)
		columns[i] = slices.Max(p.Counts[from:to])
	}
	return columns
}

// Bars are panels of horizontal bars that share their row labels.
type Bars struct {
	Labels []string
	Panels []BarPanel
}

// A BarPanel has a bar for each label, on a scale of its own.
type BarPanel struct {
	Title string
	Bars  []Bar
}

// A Bar is solid up to Value. If Reach is above that, it goes on lightly to there.
type Bar struct {
	Value, Reach float64
	Text         string
}

// lengths returns the solid and the whole length of the i-th bar, in a panel
// of the given width.
func (p BarPanel) lengths(i int, width float64) (solid, whole float64) {
	longest := 0.0
	for _, b := range p.Bars {
		longest = max(longest, b.Value, b.Reach)
	}
	if longest == 0 {
		return 0, 0
	}
	b := p.Bars[i]
	return width * b.Value / longest, width * max(b.Value, b.Reach) / longest
}

// Duration returns d rounded to about three digits.
func Duration(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	if d >= time.Minute {
		unit = time.Second
	}
	return d.Round(unit).String()
}
