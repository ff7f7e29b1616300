package baselines

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/rng"
)

// A seriesFit is all that one method remembers of a series.
type seriesFit interface {
	// add takes in the next value.
	add(value float64)
	// extend fills path with the next steps. At least one value has been added.
	extend(path []float64, seed uint64)
}

// A seriesMethod is a baseline without state, so any number of cases may share it.
type seriesMethod struct {
	lifecycle.BuiltIn
	name   string
	newFit func() seriesFit
	// minHistory is the number of values that the method needs, if more than one.
	minHistory int
	// err is why the method's settings are unusable.
	err error
}

func (m *seriesMethod) Name() string     { return m.name }
func (m *seriesMethod) Concurrent() bool { return true }

func (m *seriesMethod) Fresh() forecast.SeriesForecaster { return m.learner() }

func (m *seriesMethod) learner() *seriesLearner { return &seriesLearner{method: m, fit: m.newFit()} }

func (m *seriesMethod) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	learner := m.learner()
	if err := learner.Observe(ctx, query.History); err != nil {
		return nil, err
	}
	return learner.Predict(ctx, query)
}

// A seriesLearner follows one series, so that a new origin costs one update and not a refit.
type seriesLearner struct {
	lifecycle.ValuesOnly
	method *seriesMethod
	fit    seriesFit
	seen   int
}

func (l *seriesLearner) Name() string { return l.method.name }

func (l *seriesLearner) Observe(_ context.Context, evidence forecast.Series) error {
	if l.method.err != nil {
		return l.method.err
	}
	for _, value := range evidence.Values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return invalid.Errorf("the history's value at index %d is %v: it must be finite", l.seen, value)
		}
		l.fit.add(value)
		l.seen++
	}
	return nil
}

// SkipGap keeps a season or a trend in step.
func (l *seriesLearner) SkipGap() {
	if fit, ok := l.fit.(interface{ skip() }); ok && l.seen > 0 {
		fit.skip()
		l.seen++
	}
}

func (l *seriesLearner) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if need := max(1, l.method.minHistory); l.seen < need {
		return nil, invalid.Errorf("the history has %d values: %s needs at least %d", l.seen, l.method.name, need)
	}
	path := make([]float64, len(query.Targets))
	l.fit.extend(path, query.Seed)
	if fit, ok := l.fit.(*pastErrors); ok && len(query.Levels) > 0 {
		return fit.quantiles(path, query.Levels)
	}
	return path, nil
}

// A rescalableFit can change the unit of what it remembers.
type rescalableFit interface {
	seriesFit
	// rescale makes it as if every value so far had been multiplied by factor.
	rescale(factor float64)
}

// A scaledFit gives its fit the values in a unit in which their squares neither
// overflow nor vanish. The scale is a power of two, so it rounds nothing, and
// it is 1 while the largest value lies between 2⁻³⁰⁰ and 2³⁰⁰.
type scaledFit struct {
	fit            rescalableFit
	largest, scale float64
}

func scaled(fit rescalableFit) seriesFit { return &scaledFit{fit: fit, scale: 1} }

func (s *scaledFit) add(value float64) {
	if size := math.Abs(value); size > s.largest {
		s.largest = size
		_, exponent := math.Frexp(size)
		if scale := math.Ldexp(1, max(-300, min(exponent, 300))-exponent); scale != s.scale {
			s.fit.rescale(scale / s.scale)
			s.scale = scale
		}
	}
	s.fit.add(value * s.scale)
}

func (s *scaledFit) extend(path []float64, seed uint64) {
	s.fit.extend(path, seed)
	if s.scale != 1 {
		for i := range path {
			path[i] = clampFinite(path[i] / s.scale)
		}
	}
}

func clampFinite(value float64) float64 { return max(-math.MaxFloat64, min(value, math.MaxFloat64)) }

func flatPath(path []float64, level float64) {
	for i := range path {
		path[i] = level
	}
}

// Naive returns B1, "naive", which repeats the last value.
func Naive() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "naive", newFit: func() seriesFit { return new(lastValue) }}
}

