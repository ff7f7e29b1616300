package baselines

import (
	"context"
	"math"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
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

func (l *seriesLearner) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if need := max(1, l.method.minHistory); l.seen < need {
		return nil, invalid.Errorf("the history has %d values: %s needs at least %d", l.seen, l.method.name, need)
	}
	path := make([]float64, len(query.Targets))
	l.fit.extend(path, query.Seed)
	return path, nil
}

func flatPath(path []float64, level float64) {
	for i := range path {
		path[i] = level
	}
}
