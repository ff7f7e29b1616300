package pvu

import (
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

func (l Level) title() string { return report.Capital(l.String()) }

func (b reporter) verdict() report.Verdict {
	v := report.Verdict{Details: []string{b.finding() + b.shortOfBronze()}}
	numbers := b.Model.Name + " reaches " + b.LevelByNumbers.title() + " by the numbers"
	if b.LevelByNumbers == NoLevel {
		numbers = b.Model.Name + " does not reach Bronze"
	}
	b.warnings.Take(warnRehearsal, warnSynthetic) // the verdict says these itself
	switch {
	case b.Config.Rehearsal:
		v.Headline = "Rehearsal on training data only: " + numbers +
			". To earn a level, register and run with --registration; to look without a claim, use --open-test."
		v.Details = append(v.Details, "No test value was read. Opening a test part cannot be undone, so rehearse until the model is final, then register it with pvu-register.")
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
	v.Details = append(v.Details, b.standing()...)
	if len(b.ClaimCriteria) > 0 {
		b.warnings.Take(warnTableWalkForward) // one of those criteria says it
	}
	v.Details = append(v.Details, b.warnings.Take(warnCorrelatedErrors, warnInconsistent, warnLLMTraining, warnLLMWalkForward, warnTableWalkForward)...)
	return v
}

// finding is the primary hypothesis in plain words.
func (b reporter) finding() string {
	naive := b.Overall[Naive]
	s := "Over " + wording.Count(len(b.Units), "unit") + ", its mean absolute error is "
	switch relative := naive.RelativeDeltaMAE; {
	case math.IsNaN(relative) || math.IsInf(relative, 0):
		s += report.Fine(b.Metrics.MAE, 4) + ", against " + report.Fine(b.BaselineMetrics[Naive].MAE, 4) + " for the naive forecast"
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

// shortOfBronze names the misses, unless the finding already explains them.
func (b reporter) shortOfBronze() string {
	if b.LevelByNumbers > NoLevel || !b.Overall[Naive].gains(b.alpha()) && len(b.Units) >= unitsNeeded(Bronze) {
		return ""
	}
	return " Not met for Bronze: " + checkNames(missedChecks(b.Criteria, Bronze)) + "."
}

// missedChecks returns the criteria that stand in the way of a level.
func missedChecks(criteria []Criterion, level Level) report.Checks {
	var checks report.Checks
	for _, c := range criteria {
		if !c.Met && c.Level <= level {
			checks = append(checks, c.check())
		}
	}
	return checks
}

func checkNames(checks report.Checks) string {
	names := make([]string, len(checks))
	for i, c := range checks {
		names[i] = c.Name
	}
	return strings.Join(names, "; ")
}

func (c Criterion) check() report.Check {
	word := "missed"
	if c.Met {
		word = "met"
	}
	return report.Check{Name: c.Name, Status: report.MetIf(c.Met), Word: word, Needed: c.Needed, Found: c.Found, Remedy: report.Sentence(c.Remedy)}
}

// criteria shows every level. A terminal gets only the one that matters now:
// the next to reach, or Gold.
func (b reporter) criteria() report.Section {
	s := report.Section{Title: "Levels by the numbers"}
	var advised []string
	for level := Bronze; level <= Gold; level++ {
		var checks report.Checks
		for _, c := range b.Criteria {
			if c.Level != level {
				continue
			}
			check := c.check()
			if level > b.LevelByNumbers+1 && slices.Contains(advised, check.Remedy) {
				check.Remedy = ""
			}
			checks, advised = append(checks, check), append(advised, check.Remedy)
		}
		heading := report.Heading(level.title() + ": not reached")
		if level <= b.LevelByNumbers {
			heading = report.Heading(level.title() + ": reached")
		}
		if level == min(b.LevelByNumbers+1, Gold) {
			s.Summarize(heading, checks)
		} else {
			s.Add(heading, checks)
		}
	}
	s.Summarize(b.warnings.Take(warnNaiveF1, warnChanceF1))
	s.Add(report.Paragraph("The protocol does not say how many units must win. This run asks for " + wording.Int(b.Overall[Naive].WinsNeeded) +
		". If more than half had to win, the level by the numbers would be " + b.LevelIfMajority.String() +
		"; if all had to, " + b.LevelIfAll.String() + "."))
	return s
}
