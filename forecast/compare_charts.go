package forecast

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// mostCharted is the number of leading models that a chart shows.
const mostCharted = 40

func (c *Comparison) leaders(most int) (models []Standing, caption string) {
	if len(c.Models) <= most {
		return c.Models, ""
	}
	return c.Models[:most], fmt.Sprintf(" These are the first %d of %s.", most, wording.Count(len(c.Models), "model"))
}

// leaderFigure stands for the chart of skill where there is no baseline.
func (c *Comparison) leaderFigure() report.Figures {
	models, caption := c.leaders(mostCharted)
	drawing := chart.Ranking{Label: "mean " + c.lossName() + " minus that of " + models[0].Name}
	for i := 1; i < len(models); i++ {
		pair := c.pair(i, 0)
		style := chart.Style{Label: "not shown to be worse", Color: chart.Grey, Shape: chart.Circle, Hollow: true}
		if pair.Reversed || c.Best != "" {
			style = chart.Style{Label: "worse", Color: chart.Red, Shape: chart.Circle}
		}
		drawing.Rows = append(drawing.Rows, chart.Row{Name: pair.First, Value: pair.Difference, Low: pair.Low, High: pair.High, Style: style})
	}
	return report.Figures{{Name: "ranking", Caption: "Right of zero is worse than the leader." + c.aboutIntervals() + caption,
		Chart: chart.Chart{Title: "Distance from the leader", Description: "Each model's loss minus the leader's. " + c.Summary, Drawing: drawing}}}
}

func (c *Comparison) aboutIntervals() string {
	if !c.Calibrated || c.Monitor != nil {
		return ""
	}
	return " The lines are " + report.Confidence(1-c.Alpha) + " intervals, each for one model alone."
}

func (c *Comparison) rankingFigure() report.Figures {
	if c.Baseline == "" {
		return c.leaderFigure()
	}
	models, caption := c.leaders(mostCharted)
	drawing := chart.Ranking{Label: "skill against " + c.Baseline + ", %"}
	// One model with many times the baseline's loss would squeeze the rest into a line.
	const lowest = -1.5
	far := 0
	for _, s := range models {
		switch {
		case s.Name == c.Baseline:
			continue
		case !(s.Skill >= lowest) && len(drawing.Rows) > 0:
			far++
			continue
		}
		row := chart.Row{Name: s.Name, Value: 100 * s.Skill, Low: 100 * s.SkillLow, High: 100 * s.SkillHigh,
			Style: chart.Style{Label: "not shown to beat the baseline", Color: chart.Grey, Shape: chart.Circle, Hollow: true}}
		if s.SkillLow < lowest && s.Skill >= lowest {
			row.Low = math.Inf(-1)
		}
		if s.BeatsBaseline {
			row.Style = chart.Style{Label: "beats the baseline", Color: chart.Blue, Shape: chart.Circle}
		}
		drawing.Rows = append(drawing.Rows, row)
	}
	if math.IsNaN(drawing.Rows[0].Value) && len(drawing.Rows) == 1 {
		return nil
	}
	if far > 0 {
		caption += fmt.Sprintf(" The table has %d more, whose skill is undefined or under %.0f%%.", far, 100*lowest)
	}
	return report.Figures{{Name: "ranking", Caption: "Right of zero is better than the baseline." + c.aboutIntervals() + caption,
		Chart: chart.Chart{Title: "Skill", Description: "Each model's skill against the baseline. " + c.Summary, Drawing: drawing}}}
}

var lineStyles = []chart.Style{
	{Color: chart.Blue}, {Color: chart.Red, Dash: chart.Dashed}, {Color: chart.Black, Dash: chart.Dotted},
	{Color: chart.Orange}, {Color: chart.Purple, Dash: chart.Dashed},
}

// shownPeriods is the number of points in time at which running figures are given.
func (c *Comparison) shownPeriods() int { return len(c.Periods) + len(c.Steps) }

func (c *Comparison) periodLabel(k int) string {
	if len(c.Steps) > 0 {
		return strconv.FormatInt(c.Steps[k], 10)
	}
	return wording.Date(c.Periods[k])
}

