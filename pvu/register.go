package pvu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/jsondiff"
	"github.com/holdout/holdout/pvu/internal/runlog"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

const (
	registrationFormat  = "PVU-BS 1.0 pre-registration"
	registrationVersion = 3
)

// A Registration is a pre-registration (§3): what will be tested, and how,
// written down before the test parts are opened.
type Registration struct {
	// ID is a hash of the file that white space and line ends do not change.
	ID string
	By string
	// Config holds the frozen settings. Extra baselines are frozen by name only.
	Config         Config
	ExtraBaselines []string
	// Files are the model's pinned files, by their names in the work tree.
	Files []string
	// Attainable is the highest level that a run could still earn, if the
	// model were good enough and, for Gold, replicated.
	Attainable Level
	// Blockers are the criteria that rule out the levels above it.
	Blockers []Criterion
	// Warnings are set by [Register] alone.
	Warnings []forecast.Warning

	file registrationFile
	data []byte
}

// A registrationFile is the stored form. People and programs read the same
// fields, so the text cannot say one thing while another is checked.
type registrationFile struct {
	FormatVersion  int             `json:"format_version"`
	Format         string          `json:"format"`
	By             string          `json:"registered_by"`
	Hypothesis     string          `json:"hypothesis"`
	AnalysisPlan   []string        `json:"analysis_plan"`
	ExclusionRule  string          `json:"exclusion_rule"`
	Attainable     Level           `json:"highest_attainable_level"`
	Blockers       []storedBlocker `json:"blockers"`
	Config         storedSettings  `json:"config"`
	ExtraBaselines []string        `json:"extra_baselines"`
	Model          modelPin        `json:"model"`
	// Sources are the files and folders whose code is among the model's files.
	Sources []string  `json:"sources"`
	Log     logPin    `json:"run_log"`
	Cases   []casePin `json:"cases"`
}

// A storedBlocker is a [Criterion] that is not met.
type storedBlocker struct {
	Level  Level  `json:"level"`
	Code   string `json:"code"`
	Name   string `json:"name"`
	Needed string `json:"needed"`
	Found  string `json:"found"`
	Met    bool   `json:"met"`
	Remedy string `json:"remedy,omitempty"`
}

// A logPin names the run log, and the entries that it may never lose.
type logPin struct {
	Path    string   `json:"path"`
	Entries []string `json:"entries"`
}

// ReadRegistration reads a file that [Register] wrote. It does not ask git about it.
func ReadRegistration(path string) (*Registration, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the registration: %w", err)
	}
	return decodeRegistration(data, path)
}

func decodeRegistration(data []byte, name string) (*Registration, error) {
	data = withoutBOM(data)
	// Settings that a later release adds keep their defaults.
	file := registrationFile{Config: DefaultConfig().stored()}
	if err := decodeStored(data, "the registration "+name, registrationVersion, &file); err != nil {
		return nil, err
	}
	if file.Format != registrationFormat || len(file.Cases) == 0 || file.Log.Path == "" {
		return nil, invalid.Errorf("%s is not a registration: name the file that pvu-register wrote", name)
	}
	compact := jsontext.Value(slices.Clone(data))
	if err := compact.Compact(); err != nil {
		return nil, err
	}
	r := &Registration{
		ID: texthash.Sum(compact), By: file.By, Config: file.Config.config(), ExtraBaselines: file.ExtraBaselines,
		Attainable: file.Attainable, file: file, data: bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")),
	}
	r.Files = mapped(file.Model.Files, func(f filePin) string { return f.Name })
	r.Blockers = mapped(file.Blockers, func(b storedBlocker) Criterion { return Criterion(b) })
	return r, nil
}

