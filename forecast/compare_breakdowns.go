package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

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
	figure := report.Figure{Name: "breakdown-" + strconv.Itoa(number), Chart: chart.Chart{Title: "Loss by " + x.by}}
	models, caption := c.featured(c.Baseline)
	ofSeries := strings.EqualFold(x.by, "series") || strings.EqualFold(x.by, c.detail.seriesColumn)
	if axis, places := x.places(); len(places) > 1 && !ofSeries {
		figure.Drawing, figure.Caption = c.breakdownLines(x, models, axis, places), "Lower is better."
	} else {
		figure.Drawing, figure.Caption = c.breakdownRows(x, models)
	}
	figure.Caption += caption
	figure.Description = fmt.Sprintf("The leading models' loss at %s of %s.", wording.Count(len(x.values), "value"), x.by)
	return report.Figures{figure}
}

func (c *Comparison) breakdownLines(x crossing, models []Standing, axis chart.Axis, places []float64) chart.Plot {
	name, of := c.rankedFigure()
	plot := chart.Plot{X: axis, Y: chart.Axis{Label: name}, Height: 220}
	if c.Mode == ModeShared {
		plot.Y.Include = []float64{0}
	}
	order := make([]int, len(places))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(places[a], places[b]) })
	add := func(model string, style chart.Style) {
		style.Label = model
		line := chart.Line{Style: style}
		for _, i := range order {
			line.X, line.Y = append(line.X, places[i]), append(line.Y, of(x.at(x.values[i], model)))
		}
		plot.Layers = append(plot.Layers, line)
	}
	for i, s := range models {
		add(s.Name, lineStyle(i))
	}
	if c.Baseline != "" && len(c.Models) > 1 {
		add(c.Baseline, chart.Style{Color: chart.Black, Dash: chart.Dotted, Width: 1.8})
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
	values := x.values
	figure, of := c.rankedFigure()
	at := func(value, model string) string {
		if c.Mode == ModeShared {
			return digits(of(x.at(value, model)), 4)
		}
		return report.Fixed(of(x.at(value, model)), 3)
	}
	note := fmt.Sprintf("The %s by %s describes, and decides nothing.", figure, x.by)
	table := report.Tabular{Labels: 1, Header: []string{x.by}}
	if len(values) <= 2*mostColumns {
		fields := []field{modelField}
		for _, value := range values {
			fields = append(fields, field{value, func(s Standing) string { return at(value, s.Name) }})
		}
		table = c.modelTable(1, fields)
	} else {
		leaders := c.Models[:min(len(c.Models), mostColumns)]
		for _, model := range leaders {
			table.Header = append(table.Header, model.Name)
		}
		for _, value := range values[:min(len(values), mostRows)] {
			row := []string{value}
			for _, model := range leaders {
				row = append(row, at(value, model.Name))
			}
			table.Add(row...)
		}
		if len(values) > mostRows || len(c.Models) > mostColumns {
			note += " The JSON results and tables/breakdowns.csv have every model and value."
		}
	}
	table.Title, table.Notes = "By "+x.by, []string{note}
	return table
}
