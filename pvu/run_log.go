package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// draftEntry says what the run will score. A rehearsal is logged too, or a
// later split could test on what was tuned on. Its entry leaves the model out,
// so that any number of rehearsals of the same points make one line.
func (r *runner) draftEntry() (err error) {
	r.entry = runlog.Entry{Kind: string(r.kind)}
	for _, c := range r.plan.cases {
		if !c.skipped() && (isReal(c.Case) || r.kind == RunRegistered) {
			r.entry.Parts = append(r.entry.Parts, c.logged().Part())
		}
	}
	if len(r.entry.Parts) > 0 {
		r.outcome.Log = r.log.Path
		if limit := DefaultConfig().TrainRatio; r.kind == RunRehearsal && r.plan.cfg.TrainRatio > limit {
			r.notice("rehearsal_past_default_split", fmt.Sprintf("with train_ratio above %v this rehearsal scored points that every level needs as test points, so these cases can no longer earn one", limit))
		}
	}
	if r.kind == RunRegistered {
		r.entry.Registration, r.manifest.Scored = r.registration.ID, r.entry.Parts
	}
	if r.kind != RunRehearsal {
		r.entry.Model, r.entry.ModelDigest = r.manifest.Model.Name, r.manifest.Model.digest()
		r.entry.SettingsDigest, err = settingsDigest(r.plan.cfg)
	}
	return err
}

func (r *runner) gatherLooks(ctx context.Context) error {
	if r.archived != nil {
		return nil
	}
	return r.judge.adoptNearbyLooks(ctx, r.log, cmp.Or(r.opts.Dir, "."))
}

// forecast runs the model. A walk forward shows it test values, so that is
// logged as soon as it is about to happen, whether or not the model survives.
func (r *runner) forecast(ctx context.Context) (*predictions, error) {
	model, horizon := r.model, r.plan.cfg.WalkForward
	_, learns := model.(forecast.Learner[forecast.Series])
	_, renews := model.(seriesRenewer)
	open := sync.OnceValue(func() error { return r.logAttempt(ctx) })
	switch model.(type) {
	case *tableModel: // it is shown nothing
	case *llmModel:
		if horizon > 0 {
			if err := open(); err != nil {
				return nil, err
			}
		}
	default:
		// A learner that cannot be renewed is refused, which a wrapper would hide.
		if horizon > 0 && (renews || !learns) {
			model = watchedModel{model, horizon, open}
		}
	}
	return r.plan.forecast(ctx, model)
}

func (r *runner) logAttempt(ctx context.Context) error {
	attempt := r.entry
	if r.kind != RunRegistered {
		return r.logUnregistered(ctx, &attempt)
	}
	err := r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if slices.ContainsFunc(known, r.judge.isResult) {
			return nil, nil // all is open already, and a reproduction should leave the log as it is
		}
		return []*runlog.Entry{&attempt}, nil
	})
	r.entry.Attempt = attempt.ID
	return err
}

func (r *runner) logUnregistered(ctx context.Context, entry *runlog.Entry) error {
	if len(entry.Parts) == 0 {
		return nil
	}
	return r.log.Note(ctx, entry)
}

// logResult logs the finished forecasts. It judges a registered run under the
// same lock, so that of two runs at once only one can be the first.
func (r *runner) logResult(ctx context.Context, forecasts *predictions) error {
	entry := r.entry
	if r.kind != RunRehearsal {
		entry.Forecasts = forecasts.sketch()
	}
	if r.kind != RunRegistered {
		return r.logUnregistered(ctx, &entry)
	}
	if r.archived != nil && !entry.Forecasts.Same(r.archived.forecasts.sketch()) {
		return invalid.Errorf("the model gave other forecasts than those archived in %s, so this is no reproduction. They were not scored, and a registered archive is never replaced: to score them as a repeated run, which earns no level, choose another output folder", r.opts.Out)
	}
	return r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		// The run's own attempt is about to be finished.
		known = slices.DeleteFunc(known, func(e *runlog.Entry) bool { return e.ID == entry.Attempt })
		r.verdict = r.judge.judge(known, entry.Forecasts)
		r.outcome.Reproduction = r.verdict.original != nil || r.archived != nil
		// Whatever the verdict rests on goes into the log, so that a clone reaches the same.
		keep := slices.DeleteFunc(known, func(e *runlog.Entry) bool {
			return !r.judge.owns(e) && !slices.Contains(r.verdict.evidence, e) && !slices.Contains(r.registration.file.Log.Entries, e.ID)
		})
		if r.verdict.original == nil {
			keep = append(keep, &entry)
		}
		return keep, nil
	})
}

// scoredSeries are the cases that are scored, as the run log sees them.
func (p *plan) scoredSeries() []runlog.Series {
	var series []runlog.Series
	for _, c := range p.cases {
		if !c.skipped() {
			series = append(series, c.logged())
		}
	}
	return series
}

func (c *splitCase) logged() runlog.Series {
	return runlog.Series{ID: c.ID, Cluster: c.ClusterID, Dates: c.Dates, Values: c.Values, From: c.nTrain}
}

func (r *runner) findLog(ctx context.Context) error {
	repo, err := gitrepo.Find(ctx, cmp.Or(r.opts.Dir, "."))
	harmless := !slices.ContainsFunc(r.plan.cases, func(c splitCase) bool { return isReal(c.Case) })
	if err != nil && !errors.Is(err, gitrepo.ErrNotFound) && !harmless {
		return err
	}
	out, err := gitrepo.Resolve(r.opts.Out)
	path := filepath.Join(filepath.Dir(out), runlog.FileName)
	if repo != nil {
		path = repo.Abs(runlog.FileName)
	}
	r.log = runlog.Log{Path: cmp.Or(r.opts.Log, path), Repo: repo}
	return err
}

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
