package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// RunOptions are the options of [Run]. With none but Out, real cases are rehearsed.
type RunOptions struct {
	// Out is the folder of the archive. The default is [Config.OutputDir].
	Out string
	// Registration is the path of a committed registration. With it the test
	// parts are opened, and the run can earn a level.
	Registration string
	// OpenTest opens the test parts without a registration. That cannot be
	// undone: no later run on them can earn a level.
	OpenTest bool

	// Dir is a folder of the study, and decides which git work tree holds the
	// run log. The default is the current folder. A registered run uses the
	// work tree of its registration, and takes over earlier looks from this one.
	Dir string
	// Log is the run log. The default is pvu-runs.jsonl at the top of the work
	// tree or, outside git, beside Out. A registered run uses the registered one.
	Log string

	// Deviations are your own words on where the run departed from its plan.
	// They are reported, and neither cost nor save a level.
	Deviations []string
	// Replication is the archive of someone else's run, which Gold needs. Given
	// ReplicationCases, its figures are recomputed as well.
	Replication      string
	ReplicationCases []forecast.Case
	// InputWarnings, such as those of casefmt.ReadCases, join the result's.
	InputWarnings []forecast.Warning
}

// ReplyDir returns the usual [LLMOptions.ReplyDir] of a run with these options:
// the path of its Registration, or else of Out, with ".replies" added. So the
// replies outlive a killed run, and a registration is answered once wherever it
// is archived. If Out holds a registered archive, it is that archive's replies.
func (opts RunOptions) ReplyDir() string {
	if m, err := readManifest(opts.Out); err == nil && m.RunKind == RunRegistered {
		return filepath.Join(opts.Out, repliesName)
	}
	return filepath.Clean(cmp.Or(opts.Registration, opts.Out)) + ".replies"
}

// A RunResult is the result of a run, and what became of it.
type RunResult struct {
	*Result
	// Archive is the folder that holds the run.
	Archive string `json:"archive"`
	// Log is the run log. It is empty when no real case was scored.
	Log string `json:"log"`
	// Reproduction is true when the registration had given these forecasts before.
	Reproduction bool `json:"reproduction"`
	// Checked is true when Archive held the run already, and was verified and left as it was.
	Checked bool `json:"checked"`
	// Notices are about this machine's files, so they are not archived.
	Notices []forecast.Warning `json:"notices"`
}

