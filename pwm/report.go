package pwm

import (
	"io"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

// WriteText writes a summary for a terminal: the verdict, then each system's gates.
func (r *Result) WriteText(w io.Writer) error { return r.document().WriteText(w) }

// WriteMarkdown writes report.md. Its images are the [Result.Charts], which it
// expects beside it as charts/NAME.svg.
func (r *Result) WriteMarkdown(w io.Writer) error { return r.document().WriteMarkdown(w) }

// WriteHTML writes report.html: one printable page that needs no script, no
// network and no other file.
func (r *Result) WriteHTML(w io.Writer) error { return r.document().WriteHTML(w) }

// Charts draws the report's charts: "leaderboard", and for the Nth of Systems,
// counted from 1, "system-N-skill-r2", "system-N-skill-r1",
// "system-N-reliability" and "system-N-permutation". A chart is left out when
// all that it would show is undefined or withheld.
func (r *Result) Charts() []casefmt.Chart { return r.document().Charts() }

func (r *Result) reportFiles() ([]safefile.File, error) { return r.document().Files(r.Tables()) }

// A reporter builds the content of a result's report.
type reporter struct {
	*Result
	warnings *report.Warnings
	// order indexes Systems, the most successful first.
	order []int
}

func (r *Result) document() report.Document {
	b := reporter{r, report.NewWarnings(r.Warnings), bestFirst(r.Systems)}
	d := report.Document{Title: "PWM-0.1 report: " + b.standing(), Verdict: b.verdict()}
	d.Sections = append(d.Sections, b.gates(), b.leaderboard())
	for _, i := range b.order {
		d.Sections = append(d.Sections, b.system(i))
	}
	d.Sections = append(d.Sections, b.study(), b.records(), b.method())
	return d
}

func (b reporter) interim() bool { return b.Study != nil && b.Study.Interim }

func (b reporter) standing() string {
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
		s.Summarize(report.Heading(system.String()+": "+string(system.Verdict)), report.Checks{
			system.Skill.Gate.check("Skill"),
			system.Calibration.Gate.check("Calibration"),
			system.Permutation.Gate.check("Identity test"),
			system.CoverageGate.check("Coverage"),
		})
		s.Summarize(report.NewWarnings(system.Warnings).Take(verdictCaveats...))
	}
	return s
}

func (g Gate) check(name string) report.Check {
	return report.Check{Name: name, Status: g.Verdict.status(), Word: string(g.Verdict), Needed: g.Needed, Found: g.Found, Remedy: g.Advice}
}

func (v Verdict) status() report.Status {
	if v == Inconclusive {
		return report.Undecided
	}
	return report.MetIf(v == Pass)
}

// The codes of the warnings that have a figure to stand beside.
const (
	caveatSynthetic       = "synthetic_data"
	caveatSmallPanel      = "small_panel"
	caveatSharedSkill     = "shared_skill"
	caveatFewMatched      = "few_matched"
	caveatZeroProbability = "zero_probability"
)

var (
	// verdictCaveats are those of a system that its verdict must not be read without.
	verdictCaveats = []string{caveatSharedSkill, "shared_skill_unmeasured", "small_skill", "claim_attrition", "claim_reduced", "no_outcomes", caveatSmallPanel}
	studyCaveats   = []string{"ledger_not_final", "ledger_unanchored", "roster_missing", "many_stopped", "erasure_incomplete", "entrant_absent"}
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
	standings := report.Table{Header: []string{"Rank", "System", "Log score", "Skill over R2", interval}, Labels: 2}
	for _, row := range board.Standings {
		standings.Add(wording.Int(row.Rank), row.String(), report.Fixed(row.LogScoreBits, 3),
			report.Signed(row.R2.Bits, 3), report.Interval(row.R2.Low, row.R2.High, 3))
	}
	s.Summarize(standings)
	pairs := report.Table{Title: "Each pair, on the instances that both forecast", Labels: 2,
		Header: []string{"Ahead", "Behind", "Bits gained", report.Confidence(board.PairConfidence) + " interval", "Clear", "Instances", "Days"}}
	for _, d := range board.Differences {
		pairs.Add(d.First.String(), d.Second.String(), report.Signed(d.Bits, 3), report.Interval(d.Low, d.High, 3),
			report.YesNo(d.Clear), wording.Int(d.Scored), wording.Int(d.Days))
	}
	s.Add(pairs)
	if len(b.Systems) > 2 && len(board.Differences) > 0 {
		s.Add(report.Caveats{"The pairs' intervals are widened for their number, so that they all hold at once with " + report.Confidence(board.Confidence) + " confidence."})
	}
	return s
}

func (b reporter) systemsWhere(keep func(System) bool) []System {
	var systems []System
	for _, i := range b.order {
		if keep(b.Systems[i]) {
			systems = append(systems, b.Systems[i])
		}
	}
	return systems
}

// bestFirst orders by verdict alone: figures from different instances do not rank systems.
func bestFirst(systems []System) []int {
	var order []int
	for _, verdict := range []Verdict{Pass, Inconclusive, Fail} {
		for i := range systems {
			if systems[i].Verdict == verdict {
				order = append(order, i)
			}
		}
	}
	return order
}
