package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// VerifyOptions are the options of [Verify].
type VerifyOptions struct {
	// Dir is a folder of the git work tree against whose run log a
	// registered archive is checked. The default is the archive's own folder.
	Dir string
	// Workers is the number of goroutines; 0 means all cores.
	Workers  int
	Progress forecast.Progress
}

// A Verification is what [Verify] found.
type Verification struct {
	// Claim is what the archive says, judged by today's criteria. Its Level is [NoLevel]
	// if anything differs, or if the history of the run log cannot be read in full.
	Claim
	// Superseded is the level that an archive of an earlier release states, if today's criteria
	// give a lower one. Missed are then the criteria that it does not meet.
	Superseded Level       `json:"superseded_level,omitzero"`
	Missed     []Criterion `json:"missed_criteria,omitempty"`
	// Unconfirmed is the archive's level, when only that history keeps it from being confirmed.
	Unconfirmed Level        `json:"unconfirmed_level,omitzero"`
	Differences []Difference `json:"differences"`
	// Warnings say what could not be checked, and what changed harmlessly.
	Warnings []forecast.Warning `json:"warnings"`
}

// OK reports whether the archive passed.
func (v *Verification) OK() bool { return len(v.Differences) == 0 }

func (v *Verification) differ(where, format string, args ...any) {
	v.Differences = append(v.Differences, Difference{Where: where, Message: fmt.Sprintf(format, args...)})
}

// Verify checks the archive in dir against the cases that it was made from. It
// checks the hashes, recomputes every figure and the level from the archived
// forecasts, and compares a registered run with its registration and the run
// log. It needs no model, and writes nothing.
//
// What differs is in the [Verification]. An error means that dir is no archive
// that this release can read.
func Verify(ctx context.Context, cases []forecast.Case, dir string, opts VerifyOptions) (*Verification, error) {
	v, err := verifyArchive(ctx, dir, cases, false, opts)
	if err != nil {
		return nil, err
	}
	if !v.OK() {
		v.Level, v.Unconfirmed = NoLevel, NoLevel
		v.Superseded, v.Missed = NoLevel, nil
	}
	if v.Unconfirmed > NoLevel {
		v.Level = NoLevel
	}
	return v.Verification, nil
}

// A verifier takes one archive through its checks.
type verifier struct {
	*Verification
	dir      string
	manifest *manifest
	// files are those that the figures are recomputed from, and compared with.
	files map[string][]byte
	cfg   Config
	// stated is what summary.json says, and criteria are all of its.
	stated   statedSummary
	criteria []Criterion
	// older is true if it lacks one of today's criteria.
	older bool
	// registration is nil unless the archive holds one that can be read.
	registration *Registration
	plan         *plan
	forecasts    *predictions
}

type statedSummary struct {
	FormatVersion int `json:"format_version"`
	Claim
	Criteria []Criterion `json:"criteria"`
	Model    Identity    `json:"model"`
	Scores   []Score     `json:"scores"`
}

// verifyArchive with recordsOnly makes just the checks that need no cases.
func verifyArchive(ctx context.Context, dir string, cases []forecast.Case, recordsOnly bool, opts VerifyOptions) (*verifier, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	v := &verifier{Verification: &Verification{Differences: m.altered(dir)}, dir: dir, manifest: m}
	if complete, err := v.readRecords(); !complete {
		return v, err
	}
	if !recordsOnly {
		return v, v.checkAgainst(ctx, cases, opts)
	}
	if !v.states(codeRealTurns) {
		v.differ(summaryName, "an earlier release gave its level: supply its cases, so that today's criteria can be applied")
	}
	return v, nil
}

func (v *verifier) checkAgainst(ctx context.Context, cases []forecast.Case, opts VerifyOptions) (err error) {
	v.cfg.Workers, v.cfg.Progress = opts.Workers, opts.Progress
	if v.plan, err = newPlan(ctx, cases, v.cfg); err != nil {
		return err
	}
	defer v.plan.startCopies()()
	pins, err := v.plan.pinCases(ctx)
	if err != nil {
		return err
	}
	changed, amended := compareCases(v.manifest.Cases, pins)
	v.Differences = append(v.Differences, changed...)
	if len(changed) > 0 && changed[0].Where == allCases {
		return nil
	}
	if len(amended) > 0 {
		warn(&v.Warnings, "metadata_amended", "descriptive metadata has changed since the run, which affects no figure: %s", wording.Quoted(amended))
	}
	if v.forecasts, err = decodeForecasts(v.plan, v.files[forecastsName]); err != nil {
		v.differ(forecastsName, "no figure can be recomputed: %v", err)
		return nil
	}
	if err := v.recompute(ctx); err != nil || v.registration == nil {
		return err
	}
	return v.checkLog(ctx, opts.Dir)
}

