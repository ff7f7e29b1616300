package pvu

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// WriteText writes a summary for a terminal: the verdict, the criteria of the
// next level, and the comparison with each baseline.
func (r *Result) WriteText(w io.Writer) error { return newReporter(r).summary().WriteText(w) }

// UnshownWarnings returns the warnings that [Result.WriteText] leaves out, for a
// program to print after it. The other reports show every warning.
func (r *Result) UnshownWarnings() []forecast.Warning {
	b := newReporter(r)
	b.summary()
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w forecast.Warning) bool { return !b.warnings.Holds(w.Code) })
}

// WriteMarkdown writes report.md. Its images are among the [Result.Charts],
// which it expects beside it as charts/NAME.svg.
func (r *Result) WriteMarkdown(w io.Writer) error { return r.document().WriteMarkdown(w) }

// WriteHTML writes report.html: one printable page that needs no script, no
// network and no other file.
func (r *Result) WriteHTML(w io.Writer) error { return r.document().WriteHTML(w) }

// Charts draws the report's charts. "gains" has each unit's gain over naive and
// the interval of their mean; above 60 units it goes by rank, without names.
// "case-ID", for each scored case, has its series, split, forecasts,
// interventions and turning points. An id that is not safe as a file name is
// changed in the chart's Name; its Title is the id itself.
func (r *Result) Charts() []casefmt.Chart { return report.Charts[casefmt.Chart](r.document()) }

// A reporter builds the content of a result's report.
type reporter struct {
	*Result
	warnings *report.Warnings
}

func newReporter(r *Result) reporter { return reporter{r, report.NewWarnings(r.Warnings)} }

// summary is the part of the report whose length does not grow with the cases.
func (b reporter) summary() report.Document {
	d := report.Document{Title: "PVU-BS 1.0 report: " + b.Model.Name, Verdict: b.verdict(),
		Sections: []report.Section{b.nextLevel(), b.claim(), b.comparison()}}
	if len(b.Scores) > 0 {
		d.Sections = append(d.Sections, b.scores())
	}
	return d
}

// document shows the verdict, the gains and the next level, and folds the rest.
func (r *Result) document() report.Document {
	b := newReporter(r)
	d := b.summary()
	d.Sections = slices.Insert(d.Sections, 1, b.otherLevels())
	d.Sections = append(d.Sections, b.accuracy(), b.consistency(), b.independence(), b.units(), b.cases())
	others := report.Section{Title: "Other warnings"}
	others.Add(b.warnings.Rest())
	d.Sections = append(d.Sections, b.method(), others, b.series())
	for i := 1; i < len(d.Sections); i++ {
		d.Sections[i].Folded = true
	}
	var gains report.Section
	if len(b.Units) > 0 {
		gains.Add(report.Figures{b.gainsFigure()})
	}
	d.Sections = slices.Insert(d.Sections, 0, gains)
	return d
}

func (b reporter) alpha() float64 { return b.Config.Statistics.Alpha }

func (l Level) title() string { return report.Capital(l.String()) }

func (b reporter) verdict() report.Verdict {
	v := report.Verdict{Details: []string{b.finding() + b.bronzeMisses()}}
	numbers := b.Model.Name + " reaches " + b.LevelByNumbers.title() + " by the numbers"
	if b.LevelByNumbers == NoLevel {
		numbers = b.Model.Name + " does not reach Bronze"
	}
	b.warnings.Take(warnRehearsal, warnSynthetic) // the verdict says these itself
	switch {
	case b.Config.Rehearsal:
		v.Headline = "Rehearsal on training data only: " + numbers +
			". To earn a level, register and run with --registration; to look without a claim, use --open-test."
		v.Details = append(v.Details, "No test value was read. Rehearse until the model is final, since a test part can be opened only once.")
	case b.SyntheticCases > 0:
		v.Headline = "Synthetic data, which proves nothing: " + numbers + "."
	case b.Level > NoLevel:
		v.Status, v.Headline = report.Met, b.Model.Name+" earns "+b.Level.title()+" in a registered, clean run."
	case b.LevelByNumbers > NoLevel:
		v.Status, v.Headline = report.Undecided, "No level can be claimed, although "+numbers+"."
	default:
		v.Status, v.Headline = report.Missed, "No level: "+numbers+"."
	}
	if b.SyntheticCases > 0 {
		v.Details = append(v.Details, "A run with synthetic cases (here "+wording.Int(b.SyntheticCases)+" of "+wording.Int(b.ScoredCases)+
			") checks a pipeline. It proves nothing about real data, and earns no level.")
	}
	v.Details = append(v.Details, b.runStatus()...)
	if len(b.ClaimCriteria) > 0 {
		b.warnings.Take(warnTableWalkForward) // one of those criteria says it
	}
	v.Details = append(v.Details, b.warnings.Take(warnNoUnitCanWin, warnInconsistent, warnLLMWalkForward, warnTableWalkForward)...)
	return v
}

