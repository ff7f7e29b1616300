package pwm

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
)

// WriteJSON writes the result as metrics.json, with null for each NaN.
func (r *Result) WriteJSON(w io.Writer) error { return strictjson.Write(w, r) }

// WriteDir writes metrics.json and the reports, with their charts and tables,
// into dir, which it makes if need be. Each file appears whole or not at all,
// and only an earlier PWM report is replaced: other files in dir are left alone,
// and if one is in the way, or dir is an archive or a ledger, nothing is written.
func (r *Result) WriteDir(dir string) error {
	metrics, err := strictjson.Marshal(r)
	if err != nil {
		return err
	}
	files, err := report.Files(r.document(), r.Tables())
	if err != nil {
		return err
	}
	return safefile.PWMReport.Write(dir, append(files, safefile.File{Name: "metrics.json", Data: metrics}))
}

// WriteText writes a summary for a terminal: the verdict, then each system's gates.
func (r *Result) WriteText(w io.Writer) error { return r.document().WriteText(w) }

// UnshownWarnings returns the warnings that [Result.WriteText] leaves out, for
// a program to print beside it. A system's begin with its name.
func (r *Result) UnshownWarnings() []forecast.Warning {
	var unshown warningList
	for _, w := range r.Warnings {
		unshown.addIf(w.Code != caveatSynthetic && w.Code != caveatSmallPanel, w.Code, "%s", w.Message)
	}
	for _, system := range r.Systems {
		for _, w := range system.Warnings {
			unshown.addIf(!slices.Contains(verdictCaveats, w.Code), w.Code, "%s: %s", system.SystemID, w.Message)
		}
	}
	return unshown
}

// WriteMarkdown writes report.md. Its images are the [Result.Charts], which it
// expects beside it as charts/NAME.svg.
func (r *Result) WriteMarkdown(w io.Writer) error { return r.document().WriteMarkdown(w) }

// WriteHTML writes report.html: one printable page that needs no script, no
// network and no other file.
func (r *Result) WriteHTML(w io.Writer) error { return r.document().WriteHTML(w) }

// Charts draws the report's charts, where N counts Systems from 1:
//
//	leaderboard           each system's skill over R2, on the instances that all share
//	system-N-skill-r2     the running total of bits gained over R2, by day
//	system-N-skill-r1     the same over R1
//	system-N-reliability  stated probability against observed frequency
//	system-N-permutation  the identity test's null distribution and observed value
//
// A chart is left out when all that it would show is undefined or withheld.
func (r *Result) Charts() []casefmt.Chart { return report.Charts[casefmt.Chart](r.document()) }

var bestFirst = []Verdict{Pass, Inconclusive, Fail}

// A reporter builds the content of a result's report.
type reporter struct {
	*Result
	warnings  *report.Warnings
	byVerdict map[Verdict][]System
	// order indexes Systems by verdict alone, since figures from different instances do not rank them.
	order []int
}

func (r *Result) document() report.Document {
	b := reporter{Result: r, warnings: report.NewWarnings(r.Warnings), byVerdict: map[Verdict][]System{}}
	for _, verdict := range bestFirst {
		for i, system := range r.Systems {
			if system.Verdict == verdict {
				b.order = append(b.order, i)
				b.byVerdict[verdict] = append(b.byVerdict[verdict], system)
			}
		}
	}
	d := report.Document{Title: "PWM-0.1 report: " + b.kind(), Verdict: b.verdict()}
	d.Sections = append(d.Sections, b.gates(), b.leaderboard())
	for _, optional := range []report.Section{b.tiers(), b.otherTasks(), b.addedScores()} {
		if len(optional.Blocks) > 0 {
			d.Sections = append(d.Sections, optional) // even an empty section would shift the later anchors
		}
	}
	for _, i := range b.order {
		d.Sections = append(d.Sections, b.system(i))
	}
	d.Sections = append(d.Sections, b.study(), b.records(), b.method())
	return d
}

func (b reporter) interim() bool { return b.Study != nil && b.Study.Interim }

func (b reporter) kind() string {
	switch {
	case !b.Sealed:
		return "retrospective"
	case b.interim():
		return "sealed, interim"
	}
	return "sealed, final"
}

func (b reporter) gates() report.Section {
	s := report.Section{Title: "Gates"}
	for _, i := range b.order {
		system := b.Systems[i]
		var checks report.Checks
		for _, g := range system.gates() {
			checks = append(checks, report.Check{Name: g.title, Status: g.Verdict.status(),
				Word: string(g.Verdict), Needed: g.Needed, Found: g.Found, Remedy: g.Advice})
		}
		s.Summarize(report.Heading(system.String()+": "+string(system.Verdict)), checks)
		s.Summarize(report.NewWarnings(system.Warnings).Take(verdictCaveats...))
	}
	return s
}

