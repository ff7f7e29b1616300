package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

func (p *panel) breakdown(ctx context.Context, by string) (Breakdown, error) {
	b := Breakdown{By: by}
	labelOf, err := p.labels(by)
	if err != nil {
		return b, err
	}
	groups := map[string][]row{}
	for _, r := range p.rows {
		label := labelOf(int(r.index))
		groups[label] = append(groups[label], r)
	}
	for _, label := range slices.SortedFunc(maps.Keys(groups), compareLabels) {
		rows := groups[label]
		means := each(p.models, func(m *entrant) float64 { return meanOf(rows, m.losses) })
		relative, _, err := p.relativeLosses(ctx, rows, means)
		if err != nil {
			return b, err
		}
		for i, m := range p.models {
			if targets := count(rows, m.has); targets > 0 {
				b.Cells = append(b.Cells, BreakdownCell{Value: label, Model: m.name, Targets: targets, MeanLoss: means[i], RelativeLoss: relative[i]})
			}
		}
	}
	return b, nil
}

// compareLabels puts numbers first, in order of size.
func compareLabels(a, b string) int {
	number := func(label string) float64 {
		if x, err := strconv.ParseFloat(label, 64); err == nil {
			return x
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(number(a), number(b)), strings.Compare(a, b))
}

// labels returns the value of the column called by, for each row of the table.
func (p *panel) labels(by string) (func(row int) string, error) {
	t := &p.table
	named := func(names ...string) bool {
		return by != "" && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, by) })
	}
	var known []string
	for _, group := range t.Groups {
		if named(group.Name) {
			return group.At, nil
		}
		known = append(known, group.Name)
	}
	switch {
	case named("series", t.Series.Name):
		return t.Series.At, nil
	case named("time", t.Time.Name) && p.dated:
		return t.Time.texts(t.timeName).At, nil
	case named("origin", t.Origin.Name) && !t.Origin.At(0).IsZero():
		return t.Origin.texts(t.timeName).At, nil
	case named("horizon") && p.hasOrigins:
		return func(row int) string { return strconv.Itoa(int(p.horizons[row])) }, nil
	case named("horizon"):
		return nil, invalid.Errorf("a breakdown by horizon needs the origins: give the cutoffs, or declare CompareOptions.SingleOrigin")
	}
	return nil, invalid.Errorf("there is no column %q to break the comparison down by: choose from %q",
		by, append(known, "series", "time", "origin", "horizon"))
}

// texts returns a copy of the factor with each value written out.
func (f *Factor[T]) texts(write func(T) string) *Factor[string] {
	return &Factor[string]{Values: each(f.Values, write), Codes: slices.Clone(f.Codes)}
}

// A crossing is a breakdown's cells by value and model.
type crossing struct {
	by     string
	values []string
	cells  map[[2]string]BreakdownCell
}

func cross(b Breakdown) crossing {
	x := crossing{by: b.By, cells: map[[2]string]BreakdownCell{}}
	for _, cell := range b.Cells {
		if len(x.values) == 0 || x.values[len(x.values)-1] != cell.Value {
			x.values = append(x.values, cell.Value)
		}
		x.cells[[2]string{cell.Value, cell.Model}] = cell
	}
	return x
}

func (x crossing) at(value, model string) BreakdownCell {
	if cell, found := x.cells[[2]string{value, model}]; found {
		return cell
	}
	return BreakdownCell{MeanLoss: math.NaN(), RelativeLoss: math.NaN()}
}

// rankedFigure returns the name of the figure that the mode ranks by, and its value in a cell.
func (c *Comparison) rankedFigure() (name string, of func(BreakdownCell) float64) {
	if c.Mode == ModeShared {
		return "mean " + c.lossName(), func(cell BreakdownCell) float64 { return cell.MeanLoss }
	}
	return "relative loss", func(cell BreakdownCell) float64 { return cell.RelativeLoss }
}

// places puts the values on an axis, if they are numbers, steps or dates.
func (x crossing) places() (axis chart.Axis, places []float64) {
	axis = chart.Axis{Label: x.by, Kind: chart.Counts}
	for _, value := range x.values {
		text := strings.TrimPrefix(value, "step ")
		if len(text) == len(time.DateOnly) && strings.Count(text, "-") == 2 {
			text += "T00:00:00Z"
		}
		// A number that is written in another way, such as 007, is a name.
		number, err := strconv.ParseFloat(text, 64)
		if err == nil && report.Exact(number) == text && !math.IsNaN(number) && !math.IsInf(number, 0) {
			places = append(places, number)
			if number != math.Trunc(number) {
				axis.Kind = chart.Numbers
			}
		} else if date, err := time.Parse(time.RFC3339, text); err == nil {
			places, axis.Kind = append(places, chart.Time(date)), chart.Dates
		} else {
			return axis, nil
		}
	}
	return axis, places
}