type lastValue struct{ value float64 }

func (l *lastValue) add(value float64)               { l.value = value }
func (l *lastValue) extend(path []float64, _ uint64) { flatPath(path, l.value) }

// MovingAverage repeats the mean of the last window values, or of all if there
// are fewer. With a window of 4 it is B2, "moving_average"; any other window is
// part of the name, as in "moving_average_12".
func MovingAverage(window int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	m := &seriesMethod{name: "moving_average", newFit: func() seriesFit { return &windowMean{recentValues{size: window}} }}
	if window != 4 {
		m.name += "_" + strconv.Itoa(window)
	}
	if window < 1 {
		m.err = invalid.Errorf("the moving average's window is %d: it must be at least 1", window)
	}
	return m
}

type windowMean struct{ recentValues }

// extend sums afresh, as a running sum would keep the rounding of values long gone.
func (w *windowMean) extend(path []float64, _ uint64) {
	var sum float64
	for _, value := range w.values {
		sum += value
	}
	n := float64(len(w.values))
	mean := sum / n
	if math.IsInf(sum, 0) {
		mean = 0
		for _, value := range w.values {
			mean = clampFinite(mean + value/n)
		}
	}
	flatPath(path, mean)
}

// SeasonalNaive repeats the last period values, and needs that many. The
// period, in steps, is part of its name, as in "seasonal_naive_7".
func SeasonalNaive(period int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	return seasonalNaive(period)
}

func seasonalNaive(period int) *seriesMethod {
	m := &seriesMethod{
		name:       "seasonal_naive_" + strconv.Itoa(period),
		newFit:     func() seriesFit { return &lastSeason{recentValues{size: period}} },
		minHistory: period,
	}
	if period < 1 {
		m.err = invalid.Errorf("the seasonal period is %d: it must be at least 1", period)
	}
	return m
}

type lastSeason struct{ recentValues }

// skip gives a gap the value of a season earlier, or in the first season the value before it.
func (s *lastSeason) skip() {
	if len(s.values) < s.size {
		s.add(s.values[len(s.values)-1])
	} else {
		s.add(s.values[s.oldest])
	}
}

func (s *lastSeason) extend(path []float64, _ uint64) {
	for i := range path {
		path[i] = s.values[(s.oldest+i)%s.size]
	}
}

// recentValues is a ring of the last size values.
type recentValues struct {
	size   int
	values []float64
	oldest int
}

func (r *recentValues) add(value float64) {
	if len(r.values) < r.size {
		r.values = append(r.values, value)
		return
	}
	r.values[r.oldest] = value
	r.oldest++
	if r.oldest == r.size {
		r.oldest = 0
	}
}

// Drift returns "drift", which extends the line through the first and the last
// value, by the steps that passed, gaps included. From a single value it is flat.
func Drift() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "drift", newFit: func() seriesFit { return new(chord) }}
}

// A chord has n steps from its first value to its last, both counted, and then some gaps.
type chord struct{ first, last, n, gaps float64 }

func (c *chord) skip() { c.gaps++ }

func (c *chord) add(value float64) {
	if c.n == 0 {
		c.first = value
	}
	c.last = value
	c.n += c.gaps + 1
	c.gaps = 0
}

func (c *chord) extend(path []float64, _ uint64) {
	steps := max(1, c.n-1)
	slope := (c.last - c.first) / steps
	if math.IsInf(slope, 0) {
		slope = c.last/steps - c.first/steps
	}
	for i := range path {
		path[i] = c.last + (c.gaps+float64(i+1))*slope
	}
}

// HistoricalMean returns "historical_mean", which repeats the mean of all values so far.
func HistoricalMean() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "historical_mean", newFit: func() seriesFit { return scaled(new(overallMean)) }}
}

type overallMean struct{ values moments }

func (m *overallMean) add(value float64)               { m.values.Add(value) }
func (m *overallMean) rescale(factor float64)          { m.values.Rescale(factor) }
func (m *overallMean) extend(path []float64, _ uint64) { flatPath(path, m.values.Mean) }

