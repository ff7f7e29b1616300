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

// mostCharted is the number of leading models that a chart shows.
const mostCharted = 60

func (c *Comparison) leaders(most int) (models []Standing, caption string) {
	if len(c.Models) <= most {
		return c.Models, ""
	}
	return c.Models[:most], fmt.Sprintf(" These are the first %d of %s.", most, wording.Count(len(c.Models), "model"))
}

func figure(name, title, description, caption string, drawing chart.Drawing) report.Figures {
	return report.Figures{{Name: name, Caption: caption, Chart: chart.Chart{Title: title, Description: description, Drawing: drawing}}}
}

// line takes the colour and the dash of a style, and its width if it has one.
func line(label string, style chart.Style, x, y []float64) chart.Line {
	return chart.Line{Style: chart.Style{Label: label, Color: style.Color, Dash: style.Dash, Width: cmp.Or(style.Width, 1.8)}, X: x, Y: y}
}

// lowestSkill, in percent, is where an axis of skill ends.
const lowestSkill = -150

var verdictStyles = map[Verdict]chart.Style{
	VerdictBetter:   {Label: "better", Color: chart.Blue, Shape: chart.Triangle},
	VerdictAhead:    {Label: "ahead", Color: chart.Blue, Shape: chart.Triangle, Hollow: true},
	VerdictNotShown: {Label: "not shown to differ", Color: chart.Black, Shape: chart.Circle},
	VerdictBehind:   {Label: "behind", Color: chart.Red, Shape: chart.Nabla, Hollow: true},
	VerdictWorse:    {Label: "worse", Color: chart.Red, Shape: chart.Nabla},
	"":              {Color: chart.Black, Shape: chart.Circle},
}

func zeroRow(name string) chart.Row {
	return chart.Row{Name: name, Low: math.NaN(), High: math.NaN(), Overall: true, Style: chart.Style{Color: chart.Black, Shape: chart.Diamond}}
}

// leaderFigure stands for the chart of skill where no model has one.
func (c *Comparison) leaderFigure() report.Figures {
	if len(c.Pairs) == 0 {
		return nil
	}
	models, caption := c.leaders(mostCharted)
	drawing := chart.Ranking{Label: "mean " + c.lossName() + " minus that of " + models[0].Name, Rows: []chart.Row{zeroRow(models[0].Name)}}
	for i := 1; i < len(models); i++ {
		pair := c.pair(i, 0)
		verdict := pair.Verdict
		if c.Best != "" {
			verdict = VerdictWorse
		}
		drawing.Rows = append(drawing.Rows, chart.Row{Name: pair.First, Value: pair.Difference, Low: pair.Low, High: pair.High, Style: verdictStyles[verdict]})
	}
	return figure("ranking", "Distance from the leader", "Each model's loss minus the leader's. "+c.Summary,
		"Right of zero is more loss than the leader's."+c.aboutIntervals()+caption, drawing)
}

func (c *Comparison) aboutIntervals() string {
	if !c.Calibrated || c.Monitor != nil {
		return ""
	}
	return " The lines are " + report.Confidence(1-c.Alpha) + " intervals for the mean loss, each for one model alone."
}

// reference returns the place in Models of the baseline, or else of the leader.
func (c *Comparison) reference() (place int, role string) {
	if place = c.baselineIndex(); place >= 0 {
		return place, "baseline"
	}
	return 0, "leader"
}

func (c *Comparison) rankingFigure() report.Figures {
	if !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Name != c.Baseline && !math.IsNaN(s.Skill) }) {
		return c.leaderFigure()
	}
	models, caption := c.leaders(mostCharted)
	baseline, _ := c.reference()
	drawing := chart.Ranking{Label: "skill against " + c.Baseline + ", %", Lowest: lowestSkill}
	for i, s := range models {
		if i == baseline {
			drawing.Rows = append(drawing.Rows, zeroRow(s.Name))
			continue
		}
		row := chart.Row{Name: s.Name, Value: 100 * s.Skill, Low: 100 * s.SkillLow, High: 100 * s.SkillHigh, Style: verdictStyles[s.AgainstBaseline]}
		if s.BeatsBaseline {
			row.Style = verdictStyles[VerdictBetter]
		}
		if c.hasUnboundedSkill(i, baseline) {
			row.Low, row.High = math.Inf(-1), math.Inf(1)
		}
		drawing.Rows = append(drawing.Rows, row)
	}
	if slices.ContainsFunc(drawing.Rows, func(row chart.Row) bool { return row.Low < lowestSkill || row.Value < lowestSkill }) {
		caption = " An arrow runs beyond the axis, or has no bound." + caption
	}
	return figure("ranking", "Skill", "Each model's skill against the baseline. "+c.Summary,
		"Right of zero is less loss than the baseline's."+c.aboutIntervals()+caption, drawing)
}

