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

	// These arise while registering, and are not stored.
	warnings    warningList
	ignoredCode []string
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
	for _, pinned := range file.Model.Files {
		r.Files = append(r.Files, pinned.Name)
	}
	for _, b := range file.Blockers {
		r.Blockers = append(r.Blockers, Criterion{Level: b.Level, Code: b.Code, Name: b.Name, Needed: b.Needed, Found: b.Found, Remedy: b.Remedy})
	}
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
	var differences []Difference
	for _, change := range changes {
		differences = append(differences, Difference{Where: what + " " + change.Path, Message: fmt.Sprintf("registered %s, now %s", change.Old, change.New)})
	}
	return differences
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
	case model == nil:
		return nil, errNilModel()
	case cfg.Rehearsal:
		return nil, invalid.Errorf("a rehearsal is not registered: set rehearsal to false in the configuration")
	}
	p, err := newPlan(cases, cfg)
	if err != nil {
		return nil, err
	}
	if err := p.checkPrompt(model); err != nil {
		return nil, err
	}
	repo, err := findRegistrationRepo(ctx, opts.Out)
	if err != nil {
		return nil, err
	}
	file, err := newRegistrationFile(ctx, p, model, repo, opts)
	if err != nil {
		return nil, err
	}
	leaks, err := file.pinLog(ctx, p, repo, opts)
	if err != nil {
		return nil, err
	}
	file.Attainable, file.Blockers = attainable(p, claimFacts{
		kind: RunRegistered, model: file.Model, plan: p, pins: file.Cases, leaks: leaks, independence: p.independence(),
		registration: &Registration{file: *file}, ignoredCode: file.ignoredCode,
	})
	r, err := file.write(opts.Out)
	if err != nil {
		return nil, err
	}
	for _, leak := range leaks {
		file.warnings.add(leak.Code, "%s", strings.TrimSpace(fmt.Sprintf("a run would break §3.%d. %s %s", leak.Rule, leak.Message, wording.Quoted(leak.Cases))))
	}
	p.warnOfShortTests(&file.warnings)
	r.Warnings = file.warnings
	return r, nil
}

func findRegistrationRepo(ctx context.Context, path string) (*gitrepo.Repo, error) {
	repo, err := gitrepo.Find(ctx, path)
	if errors.Is(err, gitrepo.ErrNotFound) {
		return nil, invalid.Errorf("the registration %s is not in a git work tree, and §3 needs it committed: put it in one, or run git init", path)
	}
	return repo, err
}

func newRegistrationFile(ctx context.Context, p *plan, model forecast.SeriesForecaster, repo *gitrepo.Repo, opts RegisterOptions) (*registrationFile, error) {
	f := &registrationFile{FormatVersion: registrationVersion, Format: registrationFormat, By: strings.TrimSpace(opts.By), Config: p.cfg.stored()}
	if f.By == "" {
		f.By = repo.UserName(ctx)
	}
	f.ExtraBaselines = p.cfg.extraBaselineNames()
	var err error
	if f.Sources, err = sourceRoots(ctx, repo, model, opts.Sources); err != nil {
		return nil, err
	}
	if f.Model, f.ignoredCode, err = pinModel(ctx, model, newSourceRule(repo, model, f.Sources)); err != nil {
		return nil, err
	}
	f.describe(p)
	f.Cases, err = p.pinCases(ctx)
	return f, err
}

// describe puts the plan into words.
func (f *registrationFile) describe(p *plan) {
	cfg, h := p.cfg, p.cfg.horizon()
	origin := "Each test part is forecast at once, from the end of its training part."
	if cfg.WalkForward > 0 {
		origin = fmt.Sprintf("Each test point is forecast from the points up to %d before it.", h)
	}
	winners := "one unit wins"
	if share := cfg.Statistics.WinShare; share > 0 {
		winners = fmt.Sprintf("a share of %v of the units wins", share)
	}
	f.Hypothesis = fmt.Sprintf("On the test parts below, the model %s has a significantly lower error than the naive baseline, "+
		"after Holm's correction.", f.Model.Name)
	f.AnalysisPlan = []string{
		fmt.Sprintf("Cases: %d. Units: %d. The first %v of each series, rounded down, is its training part.", len(p.cases), len(p.units), cfg.TrainRatio),
		origin,
		"The baselines are " + strings.Join(append([]string{Naive, MovingAverage, AR1, RandomRegime}, f.ExtraBaselines...), ", ") + ".",
		fmt.Sprintf("Each unit is tested against each baseline by a two-sided Diebold-Mariano test of squared errors with h = %d, "+
			"and Holm's correction runs once over all those tests at alpha = %v.", h, cfg.Statistics.Alpha),
		"If other registrations on these cases are committed before any is run, each of them gets an equal share of alpha.",
		"A baseline is beaten when a t-test of the units' gains favours the model at that alpha and at least " + winners + ".",
		"Effect sizes and turning-point F1 are reported beside the tests, and the level follows section 4.4 of the protocol.",
	}
	f.ExclusionRule = fmt.Sprintf("A case is left out only if it has under %d training points or under %d test points. "+
		"Any other failure fails the run.", h+minPoints, max(minPoints, h+1))
}