// AR1 returns B3, "ar1". It regresses each value on the one before by least
// squares with an intercept, and iterates that line. The slope is 0 when the
// earlier values are constant, and is not otherwise limited: an explosive path
// stops only at the largest finite number.
func AR1() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "ar1", newFit: func() seriesFit { return scaled(new(lagRegression)) }}
}

type lagRegression struct {
	started   bool
	last      float64
	earlier   moments
	laterMean float64
	// products is the sum of the products of both deviations.
	products float64
}

func (r *lagRegression) add(value float64) {
	if r.started {
		deviation := r.last - r.earlier.Mean
		r.earlier.Add(r.last)
		r.laterMean += (value - r.laterMean) / r.earlier.N
		r.products += deviation * (value - r.laterMean)
	} else {
		r.started, r.laterMean = true, value
	}
	r.last = value
}

func (r *lagRegression) rescale(factor float64) {
	r.earlier.Rescale(factor)
	r.last *= factor
	r.laterMean *= factor
	r.products = r.products * factor * factor
}

func (r *lagRegression) extend(path []float64, _ uint64) {
	var slope float64
	// A spread that is only rounding would give an arbitrary slope.
	if noise := 1e-12 * r.earlier.Mean; r.earlier.Squares > r.earlier.N*noise*noise {
		slope = r.products / r.earlier.Squares
	}
	value := r.last
	for i := range path {
		value = clampFinite(r.laterMean + slope*(value-r.earlier.Mean))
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
	return &seriesMethod{name: "damped_trend", newFit: func() seriesFit { return scaled(new(smootherGrid)) }}
}

// A smootherGrid runs every candidate side by side, so a refit is only a choice among them.
type smootherGrid struct{ candidates []smoother }

type smoother struct {
	levelGain, trendGain, damping float64
	level, trend, squaredError    float64
}

// newSmoothers lists the simplest candidates first, as the first wins a tie.
func newSmoothers(level float64) []smoother {
	alphas := [...]float64{1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05}
	trends := [...]struct{ beta, phi float64 }{{0, 0}, {0.03, 0.8}, {0.1, 0.8}, {0.3, 0.8}, {0.03, 0.95}, {0.1, 0.95}, {0.3, 0.95}}
	candidates := make([]smoother, 0, len(alphas)*len(trends))
	for _, trend := range trends {
		for _, alpha := range alphas {
			candidates = append(candidates, smoother{levelGain: alpha, trendGain: alpha * trend.beta, damping: trend.phi, level: level})
		}
	}
	return candidates
}

func (g *smootherGrid) add(value float64) {
	if g.candidates == nil {
		g.candidates = newSmoothers(value)
		return
	}
	candidates := g.candidates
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

func (g *smootherGrid) rescale(factor float64) {
	for i := range g.candidates {
		s := &g.candidates[i]
		s.level *= factor
		s.trend *= factor
		s.squaredError = s.squaredError * factor * factor
	}
}

func (g *smootherGrid) extend(path []float64, _ uint64) {
	best := &g.candidates[0]
	for i := range g.candidates {
		if s := &g.candidates[i]; s.squaredError < best.squaredError {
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
	return &seriesMethod{name: "random_regime", newFit: func() seriesFit {
		w := new(randomWalk)
		w.random = rand.New(&w.source)
		return scaled(w)
	}}
}

type randomWalk struct {
	started bool
	last    float64
	changes moments
	source  rng.Source
	random  *rand.Rand
}

func (w *randomWalk) add(value float64) {
	if w.started {
		w.changes.Add(value - w.last)
	}
	w.started, w.last = true, value
}

func (w *randomWalk) rescale(factor float64) {
	w.changes.Rescale(factor)
	w.last *= factor
}

func (w *randomWalk) extend(path []float64, seed uint64) {
	w.source = rng.NewSource(seed)
	sd := math.Sqrt(w.changes.Squares / max(1, w.changes.N))
	value := w.last
	for i := range path {
		value += sd * w.random.NormFloat64()
		path[i] = value
	}
}
