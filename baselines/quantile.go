package baselines

import (
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
)

// QuantileNaive returns "quantile_naive", which is [Naive] with quantiles where a query has Levels. They are
// those of its own past errors at the same horizon, each taken with both signs, so that the median is its point.
// It needs a history longer than the horizon.
func QuantileNaive() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return seasonalNaive("quantile_naive", 1, true)
}

// QuantileSeasonalNaive is [QuantileNaive] for [SeasonalNaive]. Its name is like "quantile_seasonal_naive_7".
func QuantileSeasonalNaive(period int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	return seasonalNaive("quantile_seasonal_naive_"+strconv.Itoa(period), period, true)
}

// quantiles returns those of each step of the path in turn.
func (l *seriesLearner) quantiles(path, levels []float64) (quantiles []float64, err error) {
	if slices.ContainsFunc(levels, func(level float64) bool { return !(level > 0 && level < 1) }) {
		return nil, invalid.Errorf("the levels are %v: each must lie between 0 and 1", levels)
	}
	sorted := map[int][]float64{}
	for step, point := range path {
		lag := len(l.history) + step - l.sameSeason(step)
		if sorted[lag] == nil {
			sorted[lag] = l.errorsAt(lag)
		}
		if len(sorted[lag]) == 0 {
			return nil, invalid.Errorf("no two values of the history lie %d steps apart, so there is no past error at that horizon: train on more", lag)
		}
		for _, level := range levels {
			quantiles = append(quantiles, clampFinite(point+dist.SampleQuantile(sorted[lag], level)))
		}
	}
	return quantiles, nil
}

// errorsAt returns the changes over a lag with both signs, in ascending order.
func (l *seriesLearner) errorsAt(lag int) (errors []float64) {
	for t := lag; t < len(l.history); t++ {
		if change := clampFinite(l.history[t] - l.history[t-lag]); !math.IsNaN(change) {
			errors = append(errors, change, -change)
		}
	}
	slices.Sort(errors)
	return errors
}
