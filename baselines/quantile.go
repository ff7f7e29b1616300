package baselines

import (
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// QuantileNaive returns "quantile_naive", which is [Naive] with quantiles where a query has Levels. They are
// those of its own past errors at the same horizon, each taken with both signs, so that the median is its point.
// It needs a history longer than the horizon.
func QuantileNaive() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "quantile_naive", newFit: func() seriesFit { return newPastErrors(1) }}
}

// QuantileSeasonalNaive is [QuantileNaive] for [SeasonalNaive]. Its name is like "quantile_seasonal_naive_7".
func QuantileSeasonalNaive(period int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	m := seasonalNaive(period)
	m.name, m.newFit = "quantile_"+m.name, func() seriesFit { return newPastErrors(period) }
	return m
}

// pastErrors is a seasonal naive forecast that keeps its whole history, with NaN for a gap.
type pastErrors struct {
	lastSeason
	history []float64
}

func newPastErrors(period int) *pastErrors {
	return &pastErrors{lastSeason: lastSeason{recentValues{size: period}}}
}

func (p *pastErrors) add(value float64) {
	p.lastSeason.add(value)
	p.history = append(p.history, value)
}

func (p *pastErrors) skip() {
	p.lastSeason.skip()
	p.history = append(p.history, math.NaN())
}

// quantiles returns those of each step of the path in turn.
func (p *pastErrors) quantiles(path, levels []float64) (quantiles []float64, err error) {
	if slices.ContainsFunc(levels, func(level float64) bool { return !(level > 0 && level < 1) }) {
		return nil, invalid.Errorf("the levels are %v: each must lie between 0 and 1", levels)
	}
	n := len(p.history)
	sorted := map[int][]float64{}
	for step, point := range path {
		// The point repeats the latest value that lies whole seasons before its target.
		lag := (step/p.size + 1) * p.size
		for n+step-lag >= p.size && math.IsNaN(p.history[n+step-lag]) {
			lag += p.size
		}
		if sorted[lag] == nil {
			sorted[lag] = p.errorsAt(lag)
		}
		if len(sorted[lag]) == 0 {
			return nil, invalid.Errorf("no two values of the history lie %d steps apart, so there is no past error at that horizon: train on more", lag)
		}
		for _, level := range levels {
			quantiles = append(quantiles, clampFinite(point+interpolate(sorted[lag], level)))
		}
	}
	return quantiles, nil
}

// errorsAt returns the changes over a lag with both signs, in ascending order.
func (p *pastErrors) errorsAt(lag int) (errors []float64) {
	for t := lag; t < len(p.history); t++ {
		if change := clampFinite(p.history[t] - p.history[t-lag]); !math.IsNaN(change) {
			errors = append(errors, change, -change)
		}
	}
	slices.Sort(errors)
	return errors
}

// interpolate is the quantile of R and NumPy by default. gonum has only other kinds.
func interpolate(sorted []float64, level float64) float64 {
	whole, part := math.Modf(level * float64(len(sorted)-1))
	low, high := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return max(low, min(high, (1-part)*low+part*high))
}
