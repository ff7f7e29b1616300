package pvu

import (
	"cmp"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// standing says what kind of run this was, and what keeps its numbers from being a claim.
func (b reporter) standing() []string {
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
		lines = append(lines, "Not met for a claim to "+b.LevelByNumbers.title()+", which it reaches by the numbers: "+checkNames(missedChecks(b.ClaimCriteria, b.LevelByNumbers))+".")
	case b.Level == NoLevel:
		lines = append(lines, "This run is registered and clean.")
	}
	if b.Independence.Violated() && len(b.ClaimCriteria) == 0 {
		lines = append(lines, "The units are not shown to be independent, so the test across them may overstate the evidence.")
	}
	if n := len(b.Deviations); n > 0 {
		lines = append(lines, "The authors declare "+wording.Count(n, "deviation")+" from their plan.")
	}
	if b.Level > NoLevel && b.Independence.Statement != "" {
		lines = append(lines, "That the units are independent rests on the authors' statement, printed under Independence.")
	}
	return lines
}

func (b reporter) claim() report.Section {
	const listed = 50
	s := report.Section{Title: "The claim"}
	var all report.Checks
	for _, c := range b.ClaimCriteria {
		check := c.check()
		if c.Level > Bronze {
			check.Name += ", for " + c.Level.title()
		}
		all = append(all, check)
	}
	if len(all) > 0 {
		s.Add(report.Paragraph("What a level needs besides the numbers."), all)
	}
	if b.SyntheticCases < b.ScoredCases { // nothing mends a run on made-up cases alone
		s.Abridge(missedChecks(b.ClaimCriteria, max(b.LevelByNumbers, Bronze)))
	}

	var leaks report.List
	for _, leak := range b.Leaks {
		leaks = append(leaks, "Rule "+wording.Int(leak.Rule)+" of §3 ("+leak.Code+"). "+report.Sentence(leak.Message)+b.concerned(leak))
	}
	if len(leaks) > 0 {
		s.Add(report.Heading("Leakage"))
		s.Summarize(leaks)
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

// concerned names a leak's cases, unless it touches them all.
func (b reporter) concerned(leak Leak) string {
	if len(leak.Cases) == 0 || len(leak.Cases) == b.ScoredCases {
		return ""
	}
	return " It concerns " + wording.Join(leak.Cases, 5) + "."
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
	f.Add("Counts towards Gold", report.YesNo(len(r.Problems) == 0))
	caveats := report.Caveats{"Who ran the replication rests on their word."}
	if !r.Recomputed {
		caveats[0] += " Its cases were not supplied, so its files were checked against their own manifest and its figures were not recomputed."
	}
	var problems report.List
	for _, problem := range r.Problems {
		problems = append(problems, report.Sentence(problem))
	}
	return []report.Block{report.Heading("Replication"), f, problems, caveats}
}
