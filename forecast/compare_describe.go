package forecast

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// sampleLevels are those at which samples are checked for calibration.
var sampleLevels = []float64{0.025, 0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95, 0.975}

// describe adds the figures that decide nothing.
func (c *Comparison) describe(ctx context.Context, p *panel) error {
	switch c.Kind {
	case Quantiles:
		c.Levels = slices.Clone(p.table.Levels)
	case Samples:
		c.Levels = slices.Clone(sampleLevels)
	}
	ends := p.shownPeriods()
	for _, end := range ends {
		if p.inSteps() {
			c.Steps = append(c.Steps, p.periodTime(end).Unix())
		} else {
			c.Periods = append(c.Periods, p.periodTime(end))
		}
	}
	reference, _ := c.reference()
	err := parallel.For(ctx, len(c.Models)+1, p.opts.Workers, func(_, i int) error {
		if i == len(c.Models) {
			c.detail = p.detail()
			return nil
		}
		if len(ends) > 0 {
			running, _ := p.excessByPeriod(p.rows, p.models[i], p.models[reference])
			floats.CumSum(running, running)
			c.Models[i].Running = each(ends, func(end int) float64 { return running[end] })
		}
		return p.describeForecasts(&c.Models[i], p.models[i], c.Levels)
	})
	if err != nil {
		return err
	}
	for _, by := range p.opts.By {
		breakdown, err := p.breakdown(ctx, by)
		if err != nil {
			return err
		}
		c.Breakdowns = append(c.Breakdowns, breakdown)
	}
	return nil
}

// shownPeriods returns the indices in p.periods of [Comparison.Periods].
func (p *panel) shownPeriods() (ends []int) {
	n := len(p.periods)
	fitJSON := p.inSteps() || p.periodTime(0).Year() >= 0 && p.periodTime(n-1).Year() <= 9999
	if n < 3 || len(p.models) < 2 || p.opts.Relative || p.unclear != "" || !fitJSON {
		return nil
	}
	shown := min(n, 200)
	for k := 1; k <= shown; k++ {
		ends = append(ends, int(int64(k)*int64(n)/int64(shown))-1)
	}
	return ends
}

// excessByPeriod returns a model's total loss minus another's in each period, and the number of targets that both forecast.
func (p *panel) excessByPeriod(rows []row, model, other *entrant) (totals, counts []float64) {
	totals, counts = make([]float64, len(p.periods)), make([]float64, len(p.periods))
	for _, r := range rows {
		if excess := model.losses[r.index] - other.losses[r.index]; !math.IsNaN(excess) {
			totals[r.period] += excess
			counts[r.period]++
		}
	}
	return totals, counts
}

// eachForecast visits the forecasts behind a model's mean loss.
func (p *panel) eachForecast(m *entrant, visit func(values []float64, actual float64)) {
	var buffer []float64
	for _, r := range p.rows {
		if m.has(r) {
			visit(p.table.given(&buffer, p.table.Forecast(m.column, int(r.index))), p.table.Actual[r.index])
		}
	}
}

func (p *panel) describeForecasts(s *Standing, m *entrant, levels []float64) (err error) {
	switch cmp.Or(p.table.Kind, Points) {
	case Quantiles, Samples:
		s.Quantiles, s.Bias = p.quantileScores(m, levels, float64(s.Targets))
	case Points, Medians:
		s.Metrics = p.pointMetrics(m, s.Targets)
		s.Bias = s.Metrics.Bias
	case Probabilities:
		s.Bias = p.pointMetrics(m, s.Targets).Bias
		s.CORP, err = p.reliability(m)
	case CategoryProbabilities:
		s.CORP, err = p.reliability(m)
	}
	return err
}

func (p *panel) reliability(m *entrant) (*stats.CORPResult, error) {
	var probabilities, outcomes []float64
	p.eachForecast(m, func(values []float64, actual float64) {
		if p.table.Kind == Probabilities {
			probabilities, outcomes = append(probabilities, values[0]), append(outcomes, actual)
			return
		}
		start, total := len(outcomes), sum(values)
		for _, value := range values {
			probabilities, outcomes = append(probabilities, value/total), append(outcomes, 0)
		}
		outcomes[start+int(actual)] = 1
	})
	corp, err := stats.CORP(probabilities, outcomes)
	return &corp, err
}

// quantileScores describes a model's n forecasts, which were checked when they were scored.
func (p *panel) quantileScores(m *entrant, levels []float64, n float64) (q *QuantileScores, bias float64) {
	q = &QuantileScores{Below: make([]float64, len(levels))}
	wis, nan := WeightedIntervalScore{levels}, math.NaN()
	symmetric := wis.checkLevels() == nil
	if !symmetric || p.table.Kind == Samples {
		q.Dispersion, q.Overprediction, q.Underprediction = nan, nan, nan
	}
	// covers returns 1 for a value within the interval, 0 for another, and NaN if there are no such levels.
	covers := func(lowLevel, highLevel float64) func([]float64, float64) float64 {
		low, high := levelIndex(levels, lowLevel), levelIndex(levels, highLevel)
		return func(quantiles []float64, y float64) float64 {
			switch {
			case low < 0 || high < 0:
				return nan
			case quantiles[low] <= y && y <= quantiles[high]:
				return 1
			}
			return 0
		}
	}
	median, in50, in95 := levelIndex(levels, 0.5), covers(0.25, 0.75), covers(0.025, 0.975)
	p.eachForecast(m, func(values []float64, y float64) {
		if p.table.Kind == Samples {
			values = sampleQuantiles(values, levels)
		}
		if symmetric {
			parts := wis.parts(values, y)
			bias += QuantileBias(wis).side(values, y) / n
			q.Dispersion += parts.Dispersion / n
			q.Overprediction += parts.Overprediction / n
			q.Underprediction += parts.Underprediction / n
		}
		if median >= 0 {
			q.MedianAbsoluteError += math.Abs(values[median]-y) / n
		}
		q.Coverage50 += in50(values, y)
		q.Coverage95 += in95(values, y)
		for k := sort.SearchFloat64s(values, y); k < len(values); k++ {
			q.Below[k]++
		}
	})
	q.Coverage50, q.Coverage95 = q.Coverage50/n, q.Coverage95/n
	q.Below = each(q.Below, func(below float64) float64 { return below / n })
	if median < 0 {
		q.MedianAbsoluteError = nan
	}
	if !symmetric {
		bias = nan
	}
	return q, bias
}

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
