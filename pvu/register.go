package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// RegisterOptions are the options of [Register].
type RegisterOptions struct {
	// Out is the file to write, in a git work tree. It is required.
	Out string
	// By is who registers. The default is git's user.name.
	By string
	// Sources are files, and folders of Go code, that define the model and
	// must be committed with the registration. The default for a Go model is
	// all the Go code of the work tree, so name its package to stay free to
	// edit the rest.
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
	repo, err := findRegistrationRepo(ctx, opts.Out)
	if err != nil {
		return nil, err
	}
	file, err := draftRegistration(ctx, p, model, repo, opts)
	if err != nil {
		return nil, err
	}
	leaks, err := file.pinLog(ctx, p, repo, opts)
	if err != nil {
		return nil, err
	}
	file.Attainable, file.Blockers = attainable(p, claimFacts{
		kind: RunRegistered, model: file.Model, plan: p, pins: file.Cases, leaks: leaks, independence: p.independence(),
	})
	r, err := file.write(opts.Out)
	if err != nil {
		return nil, err
	}
	for _, leak := range leaks {
		r.Warnings = append(r.Warnings, forecast.Warning{Code: leak.Code, Message: strings.TrimSpace(fmt.Sprintf("a run would break §3.%d. %s %s", leak.Rule, leak.Message, wording.Quoted(leak.Cases)))})
	}
	return r, nil
}

func findRegistrationRepo(ctx context.Context, path string) (*gitrepo.Repo, error) {
	repo, err := gitrepo.Find(ctx, path)
	if errors.Is(err, gitrepo.ErrNotFound) {
		return nil, invalid.Errorf("the registration %s is not in a git work tree, and §3 needs it committed: put it in one, or run git init", path)
	}
	return repo, err
}

func draftRegistration(ctx context.Context, p *plan, model forecast.SeriesForecaster, repo *gitrepo.Repo, opts RegisterOptions) (*registrationFile, error) {
	f := &registrationFile{FormatVersion: registrationVersion, Format: registrationFormat, By: strings.TrimSpace(opts.By), Config: p.cfg.settings()}
	if f.By == "" {
		f.By = repo.UserName(ctx)
	}
	f.ExtraBaselines = p.cfg.extraBaselineNames()
	var err error
	if f.Sources, err = sourceRoots(ctx, repo, model, opts.Sources); err != nil {
		return nil, err
	}
	sources, err := goSources(ctx, repo, f.Sources)
	if err != nil {
		return nil, err
	}
	if f.Model, err = pinModel(model, repo, sources); err != nil {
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
	f.Hypothesis = fmt.Sprintf("On the test parts below, the model %s has a significantly lower error than the naive baseline, after Holm's correction.", f.Model.Name)
	f.AnalysisPlan = []string{
		fmt.Sprintf("Cases: %d. Units: %d. The first %v of each series, rounded down, is its training part.", len(p.cases), len(p.units), cfg.TrainRatio),
		origin,
		"The baselines are " + strings.Join(append([]string{Naive, MovingAverage, AR1, RandomRegime}, f.ExtraBaselines...), ", ") + ".",
		fmt.Sprintf("Each unit is tested against each baseline by a two-sided Diebold-Mariano test of squared errors with h = %d, and Holm's correction runs once over all those tests at alpha = %v.", h, cfg.Statistics.Alpha),
		"A baseline is beaten when a t-test of the units' gains favours the model at that alpha and at least " + winners + ".",
		"Effect sizes and turning-point F1 are reported beside the tests, and the level follows section 4.4 of the protocol.",
	}
	f.ExclusionRule = fmt.Sprintf("A case is left out only if it has under %d training points or under %d test points. Any other failure fails the run.", h+minPoints, max(minPoints, h+1))
}

// pinLog records the log's entries so far, and returns the rules that they
// would make a run of this registration break.
func (f *registrationFile) pinLog(ctx context.Context, p *plan, repo *gitrepo.Repo, opts RegisterOptions) ([]Leak, error) {
	log := runlog.Log{Path: cmp.Or(opts.Log, repo.Abs(runlog.FileName)), Repo: repo}
	var inside bool
	if f.Log.Path, inside = repo.Rel(log.Path); !inside {
		return nil, invalid.Errorf("the run log %s lies outside the work tree %s, where others could not check it: name one inside", log.Path, repo.Top)
	}
	judge, err := newLeakJudge(p, f.Model, "")
	if err != nil {
		return nil, err
	}
	if err := judge.adoptNearbyLooks(ctx, log, "."); err != nil {
		return nil, err
	}
	var leaks []Leak
	err = log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if err := checkReplaceable(opts.Out, known); err != nil {
			return nil, err
		}
		verdict := judge.judge(known, nil)
		leaks = verdict.leaks
		var pinned []*runlog.Entry
		for _, e := range known {
			// A harmless rehearsal is not pinned, so a clone without it loses nothing.
			if RunKind(e.Kind) != RunRehearsal || slices.Contains(verdict.evidence, e) {
				pinned, f.Log.Entries = append(pinned, e), append(f.Log.Entries, e.ID)
			}
		}
		return pinned, nil
	})
	return leaks, err
}

// checkReplaceable lets a registration replace only one that has never been run.
func checkReplaceable(path string, known []*runlog.Entry) error {
	old, err := ReadRegistration(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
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
	if len(f.Model.Files) == 0 && (len(f.Sources) > 0 || f.Model.Kind == KindCommand) {
		r.Warnings = append(r.Warnings, forecast.Warning{Code: "model_code_not_pinned", Message: "no file of the model was found to hash, so a change to its code would go unnoticed: name its files"})
	}
	if f.By == "" {
		r.Warnings = append(r.Warnings, forecast.Warning{Code: "registrant_unnamed", Message: "the registration names nobody, so no replication can be shown to be someone else's: give a name"})
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return r, safefile.Write(path, data, 0o644)
}

// attainable returns the level that a perfect model would earn, and what rules out more.
func attainable(p *plan, facts claimFacts) (Level, []Criterion) {
	level := levelForUnits(len(p.units))
	var blockers []Criterion
	if next := level + 1; next <= Gold {
		blockers = append(blockers, Criterion{
			Level: next, Code: "units", Name: "Units",
			Needed: fmt.Sprintf("at least %d", unitsNeeded(next)),
			Found:  fmt.Sprintf("%d, from %s", len(p.units), wording.Count(len(p.cases), "case")),
			Remedy: "Add " + wording.Count(unitsNeeded(next)-len(p.units), "independent unit") + ". A cluster counts as one, and an excluded case as none.",
		})
	}
	for _, criterion := range facts.criteria() {
		if !criterion.Met && criterion.Level == Bronze {
			level, blockers = NoLevel, append(blockers, criterion)
		}
	}
	slices.SortStableFunc(blockers, func(a, b Criterion) int { return cmp.Compare(a.Level, b.Level) })
	return level, blockers
}