// breakdownFigure draws lines where the values have an order, and otherwise a row for each.
func (c *Comparison) breakdownFigure(number int, x crossing) report.Figures {
	if len(x.values) == 0 {
		return nil
	}
	name, title := "breakdown-"+strconv.Itoa(number), "Loss by "+x.by
	description := fmt.Sprintf("The leading models' loss at %s of %s.", wording.Count(len(x.values), "value"), x.by)
	models, which := c.featured(c.Baseline)
	ofSeries := strings.EqualFold(x.by, "series") || strings.EqualFold(x.by, c.detail.seriesColumn)
	if axis, places := x.places(); len(places) > 1 && !ofSeries {
		return figure(name, title, description, "Lower is better."+which, c.breakdownLines(x, models, axis, places))
	}
	drawing, caption := c.breakdownRows(x, models)
	return figure(name, title, description, caption+which, drawing)
}

func (c *Comparison) breakdownLines(x crossing, models []Standing, axis chart.Axis, places []float64) chart.Plot {
	name, of := c.rankedFigure()
	plot := chart.Plot{X: axis, Y: chart.Axis{Label: name}, Height: 220}
	if c.Mode == ModeShared {
		plot.Y.Include = []float64{0}
	}
	order := make([]int, len(places))
	floats.ArgsortStable(places, order)
	add := func(model string, style chart.Style) {
		losses := each(order, func(i int) float64 { return of(x.at(x.values[i], model)) })
		plot.Layers = append(plot.Layers, line(model, style, places, losses))
	}
	for i, s := range models {
		add(s.Name, modelStyles[i])
	}
	if c.Baseline != "" && len(c.Models) > 1 {
		add(c.Baseline, chart.Style{Color: chart.Black, Dash: chart.Dotted})
	}
	return plot
}

func (c *Comparison) breakdownRows(x crossing, models []Standing) (drawing chart.Ranking, caption string) {
	name, of := c.rankedFigure()
	drawing, caption = chart.Ranking{Label: name}, "Left is better."
	better := -1.0
	hasRatio := func(value string) bool { return !math.IsNaN(x.at(value, models[0].Name).RelativeLoss) }
	if c.Baseline != "" && len(c.Models) > 1 && slices.ContainsFunc(x.values, hasRatio) {
		of, better = func(cell BreakdownCell) float64 { return 100 * (1 - cell.RelativeLoss) }, 1
		drawing = chart.Ranking{Label: "less loss than " + c.Baseline + ", %", Lowest: lowestSkill}
		caption = "Right of zero is less loss than the baseline's."
	}
	for _, value := range x.values {
		var marks []chart.Mark
		for i, s := range models {
			style := modelStyles[i]
			style.Label, style.Hollow = s.Name, i > 0
			marks = append(marks, chart.Mark{Value: of(x.at(value, s.Name)), Style: style})
		}
		drawing.Rows = append(drawing.Rows,
			chart.Row{Name: value, Value: marks[0].Value, Low: math.NaN(), High: math.NaN(), Style: marks[0].Style, Others: marks[1:]})
	}
	slices.SortStableFunc(drawing.Rows, func(a, b chart.Row) int { return cmp.Compare(better*b.Value, better*a.Value) })
	if n := len(drawing.Rows); n > mostCharted {
		drawing.Rows = slices.Delete(drawing.Rows, mostCharted/2, n-mostCharted/2)
		caption += fmt.Sprintf(" Of %s, these are the %d best and worst for %s.", wording.Count(n, "value"), mostCharted/2, models[0].Name)
	}
	return drawing, caption
}

// breakdownTable has a column for each value if they are few, and otherwise one for each leading model.
func (c *Comparison) breakdownTable(x crossing) report.Tabular {
	const mostColumns, mostRows = 6, 100
	ranked, of := c.rankedFigure()
	at := func(value, model string) string {
		if c.Mode == ModeShared {
			return digits(of(x.at(value, model)), 4)
		}
		return report.Fixed(of(x.at(value, model)), 3)
	}
	note := fmt.Sprintf("The %s by %s describes, and decides nothing.", ranked, x.by)
	corner, rows, columns := "model", each(c.Models, Standing.name), x.values
	cell := func(model, value string) string { return at(value, model) }
	if len(x.values) > 2*mostColumns {
		corner, rows, columns, cell = x.by, x.values[:min(len(x.values), mostRows)], rows[:min(len(rows), mostColumns)], at
		if len(x.values) > mostRows || len(c.Models) > mostColumns {
			note += " The JSON results and tables/breakdowns.csv have every model and value."
		}
	}
	table := report.Tabular{Title: "By " + x.by, Labels: 1, Header: append([]string{corner}, columns...), Notes: []string{note}}
	for _, row := range rows {
		table.Add(append([]string{row}, each(columns, func(column string) string { return cell(row, column) })...)...)
	}
	return table
}
