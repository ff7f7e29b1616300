package pvu

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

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
	r, err := prepareRun(ctx, cases, model, cfg, opts)
	if err != nil {
		return nil, err
	}
	forecasts, err := r.forecast(ctx)
	if err != nil {
		return nil, err
	}
	// From here on a figure could be seen, so the log must have the run first.
	if err := r.logResult(ctx, forecasts); err != nil {
		return nil, err
	}
	// Encoding the forecasts takes as long as scoring them, so it goes on meanwhile.
	table := sync.OnceValue(func() []byte { return encodeForecasts(r.plan, forecasts) })
	go table()
	defer table()
	result, err := r.plan.sharingAlpha(len(r.family)).score(ctx, forecasts)
	if err != nil {
		return nil, err
	}
	r.claim(result)
	if r.archived != nil {
		r.checkArchived(result)
	} else if err := r.writeArchive(ctx, result, table); err != nil {
		return nil, err
	}
	r.outcome.Result = result
	return &r.outcome, nil
}

// A runner holds one run, from the checks before it to its archive.
type runner struct {
	opts  RunOptions
	kind  RunKind
	cases []forecast.Case
	plan  *plan
	model forecast.SeriesForecaster
	// manifest is complete but for the time and the files.
	manifest manifest
	log      runlog.Log
	// entry is the run's log entry without its forecasts.
	entry runlog.Entry

	// These are set in a registered run only.
	registration *Registration
	amendments   []string
	family       []runlog.Member
	checker      *leakChecker
	findings     leakFindings
	replication  *Replication
	// archived is the same registration's archive, when Out holds one already.
	archived *archive

	outcome RunResult
}

// prepareRun makes every check that needs no forecast.
func prepareRun(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RunOptions) (*runner, error) {
	if model == nil {
		return nil, errNilModel()
	}
	opts.Out = cmp.Or(opts.Out, cfg.OutputDir)
	if opts.Out == "" {
		return nil, invalid.Errorf("there is no folder for the archive: set RunOptions.Out")
	}
	kind, err := runKind(cases, model, cfg, opts)
	if err != nil {
		return nil, err
	}
	cfg.Rehearsal = kind == RunRehearsal
	r := &runner{opts: opts, kind: kind, cases: cases, model: model, outcome: RunResult{Archive: opts.Out}}
	if kind == RunRegistered {
		if r.registration, err = ReadRegistration(opts.Registration); err != nil {
			return nil, err
		}
		cfg.IndependenceStatement = cmp.Or(cfg.IndependenceStatement, r.registration.Config.IndependenceStatement)
		cases = r.registration.pinnedPart(cases)
	}
	if r.plan, err = newPlan(cases, cfg); err != nil {
		return nil, err
	}
	steps := []func(context.Context) error{r.findLog, r.describe, r.checkOutput, r.recordEnvironment}
	if kind == RunRegistered {
		steps = []func(context.Context) error{
			refusing(r.findRegisteredLog), r.describe, refusing(r.checkRegistration),
			r.checkOutput, r.checkReplication, r.importNearbyEntries, r.recordEnvironment,
		}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.prepareEntry()
	return r, nil
}

func runKind(cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RunOptions) (RunKind, error) {
	registered := opts.Registration != ""
	switch {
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

func (r *runner) claim(result *Result) {
	result.Claim = Claim{
		RunID: r.manifest.RunID, RunKind: r.kind,
		Leaks: r.findings.leaks, UnfinishedAttempts: r.findings.unfinished,
		Amendments: r.amendments, Deviations: slices.Clone(r.opts.Deviations), Replication: r.replication,
	}
	if r.registration != nil {
		result.RegistrationID, result.RegisteredBy = r.registration.ID, r.registration.By
		result.Family = familyMembers(r.family)
	}
	result.Warnings = slices.Concat(r.opts.InputWarnings, result.Warnings)
	r.addProvenance(result)
	r.manifest.facts(r.plan, r.registration, result).setLevel(result)
}

func (r *runner) notice(code, format string, args ...any) {
	(*warningList)(&r.outcome.Notices).add(code, format, args...)
}

// prepareEntry says what the run will score. A rehearsal is logged too, or a
// later split could test on what was tuned on. Its entry leaves the model out,
// so that any number of rehearsals of the same points make one line.
func (r *runner) prepareEntry() {
	r.entry = runlog.Entry{Kind: string(r.kind)}
	for _, c := range r.plan.cases {
		if !c.skipped() && (isReal(c.Case) || r.kind == RunRegistered) {
			r.entry.Parts = append(r.entry.Parts, c.logged().Part())
		}
	}
	if len(r.entry.Parts) > 0 {
		r.outcome.Log = r.log.Path
		if limit := DefaultConfig().TrainRatio; r.kind == RunRehearsal && r.plan.cfg.TrainRatio > limit {
			r.notice("rehearsal_past_default_split", "with train_ratio above %v this rehearsal scored points that every level needs as "+
				"test points, so these cases can no longer earn one", limit)
		}
	}
	if r.kind == RunRegistered {
		r.entry.Registration, r.manifest.Scored = r.registration.ID, r.entry.Parts
		r.entry.Family = r.family
	}
	if r.kind != RunRehearsal {
		r.entry.Model, r.entry.ModelDigest = r.manifest.Model.Name, r.manifest.Model.digest()
		r.entry.SettingsDigest = r.plan.cfg.stored().digest()
	}
}

func (r *runner) importNearbyEntries(ctx context.Context) error {
	if r.archived != nil {
		return nil
	}
	return r.checker.importNearbyEntries(ctx, r.log, cmp.Or(r.opts.Dir, "."))
}

// forecast runs the model. A walk-forward is logged just before the model is
// handed a test value, so that the entry stays even if the model then fails.
func (r *runner) forecast(ctx context.Context) (*predictions, error) {
	hooks := runHooks{beforeTestValue: sync.OnceValue(func() error { return r.logAttempt(ctx) })}
	if r.kind == RunRegistered {
		hooks.onUndeclared = r.refuseUndeclared
	}
	return r.plan.forecast(ctx, r.model, hooks)
}

func (r *runner) logAttempt(ctx context.Context) error {
	attempt := r.entry
	if r.kind != RunRegistered {
		return r.logUnregistered(ctx, &attempt)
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
		return invalid.Errorf("the model gave other forecasts than those archived in %s, so this is no reproduction. They were not "+
			"scored, and a registered archive is never replaced: to score them as a repeated run, which earns no level, choose another output folder", r.opts.Out)
	}
	return r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		// The run's own attempt is about to be finished.
		known = slices.DeleteFunc(known, func(e *runlog.Entry) bool { return e.ID == entry.Attempt })
		r.findings = r.checker.check(known, entry.Forecasts)
		r.outcome.Reproduction = r.findings.original != nil || r.archived != nil
		// Whatever the verdict rests on goes into the log, so that a clone reaches the same.
		keep := slices.DeleteFunc(known, func(e *runlog.Entry) bool {
			isEvidence := slices.Contains(r.findings.evidence, e)
			isPinned := slices.Contains(r.registration.file.Log.Entries, e.ID)
			return !r.checker.isOwn(e) && !isEvidence && !isPinned
		})
		if r.findings.original == nil {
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
