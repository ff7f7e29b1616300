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
	"time"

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
	for i := 0; i < len(c.Models) && len(ends) > 0; i++ {
		c.Models[i].Running = c.running(i, ends)
	}
	err := parallel.For(ctx, len(c.Models), p.opts.Workers, func(_, i int) error {
		return p.describeForecasts(&c.Models[i], p.ranking[i], c.Levels)
	})
	if err != nil {
		return err
	}
	for _, by := range p.opts.By {
		breakdown, err := p.breakdown(by)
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
	if n < 3 || len(p.losses) < 2 || p.opts.Relative || p.unclear != "" || !fitJSON {
		return nil
	}
	shown := min(n, 200)
	for k := 1; k <= shown; k++ {
		ends = append(ends, int(int64(k)*int64(n)/int64(shown))-1)
	}
	return ends
}

func (p *panel) inSteps() bool { return p.table.Steps != "" || !p.dated }

func (p *panel) periodTime(period int) time.Time {
	date := time.Unix(int64(math.Floor(p.periods[period])), 0).UTC()
	if p.hasOrigins {
		return date.Add(p.table.Delay)
	}
	return date
}

// eachForecast visits the forecasts behind a model's mean loss.
func (p *panel) eachForecast(model int, visit func(values []float64, actual float64)) {
	var buffer []float64
	for _, r := range p.rows {
		if !math.IsNaN(p.losses[model].Values[r.index]) {
			visit(p.table.given(&buffer, p.table.Forecast(model, int(r.index))), p.table.Actual[r.index])
		}
	}
}

func (p *panel) describeForecasts(s *Standing, model int, levels []float64) error {
	kind, share := cmp.Or(p.table.Kind, Points), 1/float64(s.Targets)
	if kind == Quantiles || kind == Samples {
		s.Quantiles, s.Bias = p.quantileScores(model, levels, share)
	}
	if kind == Points || kind == Medians {
		s.Metrics = p.pointMetrics(model, s.Targets)
		s.Bias = s.Metrics.Bias
	}
	if kind == Probabilities {
		s.Bias = p.pointMetrics(model, s.Targets).Bias
	}
	if kind != Probabilities && kind != CategoryProbabilities {
		return nil
	}
	var probabilities, outcomes []float64
	p.eachForecast(model, func(values []float64, actual float64) {
		if kind == Probabilities {
			probabilities, outcomes = append(probabilities, values[0]), append(outcomes, actual)
			return
		}
		total := sum(values)
		for k, value := range values {
			probabilities, outcomes = append(probabilities, value/total), append(outcomes, 0)
			if actual == float64(k) {
				outcomes[len(outcomes)-1] = 1
			}
		}
	})
	corp, err := stats.CORP(probabilities, outcomes)
	s.CORP = &corp
	return err
}

func (p *panel) quantileScores(model int, levels []float64, share float64) (q *QuantileScores, bias float64) {
	nan := math.NaN()
	q = &QuantileScores{Below: make([]float64, len(levels))}
	wis := WeightedIntervalScore{levels}
	symmetric := wis.checkLevels() == nil
	// at returns the quantile at a level, or NaN if there is no such level.
	at := func(level float64) func([]float64) float64 {
		if k := levelIndex(levels, level); k >= 0 {
			return func(quantiles []float64) float64 { return quantiles[k] }
		}
		return func([]float64) float64 { return nan }
	}
	median, low50, high50, low95, high95 := at(0.5), at(0.25), at(0.75), at(0.025), at(0.975)
	covered := func(low, high, y float64) float64 {
		if math.IsNaN(low) || math.IsNaN(high) {
			return nan
		} else if low <= y && y <= high {
			return 1
		}
		return 0
	}
	p.eachForecast(model, func(values []float64, y float64) {
		if p.table.Kind == Samples {
			values = sampleQuantiles(values, levels)
		}
		// The forecast was checked when it was scored, so these fail only for want of symmetric levels.
		parts, _ := wis.Parts(values, y)
		side, _ := QuantileBias(wis).Score(values, y)
		bias += share * side
		q.Dispersion += share * parts.Dispersion
		q.Overprediction += share * parts.Overprediction
		q.Underprediction += share * parts.Underprediction
		q.MedianAbsoluteError += share * math.Abs(median(values)-y)
		q.Coverage50 += covered(low50(values), high50(values), y)
		q.Coverage95 += covered(low95(values), high95(values), y)
		for k := sort.SearchFloat64s(values, y); k < len(values); k++ {
			q.Below[k]++
		}
	})
	n := math.Round(1 / share)
	q.Coverage50, q.Coverage95 = q.Coverage50/n, q.Coverage95/n
	for k := range q.Below {
		q.Below[k] /= n
	}
	if !symmetric || p.table.Kind == Samples {
		q.Dispersion, q.Overprediction, q.Underprediction = nan, nan, nan
	}
	if !symmetric {
		bias = nan
	}
	return q, bias
}

func (p *panel) breakdown(by string) (Breakdown, error) {
	labels, err := p.labels(by)
	if err != nil {
		return Breakdown{}, err
	}
	groups := map[string][]row{}
	for i, r := range p.rows {
		label := labels(i)
		groups[label] = append(groups[label], r)
	}
	b := Breakdown{By: by}
	for _, label := range slices.SortedFunc(maps.Keys(groups), compareLabels) {
		figures, _ := p.figures(groups[label])
		for _, m := range p.ranking {
			if s := figures[m]; s.Targets > 0 {
				b.Cells = append(b.Cells, BreakdownCell{Value: label, Model: s.Name, Targets: s.Targets, MeanLoss: s.MeanLoss, RelativeLoss: s.RelativeLoss})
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

// labels returns the value of the column called by, for each index in p.rows.
func (p *panel) labels(by string) (func(i int) string, error) {
	t := p.table
	target := func(i int) Target { return t.Target(int(p.rows[i].index)) }
	named := func(names ...string) bool {
		return by != "" && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, by) })
	}
	var known []string
	for _, group := range t.Groups {
		if named(group.Name) {
			return func(i int) string { return group.At(int(p.rows[i].index)) }, nil
		}
		known = append(known, group.Name)
	}
	hasOrigins := !t.Origin.At(0).IsZero()
	switch {
	case named("series", t.Series.Name):
		return func(i int) string { return target(i).Series }, nil
	case named("time", t.Time.Name) && p.dated:
		return func(i int) string { return t.timeName(target(i).Time) }, nil
	case named("origin", t.Origin.Name) && hasOrigins:
		return func(i int) string { return t.timeName(target(i).Origin) }, nil
	case named("horizon") && p.hasOrigins:
		return p.horizons(), nil
	case named("horizon"):
		return nil, invalid.Errorf("a breakdown by horizon needs the origins: give the cutoffs, or declare CompareOptions.SingleOrigin")
	}
	return nil, invalid.Errorf("there is no column %q to break the comparison down by: choose from %q", by, append(known, "series", "time", "origin", "horizon"))
}

// horizons counts, for each row, the dates of its series after the origin and up to the target.
func (p *panel) horizons() func(i int) string {
	steps := make([]int, 0, len(p.rows))
	for series := range runs(p.rows, bySeries) {
		dates := p.datesOf[series[0].series]
		upTo := func(at float64) int { return sort.Search(len(dates), func(k int) bool { return dates[k] > at }) }
		for _, r := range series {
			steps = append(steps, upTo(r.to)-upTo(r.from))
		}
	}
	return func(i int) string { return strconv.Itoa(steps[i]) }
}
