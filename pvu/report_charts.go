package pvu

import (
	"cmp"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// With more units than this, the gains are drawn by rank and without names.
// A page starts with that smaller form when they are more than firstScreenUnits.
const namedUnits, firstScreenUnits = 60, 8

const gainLabel = "Gain over naive, in mean training steps"

func (t TestVerdict) style() chart.Style {
	switch t {
	case Win:
		return chart.Style{Label: "win", Color: chart.Blue, Shape: chart.Triangle}
	case Loss:
		return chart.Style{Label: "loss", Color: chart.Red, Shape: chart.Nabla}
	}
	return chart.Style{Label: "tie or untestable", Color: chart.Grey, Shape: chart.Circle, Hollow: true}
}

func (b reporter) gainsFigure() report.Figure {
	rows := make([]chart.Row, len(b.Units))
	ahead := 0
	for i := range b.Units {
		test := b.Units[i].Tests[Naive]
		rows[i] = chart.Row{Name: b.Units[i].ID, Value: test.Gain, Low: math.NaN(), High: math.NaN(), Style: test.Result.style()}
		if test.Gain > 0 {
			ahead++
		}
	}
	slices.SortStableFunc(rows, func(x, y chart.Row) int { return cmp.Compare(y.Value, x.Value) })
	o := b.Overall[Naive]
	level := report.Confidence(1 - b.alpha())
	mean := chart.Row{Name: "Mean", Value: o.MeanGain, Low: o.GainLow, High: o.GainHigh, Overall: true,
		Style: chart.Style{Label: "mean, with " + level + " interval", Color: chart.Black, Shape: chart.Diamond}}
	summary := "The mean gain is " + report.Signed(o.MeanGain, 3) + " (" + level + " interval " + report.Interval(o.GainLow, o.GainHigh, 3) +
		"). The model has the lower MAE in " + wording.Int(ahead) + " of " + wording.Count(len(rows), "unit") + "."
	figure := report.Figure{Name: "gains", Subject: b.Model.Name, Caption: summary + " Beating naive takes an interval wholly above 0.",
		Chart: chart.Chart{Title: "Gain of each unit over naive",
			Description: "Each unit's gain over the naive forecast, from " + report.Interval(rows[len(rows)-1].Value, rows[0].Value, 2) + ". " + summary}}
	figure.Drawing = chart.Ranking{Label: gainLabel, Rows: append([]chart.Row{mean}, rows...)}
	if len(rows) > namedUnits {
		figure.Drawing = gainsByRank(rows, mean)
	} else if len(rows) > firstScreenUnits {
		figure.Compact = gainsByRank(rows, mean)
	}
	return figure
}

func gainsByRank(rows []chart.Row, mean chart.Row) chart.Plot {
	layers := []chart.Layer{chart.Rules{Style: chart.Style{Color: chart.Grey}, Y: []float64{0}}}
	for _, result := range []TestVerdict{Tie, Win, Loss} {
		points := chart.Points{Style: result.style()}
		points.Hollow = false // crowded white centres would hide each other
		for i, row := range rows {
			if row.Style.Label == points.Label {
				points.X = append(points.X, float64(i+1))
				points.Y = append(points.Y, row.Value)
			}
		}
		layers = append(layers, points)
	}
	layers = append(layers,
		chart.Boxes{Style: chart.Style{Color: chart.Black}, Pale: true,
			Boxes: []chart.Box{{Left: math.Inf(-1), Right: math.Inf(1), Bottom: mean.Low, Top: mean.High}}},
		chart.Rules{Style: chart.Style{Label: mean.Style.Label, Color: chart.Black, Dash: chart.Dashed}, Y: []float64{mean.Value}})
	return chart.Plot{X: chart.Axis{Label: "Units, best first", Kind: chart.Counts}, Y: chart.Axis{Label: gainLabel}, Height: 150, Layers: layers}
}

func (b reporter) series() report.Section {
	s := report.Section{Title: "Series"}
	var gallery report.Gallery
	for i := range b.Cases {
		c := &b.Cases[i]
		// A result read back from JSON has no series.
		if c.Skipped || len(c.Forecast) == 0 {
			continue
		}
		errs := "MAE " + formatError(c.Model.MAE) + "; naive " + formatError(c.Baselines[Naive].MAE)
		dates := c.Series.Dates
		gallery = append(gallery, report.Figure{Name: caseChartName(c.ID), Caption: errs + c.interventionsInWords(), Chart: chart.Chart{
			Title: c.ID,
			Description: "Index from " + formatDate(dates[0]) + " to " + formatDate(dates[len(dates)-1]) +
				", forecast from " + formatDate(dates[c.NTrain]) + ". " + errs + ".",
			Drawing: chart.Later(func() chart.Drawing { return c.plot(b.Config.heldOut()) }),
		}})
	}
	s.Add(gallery)
	return s
}

// drawnInterventions are those that fall within the series.
func (c *CaseResult) drawnInterventions() (at []float64, labels []string) {
	dates := c.Series.Dates
	for _, event := range c.Series.Interventions {
		if !event.Date.Before(dates[0]) && !event.Date.After(dates[len(dates)-1]) {
			at = append(at, chart.Time(event.Date))
			labels = append(labels, event.Label+" ("+formatDate(event.Date)+")")
		}
	}
	return at, labels
}

func (c *CaseResult) interventionsInWords() string {
	if _, labels := c.drawnInterventions(); len(labels) > 0 {
		return ". Interventions: " + wording.Join(labels, 2) + "."
	}
	return "."
}

func (c *CaseResult) plot(heldOut string) chart.Plot {
	x := mapped(c.Series.Dates, chart.Time)
	scoredX := x[c.NTrain:]
	turns := func(style chart.Style, indices []int, values []float64) chart.Points {
		points := chart.Points{Style: style, X: make([]float64, len(indices)), Y: make([]float64, len(indices))}
		for k, i := range indices {
			points.X[k], points.Y[k] = scoredX[i], values[i]
		}
		return points
	}
	events, _ := c.drawnInterventions()
	split := (x[c.NTrain-1] + x[c.NTrain]) / 2
	return chart.Plot{X: chart.Axis{Kind: chart.Dates, Tight: true}, Height: 130, Layers: []chart.Layer{
		chart.Boxes{Style: chart.Style{Label: heldOut, Color: chart.Grey}, Pale: true,
			Boxes: []chart.Box{{Left: split, Right: math.Inf(1), Bottom: math.Inf(-1), Top: math.Inf(1)}}},
		chart.Rules{Style: chart.Style{Label: "intervention", Color: chart.Purple, Dash: chart.Dotted}, X: events},
		chart.Line{Style: chart.Style{Label: "model", Color: chart.Blue, Width: 2}, X: scoredX, Y: c.Forecast},
		chart.Line{Style: chart.Style{Label: "naive", Color: chart.Orange, Width: 1.3, Dash: chart.Dashed}, X: scoredX, Y: c.BaselineForecasts[Naive]},
		chart.Line{Style: chart.Style{Label: "observed", Color: chart.Black}, X: x, Y: c.Series.Values},
		turns(chart.Style{Label: "true turn", Color: chart.Black, Shape: chart.Square, Hollow: true}, c.TrueTurns, c.Series.Values[c.NTrain:]),
		turns(chart.Style{Label: "predicted turn", Color: chart.Blue, Shape: chart.Triangle}, c.PredictedTurns, c.Forecast),
	}}
}

func caseChartName(id string) string { return "case-" + wording.FileName(id) }