// readRecords compares the archive's files with each other, and reports whether
// enough of them can be read to recompute the figures.
func (v *verifier) readRecords() (complete bool, err error) {
	m, stated := v.manifest, &v.stated
	added, err := unlisted(v.dir, m)
	if err != nil {
		return false, err
	}
	if len(added) > 0 {
		warn(&v.Warnings, "files_added", "these files are no part of the archive, and were not checked: %s", wording.Quoted(added))
	}
	if !v.readFiles() {
		return false, nil
	}
	if err := strictjson.Unmarshal(v.files[summaryName], stated); err != nil {
		v.differ(summaryName, "it cannot be read: %v", err)
		return false, nil
	}
	if stated.FormatVersion > resultVersion {
		return false, strictjson.CheckVersion(v.files[summaryName], "the archive's "+summaryName, resultVersion)
	}
	if len(stated.Scores) > 0 {
		warn(&v.Warnings, "scores_unchecked", "the scores of the authors' own scorers were not recomputed; they decide nothing")
	}
	v.Claim, v.criteria = stated.Claim, slices.Concat(stated.Criteria, stated.ClaimCriteria)
	if v.cfg, err = DecodeConfig(v.files[configName], configName); err != nil {
		v.differ(configName, "it cannot be read: %v", err)
		return false, nil
	}
	if m.RunKind != v.RunKind || (m.RunKind == RunRehearsal) != v.cfg.Rehearsal {
		v.differ(manifestName, "its kind of run, %s, is not that of %s and %s", m.RunKind, summaryName, configName)
	}
	if m.Seed != v.cfg.Seed {
		v.differ(manifestName, "its seed is %d, and that of %s is %d", m.Seed, configName, v.cfg.Seed)
	}
	if m.Model.Kind != stated.Model.Kind || m.Model.LLM != stated.Model.LLM {
		v.differ(manifestName, "its kind of model is not that of %s", summaryName)
	}
	if m.RunKind == RunRegistered {
		v.checkRegistration()
	}
	return true, nil
}

// readFiles reports whether all could be read. One that cannot is among the altered files.
func (v *verifier) readFiles() bool {
	needed := []string{configName, forecastsName, metricsName, summaryName}
	if v.manifest.RunKind == RunRegistered {
		needed = append(needed, registrationName)
	}
	v.files = map[string][]byte{}
	for _, name := range needed {
		data, err := os.ReadFile(filepath.Join(v.dir, name))
		switch {
		case !slices.ContainsFunc(v.manifest.Files, func(f filePin) bool { return f.Name == name }):
			v.differ(manifestName, "it does not list %s", name)
		case err == nil && !gitrepo.IsLFSPointer(data):
			v.files[name] = withoutBOM(data)
		case v.OK():
			v.differ(name, "it cannot be read: %v", cmp.Or(err, errLFSPointer))
		}
	}
	return len(v.files) == len(needed)
}

// recompute scores the archived forecasts again, and compares every figure.
func (v *verifier) recompute(ctx context.Context) error {
	if err := v.checkBaselines(ctx); err != nil {
		return err
	}
	v.forecasts.model = v.stated.Model
	result, err := v.plan.sharingAlpha(len(v.Family)).score(ctx, v.forecasts)
	if err != nil {
		return err
	}
	result.Claim = v.Claim
	result.RunID, result.RunKind = v.manifest.RunID, v.manifest.RunKind
	if v.registration != nil {
		result.RegistrationID, result.RegisteredBy = v.registration.ID, v.registration.By
		result.Leaks = v.plan.withTrainingLeak(result.Leaks)
	}
	claimFacts{v.manifest, v.plan, v.registration}.setLevel(result)
	v.judgeByToday(result)
	compareFigures(v, metricsName, result.caseRecords())
	compareFigures(v, summaryName, (*summaryJSON)(result))
	return nil
}

func (v *verifier) states(code string) bool {
	return slices.ContainsFunc(v.criteria, func(c Criterion) bool { return c.Code == code })
}

// judgeByToday gives an archive that is older than some criterion the claim of the recomputed result.
func (v *verifier) judgeByToday(result *Result) {
	today := slices.Concat(result.Criteria, result.ClaimCriteria)
	v.older = slices.ContainsFunc(today, func(c Criterion) bool { return !v.states(c.Code) })
	if !v.older {
		return
	}
	if missed := missedCriteria(v.criteria, v.Level); len(missed) > 0 {
		v.differ(summaryName+" level", "it is %v, though the archive says that it misses %s", v.Level, missed[0].Code)
	}
	if result.Level < v.Level {
		v.Superseded, v.Missed = v.Level, missedCriteria(today, result.Level+1)
	}
	v.Level, v.ClaimCriteria, v.Leaks = min(v.Level, result.Level), result.ClaimCriteria, result.Leaks
}

// checkBaselines forecasts B1 to B4 again, since a model also looks good beside a baseline that was made worse.
func (v *verifier) checkBaselines(ctx context.Context) error {
	fresh, err := v.plan.forecastBaselines(ctx)
	if err != nil {
		return err
	}
	if extra := v.forecasts.baselines[len(standardBaselines):]; v.registration != nil && !slices.Equal(extra, v.registration.ExtraBaselines) {
		v.differ(forecastsName, "its extra baselines are %q, and %q were registered", extra, v.registration.ExtraBaselines)
	}
	for i, c := range v.plan.cases {
		for b, name := range standardBaselines {
			got, want := v.forecasts.ofBaselines[b][i], fresh.ofBaselines[b][i]
			for t, date := range c.testDates() {
				if math.Abs(clip(got[t])-clip(want[t])) > figureRules.Relative {
					v.differ(forecastsName, "%s of case %s on %s: archived %v, recomputed %v", name, c.ID, formatDate(date), got[t], want[t])
					break
				}
			}
		}
	}
	return nil
}

