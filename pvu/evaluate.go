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
	p, err := newPlan(cases, cfg)
	if err != nil {
		return nil, err
	}
	forecasts, err := p.forecast(ctx, model, runHooks{})
	if err != nil {
		return nil, err
	}
	return p.score(ctx, forecasts)
}

const (
	// standardBaselines counts B1 to B4.
	standardBaselines   = 4
	movingAverageWindow = 4
	// consistencyRuns is the number of seeds in the check of §6.
	consistencyRuns = 5
)

// predictions are all the forecasts of a run as they were made, before clipping.
// Scoring needs nothing else, so an archive of them can be scored again.
type predictions struct {
	model Identity
	// baselines are B1 to B4, then the extra ones.
	baselines []string
	// cases has an element for each of plan.cases; that of a skipped case is empty.
	cases []casePredictions
	// warnings arose while the forecasts were gathered.
	warnings warningList
	// served counts a language model's replies.
	served []Served
}

// casePredictions each have one value for each test point.
type casePredictions struct {
	model []float64
	// repeats are the model's under the four further seeds of a consistency check.
	repeats [][]float64
	// baselines are in the order of predictions.baselines.
	baselines [][]float64
}

// runHooks let [Run] act while the model forecasts. Either may be nil, and an error fails the run.
type runHooks struct {
	// beforeTestValue is called before a walk-forward hands the model a test value.
	beforeTestValue func() error
	// onUndeclared is called when the model first calls an adapter that its identity leaves out.
	onUndeclared func(adapter Identity) error
}

// A forecastJob is one forecaster to run on every case, once for each seed.
type forecastJob struct {
	model forecast.SeriesForecaster
	seeds []uint64
	// These are nil for a baseline.
	progress        forecast.Progress
	beforeTestValue func() error
	checkCall       func(adapter Identifier) error
	replies         *replyLog
}

// forecast gathers the forecasts of the baselines and then those of the model, which
// may cost money. With a single origin, no test value is read.
func (p *plan) forecast(ctx context.Context, model forecast.SeriesForecaster, hooks runHooks) (*predictions, error) {
	if model == nil {
		return nil, errNilModel()
	}
	if err := p.checkPrompt(model); err != nil {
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
		p.warnOfUnusedRows(table, &f.warnings)
	}
	seeds := p.cfg.seeds(f.model)
	replies := new(replyLog)
	runs, err := p.forecastAll(ctx, forecastJob{model, seeds, p.cfg.Progress, hooks.beforeTestValue, f.callChecker(hooks), replies})
	if err != nil {
		return nil, err
	}
	if err := replies.checkUncut(); err != nil {
		return nil, err
	}
	f.served = replies.served()
	for _, i := range p.scored() {
		ofCase := runs[i*len(seeds) : (i+1)*len(seeds)]
		f.cases[i].model, f.cases[i].repeats = ofCase[0], ofCase[1:]
	}
	return f, nil
}

// callChecker returns a function that warns, once for each adapter, if the
// model calls one that its identity leaves out.
func (f *predictions) callChecker(hooks runHooks) func(Identifier) error {
	var mu sync.Mutex
	checked := map[Identifier]error{}
	return func(adapter Identifier) error {
		mu.Lock()
		defer mu.Unlock()
		if _, done := checked[adapter]; !done {
			checked[adapter] = nil
			if inner := adapter.Identity(); !f.model.includes(inner) {
				f.warnings.add(warnUndeclaredModel, "the model calls %s, %q, that its identity leaves out, so it is reported as Go code alone: %s",
					inner.Kind.inWords(), inner.Name, addUnwrap)
				if hooks.onUndeclared != nil {
					checked[adapter] = hooks.onUndeclared(inner)
				}
			}
		}
		return checked[adapter]
	}
}

const addUnwrap = "give the model a method Unwrap() forecast.SeriesForecaster that returns it"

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
	all := append([]forecast.Baseline[forecast.SeriesQuery, []float64]{
		baselines.Naive(), baselines.MovingAverage(movingAverageWindow), baselines.AR1(), baselines.RandomRegime(),
	}, p.cfg.ExtraBaselines...)
	f := &predictions{cases: make([]casePredictions, len(p.cases))}
	scored := p.scored()
	for _, baseline := range all {
		f.baselines = append(f.baselines, baseline.Name())
		runs, err := p.forecastAll(ctx, forecastJob{model: baseline, seeds: []uint64{rng.Derive(p.cfg.Seed, "baseline", baseline.Name())}})
		if err != nil {
			return nil, err
		}
		for _, i := range scored {
			f.cases[i].baselines = append(f.cases[i].baselines, runs[i])
		}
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

// forecastAll returns the forecasts of case i under seed k at i×len(seeds) + k.
// It carries on after a failure, so that the error can name every failing case.
func (p *plan) forecastAll(ctx context.Context, job forecastJob) ([][]float64, error) {
	model, seeds := job.model, job.seeds
	tasks := len(p.cases) * len(seeds)
	runs, failures := make([][]float64, tasks), make([]error, tasks)
	counter := parallel.NewCounter(job.progress, "forecasting", tasks)
	var costly atomic.Int32
	stopped := parallel.For(ctx, tasks, p.workersFor(model), func(_, task int) error {
		defer counter.Add(1)
		runs[task], failures[task] = p.forecastCase(ctx, job, &p.cases[task/len(seeds)], seeds[task%len(seeds)])
		if e, ok := errors.AsType[stoppingError](failures[task]); ok && costly.Add(1) >= e.limit {
			return e
		}
		return nil
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return runs, p.failedCases(model.Name(), failures, stopped != nil)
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

func (p *plan) forecastCase(ctx context.Context, job forecastJob, c *splitCase, seed uint64) (values []float64, err error) {
	if c.skipped() {
		return nil, nil
	}
	// A bare table needs no history, and can name all the dates that it lacks at once.
	if table, ok := job.model.(*tableModel); ok {
		return table.lookUp(c.ID, c.Dates[c.nTrain:])
	}
	scope := &caseScope{hashSeed: p.hashSeed(), testStart: c.Dates[c.nTrain], checkCall: job.checkCall, replies: job.replies}
	ctx = context.WithValue(ctx, caseScopeKey{}, scope)
	if h := p.cfg.WalkForward; h > 0 {
		opts := forecast.WalkOptions{Train: c.nTrain, Horizon: h, Seed: seed, BeforeTestValue: job.beforeTestValue}
		values, err = forecast.WalkForward(ctx, c.Case, job.model, opts)
	} else {
		values, err = forecast.SingleOrigin(ctx, c.Case, job.model, forecast.OriginOptions{Train: c.nTrain, Seed: seed})
	}
	closeErr := scope.close()
	if err != nil {
		return nil, err
	}
	return values, closeErr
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

func errNilModel() error {
	return invalid.Errorf("the model is nil: make one with forecast.SeriesFunc")
}
