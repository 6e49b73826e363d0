package draw

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	pageWidth  = 900.0
	pageMargin = 24.0
	contentTop = 100.0

	ink   = "#1f2328"
	faint = "#59636e"
	grid  = "#d8dee4"
)

var colors = []string{"#c2410c", "#1d4ed8", "#047857", "#7e22ce"}

// A page is an SVG document being written. It has a white ground, so that it
// reads the same in a dark theme.
type page struct{ strings.Builder }

func newPage(height float64, title, subtitle string) *page {
	p := new(page)
	fmt.Fprintf(p, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" role="img" font-family="sans-serif">`+"\n", pageWidth, height)
	fmt.Fprintf(p, "<title>%s</title>\n", html.EscapeString(title))
	p.rect(0, 0, pageWidth, height, "#fff", 1)
	p.text(pageMargin, 32, 18, "start", ink, title)
	p.text(pageMargin, 54, 12, "start", faint, subtitle)
	return p
}

func (p *page) rect(x, y, width, height float64, color string, opacity float64) {
	fmt.Fprintf(p, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" opacity="%g"/>`+"\n", x, y, width, height, color, opacity)
}

func (p *page) text(x, y, size float64, anchor, color, text string) {
	fmt.Fprintf(p, `<text x="%.1f" y="%.1f" font-size="%g" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, size, anchor, color, html.EscapeString(text))
}

func (p *page) close() string { return p.String() + "</svg>\n" }

// SVG draws the panels side by side.
func (t *Timelines) SVG(title, subtitle string) string {
	const height, labelWidth = 200.0, 56.0
	const bottom = contentTop + height
	p := newPage(bottom+56, title, subtitle)
	pitch := (pageWidth - 2*pageMargin) / float64(len(t.Panels))
	width, peak := pitch-labelWidth, float64(t.peak())

	for i, panel := range t.Panels {
		left := pageMargin + float64(i)*pitch + labelWidth
		x := func(d time.Duration) float64 { return left + width*float64(d)/float64(t.span()) }
		y := func(n float64) float64 { return bottom - height*n/peak }

		p.text(left, contentTop-14, 14, "start", ink, panel.Title)
		if t.ShadeLabel != "" {
			p.rect(x(t.ShadeFrom), contentTop, x(t.ShadeTo)-x(t.ShadeFrom), height, grid, 0.45)
		}
		for n, step := 0.0, countStep(peak); n <= peak; n += step {
			p.rect(left, y(n), width, 1, grid, 1)
			p.text(left-6, y(n)+4, 11, "end", faint, strconv.Itoa(int(n)))
		}
		for d, step := time.Duration(0), timeStep(t.span()); d <= t.span(); d += step {
			p.rect(x(d), bottom, 1, 4, faint, 1)
			p.text(x(d), bottom+17, 11, "middle", faint, Duration(d))
		}

		columns := panel.columns(min(len(panel.Counts), int(width)))
		fmt.Fprintf(p, `<path fill="%s" stroke="%[1]s" stroke-width="0.6" d="M%.1f %g`, colors[i%len(colors)], left, bottom)
		for c, n := range columns {
			fmt.Fprintf(p, "V%.1fH%.1f", y(float64(n)), left+width*float64(c+1)/float64(len(columns)))
		}
		fmt.Fprintf(p, `V%gZ"/>`+"\n", bottom)
	}

	legend := "Height: " + t.Unit + "."
	if t.ShadeLabel != "" {
		legend += " Shaded: " + t.ShadeLabel + "."
	}
	p.text(pageMargin, bottom+42, 12, "start", faint, legend)
	return p.close()
}

// countStep returns a round step that cuts [0, most] into at most five parts.
func countStep(most float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(most/5, 1))))
	for _, digit := range []float64{1, 2, 5} {
		if most <= 5*digit*power {
			return digit * power
		}
	}
	return 10 * power
}

// timeStep is countStep in the largest unit that span holds at least two of.
func timeStep(span time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if span >= 2*unit {
			return unit * time.Duration(countStep(float64(span)/float64(unit)))
		}
	}
	return time.Duration(countStep(float64(span)))
}

// SVG draws the panels side by side.
func (b *Bars) SVG(title, subtitle string) string {
	const rowHeight, labelWidth, textWidth = 26.0, 100.0, 130.0
	p := newPage(contentTop+rowHeight*float64(len(b.Labels))+16, title, subtitle)
	pitch := (pageWidth - 2*pageMargin - labelWidth) / float64(len(b.Panels))
	top := func(row int) float64 { return contentTop + rowHeight*float64(row) }

	for row, label := range b.Labels {
		p.text(pageMargin, top(row)+13, 12, "start", ink, label)
	}
	for i, panel := range b.Panels {
		left, color := pageMargin+labelWidth+float64(i)*pitch, colors[i%len(colors)]
		p.text(left, contentTop-14, 14, "start", ink, panel.Title)
		for row, bar := range panel.Bars {
			solid, whole := panel.lengths(row, pitch-textWidth)
			p.rect(left, top(row), whole, 18, color, 0.3)
			p.rect(left, top(row), solid, 18, color, 1)
			p.text(left+whole+6, top(row)+13, 12, "start", faint, bar.Text)
		}
	}
	return p.close()
}