// plotOverTime returns a plot with a rule at zero, and the periods' places on it.
func (c *Comparison) plotOverTime(label string) (plot chart.Plot, x []float64) {
	plot = chart.Plot{X: chart.Axis{Kind: chart.Dates, Tight: true}, Y: chart.Axis{Label: label}, Height: 220,
		Layers: []chart.Layer{chart.Rules{Style: chart.Style{Color: chart.Grey}, Y: []float64{0}}}}
	if len(c.Steps) > 0 {
		plot.X = chart.Axis{Label: "step", Kind: chart.Counts, Tight: true}
	}
	for _, step := range c.Steps {
		x = append(x, float64(step))
	}
	for _, period := range c.Periods {
		x = append(x, chart.Time(period))
	}
	return plot, x
}

// replayFigures draws the monitor's interval for the leading models.
func (c *Comparison) replayFigures() (figures report.Figures) {
	for _, s := range c.Models {
		if s.Replay == nil || c.shownPeriods() == 0 || len(figures) == 6 {
			continue
		}
		plot, x := c.plotOverTime("the baseline's mean " + c.lossName() + " minus the model's")
		// The first intervals are so wide that they would flatten the rest.
		last := len(x) - 1
		reach := 5 * max(math.Abs(s.Replay.Low[last]), math.Abs(s.Replay.High[last]))
		within := func(values []float64) []float64 {
			values = slices.Clone(values)
			for k, value := range values {
				if math.Abs(value) > reach {
					values[k] = math.NaN()
				}
			}
			return values
		}
		end := chart.Style{Color: chart.Blue, Dash: chart.Dashed}
		plot.Layers = append(plot.Layers, chart.Line{Style: end, X: x, Y: within(s.Replay.Low)})
		end.Label = "interval at all looks"
		plot.Layers = append(plot.Layers, chart.Line{Style: end, X: x, Y: within(s.Replay.High)},
			chart.Line{Style: chart.Style{Label: "mean so far", Color: chart.Black, Width: 1.8}, X: x, Y: within(s.Replay.Mean)})
		figures = append(figures, report.Figure{Name: "monitor-" + strconv.Itoa(len(figures)+1),
			Caption: "Periods weigh by their number of targets, the first as 1. The first interval that leaves zero decides.",
			Chart:   chart.Chart{Title: "Gain of " + s.Name, Description: "Its interval over time. Against the baseline: " + c.monitorVerdict(s) + ".", Drawing: plot}})
	}
	return figures
}

func (c *Comparison) runningFigure() report.Figures {
	if c.shownPeriods() == 0 {
		return nil
	}
	reference, role := c.Baseline, "baseline"
	if reference == "" {
		reference, role = c.Models[0].Name, "leader"
	}
	plot, x := c.plotOverTime("total " + c.lossName() + " minus the " + role + "'s")
	others := slices.DeleteFunc(slices.Clone(c.Models), func(s Standing) bool { return s.Name == reference })
	caption := "A line falls while its model does better than the " + role + ". A steady slope is a lasting difference; one drop is one episode."
	if len(others) > len(lineStyles) {
		others = others[:len(lineStyles)]
		caption += fmt.Sprintf(" These are the first %d models.", len(others))
	}
	for i, s := range others {
		style := lineStyles[i]
		style.Label, style.Width = s.Name, 1.8
		plot.Layers = append(plot.Layers, chart.Line{Style: style, X: x, Y: s.Running})
	}
	description := fmt.Sprintf("The running total of each leading model's loss minus the %s's. That of %s ends at %s.",
		role, others[0].Name, digits(others[0].Running[len(x)-1], 4))
	return report.Figures{{Name: "running", Caption: caption,
		Chart: chart.Chart{Title: "Running difference from " + reference, Description: description, Drawing: plot}}}
}