// finding is the primary hypothesis in plain words.
func (b reporter) finding() string {
	naive := b.Overall[Naive]
	s := "Over " + wording.Count(len(b.Units), "unit") + ", its mean absolute error is "
	switch relative := naive.RelativeDeltaMAE; {
	case !isFinite(relative):
		s += formatError(b.Metrics.MAE) + ", against " + formatError(b.BaselineMetrics[Naive].MAE) + " for the naive forecast"
	case relative == 0:
		s += "the same as the naive forecast's"
	case relative > 0:
		s += report.Percent(relative) + " below the naive forecast's"
	default:
		s += report.Percent(-relative) + " above the naive forecast's"
	}
	p := " (p = " + report.P(naive.P, b.alpha()) + ")."
	switch {
	case math.IsNaN(naive.P):
		return s + ". The test across units is undefined, as it needs at least two units whose gains differ."
	case naive.P >= b.alpha():
		return s + ". Across units, the difference could be chance" + p
	case naive.MeanGain > 0:
		return s + ". Across units, it is significantly better" + p
	}
	return s + ". Across units, it is significantly worse" + p
}

// bronzeMisses names the misses, unless the finding already explains them.
func (b reporter) bronzeMisses() string {
	explained := !b.Overall[Naive].gains(b.alpha()) && len(b.Units) >= levelRules[Bronze].units
	if b.LevelByNumbers > NoLevel || explained {
		return ""
	}
	return " Not met for Bronze: " + missedNames(b.Criteria, Bronze) + "."
}

func missedNames(criteria []Criterion, level Level) string {
	return strings.Join(mapped(missedCriteria(criteria, level), func(c Criterion) string { return c.Name }), "; ")
}

func checks(criteria []Criterion) report.Checks { return mapped(criteria, Criterion.check) }

func (c Criterion) check() report.Check {
	word := "missed"
	if c.Met {
		word = "met"
	}
	return report.Check{Name: c.Name, Status: report.MetIf(c.Met), Word: word, Needed: c.Needed, Found: c.Found, Remedy: report.Sentence(c.Remedy)}
}

// next is the level that matters now: the next to reach by the numbers, or Gold.
func (b reporter) next() Level { return min(b.LevelByNumbers+1, Gold) }

func (b reporter) levelChecks(level Level) (report.Heading, report.Checks) {
	state := ": not reached"
	if level <= b.LevelByNumbers {
		state = ": reached"
	}
	return report.Heading(level.title() + state), checks(where(b.Criteria, func(c Criterion) bool { return c.Level == level }))
}

func (b reporter) nextLevel() report.Section {
	s := report.Section{Title: "Levels by the numbers"}
	s.Summarize(b.levelChecks(b.next()))
	return s
}

func (b reporter) otherLevels() report.Section {
	s := report.Section{Title: "The other levels"}
	var advised []string
	for level := Bronze; level <= Gold; level++ {
		heading, checks := b.levelChecks(level)
		for i, check := range checks {
			if slices.Contains(advised, check.Remedy) {
				checks[i].Remedy = ""
			}
			advised = append(advised, check.Remedy)
		}
		if level != b.next() {
			s.Add(heading, checks)
		}
	}
	s.Add(report.Paragraph("The protocol does not say how many units must win. This run asks for " + wording.Int(b.Overall[Naive].WinsNeeded) +
		". If more than half had to win, the level by the numbers would be " + b.LevelIfMajority.String() +
		"; if all had to, " + b.LevelIfAll.String() + "."))
	return s
}

