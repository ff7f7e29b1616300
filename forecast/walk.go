package forecast

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/rng"
)

// OriginOptions configure [SingleOrigin].
type OriginOptions struct {
	// Train is the number of points before the first one to forecast. It is required.
	Train int
	// Seed is what the seed of the query derives from.
	Seed uint64

	_ [0]func()
}

// WalkOptions configure [WalkForward].
type WalkOptions struct {
	// Train is the number of points before the first one to forecast. It is required.
	Train int
	// Horizon is how many steps ahead each point is forecast; 0 means 1.
	Horizon int
	// Seed is what the seed of each query derives from.
	Seed uint64

	_ [0]func()
}

// SingleOrigin returns the model's forecast of c.Values[opts.Train:], made at
// once from the points before those.
//
// The model is handed copies that hold nothing dated after its origin. A
// [Renewer] is renewed for the call. A panic in the model, a wrong number of
// values or a value that is not finite is an error. The series may have any
// scale, and forecasts are not clipped.
//
// Only c.Values is required. Without dates, a query's history has none either,
// and its targets are zero times.
func SingleOrigin(ctx context.Context, c Case, model SeriesForecaster, opts OriginOptions) ([]float64, error) {
	return forecastCase(model, &c, opts.Train, opts.Seed, func(w *walker, forecasts []float64) error {
		path, err := w.predict(ctx, opts.Train, len(forecasts))
		copy(forecasts, path)
		return err
	})
}

// WalkForward returns a forecast of each of c.Values[opts.Train:]. With
// horizon h, point i is forecast from the points up to i−h: at each origin the
// model is asked for h steps, and the last is kept. As with [SingleOrigin],
// the future is out of the model's reach, and only c.Values is required.
//
// A [Learner] is handed each point once, so its cost can be linear in the
// length of the series. Any other model gets a new copy of its whole history
// at each origin.
func WalkForward(ctx context.Context, c Case, model SeriesForecaster, opts WalkOptions) ([]float64, error) {
	nTrain, horizon := opts.Train, cmp.Or(opts.Horizon, 1)
	ctx, beforeTestValue := lifecycle.TakeTestHook(ctx)
	return forecastCase(model, &c, nTrain, opts.Seed, func(w *walker, forecasts []float64) error {
		if horizon < 1 || horizon > nTrain {
			return invalid.Errorf("the horizon is %d: it must be from 1 to the %d training points", horizon, nTrain)
		}
		for i := range forecasts {
			if i == horizon && beforeTestValue != nil { // the first origin in the test part
				if err := beforeTestValue(); err != nil {
					return err
				}
			}
			path, err := w.predict(ctx, nTrain+i-horizon+1, horizon)
			if err != nil {
				return err
			}
			forecasts[i] = path[horizon-1]
		}
		return nil
	})
}

// forecastCase calls fill between the model's Fresh and Close, and adds the place to any error.
func forecastCase(model SeriesForecaster, c *Case, nTrain int, seed uint64, fill func(*walker, []float64) error) ([]float64, error) {
	if model == nil {
		return nil, invalid.Errorf("the model is nil: make one with SeriesFunc")
	}
	if err := checkSplit(c.Series, nTrain); err != nil {
		if c.ID != "" {
			err = fmt.Errorf("case %q: %w", c.ID, err)
		}
		return nil, err
	}
	w := walker{c: c, seed: rng.Derive(seed, "series forecast", c.ID), copier: seriesCopier{source: c.Series}}
	forecasts := make([]float64, len(c.Values)-nTrain)
	name, err := lifecycle.Run(model, func(_ string, instance SeriesForecaster, fresh bool) error {
		w.model, w.copier.valuesOnly = instance, lifecycle.ReadsValuesOnly(instance)
		w.learner, _ = instance.(Learner[Series])
		if w.learner != nil && !fresh {
			return invalid.Errorf("it has Observe but not Fresh, so what it learns would reach other cases: add a method Fresh() forecast.SeriesForecaster")
		}
		return fill(&w, forecasts)
	})
	if err == nil {
		return forecasts, nil
	}
	place := fmt.Sprintf("model %q", name)
	if c.ID != "" {
		place = fmt.Sprintf("case %q, %s", c.ID, place)
	}
	if w.known > 0 {
		place += ", origin " + c.point(w.known-1)
	}
	return nil, fmt.Errorf("%s: %w", place, err)
}

func checkSplit(s Series, nTrain int) error {
	if nTrain < 1 || nTrain >= len(s.Values) {
		return invalid.Errorf("%d training points of %d: set Train to leave at least one to train on and one to forecast", nTrain, len(s.Values))
	}
	if len(s.Dates) == 0 && len(s.Interventions) == 0 {
		return s.checkValues()
	}
	return s.Validate()
}

// A walker queries one forecaster on one case, at ascending origins.
type walker struct {
	c      *Case
	seed   uint64
	copier seriesCopier
	// known is the number of points up to the latest origin.
	known int

	model   SeriesForecaster
	learner Learner[Series]
}

// predict asks for the steps that follow the first known points.
func (w *walker) predict(ctx context.Context, known, steps int) ([]float64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	query := SeriesQuery{CaseID: w.c.ID, Domain: w.c.Domain, Targets: w.copier.targets(known, steps), Seed: rng.Nth(w.seed, known)}
	seen := w.known
	w.known = known
	if w.learner != nil {
		if err := w.learner.Observe(ctx, w.copier.points(seen, known)); err != nil {
			return nil, err
		}
	} else {
		query.History = w.copier.points(0, known)
	}
	path, err := w.model.Predict(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(path) != steps {
		return nil, invalid.Errorf("it returned %d values for %d targets: return one for each", len(path), steps)
	}
	return path, checkFinite("forecast", path)
}

// A seriesCopier copies parts of a series for a forecaster. No copy shares memory
// with the series or with another copy, even when resliced to its capacity.
type seriesCopier struct {
	source     Series
	valuesOnly bool
}

func (c *seriesCopier) targets(known, steps int) []time.Time {
	if len(c.source.Dates) == 0 {
		return make([]time.Time, steps)
	}
	return slices.Clone(c.source.Dates[known : known+steps])
}

// points copies the points from index start up to end, with the interventions
// that became known over them.
func (c *seriesCopier) points(start, end int) Series {
	part := Series{Values: slices.Clone(c.source.Values[start:end])}
	if c.valuesOnly {
		return part
	}
	if len(c.source.Columns) > 0 {
		part.Columns = make([]Column, len(c.source.Columns))
		for i, column := range c.source.Columns {
			part.Columns[i] = Column{column.Name, slices.Clone(column.Values[start:end])}
		}
	}
	if len(c.source.Dates) > 0 {
		part.Dates = slices.Clone(c.source.Dates[start:end])
		part.Interventions = append(part.Interventions, c.source.Interventions[c.interventionsBy(start):c.interventionsBy(end)]...)
	}
	return part
}

// interventionsBy counts the interventions dated up to the last of the first known points.
func (c *seriesCopier) interventionsBy(known int) int {
	if known == 0 {
		return 0
	}
	all, origin := c.source.Interventions, c.source.Dates[known-1]
	return sort.Search(len(all), func(i int) bool { return all[i].Date.After(origin) })
}
