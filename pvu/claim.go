package pvu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// A Claim is what a run may assert in public. [Run] fills it in, and
// [Evaluate] leaves it zero.
type Claim struct {
	// RunID is the name of the output folder (§7).
	RunID   string  `json:"run_id"`
	RunKind RunKind `json:"run_kind,omitempty"`
	// Level is the level earned. It is never above the level by the numbers.
	Level Level `json:"level"`
	// ClaimCriteria are what a level needs beyond the numbers.
	ClaimCriteria []Criterion `json:"claim_criteria,omitempty"`

	// RegistrationID and RegisteredBy are empty unless the run is registered.
	RegistrationID string `json:"registration,omitempty"`
	RegisteredBy   string `json:"registered_by,omitempty"`
	// Family is empty unless the registration is one of several, this one included.
	// The α in [Result.Config] is then its share.
	Family []FamilyMember `json:"family,omitempty"`
	// Leaks are the rules of §3 that a registered run broke. A run without any is clean.
	Leaks []Leak `json:"leaks,omitempty"`
	// UnfinishedAttempts counts the registration's earlier walk-forward runs
	// that showed test values to the model and ended without a result.
	UnfinishedAttempts int `json:"unfinished_attempts,omitzero"`
	// Amendments name the cases whose descriptive metadata changed after registration.
	Amendments []string `json:"amendments,omitempty"`
	// Deviations are the user's own words on where the run departed from its plan.
	Deviations []string `json:"deviations,omitempty"`
	// Replication is nil unless one was offered.
	Replication *Replication `json:"replication,omitempty"`
}

// RunKind says what a run scored, and under what terms.
type RunKind string

// A rehearsal scores the end of the training part. The other two kinds open
// the test part, and only a registered run can earn a level.
const (
	RunRehearsal   RunKind = "rehearsal"
	RunExploratory RunKind = "exploratory"
	RunRegistered  RunKind = "registered"
)

// A Leak is a broken rule of §3.
type Leak struct {
	// Rule is the rule's number, from 1 to 5.
	Rule int `json:"rule"`
	// Code is the rule's stable name: early_look, adjusted_after_results,
	// cases_selected, repeated_run, test_values_in_prompt or test_values_in_training.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Cases are the ids of the run's cases that it concerns, sorted.
	Cases []string `json:"cases,omitempty"`
}

// A Replication is what was found in the archive offered as a run's external
// replication, which Gold needs.
type Replication struct {
	RegistrationID string `json:"registration"`
	// By is the name in its registration. Who that is rests on their word.
	By    string `json:"by"`
	Level Level  `json:"level"`
	// Recomputed is true when its figures were recomputed from its cases. Without
	// the cases, its files were only checked against their own manifest.
	Recomputed bool `json:"recomputed"`
	// Problems say why it does not count. It counts when there are none.
	Problems []string `json:"problems"`
}

// claimFacts are what decides a claim besides the numbers.
type claimFacts struct {
	*manifest
	plan *plan
	// registration is nil in an unregistered run, or if an archive's cannot be read.
	registration *Registration
}

// setLevel sets the result's claim criteria and level, from its level by the numbers, leaks, independence and replication.
func (f claimFacts) setLevel(r *Result) {
	criteria := []Criterion{f.registered()}
	if f.RunKind == RunRegistered {
		criteria = append(criteria, cleanCriterion(r.Leaks))
	}
	if f.registration != nil {
		criteria = append(criteria, f.codePinned())
	}
	if f.registration != nil && !f.registration.pinsWholeCases() {
		criteria = append(criteria, f.domainsPinned())
	}
	if f.Model.LLM {
		criteria = append(criteria, f.oneServedModel())
	}
	if f.Model.LLM && f.RunKind != RunRehearsal { // a rehearsal does not have the test dates
		criteria = append(criteria, f.beyondRecall())
	}
	criteria = append(criteria, f.strictSettings(), f.forecastSource(), f.realData(), f.metadata())
	criteria = append(criteria, r.Independence.criterion(), r.Replication.criterion())
	r.ClaimCriteria, r.Level = neededFrom(Bronze, criteria), r.LevelByNumbers
	for _, missed := range missedCriteria(r.ClaimCriteria, Gold) {
		r.Level = min(r.Level, missed.Level-1)
	}
}

func (f claimFacts) registered() Criterion {
	c := Criterion{Code: "registered", Name: "Pre-registration", Needed: "committed before the run", Found: "committed", Met: f.RunKind == RunRegistered}
	switch f.RunKind {
	case RunRehearsal:
		c.Found, c.Remedy = "none: a rehearsal", "When the model is final, run pvu-register, commit its file and run with --registration."
	case RunExploratory:
		c.Found, c.Remedy = "none: an exploratory run", "Register the model with pvu-register on cases whose test parts have not been opened."
	}
	return c
}

