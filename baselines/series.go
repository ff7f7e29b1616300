package baselines

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
)

// A seriesMethod is a baseline without state, so any number of cases may share it.
type seriesMethod struct {
	lifecycle.BuiltIn
	name string
	// extend fills path with the steps that follow the learner's history.
	extend func(l *seriesLearner, path []float64, seed uint64)
	// season is the number of values that a seasonal method repeats, and so needs.
	season       int
	hasQuantiles bool
	// err is why the method's settings are unusable.
	err error
}

func (m *seriesMethod) Name() string                     { return m.name }
func (m *seriesMethod) Concurrent() bool                 { return true }
func (m *seriesMethod) Fresh() forecast.SeriesForecaster { return &seriesLearner{method: m} }

func (m *seriesMethod) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	learner := &seriesLearner{method: m}
	if err := learner.Observe(ctx, query.History); err != nil {
		return nil, err
	}
	return learner.Predict(ctx, query)
}

// A seriesLearner follows one series, so that a new origin costs one update and not a refit.
type seriesLearner struct {
	lifecycle.ValuesOnly
	method *seriesMethod
	// history begins with a value, and has NaN for a gap. last is the index of its latest value.
	history []float64
	last    int
	// largest is the greatest size among the values.
	largest float64
	// fit has taken in the first fitted steps of the history, times scale.
	fit    fit
	fitted int
	scale  float64
}

func (l *seriesLearner) Name() string { return l.method.name }

func (l *seriesLearner) Observe(_ context.Context, evidence forecast.Series) error {
	for _, value := range evidence.Values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return invalid.Errorf("the history's value at index %d is %v: it must be finite", len(l.history), value)
		}
		l.history, l.last, l.largest = append(l.history, value), len(l.history), max(l.largest, math.Abs(value))
	}
	return l.method.err
}

// SkipGap keeps a season or a trend in step.
func (l *seriesLearner) SkipGap() {
	if len(l.history) > 0 {
		l.history = append(l.history, math.NaN())
	}
}

func (l *seriesLearner) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if l.method.err != nil {
		return nil, l.method.err
	}
	if need := max(1, l.method.season); len(l.history) < need {
		return nil, invalid.Errorf("the history has %d values: %s needs at least %d", len(l.history), l.method.name, need)
	}
	path := make([]float64, len(query.Targets))
	l.method.extend(l, path, query.Seed)
	if l.method.hasQuantiles && len(query.Levels) > 0 {
		return l.quantiles(path, query.Levels)
	}
	return path, nil
}

func clampFinite(value float64) float64 { return max(-math.MaxFloat64, min(value, math.MaxFloat64)) }

func flatPath(path []float64, level float64) {
	for i := range path {
		path[i] = level
	}
}

// Naive returns B1, "naive", which repeats the last value.
func Naive() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "naive", extend: func(l *seriesLearner, path []float64, _ uint64) { flatPath(path, l.history[l.last]) }}
}

// MovingAverage repeats the mean of the last window values, or of all if there
// are fewer. With a window of 4 it is B2, "moving_average"; any other window is
// part of the name, as in "moving_average_12".
func MovingAverage(window int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	m := &seriesMethod{name: "moving_average"}
	m.extend = func(l *seriesLearner, path []float64, _ uint64) { flatPath(path, l.recentMean(window)) }
	if window != 4 {
		m.name += "_" + strconv.Itoa(window)
	}
	if window < 1 {
		m.err = invalid.Errorf("the moving average's window is %d: it must be at least 1", window)
	}
	return m
}

// recentMean sums afresh, as a running sum would keep the rounding of values long gone.
func (l *seriesLearner) recentMean(window int) float64 {
	const shrink = 0x1p-64
	var sum, shrunk, n float64
	for _, value := range slices.Backward(l.history[:l.last+1]) {
		if n == float64(window) {
			break
		}
		if !math.IsNaN(value) {
			sum, shrunk, n = sum+value, shrunk+value*shrink, n+1
		}
	}
	if math.IsInf(sum, 0) {
		return clampFinite(shrunk / n / shrink)
	}
	return sum / n
}

// SeasonalNaive repeats the last period values, and needs that many. The
// period, in steps, is part of its name, as in "seasonal_naive_7".
func SeasonalNaive(period int) forecast.Baseline[forecast.SeriesQuery, []float64] {
	return seasonalNaive("seasonal_naive_"+strconv.Itoa(period), period, false)
}

func seasonalNaive(name string, period int, hasQuantiles bool) *seriesMethod {
	m := &seriesMethod{name: name, extend: (*seriesLearner).repeatSeason, season: period, hasQuantiles: hasQuantiles}
	if period < 1 {
		m.err = invalid.Errorf("the seasonal period is %d: it must be at least 1", period)
	}
	return m
}

// sameSeason returns the index of the latest value that lies whole seasons before a step of the path.
// If there is none, it is that of the gap in the first season.
func (l *seriesLearner) sameSeason(step int) int {
	season := l.method.season
	i := len(l.history) - season + step%season
	for i >= season && math.IsNaN(l.history[i]) {
		i -= season
	}
	return i
}

// repeatSeason gives a gap in the first season the value before it.
func (l *seriesLearner) repeatSeason(path []float64, _ uint64) {
	for step := range path {
		i := l.sameSeason(step)
		for math.IsNaN(l.history[i]) {
			i--
		}
		path[step] = l.history[i]
	}
}

// Drift returns "drift", which extends the line through the first and the last
// value, by the steps that passed, gaps included. From a single value it is flat.
func Drift() forecast.Baseline[forecast.SeriesQuery, []float64] {
	return &seriesMethod{name: "drift", extend: func(l *seriesLearner, path []float64, _ uint64) {
		first, last, steps := l.history[0], l.history[l.last], float64(max(1, l.last))
		slope := (last - first) / steps
		if math.IsInf(slope, 0) {
			slope = last/steps - first/steps
		}
		for i := range path {
			path[i] = last + float64(len(l.history)-l.last+i)*slope
		}
	}}
}
