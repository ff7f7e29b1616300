package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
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
}

// WalkOptions configure [WalkForward].
type WalkOptions struct {
	// Train is the number of points before the first one to forecast. It is required.
	Train int
	// Horizon is how many steps ahead each point is forecast; 0 means 1.
	Horizon int
	// Seed is what the seed of each query derives from.
	Seed uint64
	// BeforeTestValue, if not nil, is called just before the model is first
	// handed one of the values to forecast, so that the look can be recorded. An error ends the walk.
	BeforeTestValue func() error
}

// SingleOrigin returns the model's forecast of c.Values[opts.Train:], made at
// once from the points before those.
//
// The model is handed copies that hold nothing that became known after its origin. A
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
	return forecastCase(model, &c, nTrain, opts.Seed, func(w *walker, forecasts []float64) error {
		if horizon < 1 || horizon > nTrain {
			return invalid.Errorf("the horizon is %d: it must be from 1 to the %d training points", horizon, nTrain)
		}
		for i := range forecasts {
			if i == horizon && opts.BeforeTestValue != nil { // the first origin in the test part
				if err := opts.BeforeTestValue(); err != nil {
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

// forecastCase has fill write the forecasts of the points after the first nTrain.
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
	w := newWalker(c, seed)
	forecasts := make([]float64, len(c.Values)-nTrain)
	if err := w.run(model, func() error { return fill(w, forecasts) }); err != nil {
		return nil, err
	}
	return forecasts, nil
}

func checkSplit(s Series, nTrain int) error {
	if nTrain < 1 || nTrain >= len(s.Values) {
		return invalid.Errorf("%d training points of %d: set Train to leave at least one to train on and one to forecast", nTrain, len(s.Values))
	}
	return s.check(false)
}

// A walker queries one forecaster on one case, at ascending origins.
// No copy that it hands over shares memory with the series or with another copy, even when resliced to its capacity.
type walker struct {
	c       *Case
	seed    uint64
	hasGaps bool
	// history is the most points that a model sees, or 0 for all.
	history int
	// advance holds the columns that are known in advance.
	advance []Column
	levels  []float64
	// known is the number of points up to the latest origin.
	known int
	// nodes and edges are the model's copy of the network.
	nodes []string
	edges []Edge

	model      SeriesForecaster
	learner    Learner[Series]
	valuesOnly bool
}

func newWalker(c *Case, seed uint64) *walker {
	return &walker{c: c, seed: rng.Derive(seed, "series forecast", c.ID)}
}

// run calls walk between the model's Fresh and Close, and adds the place to any error.
func (w *walker) run(model SeriesForecaster, walk func() error) error {
	w.known = 0
	name, err := lifecycle.Run(model, func(_ string, instance SeriesForecaster, fresh bool) error {
		w.model, w.valuesOnly = instance, lifecycle.ReadsValuesOnly(instance)
		w.learner, _ = instance.(Learner[Series])
		w.nodes, w.edges = nil, nil
		if !w.valuesOnly {
			w.nodes, w.edges = slices.Clone(w.c.Nodes), slices.Clone(w.c.Edges)
		}
		if w.learner != nil && !fresh {
			return invalid.Errorf("it has Observe but not Fresh, so what it learns would reach other cases: add a method Fresh() forecast.SeriesForecaster")
		}
		return walk()
	})
	if err == nil {
		return nil
	}
	place := fmt.Sprintf("model %q", name)
	if w.c.ID != "" {
		place = fmt.Sprintf("case %q, %s", w.c.ID, place)
	}
	if w.known > 0 {
		place += ", origin " + w.c.point(w.known-1)
	}
	return fmt.Errorf("%s: %w", place, err)
}

// predict asks for the steps that follow the first known points. It returns
// nil if the history is all gaps.
func (w *walker) predict(ctx context.Context, known, steps int) ([]float64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	start := 0
	if w.history > 0 {
		start = max(0, known-w.history)
	}
	if w.hasGaps && w.allGaps(start, known) {
		return nil, nil
	}
	query := SeriesQuery{
		CaseID: w.c.ID, Domain: w.c.Domain, Population: w.c.Population, Platform: w.c.Platform, Nodes: w.nodes, Edges: w.edges,
		Targets: make([]time.Time, steps), Levels: slices.Clone(w.levels), Seed: rng.Nth(w.seed, known),
	}
	if len(w.c.Dates) > 0 {
		copy(query.Targets, w.c.Dates[known:])
	}
	for _, column := range w.advance {
		query.Known = append(query.Known, Column{Name: column.Name, Values: slices.Clone(column.Values[known : known+steps])})
	}
	seen := max(start, w.known)
	w.known = known
	if w.learner == nil {
		query.History = w.points(start, known)
	} else if err := w.teach(ctx, seen, known); err != nil {
		return nil, err
	}
	path, err := w.model.Predict(ctx, query)
	if err != nil {
		return nil, err
	}
	return w.checkPath(path, steps)
}

// teach hands the learner the points from index start up to end.
func (w *walker) teach(ctx context.Context, start, end int) error {
	skipper, ok := w.learner.(lifecycle.GapSkipper)
	if !ok || !w.hasGaps {
		return w.learner.Observe(ctx, w.points(start, end))
	}
	for i := start; i < end; i++ {
		if math.IsNaN(w.c.Values[i]) {
			skipper.SkipGap()
		} else if err := w.learner.Observe(ctx, w.points(i, i+1)); err != nil {
			return err
		}
	}
	return nil
}

// checkPath also repeats a point forecast at every level.
func (w *walker) checkPath(path []float64, steps int) ([]float64, error) {
	width := max(1, len(w.levels))
	switch err := checkFinite("forecast", path); {
	case len(path) == steps*width:
		return path, err
	case width == 1:
		return nil, invalid.Errorf("it returned %d values for %d targets: return one for each", len(path), steps)
	case len(path) != steps:
		return nil, invalid.Errorf("it returned %d values for %d targets and %d levels: "+
			"return each target's quantiles in turn, or one point for each", len(path), steps, width)
	case err != nil:
		return nil, err
	}
	quantiles := make([]float64, steps*width)
	for i := range quantiles {
		quantiles[i] = path[i/width]
	}
	return quantiles, nil
}

// allGaps looks from the end, where a value is soon found.
func (w *walker) allGaps(start, end int) bool {
	for end > start && math.IsNaN(w.c.Values[end-1]) {
		end--
	}
	return end == start
}

// withoutGaps copies the part of a column from index start up to end, where the series has a value.
func withoutGaps[T any](w *walker, column []T, start, end int) []T {
	if !w.hasGaps {
		return slices.Clone(column[start:end])
	}
	kept := make([]T, 0, end-start)
	for i := start; i < end; i++ {
		if !math.IsNaN(w.c.Values[i]) {
			kept = append(kept, column[i])
		}
	}
	return kept
}

// points copies the points from index start up to end, with the interventions
// that became known over them.
func (w *walker) points(start, end int) Series {
	part := Series{Values: withoutGaps(w, w.c.Values, start, end)}
	if w.valuesOnly {
		return part
	}
	for _, column := range w.c.Columns {
		part.Columns = append(part.Columns, Column{Name: column.Name, Values: withoutGaps(w, column.Values, start, end)})
	}
	if len(w.c.Dates) > 0 {
		part.Dates, part.Steps = withoutGaps(w, w.c.Dates, start, end), w.c.Steps
		part.Interventions = w.interventions(start, end)
	}
	return part
}

// interventions copies those known by the last of the points from index start up to end, unless they belong to earlier points.
// A learner is told of each once.
func (w *walker) interventions(start, end int) (known []Intervention) {
	dates := w.c.Dates
	for _, event := range w.c.Interventions {
		toldBefore := start > 0 && event.KnownBy(dates[start-1])
		belongsEarlier := toldBefore && (w.learner != nil || !event.Date.After(dates[start-1]))
		if end > 0 && event.KnownBy(dates[end-1]) && !belongsEarlier {
			known = append(known, event)
		}
	}
	return known
}
