package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
)

const (
	// mostDrawnDates is a week of hours.
	mostDrawnDates = 168
	// More paths than mostSeparatePaths would look like dashes, so they are joined.
	mostSeparatePaths = 20
)

// rival returns the model that the leader is set against: the baseline, or else the runner-up, or else itself.
func (p *panel) rival() *entrant {
	if p.baseline != nil && p.baseline != p.models[0] {
		return p.baseline
	}
	return p.models[min(1, len(p.models)-1)]
}

// examples chooses series by how the leader did against its rival, or if it is alone by its mean loss.
func (c *Comparison) examples(p *panel, series [][]row) (examples report.Figures) {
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
	add := func(role string, place int) { examples = append(examples, c.example(p, role, series[order[place]])...) }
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

// example draws the leader's forecasts of one series, beside what happened. The role is empty for the only series.
func (c *Comparison) example(p *panel, role string, rows []row) report.Figures {
	leader, rival, levels := p.models[0], p.rival(), p.table.drawnLevels()
	caption := "Its mean " + c.lossName() + " on this series is " + digits(meanOf(rows, leader.losses), 4)
	if both := meansOf(rows, leader.losses, rival.losses); rival != leader && both.own >= 0 && both.other > 0 {
		caption += ". On shared targets it has " + digits(both.own/both.other, 3) + " times the loss of " + rival.name
	}
	caption += "."
	for !leader.has(rows[len(rows)-1]) {
		rows = rows[:len(rows)-1]
	}
	dates := slices.Collect(runs(rows, p.date))
	if len(dates) > mostDrawnDates {
		dates = dates[len(dates)-mostDrawnDates:]
		caption += fmt.Sprintf(" These are the last %d values.", mostDrawnDates)
	}
	path, thinned := drawnPaths(leader, dates)
	if thinned {
		caption += " Origins whose forecasts would overlap those drawn are left out."
	}
	along := func(value func(row) float64) []float64 {
		return each(path, func(r *row) float64 {
			if r == nil {
				return math.NaN()
			}
			return value(*r)
		})
	}
	forecasts := func(m *entrant, level float64) []float64 {
		return along(func(r row) float64 { return p.drawn(m, r, level) })
	}

	plot, x, centre := chart.Plot{X: timeAxis(p.inSteps()), Height: 200}, along(p.drawnDate), ""
	if c.Log {
		plot.Y.Label = "log(1 + x)"
	}
	if c.Levels != nil {
		style := chart.Style{Label: report.Confidence(levels[0]) + " to " + report.Confidence(levels[2]) + " quantiles", Color: chart.Blue}
		plot.Layers = append(plot.Layers, chart.Band{Style: style, X: x, Low: forecasts(leader, levels[0]), High: forecasts(leader, levels[2])})
		centre = ", median"
		if levels[1] != 0.5 {
			centre = ", " + report.Confidence(levels[1]) + " quantile"
		}
	}
	if rival != leader {
		style := chart.Style{Color: chart.Red, Dash: chart.Dashed, Width: 1.3}
		plot.Layers = append(plot.Layers, line(rival.name+centre, style, x, forecasts(rival, levels[1])))
	}
	actual := each(dates, func(same []row) float64 { return p.table.Actual[same[len(same)-1].index] })
	plot.Layers = append(plot.Layers,
		line(leader.name+centre, chart.Style{Color: chart.Blue, Width: 2}, x, forecasts(leader, levels[1])),
		line("actual", chart.Style{Color: chart.Black, Width: 1.3}, each(dates, func(same []row) float64 { return p.drawnDate(same[0]) }), actual))

	title := "Forecasts of " + leader.name
	if role != "" {
		title = "The " + role + " series for " + leader.name
	}
	if series := p.seriesName(rows[0]); series != "" {
		title += ": " + series
	}
	return figure("forecasts-"+cmp.Or(role, "typical"), title, "The forecasts of "+leader.name+" against the actual values. "+caption, caption, plot)
}

// drawnPaths returns one origin's rows after another, with nil between those that are not
// joined. It leaves out the origins whose paths would overlap, and reports whether there are any.
func drawnPaths(m *entrant, dates [][]row) (drawn []*row, thinned bool) {
	// A path has rows from its first date to its last.
	type path struct {
		rows        []*row
		first, last int
	}
	paths := map[int32]*path{}
	for k, same := range dates {
		for _, r := range m.among(same) {
			own := cmp.Or(paths[r.period], &path{first: k})
			own.rows, own.last, paths[r.period] = append(own.rows, &r), k, own
		}
	}
	before := &path{last: -2}
	for _, period := range slices.Sorted(maps.Keys(paths)) {
		own := paths[period]
		if own.first <= before.last {
			thinned = true
			continue
		}
		longest := max(len(own.rows), len(before.rows))
		short := longest == 1 || longest*mostSeparatePaths < len(dates)
		if own.first != before.last+1 || !short {
			drawn = append(drawn, nil)
		}
		drawn, before = append(drawn, own.rows...), own
	}
	return drawn, thinned
}

// drawnLevels returns the table's nearest to the median and the ends of a 90% interval.
func (t *Table) drawnLevels() []float64 {
	levels := []float64{0.05, 0.5, 0.95}
	if t.Kind != Quantiles {
		return levels
	}
	return each(levels, func(wanted float64) float64 {
		return slices.MinFunc(t.Levels, func(a, b float64) int { return cmp.Compare(math.Abs(a-wanted), math.Abs(b-wanted)) })
	})
}

func (p *panel) drawnDate(r row) float64 {
	if !p.dated {
		return p.date(r)
	}
	return chart.Time(p.table.Time.At(int(r.index)))
}

// drawn returns a forecast's quantile, or its point.
func (p *panel) drawn(m *entrant, r row, level float64) float64 {
	values := p.table.given(new([]float64), p.table.Forecast(m.column, int(r.index)))
	switch {
	case !m.has(r):
		return math.NaN()
	case p.table.Kind == Samples:
		return sampleQuantiles(values, []float64{level})[0]
	case p.table.Kind == Quantiles:
		return values[levelIndex(p.table.Levels, level)]
	}
	return values[0]
}