func (c *Comparison) pairFigure() report.Figures {
	if len(c.Pairs) < 3 || !c.Calibrated {
		return nil
	}
	models, caption := c.leaders(mostCharted)
	const (
		better = iota
		betterAlone
		notShown
		worseAlone
		worse
		untestable
	)
	grid := chart.Grid{Kinds: []chart.CellKind{
		better:      {Label: "better", Color: chart.Blue, Opacity: "1", Shape: chart.Triangle},
		betterAlone: {Label: "better before Holm's correction", Color: chart.Blue, Opacity: ".35", Shape: chart.Triangle},
		notShown:    {Label: "not shown", Color: chart.Grey, Opacity: ".15"},
		worseAlone:  {Label: "worse before it", Color: chart.Red, Opacity: ".35", Shape: chart.Nabla},
		worse:       {Label: "worse", Color: chart.Red, Opacity: "1", Shape: chart.Nabla},
		untestable:  {Label: "untestable", Color: chart.Grey, Opacity: ".6"},
	}}
	differ := 0
	for i, s := range models {
		row := chart.GridRow{Name: s.Name, Cells: slices.Repeat([]int{-1}, len(models))}
		for j := range models {
			if i == j {
				continue
			}
			switch pair := c.pair(i, j); {
			case pair.Significant:
				row.Cells[j] = better
				differ++
			case pair.Reversed:
				row.Cells[j] = worse
			case math.IsNaN(pair.P):
				row.Cells[j] = untestable
			case pair.decidingP() >= c.Alpha:
				row.Cells[j] = notShown
			case pair.Difference < 0:
				row.Cells[j] = betterAlone
			default:
				row.Cells[j] = worseAlone
			}
		}
		grid.Rows = append(grid.Rows, row)
	}
	description := fmt.Sprintf("A grid of the pairs, of which %d of %d differ after Holm's correction.", differ, len(models)*(len(models)-1)/2)
	return report.Figures{{Name: "pairs", Caption: "Each cell says how the row's model did against the model with the column's number." + caption,
		Chart: chart.Chart{Title: "Which pairs differ", Description: description, Drawing: grid}}}
}

// calibrationFigures has a chart for each leading model whose forecasts are probabilistic.
func (c *Comparison) calibrationFigures() report.Block {
	models, _ := c.leaders(24)
	var figures []report.Figure
	for i, s := range models {
		unit := chart.Axis{Include: []float64{0, 1}, Tight: true}
		plot := chart.Plot{X: unit, Y: unit, Height: 150}
		curve := chart.Line{Style: chart.Style{Label: "observed", Color: chart.Blue, Width: 1.8}}
		switch {
		case s.Quantiles != nil:
			plot.X.Label, plot.Y.Label = "quantile level", "share of actual values at or below"
			curve.X, curve.Y = c.Levels, s.Quantiles.Below
		case s.CORP != nil:
			plot.X.Label, plot.Y.Label = "forecast probability", "share that happened"
			for _, step := range s.CORP.Curve {
				curve.X, curve.Y = append(curve.X, step.From, step.To), append(curve.Y, step.Frequency, step.Frequency)
			}
		default:
			continue
		}
		var gap float64
		for k, x := range curve.X {
			gap = max(gap, math.Abs(curve.Y[k]-x))
		}
		diagonal := chart.Line{Style: chart.Style{Label: "calibrated", Color: chart.Grey, Dash: chart.Dashed}, X: unit.Include, Y: unit.Include}
		plot.Layers = []chart.Layer{diagonal, curve}
		if len(curve.X) > 0 && curve.X[0] == curve.X[len(curve.X)-1] {
			plot.Layers = append(plot.Layers, chart.Points{Style: chart.Style{Color: chart.Blue, Shape: chart.Circle}, X: curve.X, Y: curve.Y})
		}
		figures = append(figures, report.Figure{Name: "calibration-" + strconv.Itoa(i+1), Chart: chart.Chart{Title: "Calibration of " + s.Name, Drawing: plot,
			Description: fmt.Sprintf("What happened against what %s forecast. The largest gap is %s.", s.Name, report.Fixed(gap, 2))}})
	}
	if len(figures) > 6 {
		return report.Gallery(figures)
	}
	return report.Figures(figures)
}