func (v Verdict) status() report.Status {
	if v == Inconclusive {
		return report.Undecided
	}
	return report.MetIf(v == Pass)
}

// The codes of the warnings that are shown beside a figure.
const (
	caveatSynthetic       = "synthetic_data"
	caveatSmallPanel      = "small_panel"
	caveatZeroProbability = "zero_probability"
)

var (
	// verdictCaveats are those of a system that its verdict must be shown with.
	verdictCaveats = []string{"claim_attrition", "claim_reduced", "no_outcomes", caveatSmallPanel}
	studyCaveats   = []string{"stamps_unchecked", "ledger_not_final", "roster_missing",
		"many_stopped", "erasure_incomplete", "entrant_absent"}
)

func (b reporter) leaderboard() report.Section {
	s := report.Section{Title: "Leaderboard"}
	board := b.Leaderboard
	if len(b.Systems) < 2 {
		s.Title = "Skill over routine"
	}
	if len(board.Standings) > 0 {
		s.Add(report.Figures{board.figure()})
	}
	if len(b.Systems) < 2 {
		return s
	}
	if len(board.Standings) == 0 {
		s.Summarize(report.Paragraph("No scored instance was forecast by every system, so they are not ranked."))
	}
	interval := report.Confidence(board.Confidence) + " interval"
	standings := report.Tabular{Header: []string{"Rank", "System", "Log score", "Skill over R2", interval}, Labels: 2}
	for _, row := range board.Standings {
		standings.Add(wording.Int(row.Rank), row.String(), report.Fixed(row.LogScoreBits, 3),
			report.Signed(row.R2.Bits, 3), report.Interval(row.R2.Low, row.R2.High, 3))
	}
	s.Summarize(standings)
	pairs := report.Tabular{Title: "Each pair, on the instances that both forecast", Labels: 2,
		Header: []string{"Ahead", "Behind", "Bits gained", report.Confidence(board.PairConfidence) + " interval", "Clear", "Instances", "Days"}}
	for _, d := range board.Differences {
		pairs.Add(d.First.String(), d.Second.String(), report.Signed(d.Bits, 3), report.Interval(d.Low, d.High, 3),
			wording.YesNo(d.Clear), wording.Int(d.Scored), wording.Int(d.Days))
	}
	s.Add(pairs)
	if len(b.Systems) > 2 && len(board.Differences) > 0 {
		s.Add(report.Caveats{"The pairs' intervals are widened for their number, " +
			"so that they all hold at once with " + report.Confidence(board.Confidence) + " confidence."})
	}
	return s
}

func (b reporter) addedScores() report.Section {
	t := report.Tabular{Header: []string{"System", "Scorer", "Mean loss", "R1", "R2", "Scored"}, Labels: 2}
	for _, i := range b.order {
		system := b.Systems[i]
		for _, score := range system.Scores {
			t.Add(system.String(), score.Scorer, report.Fine(score.Mean, 3), report.Fine(score.R1, 3), report.Fine(score.R2, 3), wording.Int(system.Scored))
		}
	}
	s := report.Section{Title: "Added scores, which decide nothing"}
	s.Summarize(t)
	return s
}

// namedSystems is how many systems a sentence names before it counts the rest.
const namedSystems = 3

func (b reporter) verdict() report.Verdict {
	v := b.headline()
	if synthetic := b.warnings.Take(caveatSynthetic); len(synthetic) > 0 {
		v.Status = report.Neutral
		v.Headline = "Synthetic data, which proves nothing. " + v.Headline
	}
	v.Details = append(v.Details, b.claimGrounds()...)
	for _, i := range b.order[:min(len(b.order), namedSystems+1)] {
		v.Details = append(v.Details, b.Systems[i].summary())
	}
	if len(b.PrimaryTasks) > 0 {
		v.Details = append(v.Details, "The verdicts and any claim are about the primary tasks alone: "+joinAll(b.PrimaryTasks)+".")
	}
	v.Details = append(v.Details, b.obstacles()...)
	v.Details = append(v.Details, b.warnings.Take(caveatSmallPanel)...)
	return v
}

func (b reporter) headline() report.Verdict {
	var claims []string
	for _, s := range b.byVerdict[Pass] {
		if s.Claims() {
			claims = append(claims, s.String()+" gains "+report.Fine(s.PersonalSkillBits, 3)+" bits a forecast")
		}
	}
	if len(claims) > 0 {
		return report.Verdict{Status: report.Met,
			Headline: "Personal Skill is shown: " + wording.Join(claims, namedSystems) + " over people's own routine, in a sealed study."}
	}
	if len(b.Systems) == 0 {
		return report.Verdict{Status: report.Undecided, Headline: "No Personal Skill: there is no forecast to score yet."}
	}
	v := report.Verdict{Status: report.Missed, Headline: "No Personal Skill is shown: "}
	if len(b.byVerdict[Fail]) < len(b.Systems) {
		v.Status = report.Undecided
	}
	if len(b.byVerdict[Pass]) > 0 {
		v.Headline = "A pass by the numbers, but no claim to Personal Skill: "
	}
	if b.interim() {
		v.Status, v.Headline = report.Undecided, "Interim result, so no claim yet: "
	}
	v.Headline += b.tally() + "."
	return v
}