func cleanCriterion(leaks []Leak) Criterion {
	remedy := "An opened test part cannot be sealed again: register on other cases, or on points that came after it."
	if len(leaks) == 1 && leaks[0].Code == leakInTraining {
		remedy = "Before registering, join overlapping cuts of a series into one case, and drop any column that runs ahead of P."
	} else if len(leaks) == 1 && leaks[0].Rule == rulePrompt {
		remedy = "Test a language model with a single origin."
	}
	rules := mapped(leaks, func(l Leak) string { return fmt.Sprintf("§3.%d %s", l.Rule, strings.ReplaceAll(l.Code, "_", " ")) })
	return criterionWithout(rules, "clean", "Leakage rules", "no rule broken", remedy)
}

// domainsPinned judges archives from before version 3. A run with another domain is refused.
func (f claimFacts) domainsPinned() Criterion {
	_, amended := compareCases(f.registration.file.Cases, f.Cases)
	return criterionWithout(amended, "domains_pinned", "Cases whose domain may have changed", "none",
		"A model gets the domain, and this registration cannot tell it from the rest of an amended meta.json: register on other cases.")
}

func (f claimFacts) codePinned() Criterion {
	faults := mapped(f.IgnoredCode, func(name string) string { return "git ignores " + name })
	file := f.registration.file
	hasCode := len(file.Sources) > 0 || file.Model.Kind == KindCommand
	if hasCode && len(file.Model.Files) == 0 {
		faults = append(faults, "no file of it")
	}
	return criterionWithout(faults, "code_pinned", "The model's code", "pinned",
		"It could change unnoticed: before registering, put it in the work tree where git tracks it, or name it with --model-file or --source.")
}

// beyondRecall rules out a language model that was told which series it forecasts, and may have read the test part.
func (f claimFacts) beyondRecall() Criterion {
	var faults []string
	cutoff, declared := f.Model.cutoff()
	if !declared && f.Model.setting(blindSetting) == "" {
		faults = []string{"names and dates shown, with no cut-off"}
	}
	for _, c := range f.plan.cases {
		if start := c.testDates()[0]; declared && !start.After(cutoff) {
			faults = append(faults, fmt.Sprintf("%s (from %s)", c.ID, formatDate(start)))
		}
	}
	return criterionWithout(faults, "beyond_recall", "What the language model may recall", "a blind prompt, or test parts after the cut-off",
		"Use --llm without --llm-cutoff, which is blind. Or declare the end of its training data with --llm-cutoff, and test on later dates.")
}

func (f claimFacts) oneServedModel() Criterion {
	var names []string
	if f.LLM != nil && len(f.LLM.Served) > 1 {
		names = mapped(f.LLM.Served, func(s servedRef) string { return Served(s).name() })
	}
	return criterionWithout(names, "one_served_model", "What the server answered with", "one model at one provider",
		"The figures are of no single model: name a fixed version of it, and let the server use one provider only.")
}

// strictSettings rules out a level that rests on settings looser than the defaults.
func (f claimFacts) strictSettings() Criterion {
	cfg, standard := f.plan.cfg, DefaultConfig()
	var loose []string
	note := func(isLoose bool, key string, value, limit float64) {
		if isLoose {
			loose = append(loose, fmt.Sprintf("%s %v (default %v)", key, value, limit))
		}
	}
	atMost := func(key string, value, limit float64) { note(value > limit, key, value, limit) }
	atLeast := func(key string, value, limit float64) { note(value < limit, key, value, limit) }
	atMost("alpha", cfg.Statistics.Alpha, standard.Statistics.Alpha)
	atMost("train_ratio", cfg.TrainRatio, standard.TrainRatio)
	atMost("tolerance", float64(cfg.TurningPoints.Tolerance), float64(standard.TurningPoints.Tolerance))
	atLeast("order", float64(cfg.TurningPoints.Order), float64(standard.TurningPoints.Order))
	atLeast("min_prominence", cfg.TurningPoints.MinProminence, standard.TurningPoints.MinProminence)
	return criterionWithout(loose, "strict_settings", "α, split and turning points", "the defaults or stricter",
		"Put these settings back to their defaults.")
}

func (f claimFacts) forecastSource() Criterion {
	var faults []string
	if f.Model.Kind == KindTable && f.plan.cfg.WalkForward > 0 {
		faults = []string{"walk-forward from a file"}
	}
	return criterionWithout(faults, "forecast_source", "Source of the forecasts", "not walk-forward from a file",
		"Nothing shows what such forecasts saw: let holdout walk the model forward, as Go code or as a command.")
}

