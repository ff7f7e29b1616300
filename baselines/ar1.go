package baselines

import (
	"math"

	"github.com/holdout/holdout/forecast"
)

// AR1 returns B3, "ar1". It regresses each value on the one before by least
// squares with an intercept, and iterates that line. The slope is 0 when the
// earlier values are constant, and is not otherwise limited: an explosive path
// stops only at the largest finite number.
func AR1() forecast.SeriesForecaster {
	return &seriesMethod{name: "ar1", newFit: func() seriesFit { return new(lagRegression) }}
}

type lagRegression struct {
	started   bool
	last      float64
	earlier   runningMoments
	laterMean float64
	// products is the sum of the products of both deviations.
	products float64
}

func (r *lagRegression) add(value float64) {
	if r.started {
		deviation := r.last - r.earlier.mean
		r.earlier.add(r.last)
		r.laterMean += (value - r.laterMean) / r.earlier.n
		r.products += deviation * (value - r.laterMean)
	} else {
		r.started, r.laterMean = true, value
	}
	r.last = value
}

func (r *lagRegression) extend(path []float64, _ uint64) {
	var slope float64
	// A spread that is only rounding would give an arbitrary slope.
	if noise := 1e-12 * r.earlier.mean; r.earlier.squares > r.earlier.n*noise*noise {
		slope = r.products / r.earlier.squares
	}
	value := r.last
	for i := range path {
		value = r.laterMean + slope*(value-r.earlier.mean)
		value = max(-math.MaxFloat64, min(value, math.MaxFloat64))
		path[i] = value
	}
}