// tally says which systems pass, are undecided and fail.
func (b reporter) tally() string {
	var phrases []string
	ofOne := map[Verdict]string{Pass: " passes every gate", Inconclusive: " is inconclusive", Fail: " fails"}
	ofMany := map[Verdict]string{Pass: " pass every gate", Inconclusive: " are inconclusive", Fail: " fail"}
	for _, verdict := range bestFirst {
		if names := namesOf(b.byVerdict[verdict]); len(names) == 1 {
			phrases = append(phrases, names[0]+ofOne[verdict])
		} else if len(names) > 1 {
			phrases = append(phrases, wording.Join(names, namedSystems)+ofMany[verdict])
		}
	}
	return strings.Join(phrases, "; ")
}

func namesOf[S fmt.Stringer](systems []S) []string { return mapped(systems, S.String) }

func (s System) summary() string {
	if s.Scored == 0 {
		return s.String() + " has no scored forecast."
	}
	gains := []string{
		report.Signed(s.Skill.R1.Bits, 3) + " bits a forecast against the population (R1)",
		report.Signed(s.Skill.R2.Bits, 3) + " against each person's routine (R2)",
	}
	if habit := s.Skill.Habit; habit != nil {
		gains = append(gains, report.Signed(habit.Bits, 3)+" against "+habit.name())
	}
	return s.String() + " scores " + joinAll(gains) + ". " + report.Sentence(s.Reason)
}

// obstacles says what keeps a pass from being a claim. Without a pass, only
// the kind of result matters.
func (b reporter) obstacles() []string {
	passes := b.byVerdict[Pass]
	var lines []string
	systems := map[string][]string{}
	for _, s := range passes {
		for _, obstacle := range s.Obstacles {
			if systems[obstacle] == nil {
				lines = append(lines, obstacle)
			}
			systems[obstacle] = append(systems[obstacle], s.String())
		}
	}
	for i, obstacle := range lines {
		lines[i] = "No claim for " + wording.Join(systems[obstacle], namedSystems) + ". " + report.Sentence(obstacle)
	}
	switch {
	case b.interim():
		lines = append(lines, "The gates hold for one look at the data, so only the final result counts. "+
			"Looking often and stopping on a good day would give false passes.")
	case len(passes) > 0:
	case !b.Sealed:
		lines = append(lines, "This result is retrospective: plain records cannot show that the forecasts came first. A claim needs a ledger.")
	default:
		lines = append(lines, "This result is sealed and final.")
	}
	return lines
}

func (b reporter) study() report.Section {
	s := report.Section{Title: "The study"}
	study := b.Study
	if study == nil {
		return s
	}
	end := "none was frozen"
	if !study.End.IsZero() {
		end = study.End.Format(time.RFC3339)
	}
	entrants := namesOf(study.Entrants)
	var f report.Facts
	f.Add("Verified ledgers", wording.Int(study.Ledgers))
	f.Add("End", end)
	f.Add("Entrants", cmp.Or(joinAll(entrants), "none were named"))
	if len(study.Baselines) > 0 {
		f.Add("Added baselines", joinAll(study.Baselines))
	}
	if len(entrants) > 1 {
		f.Add("Share of α", "each entrant's skill is tested at "+report.Exact(b.Settings.Alpha)+" ÷ "+wording.Int(len(entrants)))
	}
	f.Add("Roster", wording.Count(study.Roster, "person")+"; "+wording.Int(study.Missing)+" missing from the ledgers")
	f.Add("Erased on request", wording.Count(study.Erased, "person"))
	f.Add("Corrections", wording.Count(study.Amended, "outcome")+" amended, "+wording.Count(study.Voided, "instance")+" voided")
	s.Summarize(f, study.anchoringTable())
	s.Add(study.otherCounts(), study.chainTable(), b.warnings.Take(studyCaveats...))
	return s
}

