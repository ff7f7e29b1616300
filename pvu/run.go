package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
	"github.com/holdout/holdout/pvu/internal/texthash"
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
	result, err := r.plan.score(ctx, forecasts)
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
	}
	if r.plan, err = newPlan(cases, cfg); err != nil {
		return nil, err
	}
	steps := []func(context.Context) error{r.findLog, r.describe, r.checkOutput, r.recordEnvironment}
	if kind == RunRegistered {
		steps = []func(context.Context) error{refusing(r.findRegisteredLog), r.describe, refusing(r.checkRegistration), r.checkOutput, r.checkReplication, r.importNearbyEntries, r.recordEnvironment}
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
	}
	result.Warnings = slices.Concat(r.opts.InputWarnings, result.Warnings)
	r.addProvenance(result)
	r.manifest.facts(r.plan, result).setLevel(result)
}

func (r *runner) notice(code, message string) {
	r.outcome.Notices = append(r.outcome.Notices, forecast.Warning{Code: code, Message: message})
}

// ErrRefused is matched by the error of a run that its registration does not
// allow: the file is not committed, the cases, settings, model or log differ
// from it, or the clone lacks part of the log's history. No test part was opened. The error matches [forecast.ErrInvalid] too.
var ErrRefused = errors.New("the registration does not allow this run")

type refusal struct{ cause error }

func (e refusal) Error() string   { return e.cause.Error() }
func (e refusal) Unwrap() []error { return []error{e.cause, ErrRefused} }

// refusing adds ErrRefused to the errors of check that blame the input, and not to failures of git or the disk.
func refusing(check func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := check(ctx)
		if errors.Is(err, forecast.ErrInvalid) {
			return refusal{err}
		}
		return err
	}
}

func (r *runner) findRegisteredLog(ctx context.Context) error {
	repo, err := findRegistrationRepo(ctx, r.opts.Registration)
	if err != nil {
		return err
	}
	name, err := r.registration.committedAs(ctx, repo, r.opts.Registration)
	if err != nil {
		return err
	}
	commit, err := repo.LastCommit(ctx, name)
	if err != nil {
		return err
	}
	r.manifest.Registration = &registrationRef{ID: r.registration.ID, Path: name, Commit: commit}
	pinned := r.registration.file.Log.Path
	r.log = runlog.Log{Path: repo.Abs(pinned), Repo: repo}
	// A registration is untrusted input, and must not cause a write outside the work tree.
	if _, inside := repo.Rel(r.log.Path); !inside || !filepath.IsLocal(pinned) || strings.HasPrefix(strings.ToLower(filepath.Clean(pinned)), ".git"+string(filepath.Separator)) {
		return invalid.Errorf("the registration names the run log %s, which is no file of the work tree: register again", pinned)
	}
	if given, _ := repo.Rel(r.opts.Log); r.opts.Log != "" && given != pinned {
		return invalid.Errorf("the registration pins the run log %s, so %s cannot be used: leave the log unset", pinned, r.opts.Log)
	}
	return nil
}

// checkRegistration refuses a run that is not the one registered.
func (r *runner) checkRegistration(ctx context.Context) error {
	registered := r.registration
	differences, err := r.checkModel(ctx)
	if err != nil {
		return err
	}
	differences = append(registered.compareSettings(r.plan.cfg, r.plan.cfg.extraBaselineNames()), differences...)
	// Under another split every case would differ too, and hide the cause.
	if r.plan.cfg.TrainRatio == registered.Config.TrainRatio {
		var changed []Difference
		changed, r.amendments = compareCases(registered.file.Cases, r.manifest.Cases)
		differences = append(differences, changed...)
	}
	if len(differences) > 0 {
		return invalid.Errorf("the run differs from the registration %s:\n%s\nNo test part was opened. Undo the change or, if none has been opened yet, register again",
			r.opts.Registration, listDifferences(differences))
	}
	if err := r.checkSourcesCommitted(ctx); err != nil {
		return err
	}
	r.checker = newLeakChecker(r.plan, r.manifest.Model, registered.ID)
	return r.checkLogIntact(ctx)
}

// checkModel hashes the files that the registration lists. The model may declare
// no other, and any that it is found to use must be as the registration's commit has it.
func (r *runner) checkModel(ctx context.Context) ([]Difference, error) {
	was, now, repo := r.registration.file.Model, &r.manifest.Model, r.log.Repo
	var listed []string
	for _, file := range was.Files {
		if _, kept := now.has(file); !kept && filepath.IsLocal(file.Name) && isFile(repo.Abs(file.Name)) {
			listed = append(listed, repo.Abs(file.Name))
		}
	}
	if err := now.addFiles(repo, listed); err != nil {
		return nil, err
	}
	differences, declared := compareModels(was, *now), identify(r.model).Files
	for _, file := range was.unlisted(*now) {
		data, found, err := repo.Committed(ctx, r.manifest.Registration.Commit, file.Name)
		if err != nil {
			return nil, err
		}
		sameFile := func(path string) bool { return portableName(repo, path) == file.Name }
		if !found || slices.ContainsFunc(declared, sameFile) {
			differences = append(differences, file.differs(fileAdded))
		} else if texthash.Sum(data) != file.SHA256 {
			differences = append(differences, file.differs("the file has changed since the registration was committed"))
		}
	}
	return differences, nil
}

