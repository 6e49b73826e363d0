package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/retrying/retrying/cmd/retrysim/internal/draw"
)

// A report is the result of a command, ready for any of the three outputs.
type report struct {
	title, subtitle string
	chart           draw.Chart
	summary         string     // under the chart in a terminal
	numbers         [][]string // the CSV, header first
}

func (r *report) write(w io.Writer, o *options) error {
	if o.svg != "" {
		if err := os.WriteFile(o.svg, []byte(r.chart.SVG(r.title, r.subtitle)), 0o666); err != nil {
			return fmt.Errorf("-svg: %w", err)
		}
	}
	if o.csv {
		return csv.NewWriter(w).WriteAll(r.numbers)
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n\n%s\n%s", r.title, r.subtitle, r.chart.Text(), r.summary)
	return err
}

// row formats cells as fmt.Sprint would, but with no exponent in a float.
func row(cells ...any) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if f, ok := cell.(float64); ok {
			texts[i] = strconv.FormatFloat(f, 'f', -1, 64)
		} else {
			texts[i] = fmt.Sprint(cell)
		}
	}
	return texts
}

// table aligns rows to the right.
func table(rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, r := range rows {
		fmt.Fprintln(w, strings.Join(r, "\t")+"\t")
	}
	_ = w.Flush() // a strings.Builder cannot fail
	return out.String()
}

// bySecond lays out columns of equal length as a table, with a row for each second.
func bySecond(names []string, columns [][]int) [][]string {
	rows := [][]string{append(row("time_s"), names...)}
	for second := range columns[0] {
		cells := row(second)
		for _, column := range columns {
			cells = append(cells, strconv.Itoa(column[second]))
		}
		rows = append(rows, cells)
	}
	return rows
}