// periodsFigure reads who won each period from the steps of the running differences.
func (c *Comparison) periodsFigure() report.Figures {
	if c.shownPeriods() == 0 || !hasPeriodCounts(c.Pairs) {
		return nil
	}
	const won, lost, neither = 0, 1, 2
	grid := chart.Grid{Columns: c.shortPeriodLabels(), Kinds: []chart.CellKind{
		won:     {Label: "lower loss", Color: chart.Blue, Opacity: ".85", Shape: chart.Triangle},
		lost:    {Label: "higher loss", Color: chart.Orange, Opacity: ".85", Shape: chart.Nabla},
		neither: {Label: "a tie, or no forecast", Color: chart.Grey, Opacity: ".15"},
	}}
	models, caption := c.leaders(mostCharted)
	reference, role := c.reference()
	for i, s := range models {
		if i == reference {
			continue
		}
		row := chart.GridRow{Name: s.Name}
		if pair := c.pair(i, reference); pair.Periods > 0 {
			row.Note = pair.periodsWon()
		}
		before := 0.0
		for _, total := range s.Running {
			cell := neither
			if total < before {
				cell = won
			} else if total > before {
				cell = lost
			}
			row.Cells, before = append(row.Cells, cell), total
		}
		grid.Rows = append(grid.Rows, row)
	}
	if c.Units > c.shownPeriods() {
		caption = " A cell totals several periods." + caption
	} else if c.Units < c.shownPeriods() {
		caption = " The counts merge sparse periods, as the tests do." + caption
	}
	title := report.Capital(cmp.Or(c.PeriodName, "period")) + "s won against " + c.Models[reference].Name
	description := fmt.Sprintf("The periods in which each model had a lower loss than the %s. %s won %s.", role, grid.Rows[0].Name, grid.Rows[0].Note)
	caption = "Each model's total loss against the " + role + "'s, on the targets that both forecast." + caption
	return figure("periods", title, description, caption, grid)
}

// modelStyles are those of the featured models.
var modelStyles = []chart.Style{
	{Color: chart.Blue, Shape: chart.Circle}, {Color: chart.Red, Shape: chart.Square, Dash: chart.Dashed},
	{Color: chart.Green, Shape: chart.Triangle, Dash: chart.Dotted}, {Color: chart.Orange, Shape: chart.Nabla},
	{Color: chart.Purple, Shape: chart.Diamond, Dash: chart.Dashed},
}

// featured returns as many leading models as one chart can tell apart. It leaves one out, unless that is alone.
func (c *Comparison) featured(except string) (models []Standing, caption string) {
	models = slices.DeleteFunc(slices.Clone(c.Models), func(s Standing) bool { return s.Name == except && len(c.Models) > 1 })
	if len(models) <= len(modelStyles) {
		return models, ""
	}
	return models[:len(modelStyles)], fmt.Sprintf(" These are the first %d models.", len(modelStyles))
}

func timeAxis(inSteps bool) chart.Axis {
	if inSteps {
		return chart.Axis{Label: "step", Kind: chart.Counts, Tight: true}
	}
	return chart.Axis{Kind: chart.Dates, Tight: true}
}

// shownPeriods is the number of points in time at which running figures are given.
func (c *Comparison) shownPeriods() int { return len(c.Periods) + len(c.Steps) }

func (c *Comparison) periodLabel(k int) string {
	if len(c.Steps) > 0 {
		return strconv.FormatInt(c.Steps[k], 10)
	}
	return wording.Date(c.Periods[k])
}

// shortPeriodLabels leaves out the time of day, unless the periods span under a month.
func (c *Comparison) shortPeriodLabels() (labels []string) {
	long := len(c.Periods) > 0 && c.Periods[len(c.Periods)-1].Sub(c.Periods[0]) > 30*24*time.Hour
	for k := range c.shownPeriods() {
		label := c.periodLabel(k)
		if date, clock, timed := strings.Cut(label, "T"); timed && long {
			label = date
		} else if timed {
			label = date + " " + clock[:len("15:04")]
		}
		labels = append(labels, label)
	}
	return labels
}