// Run is [Evaluate] with a record: it logs what it scores, decides what may be
// claimed, and writes an archive that [Verify] can check.
//
// Opening a test part cannot be undone, so real cases are only rehearsed unless
// opts has a Registration or OpenTest, or the model is a [Table]. A run that
// differs from its registration is refused before any forecast, with [ErrRefused].
// One that breaks a rule of §3 is no error: it has [Claim.Leaks] and no level.
func Run(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RunOptions) (*RunResult, error) {
	r, err := newRunner(ctx, cases, model, cfg, opts)
	if err != nil {
		return nil, err
	}
	defer r.plan.startCopies()()
	// These make every check that needs no forecast.
	steps := []func(context.Context) error{r.findLog, r.describe, r.checkOutput, r.recordEnvironment}
	// A walk-forward is logged before the model is handed a test value, so that the entry stays even if the model then fails.
	w := &watch{beforeTestValue: sync.OnceValue(func() error { return r.logAttempt(ctx) })}
	if r.registration != nil {
		steps = []func(context.Context) error{
			refusing(r.findRegisteredLog), r.describe, refusing(r.checkRegistration),
			r.checkOutput, r.checkReplication, r.importNearbyEntries, r.recordEnvironment,
		}
		w.onUndeclared = r.refuseUndeclared
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.prepareEntry()
	forecasts, err := r.plan.forecast(ctx, model, w)
	if err != nil {
		return nil, err
	}
	// From here on a figure could be seen, so the log must have the run first.
	if err := r.logResult(ctx, forecasts); err != nil {
		return nil, err
	}
	result, err := r.plan.sharingAlpha(len(r.entry.Family)).score(ctx, forecasts)
	if err != nil {
		return nil, err
	}
	r.finish(result)
	if r.archived == nil {
		if err := r.writeArchive(ctx, result, forecasts); err != nil {
			return nil, fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
		}
	}
	return &r.outcome, nil
}

// A runner holds one run, from the checks before it to its archive.
type runner struct {
	opts  RunOptions
	cases []forecast.Case
	plan  *plan
	model forecast.SeriesForecaster
	// manifest, claim and outcome are filled in as the run goes.
	manifest manifest
	claim    Claim
	outcome  RunResult
	log      runlog.Log
	// entry is the run's log entry without its forecasts.
	entry runlog.Entry
	// uncommitted are the work tree's new and changed files, if the model has any code.
	uncommitted []string

	// These are set in a registered run only.
	registration *Registration
	checker      *leakChecker
	// archived is the same registration's archive, when Out holds one already.
	archived *verifier
}

func newRunner(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RunOptions) (*runner, error) {
	opts.Out = cmp.Or(opts.Out, cfg.OutputDir)
	kind, err := runKind(cases, model, cfg, opts)
	if err != nil {
		return nil, err
	}
	cfg.Rehearsal = kind == RunRehearsal
	r := &runner{opts: opts, cases: cases, model: model, manifest: manifest{RunKind: kind}, outcome: RunResult{Archive: opts.Out}}
	if kind == RunRegistered {
		if r.registration, err = ReadRegistration(opts.Registration); err != nil {
			return nil, err
		}
		r.claim.RegistrationID, r.claim.RegisteredBy = r.registration.ID, r.registration.By
		cfg.IndependenceStatement = cmp.Or(cfg.IndependenceStatement, r.registration.Config.IndependenceStatement)
		if !r.registration.pinsWholeCases() {
			cases = mapped(cases, withoutVersion3Parts)
		}
	}
	r.plan, err = newPlan(ctx, cases, cfg)
	return r, err
}

func runKind(cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RunOptions) (RunKind, error) {
	registered := opts.Registration != ""
	switch {
	case model == nil:
		return "", errNilModel
	case opts.Out == "":
		return "", invalid.Errorf("there is no folder for the archive: set RunOptions.Out")
	case registered && opts.OpenTest:
		return "", invalid.Errorf("a run is either registered or exploratory: set Registration or OpenTest, not both")
	case cfg.Rehearsal && (registered || opts.OpenTest):
		return "", invalid.Errorf("a rehearsal opens no test part: set rehearsal to false in the configuration")
	case opts.Replication != "" && !registered:
		return "", invalid.Errorf("a replication counts only for a registered run: give the registration too")
	case registered:
		return RunRegistered, nil
	case cfg.Rehearsal:
		return RunRehearsal, nil
	case opts.OpenTest || identify(model).Kind == KindTable || !slices.ContainsFunc(cases, isReal):
		return RunExploratory, nil
	}
	return RunRehearsal, nil
}

// finish adds to the result what the run knows, and decides its level.
func (r *runner) finish(result *Result) {
	m, p := &r.manifest, &result.Provenance
	r.outcome.Result, result.Claim = result, r.claim
	result.RunID, result.RunKind = m.RunID, m.RunKind
	result.Family, result.Deviations = familyMembers(r.entry.Family), slices.Clone(r.opts.Deviations)
	result.Warnings = slices.Concat(r.opts.InputWarnings, result.Warnings)
	if r.log.Repo != nil {
		p.Commit, p.Dirty = m.Git.Commit, m.Git.Dirty
	}
	if m.LLM != nil {
		m.LLM.Served = mapped(p.Served, func(s Served) servedRef { return servedRef(s) })
	}
	if env := m.Environment; env != nil {
		p.Interpreter, p.HashSeed = env.Interpreter, env.HashSeed
		if env.PackagesFrom == "" {
			warn(&result.Warnings, warnNoEnvironment, "§7 asks for the versions of the model's packages, "+
				"and they could not be listed: name a command that prints them in CommandOptions.EnvironmentCmd")
		}
	}
	r.outcome.Checked = r.archived != nil
	if r.outcome.Checked && len(result.Leaks) == 0 {
		result.Leaks = r.archived.stated.Leaks // the log that showed these may never have been committed
	}
	claimFacts{m, r.plan, r.registration}.setLevel(result)
	if r.outcome.Checked && r.archived.stated.Level != result.Level {
		warn(&r.outcome.Notices, "archive_not_updated", "the archive %s says level %v and is never replaced: "+
			"choose another output folder to archive this run's level, %v", r.opts.Out, r.archived.stated.Level, result.Level)
	}
}

// prepareEntry says what the run will score. A rehearsal is logged too, or a
// later split could test on what was tuned on. Its entry leaves the model out,
// so that any number of rehearsals of the same points make one line.
func (r *runner) prepareEntry() {
	e, cfg := &r.entry, r.plan.cfg
	e.Kind, e.Registration = string(r.manifest.RunKind), r.claim.RegistrationID
	for _, c := range r.plan.cases {
		if isReal(c.Case) || r.registration != nil {
			e.Parts = append(e.Parts, c.logged().Part())
			r.outcome.Log = r.log.Path
		}
	}
	if r.registration != nil {
		r.manifest.Scored = e.Parts
	}
	if !cfg.Rehearsal {
		e.Model, e.ModelDigest, e.SettingsDigest = r.manifest.Model.Name, r.manifest.Model.digest(), cfg.stored().digest()
	} else if limit := DefaultConfig().TrainRatio; len(e.Parts) > 0 && cfg.TrainRatio > limit {
		warn(&r.outcome.Notices, "rehearsal_past_default_split", "with train_ratio above %v this rehearsal scored points that every level needs as "+
			"test points, so these cases can no longer earn one", limit)
	}
}

func (r *runner) importNearbyEntries(ctx context.Context) error {
	if r.archived != nil {
		return nil
	}
	return r.checker.importNearbyEntries(ctx, r.log, cmp.Or(r.opts.Dir, "."))
}

func (r *runner) logAttempt(ctx context.Context) error {
	attempt := r.entry
	if r.registration == nil {
		return r.log.Note(ctx, &attempt)
	}
	err := r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if slices.ContainsFunc(known, r.checker.isResult) {
			return nil, nil // all is open already, and a reproduction should leave the log as it is
		}
		return []*runlog.Entry{&attempt}, nil
	})
	r.entry.Attempt = attempt.ID
	return err
}