// sources are those of the registration. An unregistered run has none.
func (r *runner) sources() sourceRule {
	if r.registration == nil {
		return newSourceRule(r.log.Repo, r.model, nil)
	}
	return newSourceRule(r.log.Repo, r.model, r.registration.file.Sources)
}

func (r *runner) checkSourcesCommitted(ctx context.Context) error {
	changed, err := r.sources().uncommitted(ctx)
	if err == nil && len(changed) > 0 {
		return invalid.Errorf("the model's sources are not committed (%s): commit them with the registration", wording.Quoted(changed))
	}
	return err
}

func (r *runner) checkLogIntact(ctx context.Context) error {
	known, err := r.log.Entries(ctx)
	if err != nil {
		return err
	}
	if unseen, err := r.log.Unseen(ctx); err != nil {
		return err
	} else if unseen != "" {
		return invalid.Errorf("no test part was opened, because an earlier look at them could be hidden: %s", unseen)
	}
	pin := r.registration.file.Log
	lost := slices.DeleteFunc(slices.Clone(pin.Entries), func(id string) bool {
		return slices.ContainsFunc(known, func(e *runlog.Entry) bool { return e.ID == id })
	})
	if len(lost) > 0 {
		return invalid.Errorf("the run log %s has lost or changed %d of the %d entries that it had at registration: restore it, or ask whoever registered to commit it", pin.Path, len(lost), len(pin.Entries))
	}
	return nil
}

// openArchived verifies the archive that a reproduction is to be checked against.
func (r *runner) openArchived(ctx context.Context) error {
	a, err := openArchive(r.opts.Out)
	if err != nil {
		return err
	}
	v, err := a.verify(ctx, r.cases, false, VerifyOptions{Workers: r.plan.cfg.Workers})
	if err != nil {
		return err
	}
	if !v.OK() {
		return invalid.Errorf("the registered archive %s does not verify:\n%s\nIt is never replaced: restore it, or choose another output folder", r.opts.Out, listDifferences(v.Differences))
	}
	r.archived = a
	return nil
}

// checkArchived ends a reproduction whose archive is in place.
func (r *runner) checkArchived(result *Result) {
	r.outcome.Checked = true
	was := r.archived.claim
	if len(was.Leaks) > 0 && len(result.Leaks) == 0 {
		// The log that showed these leaks may never have been committed.
		result.Leaks = was.Leaks
		r.manifest.facts(r.plan, result).setLevel(result)
	}
	if was.Level != result.Level {
		r.notice("archive_not_updated", fmt.Sprintf("the archive %s says level %v and is never replaced: choose another output folder to archive this run's level, %v", r.opts.Out, was.Level, result.Level))
	}
}

// refuseUndeclared stops a registered model from calling an adapter that the
// registration does not pin. A command passes if it has files, all among the sources.
func (r *runner) refuseUndeclared(adapter Identity) error {
	unpinned := func(path string) bool {
		digest, _ := texthash.File(path) // a file that cannot be read matches none
		return !slices.ContainsFunc(r.manifest.Model.Files, func(f filePin) bool { return f.SHA256 == digest })
	}
	pinned := len(adapter.Files) > 0 && !slices.ContainsFunc(adapter.Files, unpinned)
	hidesLLM := adapter.LLM && !r.manifest.Model.LLM
	if adapter.Kind == KindCommand && pinned && !hidesLLM {
		return nil
	}
	err := invalid.Errorf("it calls %s, %q, that the registration does not pin: %s, and register again", adapter.Kind.inWords(), adapter.Name, addUnwrap)
	return stoppingError{err, 1}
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
			r.notice("rehearsal_past_default_split", fmt.Sprintf("with train_ratio above %v this rehearsal scored points that every level needs as test points, so these cases can no longer earn one", limit))
		}
	}
	if r.kind == RunRegistered {
		r.entry.Registration, r.manifest.Scored = r.registration.ID, r.entry.Parts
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
		return invalid.Errorf("the model gave other forecasts than those archived in %s, so this is no reproduction. They were not scored, and a registered archive is never replaced: to score them as a repeated run, which earns no level, choose another output folder", r.opts.Out)
	}
	return r.log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		// The run's own attempt is about to be finished.
		known = slices.DeleteFunc(known, func(e *runlog.Entry) bool { return e.ID == entry.Attempt })
		r.findings = r.checker.check(known, entry.Forecasts)
		r.outcome.Reproduction = r.findings.original != nil || r.archived != nil
		// Whatever the verdict rests on goes into the log, so that a clone reaches the same.
		keep := slices.DeleteFunc(known, func(e *runlog.Entry) bool {
			return !r.checker.isOwn(e) && !slices.Contains(r.findings.evidence, e) && !slices.Contains(r.registration.file.Log.Entries, e.ID)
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