// committedAs returns the registration's name in repo, unless the commit that
// is checked out lacks it or has another version.
func (r *Registration) committedAs(ctx context.Context, repo *gitrepo.Repo, path string) (string, error) {
	name, _ := repo.Rel(path)
	data, found, err := repo.Committed(ctx, "HEAD", name)
	if err != nil {
		return "", err
	}
	if !found {
		return "", invalid.Errorf("the registration %s is not committed, and §3 needs it in git before a test part is opened: git add and git commit it", path)
	}
	if committed, err := decodeRegistration(data, name); err != nil || committed.ID != r.ID {
		return "", invalid.Errorf("the registration %s has changed since it was committed: commit the change, or undo it with git restore", path)
	}
	return name, nil
}

// compareSettings says how a run's configuration departs from the registered one.
func (r *Registration) compareSettings(cfg Config, extraBaselines []string) []Difference {
	differences := compareValues("setting", r.file.Config, cfg.stored())
	if !slices.Equal(r.ExtraBaselines, extraBaselines) {
		differences = append(differences, Difference{Where: "extra baselines", Message: fmt.Sprintf("registered %q, now %q", r.ExtraBaselines, extraBaselines)})
	}
	return differences
}

func compareValues[T storedSettings | modelPin](what string, registered, now T) []Difference {
	// Both types hold only what JSON can express.
	before, _ := strictjson.MarshalLine(registered)
	after, _ := strictjson.MarshalLine(now)
	changes, err := jsondiff.Compare(before, after, jsondiff.Options{Keys: []string{"name"}})
	if err != nil {
		return []Difference{{Where: what, Message: err.Error()}}
	}
	return mapped(changes, func(c jsondiff.Change) Difference {
		return Difference{Where: what + " " + c.Path, Message: fmt.Sprintf("registered %s, now %s", c.Old, c.New)}
	})
}

// RegisterOptions are the options of [Register].
type RegisterOptions struct {
	// Out is the file to write, in a git work tree. It is required.
	Out string
	// By is who registers. The default is git's user.name.
	By string
	// Sources are files, and folders of code, that define the model and must
	// be committed with the registration. The default for a Go model is all the
	// Go code of the work tree and its submodules, so name its package to stay
	// free to edit the rest. The files that a [Command] names in its code are
	// pinned in any case.
	Sources []string
	// Log is the run log, in the same work tree. The default is pvu-runs.jsonl at its top.
	Log string
}

// Register writes a pre-registration of testing model on cases. Commit it, and
// pass it to [Run]. It never calls the model and shows no test value, so it
// costs nothing to register again until a test part has been opened.
func Register(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, cfg Config, opts RegisterOptions) (*Registration, error) {
	switch {
	case opts.Out == "":
		return nil, invalid.Errorf("there is no file to write the registration to: set RegisterOptions.Out")
	case cfg.Rehearsal:
		return nil, invalid.Errorf("a rehearsal is not registered: set rehearsal to false in the configuration")
	}
	p, err := newPlan(ctx, cases, cfg)
	if err != nil {
		return nil, err
	}
	if err := p.checkModel(model); err != nil {
		return nil, err
	}
	d := &draft{plan: p, opts: opts}
	if d.repo, err = findRegistrationRepo(ctx, opts.Out); err != nil {
		return nil, err
	}
	if err := d.pin(ctx, model); err != nil {
		return nil, err
	}
	if err := d.pinLog(ctx); err != nil {
		return nil, err
	}
	d.describe()
	d.findBlockers(ctx)
	return d.write(ctx)
}

// A draft is a registration while it is being made.
type draft struct {
	registrationFile
	plan *plan
	opts RegisterOptions
	repo *gitrepo.Repo
	// leaks are those that a run would have.
	leaks       []Leak
	ignoredCode []string
	warnings    []forecast.Warning
}

func findRegistrationRepo(ctx context.Context, path string) (*gitrepo.Repo, error) {
	repo, err := gitrepo.Find(ctx, path)
	if errors.Is(err, gitrepo.ErrNotFound) {
		return nil, invalid.Errorf("the registration %s is not in a git work tree, and §3 needs it committed: put it in one, or run git init", path)
	}
	return repo, err
}