// runStatus says what kind of run this was, and what keeps its numbers from being a claim.
func (b reporter) runStatus() []string {
	var lines []string
	switch {
	case b.Config.Rehearsal || b.SyntheticCases > 0:
	case b.RunKind == "":
		lines = append(lines, "This evaluation was not registered, so it gives a level by the numbers and never a claim.")
	case b.RunKind == RunExploratory:
		lines = append(lines, "This run is exploratory: it was not registered. Its test parts are now open, so a later claim needs other data.")
	case len(b.Leaks) > 0:
		lines = append(lines, "This run is registered but leaked: it broke the rules of §3, as listed under The claim.")
	case b.Level < b.LevelByNumbers:
		missed := missedNames(b.ClaimCriteria, b.LevelByNumbers)
		lines = append(lines, "Not met for a claim to "+b.LevelByNumbers.title()+", which it reaches by the numbers: "+missed+".")
	case b.Level == NoLevel:
		lines = append(lines, "This run is registered and clean.")
	}
	if b.Independence.Violated() && len(b.ClaimCriteria) == 0 {
		lines = append(lines, "The units are not shown to be independent, so the test across them may overstate the evidence.")
	}
	if b.RunKind == RunRegistered && b.Provenance.Commit != "" {
		lines = append(lines, "It ran at commit "+b.Provenance.state(12)+".")
	}
	if len(b.Family) > 0 {
		lines = append(lines, b.familyLine())
	}
	if n := len(b.Deviations); n > 0 {
		lines = append(lines, "The authors declare "+wording.Count(n, "deviation")+" from their plan.")
	}
	if b.Level > NoLevel && b.Independence.Statement != "" {
		lines = append(lines, "That the units are independent rests on the authors' statement, printed under Independence.")
	}
	return lines
}

func (b reporter) familyLine() string {
	members := mapped(b.Family, func(m FamilyMember) string { return fmt.Sprintf("%s (%.12s)", m.Model, m.RegistrationID) })
	return "It is one of a family of " + wording.Count(len(members), "registration") + ", each tested at α = " +
		strconv.FormatFloat(b.alpha(), 'g', 3, 64) + ": " + wording.Join(members, len(members)) + "."
}

func (b reporter) claim() report.Section {
	const listed = 50
	s := report.Section{Title: "The claim"}
	all := checks(b.ClaimCriteria)
	for i, c := range b.ClaimCriteria {
		if c.Level > Bronze {
			all[i].Name += ", for " + c.Level.title()
		}
	}
	if len(all) > 0 {
		s.Add(report.Paragraph("What a level needs besides the numbers."), all)
	}
	if b.SyntheticCases < b.ScoredCases { // no remedy helps if every case is synthetic
		s.Abridge(checks(missedCriteria(b.ClaimCriteria, max(b.LevelByNumbers, Bronze))))
	}

	if len(b.Leaks) > 0 {
		s.Add(report.Heading("Leakage"))
		s.Summarize(report.List(mapped(b.Leaks, b.leakInWords)))
	}
	s.Add(b.registrationFacts())
	if len(b.Deviations) > 0 {
		s.Add(report.Heading("Deviations, in the authors' words"), report.List(b.Deviations))
	}
	if len(b.Amendments) > 0 {
		s.Add(report.Heading("Amendments since registration, which cost nothing"), report.List(b.Amendments).First(listed))
	}
	if b.Replication != nil {
		s.Add(b.Replication.blocks()...)
	}
	return s
}

// leakInWords names a leak's cases, unless it touches them all.
func (b reporter) leakInWords(leak Leak) string {
	text := fmt.Sprintf("Rule %d of §3 (%s). %s", leak.Rule, leak.Code, report.Sentence(leak.Message))
	if len(leak.Cases) == 0 || len(leak.Cases) == b.ScoredCases {
		return text
	}
	return text + " It concerns " + wording.Join(leak.Cases, 5) + "."
}

