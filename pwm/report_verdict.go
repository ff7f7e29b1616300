package pwm

import (
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// namedSystems is how many systems a sentence names before it counts the rest.
const namedSystems = 3

func (b reporter) verdict() report.Verdict {
	v := b.headline()
	if synthetic := b.warnings.Take(caveatSynthetic); len(synthetic) > 0 {
		v.Status = report.Neutral
		v.Headline = "Synthetic data, which proves nothing. " + v.Headline
	}
	for _, i := range b.order[:min(len(b.order), namedSystems+1)] {
		v.Details = append(v.Details, b.Systems[i].summary())
	}
	v.Details = append(v.Details, b.obstacles()...)
	v.Details = append(v.Details, b.warnings.Take(caveatSmallPanel)...)
	return v
}

func (b reporter) headline() report.Verdict {
	claims := b.systemsWhere(System.Claims)
	if len(claims) > 0 {
		var phrases []string
		for _, s := range claims {
			phrases = append(phrases, s.String()+" gains "+report.Fine(s.PersonalSkillBits, 3)+" bits a forecast")
		}
		return report.Verdict{Status: report.Met,
			Headline: "Personal Skill is shown: " + wording.Join(phrases, namedSystems) + " over people's own routine, in a sealed study."}
	}
	if len(b.Systems) == 0 {
		return report.Verdict{Status: report.Undecided, Headline: "No Personal Skill: there is no forecast to score yet."}
	}
	v := report.Verdict{Status: report.Missed, Headline: "No Personal Skill is shown: "}
	if slices.ContainsFunc(b.Systems, func(s System) bool { return s.Verdict != Fail }) {
		v.Status = report.Undecided
	}
	if slices.ContainsFunc(b.Systems, func(s System) bool { return s.Verdict == Pass }) {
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
	for _, group := range []struct {
		verdict   Verdict
		one, many string
	}{{Pass, " passes every gate", " pass every gate"}, {Inconclusive, " is inconclusive", " are inconclusive"}, {Fail, " fails", " fail"}} {
		var names []string
		for _, s := range b.systemsWhere(func(s System) bool { return s.Verdict == group.verdict }) {
			names = append(names, s.String())
		}
		if len(names) == 1 {
			phrases = append(phrases, names[0]+group.one)
		} else if len(names) > 1 {
			phrases = append(phrases, wording.Join(names, namedSystems)+group.many)
		}
	}
	return strings.Join(phrases, "; ")
}

func (s System) summary() string {
	if s.Scored == 0 {
		return s.String() + " has no scored forecast yet."
	}
	return s.String() + " scores " + report.Signed(s.Skill.R1.Bits, 3) + " bits a forecast against the population (R1) and " +
		report.Signed(s.Skill.R2.Bits, 3) + " against each person's routine (R2). " + report.Sentence(s.Reason)
}

// obstacles says what keeps a pass from being a claim. Without a pass, only
// the standing of the whole result matters.
func (b reporter) obstacles() []string {
	passes := b.systemsWhere(func(s System) bool { return s.Verdict == Pass })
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
	case len(passes) > 0:
	case !b.Sealed:
		lines = append(lines, "This result is retrospective: plain records cannot show that the forecasts came first. A claim needs a ledger.")
	case b.interim():
		lines = append(lines, "Only the result at the study's frozen end counts. Stopping on a good day would give false passes.")
	default:
		lines = append(lines, "This result is sealed and final.")
	}
	return lines
}