func (d *draft) pin(ctx context.Context, model forecast.SeriesForecaster) (err error) {
	d.FormatVersion, d.Format = registrationVersion, registrationFormat
	d.Config, d.ExtraBaselines = d.plan.cfg.stored(), namesOf(d.plan.cfg.ExtraBaselines)
	if d.By = strings.TrimSpace(d.opts.By); d.By == "" {
		d.By = d.repo.UserName(ctx)
	}
	if d.Sources, err = sourceRoots(ctx, d.repo, model, d.opts.Sources); err != nil {
		return err
	}
	if d.Model, d.ignoredCode, err = pinModel(ctx, model, newSourceRule(d.repo, model, d.Sources)); err != nil {
		return err
	}
	d.Cases, err = d.plan.pinCases(ctx)
	return err
}

// describe puts the plan into words.
func (d *draft) describe() {
	cfg, h := d.plan.cfg, d.plan.cfg.horizon()
	origin := "Each test part is forecast at once, from the end of its training part."
	if cfg.WalkForward > 0 {
		origin = fmt.Sprintf("Each test point is forecast from the points up to %d before it.", h)
	}
	winners := "one unit wins"
	if share := cfg.Statistics.WinShare; share > 0 {
		winners = fmt.Sprintf("a share of %v of the units wins", share)
	}
	d.Hypothesis = fmt.Sprintf("On the test parts below, the model %s has a significantly lower error than the naive baseline, "+
		"after Holm's correction.", d.Model.Name)
	d.AnalysisPlan = []string{
		fmt.Sprintf("Cases: %d. Units: %d. The first %v of each series, rounded down, is its training part.", len(d.Cases), len(d.plan.units), cfg.TrainRatio),
		origin,
		"The baselines are " + strings.Join(namesOf(cfg.allBaselines()), ", ") + ".",
		fmt.Sprintf("Each unit is tested against each baseline by a two-sided Diebold-Mariano test of squared errors with h = %d, "+
			"and Holm's correction runs once over all those tests at alpha = %v.", h, cfg.Statistics.Alpha),
		"If other registrations on these cases are committed before any is run, each of them gets an equal share of alpha.",
		"A baseline is beaten when a t-test of the units' gains favours the model at that alpha and at least " + winners + ".",
		"Effect sizes and turning-point F1 are reported beside the tests, and the level follows section 4.4 of the protocol.",
	}
	d.ExclusionRule = fmt.Sprintf("A case is left out only if it has under %d training points or under %d test points. "+
		"Any other failure fails the run.", h+minPoints, max(minPoints, h+1))
}

// pinLog records the log's entries so far, and finds the rules that they would make a run break.
func (d *draft) pinLog(ctx context.Context) error {
	log := runlog.Log{Path: cmp.Or(d.opts.Log, d.repo.Abs(runlog.FileName)), Repo: d.repo}
	var inside bool
	if d.Log.Path, inside = d.repo.Rel(log.Path); !inside {
		return invalid.Errorf("the run log %s lies outside the work tree %s, where others could not check it: name one inside", log.Path, d.repo.Top)
	}
	if err := log.CheckPlace(); err != nil {
		return err
	}
	_, unseen, err := log.Entries(ctx)
	if err != nil {
		return err
	}
	if unseen != "" {
		warn(&d.warnings, warnHistoryUnchecked, "an earlier look at the test parts could be hidden, so a run here will be refused: %s", unseen)
	}
	checker := newLeakChecker(d.plan, d.Model, "")
	if err := checker.importNearbyEntries(ctx, log, "."); err != nil {
		return err
	}
	return log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if err := checkReplaceable(d.opts.Out, known); err != nil {
			return nil, err
		}
		findings := checker.check(known, nil)
		// A harmless rehearsal is not pinned, so a clone without it loses nothing.
		pinned := where(known, func(e *runlog.Entry) bool {
			return RunKind(e.Kind) != RunRehearsal || slices.Contains(findings.evidence, e)
		})
		d.leaks, d.Log.Entries = findings.leaks, mapped(pinned, func(e *runlog.Entry) string { return e.ID })
		return pinned, d.warnOfFamily(ctx, known)
	})
}