func (b reporter) registrationFacts() report.Facts {
	var f report.Facts
	f.Add("Registration", b.RegistrationID)
	f.Add("Registered by", b.RegisteredBy)
	if n := b.UnfinishedAttempts; n > 0 {
		f.Add("Unfinished attempts", wording.Count(n, "earlier run")+" showed test values to the model and ended without a result")
	}
	if b.RunKind == RunRegistered && len(b.Deviations) == 0 {
		f.Add("Deviations", "none declared")
	}
	return f
}

func (r *Replication) blocks() []report.Block {
	var f report.Facts
	f.Add("Registration", r.RegistrationID)
	f.Add("Registered by", cmp.Or(r.By, "no one named"))
	f.Add("Its level", r.Level.String())
	f.Add("Counts towards Gold", wording.YesNo(len(r.Problems) == 0))
	caveats := report.Caveats{"Who ran the replication rests on their word."}
	if !r.Recomputed {
		caveats[0] += " Its cases were not supplied, so its files were checked against their own manifest and its figures were not recomputed."
	}
	return []report.Block{report.Heading("Replication"), f, report.List(mapped(r.Problems, report.Sentence)), caveats}
}

// errorDecimals suits errors of an index that lies in [0, 1].
const errorDecimals = 4

func formatError(x float64) string { return report.Fine(x, errorDecimals) }

func (b reporter) comparison() report.Section {
	s := report.Section{Title: "Against the baselines"}
	tests := report.Tabular{Labels: 1,
		Header: []string{"Baseline", "Relative ΔMAE", "Mean gain", "Across-unit p", "Wins", "Losses", "Ties", "Untestable", "Beaten"}}
	effects := report.Tabular{Labels: 1, Header: []string{"Baseline", "ΔMAE", "95% bootstrap interval", "ΔRMSE", "Directional lift",
		report.Confidence(1-b.alpha()) + " interval of the mean gain", "t", "df"}}
	for _, name := range b.Baselines {
		o := b.Overall[name]
		tests.Add(name, report.SignedPercent(o.RelativeDeltaMAE), report.Signed(o.MeanGain, 3), report.P(o.P, b.alpha()),
			wording.Int(o.Wins), wording.Int(o.Losses), wording.Int(o.Ties), wording.Int(o.Untestable), wording.YesNo(o.Beaten))
		effects.Add(name, report.Signed(o.DeltaMAE, errorDecimals), report.Interval(o.DeltaMAELow, o.DeltaMAEHigh, errorDecimals),
			report.Signed(o.DeltaRMSE, errorDecimals), report.Signed(o.DirectionalLift, 3),
			report.Interval(o.GainLow, o.GainHigh, 3), report.Fixed(o.Statistic, 2), report.Fixed(o.DF, 0))
	}
	s.Add(report.Paragraph("Positive figures favour the model. A unit's gain is its ΔMAE divided by the mean step of its training part. " +
		"The across-unit test, a two-sided t-test of those gains, is holdout's addition to the protocol. " +
		"Wins and losses count the units' own Diebold–Mariano tests after Holm's correction."))
	s.Summarize(tests, b.warnings.Take(warnSingleOrigin))
	s.Add(report.Heading("Effect sizes"), effects)
	return s
}

func (b reporter) scores() report.Section {
	s := report.Section{Title: "Your own scores"}
	t := report.Tabular{Labels: 1, Header: append([]string{"Scorer", "The model"}, b.Baselines...)}
	for _, score := range b.Scores {
		row := []string{score.Scorer, formatError(score.Model)}
		for _, name := range b.Baselines {
			row = append(row, formatError(score.Baselines[name]))
		}
		t.Add(row...)
	}
	s.Summarize(report.Paragraph("Mean losses over units; lower is better. They decide nothing."), t)
	return s
}

