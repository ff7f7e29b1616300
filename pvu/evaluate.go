package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/wording"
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
	p, err := newPlan(ctx, cases, cfg)
	if err != nil {
		return nil, err
	}
	defer p.startCopies()()
	forecasts, err := p.forecast(ctx, model, new(watch))
	if err != nil {
		return nil, err
	}
	return p.score(ctx, forecasts)
}

// consistencyRuns is the number of seeds in the check of §6.
const consistencyRuns = 5

// allBaselines returns B1 to B4, then the extra ones.
func (c Config) allBaselines() []forecast.SeriesForecaster {
	standard := []forecast.SeriesForecaster{baselines.Naive(), baselines.MovingAverage(4), baselines.AR1(), baselines.RandomRegime()}
	return append(standard, c.ExtraBaselines...)
}

func namesOf(models []forecast.SeriesForecaster) []string {
	return mapped(models, forecast.SeriesForecaster.Name)
}

// predictions are all the forecasts of a run as they were made, before clipping.
// Scoring needs nothing else, so an archive of them can be scored again.
type predictions struct {
	model Identity
	// baselines name the elements of ofBaselines.
	baselines []string
	// ofModel has an element for each seed, the evaluated one first.
	ofModel, ofBaselines []pathsByCase
	// warnings arose while the forecasts were gathered.
	warnings []forecast.Warning
	// served counts a language model's replies.
	served []Served
}

// pathsByCase have a forecast for each test point of each of plan.cases.
type pathsByCase [][]float64

// A watch follows a forecaster through all its cases. That of a baseline is zero.
type watch struct {
	declared *Identity
	progress forecast.Progress
	// beforeTestValue is called before a walk-forward hands the model a test value, and onUndeclared when the model
	// first calls an adapter that its identity leaves out. Either may be nil, and an error fails the run.
	beforeTestValue func() error
	onUndeclared    func(adapter Identity) error

	mu       sync.Mutex
	checked  map[Identifier]error
	warnings []forecast.Warning
	replies  []loggedReply
}

// forecast gathers the forecasts of the baselines and then those of the model, which
// may cost money. With a single origin, neither is given a test value.
func (p *plan) forecast(ctx context.Context, model forecast.SeriesForecaster, w *watch) (*predictions, error) {
	if err := p.checkModel(model); err != nil {
		return nil, err
	}
	f, err := p.forecastBaselines(ctx)
	if err != nil {
		return nil, err
	}
	f.model = identify(model)
	if table, ok := findLayer[*tableModel](model); ok {
		if p.cfg.ConsistencyCheck {
			return nil, invalid.Errorf("a table of forecasts cannot be run with five seeds: turn consistency_check off")
		}
		p.warnOfUnusedRows(table, &w.warnings)
	}
	w.declared, w.progress, w.checked = &f.model, p.cfg.Progress, map[Identifier]error{}
	if f.ofModel, err = p.forecastAll(ctx, model, p.cfg.seeds(f.model), w); err != nil {
		return nil, err
	}
	f.warnings, f.served = w.warnings, countServed(w.replies)
	return f, checkUncut(w.replies)
}

// seeds returns the seed of each run of the model. The first is the one evaluated.
func (c Config) seeds(model Identity) []uint64 {
	seeds := []uint64{c.Seed}
	if c.ConsistencyCheck || model.LLM || model.Stochastic {
		for k := 1; k < consistencyRuns; k++ {
			seeds = append(seeds, rng.Nth(rng.Derive(c.Seed, "consistency"), k))
		}
	}
	return seeds
}

// forecastBaselines returns predictions that lack only the model's.
func (p *plan) forecastBaselines(ctx context.Context) (*predictions, error) {
	f := new(predictions)
	for _, baseline := range p.cfg.allBaselines() {
		seed := rng.Derive(p.cfg.Seed, "baseline", baseline.Name())
		paths, err := p.forecastAll(ctx, baseline, []uint64{seed}, new(watch))
		if err != nil {
			return nil, err
		}
		f.baselines = append(f.baselines, baseline.Name())
		f.ofBaselines = append(f.ofBaselines, paths...)
	}
	return f, nil
}