// pinLog records the log's entries so far, and returns the rules that they
// would make a run of this registration break.
func (f *registrationFile) pinLog(ctx context.Context, p *plan, repo *gitrepo.Repo, opts RegisterOptions) ([]Leak, error) {
	log := runlog.Log{Path: cmp.Or(opts.Log, repo.Abs(runlog.FileName)), Repo: repo}
	name, inside := repo.Rel(log.Path)
	if !inside {
		return nil, invalid.Errorf("the run log %s lies outside the work tree %s, where others could not check it: name one inside", log.Path, repo.Top)
	}
	if err := log.CheckPlace(); err != nil {
		return nil, err
	}
	f.Log.Path = name
	unseen, err := log.Unseen(ctx)
	if err != nil {
		return nil, err
	}
	if unseen != "" {
		f.warnings.add(warnHistoryUnchecked, "an earlier look at the test parts could be hidden, so a run here will be refused: %s", unseen)
	}
	checker := newLeakChecker(p, f.Model, "")
	if err := checker.importNearbyEntries(ctx, log, "."); err != nil {
		return nil, err
	}
	var leaks []Leak
	err = log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if err := checkReplaceable(opts.Out, known); err != nil {
			return nil, err
		}
		if err := f.warnOfFamily(ctx, repo, opts.Out, known); err != nil {
			return nil, err
		}
		findings := checker.check(known, nil)
		leaks = findings.leaks
		var pinned []*runlog.Entry
		for _, e := range known {
			// A harmless rehearsal is not pinned, so a clone without it loses nothing.
			if RunKind(e.Kind) != RunRehearsal || slices.Contains(findings.evidence, e) {
				pinned = append(pinned, e)
				f.Log.Entries = append(f.Log.Entries, e.ID)
			}
		}
		return pinned, nil
	})
	return leaks, err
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

func (f *registrationFile) write(path string) (*Registration, error) {
	data, err := strictjson.Marshal(f)
	if err != nil {
		return nil, err
	}
	r, err := decodeRegistration(data, path)
	if err != nil {
		return nil, err
	}
	if f.By == "" {
		f.warnings.add("registrant_unnamed", "the registration names nobody, so no replication can be shown to be someone else's: give a name")
	}
	return r, safefile.Registration.Write(path, data)
}

// attainable returns the level that a perfect model would earn, and what rules out more.
func attainable(p *plan, facts claimFacts) (Level, []storedBlocker) {
	level := levelForUnits(len(p.units))
	var blockers []storedBlocker
	if next := level + 1; next <= Gold {
		blockers = append(blockers, storedBlocker{
			Level: next, Code: "units", Name: "Units",
			Needed: fmt.Sprintf("at least %d", unitsNeeded(next)),
			Found:  fmt.Sprintf("%d, from %s", len(p.units), wording.Count(len(p.cases), "case")),
			Remedy: "Add " + wording.Count(unitsNeeded(next)-len(p.units), "independent unit") + ". A cluster counts as one, and an excluded case as none.",
		})
	}
	for _, c := range facts.criteria() {
		if !c.Met && c.Level == Bronze {
			level = NoLevel
			blockers = append(blockers, storedBlocker{Level: c.Level, Code: c.Code, Name: c.Name, Needed: c.Needed, Found: c.Found, Remedy: c.Remedy})
		}
	}
	slices.SortStableFunc(blockers, func(a, b storedBlocker) int { return cmp.Compare(a.Level, b.Level) })
	return level, blockers
}
