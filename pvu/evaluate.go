package pvu

import (
	"context"

	"github.com/holdout/holdout/forecast"
)

// Evaluate splits each case, has the model and the baselines forecast its test
// part, and tests the model against each baseline. It reads and writes no file.
//
// Its verdict is the level by the numbers. A level that can be claimed takes a
// registered [Run]. Set cfg.Rehearsal while a model is being developed, since a
// test part is of use only once.
//
// A case that is invalid, or that the model fails on, fails the evaluation
// with every such case named: leaving it out would be selection (§3.3).
func Evaluate(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, cfg Config) (*Result, error) {
	p, err := newPlan(cases, cfg)
	if err != nil {
		return nil, err
	}
	forecasts, err := p.forecast(ctx, model)
	if err != nil {
		return nil, err
	}
	return p.score(ctx, forecasts)
}