// A stoppingError is a failure that is slow or expensive to meet on every case.
// Forecasting stops once it has happened limit times.
type stoppingError struct {
	cause error
	limit int32
}

func (e stoppingError) Error() string { return e.cause.Error() }
func (e stoppingError) Unwrap() error { return e.cause }

// forecastAll returns the forecasts under each seed. It carries on after a
// failure, so that the error can name every failing case.
func (p *plan) forecastAll(ctx context.Context, model forecast.SeriesForecaster, seeds []uint64, w *watch) ([]pathsByCase, error) {
	paths := mapped(seeds, func(uint64) pathsByCase { return make(pathsByCase, len(p.cases)) })
	failures := make([]error, len(p.cases)*len(seeds))
	counter := parallel.NewCounter(w.progress, "forecasting", len(failures))
	var costly atomic.Int32
	stopped := parallel.For(ctx, len(failures), p.workersFor(model), func(_, task int) error {
		defer counter.Add(1)
		i, k := task/len(seeds), task%len(seeds)
		paths[k][i], failures[task] = p.forecastCase(ctx, model, p.cases[i], seeds[k], w)
		if e, ok := errors.AsType[stoppingError](failures[task]); ok && costly.Add(1) >= e.limit {
			return e
		}
		return nil
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return paths, p.failedCases(model.Name(), failures, stopped != nil)
}

// workersFor asks only the outermost layer whether it is concurrent, since a wrapper may have state.
func (p *plan) workersFor(model forecast.SeriesForecaster) int {
	if m, ok := model.(forecast.Concurrent); !ok || !m.Concurrent() {
		return 1
	}
	if m, ok := findLayer[*llmModel](model); ok {
		return m.opts.Concurrency // it waits for a server, not for a core
	}
	return p.cfg.Workers
}

func (p *plan) forecastCase(ctx context.Context, model forecast.SeriesForecaster, c *splitCase, seed uint64, w *watch) (path []float64, err error) {
	// A bare table needs no history, and can name all the dates that it lacks at once.
	if table, ok := model.(*tableModel); ok {
		return table.lookUp(c.ID, c.testDates())
	}
	scope := &caseScope{watch: w, hashSeed: p.hashSeed(), testStart: c.testDates()[0]}
	ctx = context.WithValue(ctx, caseScopeKey{}, scope)
	if h := p.cfg.WalkForward; h > 0 {
		opts := forecast.WalkOptions{Train: c.nTrain, Horizon: h, Seed: seed, BeforeTestValue: w.beforeTestValue}
		path, err = forecast.WalkForward(ctx, c.Case, model, opts)
	} else {
		path, err = forecast.SingleOrigin(ctx, c.Case, model, forecast.OriginOptions{Train: c.nTrain, Seed: seed})
	}
	closeErr := scope.close()
	if err != nil {
		return nil, err
	}
	return path, closeErr
}

// failedCases gives the first few distinct causes in full, and names the other cases.
func (p *plan) failedCases(model string, failures []error, stopped bool) error {
	const inFull = 3
	var causes []error
	var others []string
	perCase := len(failures) / len(p.cases)
	for i := range p.cases {
		failure := cmp.Or(failures[i*perCase : (i+1)*perCase]...)
		if failure == nil {
			continue
		}
		sameCause := func(err error) bool { return causeOf(err) == causeOf(failure) }
		if len(causes) < inFull && !slices.ContainsFunc(causes, sameCause) {
			causes = append(causes, failure)
		} else {
			others = append(others, strconv.Quote(p.cases[i].ID))
		}
	}
	if len(causes) == 0 {
		return nil
	}
	outcome := "a case cannot be left out"
	if stopped {
		outcome = "the run was stopped"
	}
	failed := wording.Count(len(causes)+len(others), "case")
	if len(others) > 0 {
		causes = append(causes, errors.New("it also failed on "+strings.Join(others, ", ")))
	}
	return fmt.Errorf("%q failed on %s, and %s:\n%w", model, failed, outcome, errors.Join(causes...))
}

// causeOf returns a failure's message without the case and origin that it starts with.
func causeOf(failure error) string { return cmp.Or(errors.Unwrap(failure), failure).Error() }

var errNilModel = invalid.Errorf("the model is nil: make one with forecast.SeriesFunc")