// otherCounts leaves out those that are 0.
func (s *StudySummary) otherCounts() (facts report.Facts) {
	add := func(label string, n int, what string) {
		if n > 0 {
			facts.Add(label, wording.Count(n, what))
		}
	}
	add("Checked against an earlier checkpoint", s.Anchored, "ledger")
	add("Stopped early", s.StoppedEarly, "participant")
	add("Lost to erasure", s.ErasedForecasts, "forecast")
	add("Scheduled, and never asked", s.Unasked, "question")
	add("Never resolved", s.NeverResolved, "instance")
	add("Voided on the wrong ledger", s.Misrouted, "instance")
	add("Entered as history", s.History, "outcome")
	add("History entered after forecasting began", s.LateHistory, "outcome")
	add("Dated over a day after the horizon", s.ResolvedLate, "outcome")
	add("With another answer order or time offset", s.Respelled, "outcome")
	return facts
}

// records must be built last, as it shows the warnings that nothing else took.
func (b reporter) records() report.Section {
	s := report.Section{Title: "Records"}
	c := b.Counts
	var f report.Facts
	f.Add("Panel", wording.Count(c.People, "person")+", "+wording.Count(c.Tasks, "task")+", "+wording.Count(c.Forecasts, "forecast"))
	f.Add("Instances", wording.Int(c.Instances)+": "+wording.Int(c.Resolved)+" resolved, "+
		wording.Int(c.Unresolved)+" unresolved, "+wording.Int(c.Pending)+" pending")
	s.Summarize(f)
	var more report.Facts
	more.Add("History", wording.Count(c.History, "resolved instance")+" without a forecast, from which only the baselines learn")
	more.Add("Repeats", wording.Count(c.Repeats, "record")+" that repeated another, counted once")
	s.Add(more, b.warnings.Rest())
	return s
}

// leftOpen has the rates of docs/error-rates.md.
const leftOpen = "A pass speaks for the scored days and the answered questions. In simulations, a system that knew nothing of the person " +
	"still passed with a shock that only a region shares (90% of studies), a pattern that no baseline counts, such as three cues " +
	"at once (100%), 90-day spells of good days (6%), or people who leave half of its misses unanswered (30%)."

func (b reporter) method() report.Section {
	s := report.Section{Title: "Method"}
	set := b.Settings
	s.Add(report.List{
		"Skill is a baseline's log score minus the system's, in bits a forecast. One bit means twice the probability on what happened.",
		"R1 is what other people do. R2 is the person's own routine, learned from their past outcomes. " +
			"The habit baseline counts and repeats past answers in many ways: by question, time of day, weekday, " +
			"the answers before, and those of a partner.",
		"The skill gate rules out a system that only counts past answers. It must beat all three baselines, and the habit baseline by a margin " +
			"for luckier counting. A forecast is scored once all its answers are past the warm-up, so renaming one gains nothing.",
		"Intervals resample runs of whole days, since forecasts made close together are not independent. The gate uses the interval for these people.",
		"The calibration gate rules out probabilities that are too bold or too timid, and the coverage gate a system that skips hard questions.",
		"The identity test rules out a system that knows only what everyone does that day. " +
			"Forecasts must fit their own person better than others, and most of the gain must go when people are swapped.",
		leftOpen,
		"A system fails if any gate fails, and passes if all pass. Personal Skill is the lesser of the skills over R2 " +
			"and the habit baseline, for an entrant that passes a sealed, finished study at the default settings or stricter.",
		report.Undefined + " marks a figure that too few days, people or forecasts leave undefined.",
	})
	var f report.Facts
	f.Add("Tests", "α = "+report.Exact(set.Alpha)+"; "+wording.Count(set.Draws, "draw")+"; seed "+strconv.FormatUint(set.Seed, 10))
	f.Add("Scoring", "probability floor "+report.Exact(set.Floor)+"; warm-up of "+wording.Count(set.WarmUpDays, "day")+
		"; days read in "+cmp.Or(set.Zone, "each record's own offset"))
	f.Add("Least data", wording.Count(set.MinDays, "day")+" and "+wording.Count(set.MinHorizons, "horizon")+"; coverage "+report.Confidence(set.MinCoverage))
	f.Add("Calibration", "tolerance "+report.Exact(set.CalibrationTolerance)+"; ceiling "+report.Exact(set.CalibrationCeiling)+
		"; at least "+wording.Count(set.MinCalibrationForecasts, "forecast"))
	f.Add("Identity test", "a surviving share of up to "+report.Confidence(set.MaxWrongPersonShare)+"; "+
		"groups of up to "+wording.Count(set.MaxGroupPeople, "person"))
	f.Add("R2", wording.Int(set.BucketHours)+"-hour buckets; half-lives of "+report.Exact(set.FastHalfLifeDays)+" and "+
		report.Exact(set.SlowHalfLifeDays)+" days; learning rate "+report.Exact(set.LearningRate))
	f.Add("Smallest published cell", wording.Count(set.MinCellPeople, "person"))
	f.Add("Not default or stricter", strings.Join(set.loosened(), ", "))
	s.Add(report.Heading("Settings"), f)
	return s
}
