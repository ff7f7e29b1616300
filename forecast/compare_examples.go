package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

const (
	// mostDrawnDates is a week of hours.
	mostDrawnDates = 168
	// More paths than mostSeparatePaths would look like dashes, so they are joined.
	mostSeparatePaths = 20
)

// An example is the leader's forecasts of one series, beside what happened.
type example struct {
	// role is "typical", "best" or "worst", or empty for the only series.
	role, series, rival string
	// mean is the leader's loss, and both is on the targets that it shares with the rival.
	mean float64
	both pairMeans
	// dates and actual are the end of the series, which is cut if it is long.
	dates, actual []float64
	cut           bool
	// levels are those of low, centre and high. They are nil for points.
	levels []float64
	// These hold one path after another, with NaN between those that are not joined.
	x, low, centre, high, rivals []float64
	// thinned is whether origins were left out, so that no paths overlap.
	thinned bool
}

// rival returns the model that the leader is set against: the baseline, or else the runner-up, or else itself.
func (p *panel) rival() *entrant {
	if p.baseline != nil && p.baseline != p.models[0] {
		return p.baseline
	}
	return p.models[min(1, len(p.models)-1)]
}

// examples chooses series by how the leader did against its rival, or if it is alone by its mean loss.
func (p *panel) examples(series [][]row) (examples []example) {
	drawable := slices.Contains([]Kind{"", Points, Medians, Quantiles, Samples}, p.table.Kind)
	if !drawable || p.table.Events || p.unclear != "" {
		return nil
	}
	var order []int
	scores, leader := make([]float64, len(series)), p.models[0]
	for s, rows := range series {
		both := meansOf(rows, leader.losses, p.rival().losses)
		scores[s] = (both.own - both.other) / (math.Abs(both.own) + math.Abs(both.other))
		if len(p.models) == 1 {
			scores[s] = both.own
		}
		if !math.IsNaN(scores[s]) && (both.targets > 1 || count(rows, leader.has) > 1) {
			order = append(order, s)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[a], scores[b]), a-b) })
	add := func(role string, place int) { examples = append(examples, p.example(role, series[order[place]])) }
	if len(order) == 1 {
		add("", 0)
	}
	if len(order) > 2 {
		add("typical", len(order)/2)
	}
	if len(order) > 1 {
		add("best", 0)
		add("worst", len(order)-1)
	}
	return examples
}

func (p *panel) example(role string, rows []row) example {
	leader, rival := p.models[0], p.rival()
	e := example{role: role, series: p.seriesName(rows[0]), levels: p.table.drawnLevels(),
		mean: meanOf(rows, leader.losses), both: meansOf(rows, leader.losses, rival.losses)}
	if rival != leader {
		e.rival = rival.name
	}
	for !leader.has(rows[len(rows)-1]) {
		rows = rows[:len(rows)-1]
	}
	dates := slices.Collect(runs(rows, p.date))
	e.cut = len(dates) > mostDrawnDates
	dates = dates[max(0, len(dates)-mostDrawnDates):]

	// A point is a row at the kth date.
	type point struct {
		row
		k int
	}
	paths := map[int32][]point{}
	for k, same := range dates {
		date := p.table.Time.At(int(same[0].index))
		if !p.dated {
			date = Step(int64(p.date(same[0])))
		}
		e.dates = append(e.dates, chart.Time(date))
		e.actual = append(e.actual, p.table.Actual[same[len(same)-1].index])
		for _, r := range same {
			if leader.has(r) {
				paths[r.period] = append(paths[r.period], point{r, k})
			}
		}
	}
	var last []point
	for _, period := range slices.Sorted(maps.Keys(paths)) {
		path := paths[period]
		if last != nil && path[0].k <= last[len(last)-1].k {
			e.thinned = true
			continue
		}
		follows := last != nil && path[0].k == last[len(last)-1].k+1
		longest := max(len(path), len(last))
		short := longest == 1 || longest*mostSeparatePaths < len(dates)
		if !follows || !short {
			e.add(math.NaN(), gaps(3), gaps(3))
		}
		for _, at := range path {
			e.add(e.dates[at.k], p.drawn(leader, at.row, e.levels), p.drawn(rival, at.row, e.levels))
		}
		last = path
	}
	return e
}

