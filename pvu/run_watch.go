package pvu

import (
	"context"
	"io"

	"github.com/holdout/holdout/forecast"
)

type seriesRenewer = forecast.Renewer[forecast.SeriesQuery, []float64]

// A watchedModel calls open before a walk forward hands its model a test value.
// A model that fails at its first origin has then cost nothing.
type watchedModel struct {
	forecast.SeriesForecaster
	horizon int
	open    func() error
}

func (w watchedModel) Identity() Identity { return identify(w.SeriesForecaster) }

func (w watchedModel) Concurrent() bool {
	m, ok := w.SeriesForecaster.(forecast.Concurrent)
	return ok && m.Concurrent()
}

func (w watchedModel) Fresh() forecast.SeriesForecaster {
	walk := &watchedWalk{SeriesForecaster: w.SeriesForecaster, blindOrigins: w.horizon, open: w.open}
	if renewer, ok := w.SeriesForecaster.(seriesRenewer); ok {
		if walk.SeriesForecaster = renewer.Fresh(); walk.SeriesForecaster == nil {
			return nil
		}
		walk.closer, _ = walk.SeriesForecaster.(io.Closer)
	}
	if learner, ok := walk.SeriesForecaster.(forecast.Learner[forecast.Series]); ok {
		return watchedLearner{walk, learner}
	}
	return walk
}

// A watchedWalk is the model on one case.
type watchedWalk struct {
	forecast.SeriesForecaster
	// blindOrigins counts down the first h origins, which lie in the training part.
	blindOrigins int
	open         func() error
	closer       io.Closer
}

func (w *watchedWalk) admit() error {
	if w.blindOrigins > 0 {
		return nil
	}
	return w.open()
}

func (w *watchedWalk) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if err := w.admit(); err != nil {
		return nil, err
	}
	w.blindOrigins--
	return w.SeriesForecaster.Predict(ctx, query)
}

func (w *watchedWalk) Close() error {
	if w.closer == nil {
		return nil
	}
	return w.closer.Close()
}

type watchedLearner struct {
	*watchedWalk
	learner forecast.Learner[forecast.Series]
}

func (w watchedLearner) Observe(ctx context.Context, evidence forecast.Series) error {
	if err := w.admit(); err != nil {
		return err
	}
	return w.learner.Observe(ctx, evidence)
}