func (b reporter) accuracy() report.Section {
	s := report.Section{Title: "Accuracy"}
	errs := report.Tabular{Labels: 1, Header: append([]string{"Forecaster"}, metricsHeader...)}
	errs.Add(b.Metrics.cells(b.Model.Name + " (the model)")...)
	for _, name := range b.Baselines {
		errs.Add(b.BaselineMetrics[name].cells(name)...)
	}
	s.Add(report.Paragraph("Means over units, on the "+b.Config.heldOut()+"."), errs, b.warnings.Take(warnClipped))
	if skipped := b.Metrics.MAPESkipped; skipped > 0 {
		s.Add(report.Caveats{"MAPE leaves out " + wording.Count(skipped, "point") + " whose true value is under 0.001."})
	}
	s.Add(report.Caveats{"Naive never moves, so its direction is right only where a series is flat. " +
		"A fairer mark is always guessing each case's commonest direction, which scores " +
		report.Percent(b.CommonestDirection) + "."})

	tp := b.TurningPoints
	var f report.Facts
	f.Add("F1", report.Fixed(tp.F1, 3)+", beside "+report.Fixed(tp.NaiveF1, 3)+" for naive")
	f.Add("Precision and recall", report.Fixed(tp.Precision, 3)+" and "+report.Fixed(tp.Recall, 3))
	f.Add("Points", wording.Int(tp.NTrue)+" true, "+wording.Int(tp.NPredicted)+" predicted, "+wording.Int(tp.NMatched)+" matched")
	f.Add("Mean timing error, in steps", report.Fixed(tp.MeanTimingError, 2))
	s.Add(report.Heading("Turning points"), f)
	return s
}

var metricsHeader = []string{"MAE", "RMSE", "MAPE, %", "Right direction", "Clipped"}

func (m Metrics) cells(labels ...string) []string {
	return append(labels, formatError(m.MAE), formatError(m.RMSE), report.Fixed(m.MAPE, 1),
		report.Percent(m.DirectionalAccuracy), wording.Int(m.Clipped))
}

func (b reporter) consistency() report.Section {
	s := report.Section{Title: "Consistency"}
	if b.Consistency == nil {
		return s
	}
	check := report.Check{Name: "Variation over five seeds", Status: report.Met, Word: "met", Needed: "CV of the MAE at most 0.15",
		Found: report.Against(b.Consistency.CV, maxCV, 3) + ", from MAEs of " + b.Consistency.list()}
	if b.Consistency.Flagged {
		check.Status, check.Word = report.Missed, "flagged"
		check.Remedy = "Publish this flag with the result. To steady the model, lower its temperature or average several draws within it."
	}
	cases := report.Tabular{Title: "Each case", Labels: 2, Header: []string{"Case", "MAE under each seed", "CV", "Flagged"}}
	for i := range b.Cases {
		if c := b.Cases[i].Consistency; c != nil {
			cases.Add(b.Cases[i].ID, c.list(), report.Against(c.CV, maxCV, 3), wording.YesNo(c.Flagged))
		}
	}
	s.Add(report.Checks{check}, report.Paragraph("The first seed was fixed in advance, and is the one evaluated."), cases)
	return s
}

func (c *Consistency) list() string { return strings.Join(mapped(c.MAEs, formatError), ", ") }

func (b reporter) independence() report.Section {
	const listed = 20
	s := report.Section{Title: "Independence"}
	in := b.Independence
	b.warnings.Take(warnDependent) // the findings say it in full
	var findings report.List
	for _, f := range in.Findings {
		if f.Violation {
			findings = append(findings, "Violation: "+f.Message+".")
		} else {
			findings = append(findings, report.Sentence(f.Message))
		}
	}
	if len(findings) == 0 {
		s.Add(report.Paragraph("The checks that could be made found nothing shared between units."))
	}
	s.Add(findings.First(listed))
	var f report.Facts
	f.Add("The user's statement", in.Statement)
	if e := in.ErrorCorrelation; e != nil {
		f.Add("Correlation of errors", report.Signed(e.Mean, 3)+" on average among the "+wording.Count(e.Units, "unit")+
			" that share dates; one-sided p = "+report.P(e.P, correlationAlpha))
	}
	s.Add(f)
	if clusters := mapped(in.SuggestedClusters, func(ids []string) string { return wording.Join(ids, 40) }); len(clusters) > 0 {
		s.Add(report.Paragraph("Give each of these groups one cluster_id:"), report.List(clusters).First(listed))
	}
	if len(in.Unchecked) > 0 {
		s.Add(report.Caveats{strings.Join(in.Unchecked, " ")})
	}
	return s
}