// logResult logs the finished forecasts. It judges a registered run under the
// same lock, so that of two runs at once only one can be the first.
func (r *runner) logResult(ctx context.Context, forecasts *predictions) error {
	entry := r.entry
	if !r.plan.cfg.Rehearsal {
		entry.Forecasts = forecasts.sketch()
	}
	if r.registration == nil {
		return r.log.Note(ctx, &entry)
	}
	if r.archived != nil && !entry.Forecasts.Same(r.archived.forecasts.sketch()) {
		return invalid.Errorf("the model gave other forecasts than those archived in %s, so this is no reproduction. They were not "+
			"scored, and a registered archive is never replaced: to score them as a repeated run, which earns no level, choose another output folder", r.opts.Out)
	}
	return r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		// The run's own attempt is about to be finished.
		known = slices.DeleteFunc(known, func(e *runlog.Entry) bool { return e.ID == entry.Attempt })
		findings := r.checker.check(known, entry.Forecasts)
		r.claim.Leaks, r.claim.UnfinishedAttempts = findings.leaks, findings.unfinished
		r.outcome.Reproduction = findings.original != nil || r.archived != nil
		// Whatever the verdict rests on goes into the log, so that a clone reaches the same.
		keep := slices.DeleteFunc(known, func(e *runlog.Entry) bool {
			isEvidence := slices.Contains(findings.evidence, e)
			isPinned := slices.Contains(r.registration.file.Log.Entries, e.ID)
			return !r.checker.isOwn(e) && !isEvidence && !isPinned
		})
		if findings.original == nil {
			keep = append(keep, &entry)
		}
		return keep, nil
	})
}

func (c *splitCase) logged() runlog.Series {
	return runlog.Series{ID: c.ID, Cluster: c.ClusterID, Dates: c.Dates, Values: c.Values, From: c.nTrain}
}

func (r *runner) findLog(ctx context.Context) error {
	repo, err := gitrepo.Find(ctx, cmp.Or(r.opts.Dir, "."))
	harmless := !slices.ContainsFunc(r.plan.all, func(c *splitCase) bool { return isReal(c.Case) })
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

// ExportTraining writes the training parts as case folders in opts.Out, which
// must be new or empty, so that a model can be fitted with no test value in
// reach. With cfg.Rehearsal the validation share is left out too. So are notes,
// shocks and extra metadata, which may tell how things ended.
//
// The export is logged as a rehearsal is, by opts.Dir and opts.Log, so that no
// later split tests on what was fitted.
func ExportTraining(ctx context.Context, cases []forecast.Case, cfg Config, opts RunOptions) error {
	if entries, _ := os.ReadDir(opts.Out); opts.Out == "" || len(entries) > 0 {
		return invalid.Errorf("the training parts need a folder of their own, and %q is not a new or empty one: name another", opts.Out)
	}
	if limit := DefaultConfig().TrainRatio; cfg.TrainRatio > limit {
		return invalid.Errorf("with train_ratio above %v the export would hold points that every level needs as test points: lower it", limit)
	}
	withValidation := !cfg.Rehearsal
	cfg.Rehearsal = true // the plan then holds no test value
	p, err := newPlan(ctx, cases, cfg)
	if err != nil {
		return err
	}
	var parts []forecast.Case
	for _, split := range p.all {
		c := split.Case
		if !withValidation {
			c.Series = head(c.Series, split.nTrain)
		}
		c.Note, c.Shocks, c.Extra = "", nil, nil
		if len(c.Values) > 0 {
			parts = append(parts, c)
		}
	}
	r := &runner{opts: opts, plan: p, manifest: manifest{RunKind: RunRehearsal}}
	if err := r.findLog(ctx); err != nil {
		return err
	}
	r.prepareEntry()
	if err := r.log.Note(ctx, &r.entry); err != nil {
		return err
	}
	return casefmt.WriteCases(opts.Out, parts)
}