// plotOverTime returns a plot with a rule at zero, and the periods' places on it.
func (c *Comparison) plotOverTime(label string) (plot chart.Plot, x []float64) {
	plot = chart.Plot{X: timeAxis(len(c.Steps) > 0), Y: chart.Axis{Label: label}, Height: 220,
		Layers: []chart.Layer{chart.Rules{Style: chart.Style{Color: chart.Grey}, Y: []float64{0}}}}
	steps := each(c.Steps, func(step int64) float64 { return float64(step) })
	return plot, append(steps, each(c.Periods, chart.Time)...)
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
			line("mean so far", chart.Style{Color: chart.Black}, x, within(s.Replay.Mean)))
		figures = append(figures, figure("monitor-"+strconv.Itoa(len(figures)+1), "Gain of "+s.Name,
			"Its interval over time. Against the baseline: "+c.monitorVerdict(s)+".",
			"Periods weigh by their number of targets, the first as 1. The first interval that leaves zero decides.", plot)...)
	}
	return figures
}

func (c *Comparison) runningFigure() report.Figures {
	if c.shownPeriods() == 0 || len(c.Models) == 1 {
		return nil
	}
	place, role := c.reference()
	reference := c.Models[place].Name
	plot, x := c.plotOverTime("total " + c.lossName() + " minus the " + role + "'s")
	others, caption := c.featured(reference)
	caption = "A line falls while its model does better than the " + role + ". A steady slope is a lasting difference; one drop is one episode." + caption
	for i, s := range others {
		plot.Layers = append(plot.Layers, line(s.Name, modelStyles[i], x, s.Running))
	}
	description := fmt.Sprintf("The running total of each leading model's loss minus the %s's. That of %s ends at %s.",
		role, others[0].Name, digits(others[0].Running[len(x)-1], 4))
	return figure("running", "Running difference from "+reference, description, caption, plot)
}

func (c *Comparison) pairFigure() report.Figures {
	if len(c.Pairs) < 3 || !c.Calibrated {
		return nil
	}
	models, caption := c.leaders(mostCharted)
	verdicts := []Verdict{VerdictBetter, VerdictAhead, VerdictNotShown, VerdictBehind, VerdictWorse, ""}
	grid := chart.Grid{Kinds: []chart.CellKind{
		{Label: "better", Color: chart.Blue, Opacity: "1", Shape: chart.Triangle},
		{Label: "ahead", Color: chart.Blue, Opacity: ".45", Shape: chart.Triangle},
		{Label: "not shown", Color: chart.Grey, Opacity: ".15"},
		{Label: "behind", Color: chart.Red, Opacity: ".45", Shape: chart.Nabla},
		{Label: "worse", Color: chart.Red, Opacity: "1", Shape: chart.Nabla},
		{Label: "untestable", Color: chart.Grey, Opacity: ".6"},
	}}
	counts := map[Verdict]int{}
	for i, s := range models {
		row := chart.GridRow{Name: s.Name, Cells: slices.Repeat([]int{-1}, len(models))}
		for j := range models {
			if i == j {
				continue
			}
			pair := c.pair(i, j)
			verdict := pair.Verdict
			if verdict == VerdictNotShown && math.IsNaN(pair.P) {
				verdict = ""
			}
			row.Cells[j] = slices.Index(verdicts, verdict)
			counts[verdict]++
		}
		grid.Rows = append(grid.Rows, row)
	}
	description := fmt.Sprintf("A grid of %d pairs. One model is better in %d, and ahead in %d more.",
		len(models)*(len(models)-1)/2, counts[VerdictBetter], counts[VerdictAhead])
	caption = "Each cell says how the row's model did against the model with the column's number." + caption
	return figure("pairs", "Which pairs differ", description, caption, grid)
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
		description := fmt.Sprintf("What happened against what %s forecast. The largest gap is %s.", s.Name, report.Fixed(gap, 2))
		figures = append(figures, figure("calibration-"+strconv.Itoa(i+1), "Calibration of "+s.Name, description, "", plot)...)
	}
	if len(figures) > 6 {
		return report.Gallery(figures)
	}
	return report.Figures(figures)
}
