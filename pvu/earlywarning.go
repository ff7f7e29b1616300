package pvu

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/stats"
)

// minWarningWindow is the shortest window in which an autocorrelation is worth computing.
const minWarningWindow = 5

// earlyWarning looks for critical slowing down: variance and lag-1
// autocorrelation that rise over windows of half the training part, once its
// least-squares line has been removed.
func earlyWarning(train []float64) EarlyWarning {
	window := len(train) / 2
	if window < minWarningWindow {
		return EarlyWarning{VarianceTau: math.NaN(), AutocorrelationTau: math.NaN()}
	}
	variances, autocorrelations := rollingMoments(detrend(train), window)
	steps := floats.Span(make([]float64, len(variances)), 0, 1)
	return EarlyWarning{Window: window, VarianceTau: trend(steps, variances), AutocorrelationTau: trend(steps, autocorrelations)}
}

// trend is NaN when some window has no value.
func trend(steps, values []float64) float64 {
	tau, err := stats.KendallTau(steps, values)
	if err != nil {
		return math.NaN()
	}
	return tau
}

func detrend(y []float64) []float64 {
	level, middle := mean(y), float64(len(y)-1)/2
	var covariance, sumSquares float64
	for i, v := range y {
		t := float64(i) - middle
		covariance += t * (v - level)
		sumSquares += t * t
	}
	residuals := make([]float64, len(y))
	for i, v := range y {
		residuals[i] = zeroIfTiny(v - level - covariance/sumSquares*(float64(i)-middle))
	}
	return residuals
}

// rollingMoments returns each window's population variance and its lag-1
// autocorrelation Σ(xₜ−x̄)(xₜ₊₁−x̄)/Σ(xₜ−x̄)², from running sums:
// a window is half the series, so summing each afresh would take quadratic time.
func rollingMoments(x []float64, window int) (variances, autocorrelations []float64) {
	n, w := len(x)-window+1, float64(window)
	variances, autocorrelations = make([]float64, n), make([]float64, n)
	var sum, squares, products, peak float64
	for last, v := range x {
		sum += v
		squares += v * v
		if last > 0 {
			products += v * x[last-1]
		}
		first := last - window + 1
		if first < 0 {
			continue
		}
		peak = max(peak, squares)
		mean := sum / w
		autocorrelations[first] = math.NaN()
		// Less than this is the rounding left in the running sums.
		if sumSquares := squares - sum*mean; sumSquares > negligible*peak {
			variances[first] = sumSquares / w
			autocorrelations[first] = (products - mean*(2*sum-x[first]-v) + (w-1)*mean*mean) / sumSquares
		}
		sum -= x[first]
		squares -= x[first] * x[first]
		products -= x[first] * x[first+1]
	}
	return variances, autocorrelations
}
