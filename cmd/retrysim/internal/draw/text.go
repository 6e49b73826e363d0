package draw

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	axisWidth  = 8
	chartLines = 8
)

// Text draws two panels side by side, and more than two one above the other.
func (t *Timelines) Text() string {
	perRow, width := 1, 64
	if len(t.Panels) == 2 {
		perRow, width = 2, 30
	}
	var out strings.Builder
	for row := range slices.Chunk(t.Panels, perRow) {
		var blocks [][]string
		for _, p := range row {
			blocks = append(blocks, t.block(p, width))
		}
		out.WriteString(beside(blocks, axisWidth+1+width+1) + "\n")
	}
	fmt.Fprintf(&out, "Height: %s, the highest under each column.\n", t.Unit)
	if t.ShadeLabel != "" {
		fmt.Fprintf(&out, "Double line: %s.\n", t.ShadeLabel)
	}
	return out.String()
}

// block returns the lines of one panel.
func (t *Timelines) block(p Timeline, width int) []string {
	eighths, margin := []rune(" ▁▂▃▄▅▆▇█"), strings.Repeat(" ", axisWidth)
	peak, columns := t.peak(), p.columns(width)
	lines := []string{margin + p.Title}
	for level := chartLines - 1; level >= 0; level-- {
		line := []rune(margin + "│")
		if level == chartLines-1 {
			line = []rune(fmt.Sprintf("%*d┤", axisWidth, peak))
		}
		for _, n := range columns {
			height := int(math.Ceil(float64(n) * chartLines * 8 / float64(peak))) // so that any count shows
			line = append(line, eighths[min(max(height-8*level, 0), 8)])
		}
		lines = append(lines, string(line))
	}

	axis := []rune(strings.Repeat("─", width))
	for i := range axis {
		if middle := t.span() / time.Duration(2*width) * time.Duration(2*i+1); middle >= t.ShadeFrom && middle < t.ShadeTo {
			axis[i] = '═'
		}
	}
	return append(lines, fmt.Sprintf("%*d└%s", axisWidth, 0, string(axis)), fmt.Sprintf("%s0%*s", margin, width, Duration(t.span())))
}

// Text draws the panels side by side.
func (b *Bars) Text() string {
	const labelWidth = 14
	panelWidth := (80 - labelWidth) / len(b.Panels)
	var blocks [][]string
	for _, p := range b.Panels {
		textWidth := 0
		for _, bar := range p.Bars {
			textWidth = max(textWidth, len(bar.Text))
		}
		lines := []string{p.Title}
		for i, bar := range p.Bars {
			solid, whole := p.lengths(i, float64(max(panelWidth-textWidth-3, 1)))
			full, light := int(math.Ceil(solid)), int(math.Ceil(whole))-int(math.Ceil(solid))
			lines = append(lines, strings.TrimSpace(strings.Repeat("█", full)+strings.Repeat("░", light)+" "+bar.Text))
		}
		blocks = append(blocks, lines)
	}
	for i, label := range slices.Concat([]string{""}, b.Labels) {
		blocks[0][i] = fmt.Sprintf("%-*s%-*s", labelWidth, label, panelWidth, blocks[0][i])
	}
	return beside(blocks, panelWidth)
}

// beside joins blocks of equally many lines, each padded to width.
func beside(blocks [][]string, width int) string {
	var out strings.Builder
	for i := range blocks[0] {
		var line strings.Builder
		for _, block := range blocks {
			fmt.Fprintf(&line, "%-*s", width, block[i])
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}
