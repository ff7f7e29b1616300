package forecast

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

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
			c.keepDetail(p)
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

func (p *panel) pointMetrics(m *entrant, targets int) *PointMetrics {
	var signed, absolute, squared, sizes, symmetric, relative, scaled float64
	var nonzero, withScale int
	losses, forecasts, actuals := m.losses, p.table.Models[m.column].Values, p.table.Actual
	for _, r := range p.rows {
		if math.IsNaN(losses[r.index]) {
			continue
		}
		predicted, y := forecasts[r.index], actuals[r.index]
		miss, size := math.Abs(predicted-y), math.Abs(y)
		signed += predicted - y
		absolute += miss
		squared += miss * miss
		sizes += size
		if miss > 0 {
			symmetric += miss / (math.Abs(predicted) + size)
		}
		if size > 0 {
			relative += miss / size
			nonzero++
		}
		if p.scales != nil && p.scales[r.index] > 0 {
			scaled += miss / p.scales[r.index]
			withScale++
		}
	}
	n := float64(targets)
	return &PointMetrics{
		MAE: absolute / n, RMSE: math.Sqrt(squared / n), WAPE: 100 * ratio(absolute, sizes), Bias: signed / n, SMAPE: 200 * symmetric / n,
		MAPE: 100 * ratio(relative, float64(nonzero)), MAPEUndefined: targets - nonzero,
		MASE: ratio(scaled, float64(withScale)), MASEUndefined: targets - withScale,
	}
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