func (b reporter) method() report.Section {
	s := report.Section{Title: "Model and settings"}
	cfg, model := b.Config, b.Model
	var f report.Facts
	f.Add("Model", model.Name+" ("+model.Kind.inWords()+")")
	f.Add("Version", model.Version)
	for _, setting := range model.Settings {
		f.Add("Model setting "+setting.Name, setting.Value)
	}
	f.Add("Prompt", strings.Join(strings.Fields(model.Prompt), " "))
	for _, served := range b.Provenance.Served {
		f.Add("Served by", served.name()+": "+wording.Int(served.Replies)+" of the replies, with "+
			wording.Count(served.PromptTokens, "token")+" in and "+wording.Int(served.CompletionTokens)+" out")
	}
	f.Add("Interpreter", b.Provenance.Interpreter)
	f.Add("PYTHONHASHSEED", b.Provenance.HashSeed)
	if commit := b.Provenance.Commit; commit != "" {
		f.Add("Git commit", b.Provenance.state(len(commit)))
	}
	split := "the first " + report.Confidence(cfg.TrainRatio) + " of each series is the training part"
	if cfg.Rehearsal {
		split += ", and its last " + report.Confidence(cmp.Or(cfg.ValRatio, defaultValRatio)) + " is scored"
	}
	f.Add("Split", split)
	if cfg.WalkForward > 0 {
		f.Add("Forecasts", "walk-forward, each made "+wording.Count(cfg.WalkForward, "step")+" ahead")
	} else {
		f.Add("Forecasts", "single origin: one forecast of the whole "+b.Config.heldOut())
	}
	f.Add("Tests", "two-sided Diebold–Mariano on squared loss with h = "+wording.Int(b.Horizon)+"; Holm's correction over "+
		wording.Count(b.FamilySize, "test")+"; α = "+report.Exact(b.alpha()))
	if share := cfg.Statistics.WinShare; share > 0 {
		f.Add("Share of units that must win", report.Confidence(share))
	}
	f.Add("Turning points", "order "+wording.Int(cfg.TurningPoints.Order)+"; least prominence "+report.Exact(cfg.TurningPoints.MinProminence)+
		"; tolerance of "+wording.Count(cfg.TurningPoints.Tolerance, "step"))
	f.Add("Randomness", "seed "+strconv.FormatUint(cfg.Seed, 10)+"; "+wording.Count(cfg.Statistics.BootstrapDraws, "bootstrap draw"))
	s.Add(f, report.Paragraph("A unit is a cluster, or a case without one. ΔMAE and ΔRMSE are the baseline's error minus the model's. "+
		report.Undefined+" marks a figure that the data leave undefined."))
	return s
}

// state gives the first digits of the commit, and says if the work tree was dirty.
func (p Provenance) state(digits int) string {
	commit := p.Commit[:min(digits, len(p.Commit))]
	if p.Dirty {
		return commit + ", in a dirty work tree: some files were not as committed"
	}
	return commit
}

func (k ModelKind) inWords() string {
	switch k {
	case KindCommand:
		return "an external command"
	case KindLLM:
		return "a language model"
	case KindTable:
		return "a table of forecasts"
	}
	return "Go code"
}

var effectsHeader = []string{"ΔMAE", "ΔRMSE", "Directional lift", "Gain", "DM", "df", "Raw p"}

// cells gives the figures of effectsHeader after the labels.
func (t Test) cells(alpha float64, labels ...string) []string {
	return append(labels, report.Signed(t.DeltaMAE, errorDecimals), report.Signed(t.DeltaRMSE, errorDecimals), report.Signed(t.DirectionalLift, 2),
		report.Signed(t.Gain, 2), report.Fixed(t.Statistic, 2), report.Fixed(t.DF, 0), report.P(t.P, alpha))
}