func (in Independence) criterion() Criterion {
	// Findings of one kind stand together.
	kinds := mapped(in.violations(), func(d Dependence) string { return strings.ReplaceAll(string(d.Kind), "_", " ") })
	return criterionWithout(slices.Compact(kinds), "independent", "Independence", "no violation",
		"Before registering, give dependent cases one cluster_id. "+
			"Overlapping windows alone can be answered by a statement of why the units are independent (--independence).")
}

func (f claimFacts) realData() Criterion {
	synthetic := where(f.plan.all, func(c *splitCase) bool { return isSynthetic(c.Case) })
	ids := mapped(synthetic, func(c *splitCase) string { return c.ID })
	return criterionWithout(ids, "real_data", "Synthetic cases", "none", "Made-up data proves nothing: use real cases only.")
}

func (f claimFacts) metadata() Criterion {
	var gaps []string
	for _, pin := range f.Cases {
		if len(pin.MissingMetadata) > 0 {
			gaps = append(gaps, fmt.Sprintf("%s (no %s)", pin.ID, strings.Join(pin.MissingMetadata, ", ")))
		}
	}
	return criterionWithout(gaps, "metadata", "Metadata of §9", "complete",
		"Add the fields to meta.json. After registration that costs nothing, except for the domain, which is pinned.")
}

func (r *Replication) criterion() Criterion {
	c := Criterion{
		Level: Gold, Code: "replicated", Name: "External replication", Needed: "clean Silver by someone else", Found: "none offered",
		Remedy: "Have someone else register and run the same model on other cases, and pass their archive with --replication.",
	}
	switch {
	case r == nil:
	case len(r.Problems) > 0:
		c.Found = strings.Join(r.Problems, "; ")
	default:
		c.Found, c.Met = fmt.Sprintf("%v by %s, on their word", r.Level, r.By), true
	}
	return c
}

// criterionWithout returns a criterion that is met when there are no faults.
func criterionWithout(faults []string, code, name, needed, remedy string) Criterion {
	const shown = 5
	found := strings.Join(faults, ", ")
	if len(faults) > shown {
		found = wording.Join(faults, shown)
	}
	return Criterion{Code: code, Name: name, Needed: needed, Found: cmp.Or(found, needed), Met: len(faults) == 0, Remedy: remedy}
}

// checkReplication judges the offered archive. One that does not count is
// reported, and only one that cannot be read is an error.
func (r *runner) checkReplication(ctx context.Context) error {
	if r.opts.Replication == "" {
		return nil
	}
	recompute := len(r.opts.ReplicationCases) > 0
	v, err := verifyArchive(ctx, r.opts.Replication, r.opts.ReplicationCases, !recompute, VerifyOptions{Workers: r.plan.cfg.Workers})
	if err != nil {
		return fmt.Errorf("the replication: %w", err)
	}
	r.claim.Replication = &Replication{
		RegistrationID: v.RegistrationID, By: v.RegisteredBy, Level: v.Level, Recomputed: recompute,
		Problems: r.replicationProblems(v.manifest, v.Verification),
	}
	return nil
}

func (r *runner) replicationProblems(theirs *manifest, v *Verification) []string {
	var problems []string
	note := func(holds bool, problem string) {
		if holds {
			problems = append(problems, problem)
		}
	}
	if !v.OK() {
		problems = append(problems, "its archive does not verify ("+v.Differences[0].String()+")")
	}
	if theirs.RunKind != RunRegistered {
		return append(problems, "it is not registered")
	}
	ours := r.registration.By
	note(len(v.Leaks) > 0, "it is not clean")
	note(v.Level < Silver, fmt.Sprintf("its level is %v", v.Level))
	note(ours == "" || v.RegisteredBy == "", "one of the two registrations names nobody")
	sameName := slices.EqualFunc(strings.Fields(ours), strings.Fields(v.RegisteredBy), strings.EqualFold)
	note(ours != "" && sameName, "the same person registered it")
	differences := compareModels(r.manifest.Model, theirs.Model)
	for _, file := range r.manifest.Model.unlisted(theirs.Model) {
		differences = append(differences, file.differs(fileAdded))
	}
	places := mapped(differences, func(d Difference) string { return strings.TrimPrefix(d.Where, "model ") })
	note(len(places) > 0, "it tested another model, or pinned other files (it differs in "+wording.Join(places, 5)+")")
	series := mapped(r.plan.cases, (*splitCase).logged)
	for i := range series {
		series[i].From = 0 // any stretch of the same series makes it the same case
	}
	shared := runlog.NewIndex(series).Exposed(theirs.Scored...)
	note(len(shared) > 0, "it shares cases with this run ("+wording.Quoted(shared)+")")
	return problems
}
