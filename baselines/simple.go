package baselines

import (
	"strconv"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// Naive returns B1, "naive", which repeats the last value.
func Naive() forecast.SeriesForecaster {
	return &seriesMethod{name: "naive", newFit: func() seriesFit { return new(lastValue) }}
}

type lastValue struct{ value float64 }

func (l *lastValue) add(value float64)               { l.value = value }
func (l *lastValue) extend(path []float64, _ uint64) { flatPath(path, l.value) }

// MovingAverage repeats the mean of the last window values, or of all if there
// are fewer. With a window of 4 it is B2, "moving_average"; any other window is
// part of the name, as in "moving_average_12".
func MovingAverage(window int) forecast.SeriesForecaster {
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
	flatPath(path, sum/float64(len(w.values)))
}

// SeasonalNaive repeats the last period values, and needs that many. The
// period, in steps, is part of its name, as in "seasonal_naive_7".
func SeasonalNaive(period int) forecast.SeriesForecaster {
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
	if r.oldest++; r.oldest == r.size {
		r.oldest = 0
	}
}

// Drift returns "drift", which extends the line through the first and the last
// value. From a single value it is flat.
func Drift() forecast.SeriesForecaster {
	return &seriesMethod{name: "drift", newFit: func() seriesFit { return new(chord) }}
}

type chord struct{ first, last, n float64 }

func (c *chord) add(value float64) {
	if c.n == 0 {
		c.first = value
	}
	c.last = value
	c.n++
}

func (c *chord) extend(path []float64, _ uint64) {
	slope := (c.last - c.first) / max(1, c.n-1)
	for i := range path {
		path[i] = c.last + float64(i+1)*slope
	}
}

// HistoricalMean returns "historical_mean", which repeats the mean of all values so far.
func HistoricalMean() forecast.SeriesForecaster {
	return &seriesMethod{name: "historical_mean", newFit: func() seriesFit { return new(overallMean) }}
}

type overallMean struct{ runningMoments }

func (m *overallMean) extend(path []float64, _ uint64) { flatPath(path, m.mean) }

// runningMoments is Welford's update, which stays accurate far from zero.
type runningMoments struct {
	n, mean float64
	// squares is the sum of squared deviations from the mean.
	squares float64
}

func (m *runningMoments) add(value float64) {
	m.n++
	deviation := value - m.mean
	m.mean += deviation / m.n
	m.squares += deviation * (value - m.mean)
}