const warnHistoryUnchecked = "history_unchecked"

// checkRegistration compares the archive with the registration that it holds.
func (v *verifier) checkRegistration() {
	r, err := decodeRegistration(v.files[registrationName], registrationName)
	if err != nil {
		v.differ(registrationName, "%v", err)
		return
	}
	v.registration = r
	if r.ID != v.manifest.Registration.ID || r.ID != v.RegistrationID || r.By != v.RegisteredBy {
		v.differ(registrationName, "it is not the registration that the run names")
	}
	cases, _ := compareCases(r.file.Cases, v.manifest.Cases)
	for _, d := range slices.Concat(r.compareSettings(v.cfg, r.ExtraBaselines), compareModels(r.file.Model, v.manifest.Model), cases) {
		v.differ(registrationName+", "+d.Where, "%s", d.Message)
	}
	if v.Level == Gold && v.Replication != nil {
		warn(&v.Warnings, "replication_unchecked",
			"Gold rests on a replication by %s, whose archive is no part of this one: verify that archive too", v.Replication.By)
	}
	if v.cfg.WalkForward > 0 && v.manifest.Model.LLM && len(v.Leaks) == 0 {
		v.differ(summaryName, "it names no leak, though a language model was walked forward")
	}
}

// checkLog compares the archive's leaks with those that the study's run log shows.
// The archive cannot show that by itself.
func (v *verifier) checkLog(ctx context.Context, dir string) error {
	const advice = "verify it in a full clone of the study's repository"
	repo, err := gitrepo.Find(ctx, cmp.Or(dir, v.dir))
	if errors.Is(err, gitrepo.ErrNotFound) {
		v.leaveUnconfirmed("there is no git repository here: " + advice)
		return nil
	}
	if err != nil {
		v.leaveUnconfirmed(fmt.Sprintf("git failed (%v): %s", err, advice))
		return ctx.Err()
	}
	ref := v.manifest.Registration
	_, notCommitted := v.registration.committedAs(ctx, repo, repo.Abs(ref.Path))
	log := runlog.Log{Path: repo.Abs(runlog.FileName), Repo: repo}
	if pinned := v.registration.file.Log.Path; filepath.IsLocal(pinned) {
		log.Path = repo.Abs(pinned)
	}
	entries, unseen, err := log.Entries(ctx)
	if err != nil {
		return err
	}
	if unseen != "" {
		v.leaveUnconfirmed(unseen)
	}
	checker := newLeakChecker(v.plan, v.manifest.Model, ref.ID)
	logged := slices.ContainsFunc(entries, checker.isOwn)
	if notCommitted != nil && !logged {
		v.leaveUnconfirmed("this repository has neither the registration nor its run: " + advice)
		return nil
	}
	if notCommitted != nil {
		warn(&v.Warnings, "registration_moved",
			"the commit that is checked out does not have the registration as %s; the run found it in commit %s", ref.Path, ref.Commit)
	}
	checker.family, _ = loggedFamily(entries, ref.ID)
	if logged && !slices.Equal(familyMembers(checker.family), v.Family) {
		v.differ(summaryName, "its family, which shares α, is not the one in the run log")
	}
	v.checkLeaks(checker.check(entries, v.forecasts.sketch()), logged)
	return nil
}

func (v *verifier) checkLeaks(findings leakFindings, logged bool) {
	log := v.registration.file.Log.Path
	switch {
	case findings.original == nil && logged:
		v.differ(log, "no run of this registration gave the archived forecasts")
	case len(findings.leaks) > 0 && len(v.Leaks) == 0:
		v.differ(log, "the archive says that the run was clean, but it broke §3.%d. %s", findings.leaks[0].Rule, findings.leaks[0].Message)
	case findings.original == nil:
		v.leaveUnconfirmed("the run log " + log + " does not have this run: ask for the log to be committed")
	}
}

func (v *verifier) leaveUnconfirmed(cause string) {
	v.Unconfirmed = v.Level
	warn(&v.Warnings, warnHistoryUnchecked, "an earlier look at the test parts could be hidden, so no level is confirmed: %s", cause)
}

// A Difference is one thing that is not as it was recorded.
type Difference struct {
	// Where names a file, a figure in it, a case or a setting.
	Where   string `json:"where"`
	Message string `json:"message"`
}

// String returns the place and the message.
func (d Difference) String() string { return d.Where + ": " + d.Message }

// listDifferences puts the first few differences on lines of their own.
func listDifferences(differences []Difference) string {
	return "  " + wording.List(mapped(differences, Difference.String), "\n  ", 20)
}
