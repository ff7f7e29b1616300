package baselines

import (
	"math"
	"math/rand/v2"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

// A fit is the running sums of a method that uses the whole history.
type fit interface {
	// add takes in the next value.
	add(value float64)
	// extend fills path with the next steps.
	extend(path []float64, seed uint64)
}

// fittedMethod takes how to start a fit from the first value. The fit gets the values in a unit in which
// their squares neither overflow nor vanish, and starts again when that changes. The scale is a
// power of two, so it rounds nothing, and it is 1 while the largest value lies between 2⁻³⁰⁰ and 2³⁰⁰.
func fittedMethod(name string, start func(first float64) fit) *seriesMethod {
	return &seriesMethod{name: name, extend: func(l *seriesLearner, path []float64, seed uint64) {
		_, exponent := math.Frexp(l.largest)
		if scale := math.Ldexp(1, max(-300, min(exponent, 300))-exponent); scale != l.scale {
			l.fit, l.fitted, l.scale = start(l.history[0]*scale), 1, scale
		}
		for _, value := range l.history[l.fitted:] {
			if !math.IsNaN(value) {
				l.fit.add(value * l.scale)
			}
		}
		l.fitted = len(l.history)
		l.fit.extend(path, seed)
		for i := range path {
			path[i] = clampFinite(path[i] / l.scale)
		}
	}}
}

// moments keep a mean and a variance up to date. They follow Welford's update, which stays accurate far from zero.
type moments struct {
	n, mean float64
	// squares is the sum of squared deviations from the mean.
	squares float64
}

func (m *moments) add(x float64) {
	m.n++
	deviation := x - m.mean
	m.mean += deviation / m.n
	m.squares += deviation * (x - m.mean)
}

func (m *moments) extend(path []float64, _ uint64) { flatPath(path, m.mean) }

// HistoricalMean returns "historical_mean", which repeats the mean of all values so far.
func HistoricalMean() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return fittedMethod("historical_mean", func(first float64) fit { return &moments{n: 1, mean: first} })
}

// AR1 returns B3, "ar1". It regresses each value on the one before by least
// squares with an intercept, and iterates that line. The slope is 0 when the
// earlier values are constant, and is not otherwise limited: an explosive path
// stops only at the largest finite number.
func AR1() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return fittedMethod("ar1", func(first float64) fit { return &lagRegression{last: first, laterMean: first} })
}

type lagRegression struct {
	last, laterMean float64
	earlier         moments
	// products is the sum of the products of both deviations.
	products float64
}

func (r *lagRegression) add(value float64) {
	deviation := r.last - r.earlier.mean
	r.earlier.add(r.last)
	r.laterMean += (value - r.laterMean) / r.earlier.n
	r.products += deviation * (value - r.laterMean)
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
		value = clampFinite(r.laterMean + slope*(value-r.earlier.mean))
		path[i] = value
	}
}

// DampedTrend returns "damped_trend": exponential smoothing with an additive
// damped trend. From the first value and no trend, each one-step error e moves
//
//	level ← level + φ·trend + α·e
//	trend ← φ·trend + α·β·e
//
// and step h is forecast as level + (φ + … + φʰ)·trend. At each origin it takes
// the parameters with the least squared one-step error so far, from a grid:
// α in {1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05}, each with no trend or with β
// in {0.03, 0.1, 0.3} and φ in {0.8, 0.95}.
func DampedTrend() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return fittedMethod("damped_trend", newSmoothers)
}

// smoothers run side by side, so a refit is only a choice among them.
type smoothers []smoother

type smoother struct {
	levelGain, trendGain, damping float64
	level, trend, squaredError    float64
}

// newSmoothers lists the simplest candidates first, as the first wins a tie.
func newSmoothers(level float64) fit {
	alphas := [...]float64{1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05}
	trends := [...]struct{ beta, phi float64 }{{0, 0}, {0.03, 0.8}, {0.1, 0.8}, {0.3, 0.8}, {0.03, 0.95}, {0.1, 0.95}, {0.3, 0.95}}
	candidates := make(smoothers, 0, len(alphas)*len(trends))
	for _, trend := range trends {
		for _, alpha := range alphas {
			candidates = append(candidates, smoother{levelGain: alpha, trendGain: alpha * trend.beta, damping: trend.phi, level: level})
		}
	}
	return candidates
}

func (candidates smoothers) add(value float64) {
	for i := range candidates {
		s := &candidates[i]
		trend := s.damping * s.trend
		expected := s.level + trend
		e := value - expected
		s.level = expected + s.levelGain*e
		s.trend = trend + s.trendGain*e
		s.squaredError += e * e
	}
}

func (candidates smoothers) extend(path []float64, _ uint64) {
	best := &candidates[0]
	for i := range candidates {
		if s := &candidates[i]; s.squaredError < best.squaredError {
			best = s
		}
	}
	level, trend := best.level, best.trend
	for i := range path {
		trend *= best.damping
		level += trend
		path[i] = level
	}
}

// RandomRegime returns B4, "random_regime": a random walk from the last value.
// Its steps are normal, with the population standard deviation of the changes
// so far, and are drawn from the query's seed.
func RandomRegime() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return fittedMethod("random_regime", func(first float64) fit {
		w := &randomWalk{last: first}
		w.random = rand.New(&w.source)
		return w
	})
}

type randomWalk struct {
	last    float64
	changes moments
	source  rng.Source
	random  *rand.Rand
}

func (w *randomWalk) add(value float64) {
	w.changes.add(value - w.last)
	w.last = value
}

func (w *randomWalk) extend(path []float64, seed uint64) {
	w.source = rng.NewSource(seed)
	sd := math.Sqrt(w.changes.squares / max(1, w.changes.n))
	value := w.last
	for i := range path {
		value += sd * w.random.NormFloat64()
		path[i] = value
	}
}