// warnOfFamily names the registrations that this one would share α with.
func (d *draft) warnOfFamily(ctx context.Context, known []*runlog.Entry) error {
	others, err := unrunRegistrations(ctx, d.repo, known)
	replaced, _ := d.repo.Rel(d.opts.Out)
	delete(others, replaced)
	if names := linkedByCases(d.Cases, others); len(names) > 0 {
		warn(&d.warnings, "alpha_shared", "this registration will share α equally with %s, on the same cases: "+
			"commit all before you run any, and delete one that you will not run", wording.Quoted(names))
	}
	return err
}

// checkReplaceable lets a registration replace only one that has never been run.
func checkReplaceable(path string, known []*runlog.Entry) error {
	if err := safefile.Registration.Check(path); err != nil || safefile.IsEmpty(path) {
		return err
	}
	old, err := ReadRegistration(path)
	switch {
	case err != nil:
		return invalid.Errorf("%s exists and is no registration that this release can replace: choose another name", path)
	case slices.ContainsFunc(known, func(e *runlog.Entry) bool { return e.Registration == old.ID }):
		return invalid.Errorf("the registration %s has been run, so it is never replaced: choose another name", path)
	}
	return nil
}

// findBlockers finds the level that a perfect model would earn, and what rules out more.
func (d *draft) findBlockers(ctx context.Context) {
	units := len(d.plan.units)
	perfect := &Result{Claim: Claim{Leaks: d.leaks}, Independence: d.plan.independence(ctx)}
	run := &manifest{RunKind: RunRegistered, Model: d.Model, Cases: d.Cases, IgnoredCode: d.ignoredCode}
	claimFacts{run, d.plan, &Registration{file: d.registrationFile}}.setLevel(perfect)
	blockers := missedCriteria(perfect.ClaimCriteria, Bronze)
	if len(blockers) == 0 {
		d.Attainable = levelForUnits(units)
	}
	if next := levelForUnits(units) + 1; next <= Gold {
		needed := levelRules[next].units
		blockers = slices.Insert(blockers, 0, Criterion{
			Level: next, Code: "units", Name: "Units", Needed: fmt.Sprintf("at least %d", needed),
			Found:  fmt.Sprintf("%d, from %s", units, wording.Count(len(d.Cases), "case")),
			Remedy: "Add " + wording.Count(needed-units, "independent unit") + ". A cluster counts as one, and an excluded case as none.",
		})
	}
	slices.SortStableFunc(blockers, func(a, b Criterion) int { return cmp.Compare(a.Level, b.Level) })
	d.Blockers = mapped(blockers, func(c Criterion) storedBlocker { return storedBlocker(c) })
}

func (d *draft) write(ctx context.Context) (*Registration, error) {
	if d.By == "" {
		warn(&d.warnings, "registrant_unnamed", "the registration names nobody, so no replication can be shown to be someone else's: give a name")
	}
	for _, leak := range d.leaks {
		warn(&d.warnings, leak.Code, "a run would break §3.%d. %s", leak.Rule, strings.TrimSpace(leak.Message+" "+wording.Quoted(leak.Cases)))
	}
	d.plan.warnOfShortParts(ctx, &d.warnings)
	if err := ctx.Err(); err != nil { // the searches of the cases end early with it
		return nil, err
	}
	data, err := strictjson.Marshal(d.registrationFile)
	if err != nil {
		return nil, err
	}
	r, err := decodeRegistration(data, d.opts.Out)
	if err != nil {
		return nil, err
	}
	r.Warnings = d.warnings
	if err := safefile.Registration.Write(d.opts.Out, data); err != nil {
		return nil, err
	}
	return r, nil
}