func (b reporter) units() report.Section {
	s := report.Section{Title: "Units"}
	s.Add(report.Paragraph("Each unit has one test for each baseline. DM is negative when the model's squared error is the lower. " +
		"A win needs an adjusted p under " + report.Exact(b.alpha()) + ", a lower squared error and a lower MAE."))
	s.Add(b.warnings.Take(warnSerialLoss, warnShortTest))
	for _, name := range b.Baselines {
		t := report.Tabular{Title: "Against " + name, Folded: name != Naive, Labels: 1,
			Header: slices.Concat([]string{"Unit"}, effectsHeader, []string{"Holm p", "Result"})}
		for i := range b.Units {
			test := b.Units[i].Tests[name]
			t.Add(append(test.cells(b.alpha(), b.Units[i].ID), report.P(test.AdjustedP, b.alpha()), string(test.Result))...)
		}
		s.Add(t)
	}
	clusters := report.Tabular{Title: "Clusters", Labels: 1, Header: []string{"Cluster", "Cases", "Points scored", "Effective n", "MAE", "RMSE", "F1"}}
	for i := range b.Units {
		if u := &b.Units[i]; len(u.Cases) > 1 {
			clusters.Add(u.ID, wording.Int(len(u.Cases)), wording.Int(u.NTest), report.Fixed(u.EffectiveN, 1),
				formatError(u.Model.MAE), formatError(u.Model.RMSE), report.Fixed(u.TurningPoints.F1, 2))
		}
	}
	s.Add(clusters)
	return s
}

func (b reporter) cases() report.Section {
	s := report.Section{Title: "Cases"}
	b.warnings.Take(warnSkipped) // the table lists them
	skipped := report.Tabular{Title: "Left out as too short, by a fixed rule", Labels: 2, Header: []string{"Case", "Reason"}}
	errs := report.Tabular{Title: "The model's errors", Labels: 1,
		Header: slices.Concat([]string{"Case", "Training points", "Points scored"}, metricsHeader, []string{"Commonest direction"})}
	turns := report.Tabular{Title: "Turning points", Folded: true, Labels: 1, Header: []string{"Case", "True turns", "Predicted", "F1", "Naive F1"}}
	members := report.Tabular{Title: "Members of clusters: supplementary tests, not adjusted", Folded: true, Labels: 3,
		Header: append([]string{"Case", "Cluster", "Baseline"}, effectsHeader...)}
	signals := report.Tabular{Title: "Early-warning signals in the training part: trends that decide nothing", Folded: true, Labels: 1,
		Header: []string{"Case", "Window", "Kendall's τ of variance", "Kendall's τ of lag-1 autocorrelation"}}
	for i := range b.Cases {
		c := &b.Cases[i]
		if c.Skipped {
			skipped.Add(c.ID, c.Reason)
			continue
		}
		errs.Add(append(c.Model.cells(c.ID, wording.Int(c.NTrain), wording.Int(c.NTest)), report.Percent(c.CommonestDirection))...)
		tp := c.TurningPoints
		turns.Add(c.ID, wording.Int(tp.NTrue), wording.Int(tp.NPredicted), report.Fixed(tp.F1, 2), report.Fixed(tp.NaiveF1, 2))
		signals.Add(c.ID, wording.Int(c.EarlyWarning.Window), report.Fixed(c.EarlyWarning.VarianceTau, 2), report.Fixed(c.EarlyWarning.AutocorrelationTau, 2))
		for _, name := range b.Baselines {
			if test := c.Tests[name]; test.Supplementary {
				members.Add(test.cells(b.alpha(), c.ID, c.Unit, name)...)
			}
		}
	}
	s.Add(report.Paragraph(wording.Count(b.ScoredCases, "case")+" scored, "+wording.Int(b.SkippedCases)+" left out."),
		b.warnings.Take(warnUnusedForecasts), skipped, errs, turns, members, signals)
	return s
}

func formatDate(date time.Time) string { return wording.Date(date.UTC()) }