func (e *example) add(x float64, own, rival []float64) {
	e.x = append(e.x, x)
	e.low = append(e.low, own[0])
	e.centre = append(e.centre, own[1])
	e.high = append(e.high, own[2])
	e.rivals = append(e.rivals, rival[1])
}

// drawnLevels returns the table's nearest to the median and the ends of a 90% interval, or nil for points.
func (t *Table) drawnLevels() []float64 {
	levels := []float64{0.05, 0.5, 0.95}
	if t.Kind == Samples {
		return levels
	}
	if t.Kind != Quantiles {
		return nil
	}
	for i, wanted := range levels {
		levels[i] = slices.MinFunc(t.Levels, func(a, b float64) int { return cmp.Compare(math.Abs(a-wanted), math.Abs(b-wanted)) })
	}
	return levels
}

// drawn returns a forecast's low end, centre and high end.
func (p *panel) drawn(m *entrant, r row, levels []float64) []float64 {
	drawn := gaps(3)
	if !m.has(r) {
		return drawn
	}
	values := p.table.given(new([]float64), p.table.Forecast(m.column, int(r.index)))
	switch p.table.Kind {
	case Samples:
		return sampleQuantiles(values, levels)
	case Quantiles:
		for i, level := range levels {
			drawn[i] = values[levelIndex(p.table.Levels, level)]
		}
	default:
		drawn[1] = values[0]
	}
	return drawn
}

func (c *Comparison) exampleFigure(e example) report.Figures {
	leader, centre := c.detail.losses[0].Name, ""
	plot := chart.Plot{X: c.detail.timeAxis(), Height: 200}
	if c.Log {
		plot.Y.Label = "log(1 + x)"
	}
	if e.levels != nil {
		label := report.Confidence(e.levels[0]) + " to " + report.Confidence(e.levels[2]) + " quantiles"
		plot.Layers = append(plot.Layers, chart.Band{Style: chart.Style{Label: label, Color: chart.Blue}, X: e.x, Low: e.low, High: e.high})
		centre = ", median"
		if e.levels[1] != 0.5 {
			centre = ", " + report.Confidence(e.levels[1]) + " quantile"
		}
	}
	caption := "Its mean " + c.lossName() + " on this series is " + digits(e.mean, 4)
	if e.rival != "" {
		style := chart.Style{Label: e.rival + centre, Color: chart.Red, Dash: chart.Dashed, Width: 1.3}
		plot.Layers = append(plot.Layers, chart.Line{Style: style, X: e.x, Y: e.rivals})
		if e.both.own >= 0 && e.both.other > 0 {
			caption += ". On shared targets it has " + digits(e.both.own/e.both.other, 3) + " times the loss of " + e.rival
		}
	}
	caption += "."
	plot.Layers = append(plot.Layers,
		chart.Line{Style: chart.Style{Label: leader + centre, Color: chart.Blue, Width: 2}, X: e.x, Y: e.centre},
		chart.Line{Style: chart.Style{Label: "actual", Color: chart.Black, Width: 1.3}, X: e.dates, Y: e.actual})
	if e.cut {
		caption += fmt.Sprintf(" These are the last %s.", wording.Count(len(e.dates), "value"))
	}
	if e.thinned {
		caption += " Origins whose forecasts would overlap those drawn are left out."
	}
	title := "Forecasts of " + leader
	if e.role != "" {
		title = "The " + e.role + " series for " + leader
	}
	if e.series != "" {
		title += ": " + e.series
	}
	return report.Figures{{Name: "forecasts-" + cmp.Or(e.role, "typical"), Caption: caption,
		Chart: chart.Chart{Title: title, Description: "The forecasts of " + leader + " against the actual values. " + caption, Drawing: plot}}}
}

func (d *detail) timeAxis() chart.Axis {
	if d.inSteps {
		return stepAxis
	}
	return dateAxis
}
