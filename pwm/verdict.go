package pwm

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
)

// decide sets the verdict from the gates.
func (s *System) decide() {
	gates := map[Verdict][]string{}
	for i, gate := range []Gate{s.Skill.Gate, s.Calibration.Gate, s.Permutation.Gate, s.CoverageGate} {
		gates[gate.Verdict] = append(gates[gate.Verdict], []string{"skill", "calibration", "the identity test", "coverage"}[i])
	}
	switch {
	case len(gates[Fail]) > 0:
		s.Verdict, s.Reason = Fail, fmt.Sprintf("It fails on %s.", listText(gates[Fail]))
	case s.Scored == 0:
		s.Verdict, s.Reason = Inconclusive, "None of its forecasts is scored yet."
	case len(gates[Inconclusive]) > 0:
		s.Verdict, s.Reason = Inconclusive, fmt.Sprintf("It fails no gate, but is undecided on %s.", listText(gates[Inconclusive]))
	default:
		s.Verdict = Pass
		s.Reason = fmt.Sprintf("It beats the person's own routine by %s bits, is calibrated, and loses its skill when identities are swapped.", bitsText(s.Skill.R2.Bits))
	}
}

// alphaFor divides the significance level among a study's entrants.
func (study *StudySummary) alphaFor(id SystemID, alpha float64) float64 {
	if study != nil && slices.Contains(study.Entrants, id) {
		return alpha / float64(len(study.Entrants))
	}
	return alpha
}

// claim sets PersonalSkillBits, or says what stands in its way.
func (s *System) claim(settings Settings, study *StudySummary) {
	block := func(blocked bool, obstacle string) {
		if blocked {
			s.Obstacles = append(s.Obstacles, obstacle)
		}
	}
	loosened := settings.loosened()
	block(s.Verdict != Pass, "The verdict is not a pass.")
	block(len(loosened) > 0, fmt.Sprintf("A claim needs the default settings or stricter ones, and these are not: %s.", listText(loosened)))
	block(study == nil, "The records are retrospective: only a ledger shows that the forecasts came first.")
	if study != nil {
		block(study.End.IsZero(), "The study froze no end date, so it could have been stopped at a lucky moment.")
		block(!study.End.IsZero() && study.Interim, "The study has not ended, so the result is interim.")
		block(!slices.Contains(study.Entrants, s.SystemID), "The system was not named as an entrant when the study began.")
		s.Obstacles = append(s.Obstacles, study.obstacles...)
	}
	if s.PersonalSkillBits = math.NaN(); len(s.Obstacles) == 0 {
		s.PersonalSkillBits = s.Skill.R2.Bits
	}
}

type warningList []forecast.Warning

func (w *warningList) addIf(applies bool, code, message string) {
	if applies {
		*w = append(*w, forecast.Warning{Code: code, Message: message})
	}
}

// smallSkillBits is about twice what plain counting gains over R2 when people only have habits.
const smallSkillBits = 0.02

func (p *panel) systemWarnings(s *System, card *scorecard) []forecast.Warning {
	var w warningList
	skill, test, minPeople := s.Skill.R2.Bits, &s.Permutation, p.opts.MinCellPeople
	w.addIf(s.Resolved == 0, "no_outcomes",
		"None of the system's forecasts has a resolved outcome. If some should, check that each forecast_ref holds the forecast's own participant, time and task.")
	w.addIf(s.People > 0 && s.People < minPeople && p.counts.People >= minPeople, "small_panel",
		fmt.Sprintf("The system was scored on fewer than %d people, so its totals are not anonymous.", minPeople))
	w.addIf(s.ZeroProbability > 0, "zero_probability",
		fmt.Sprintf("The outcome was given probability 0 in %s. Only the floor keeps the log score finite.", countText(s.ZeroProbability, "forecast")))
	w.addIf(s.Days > 0 && s.Days < p.opts.daysNeeded(card.horizon), "few_days",
		fmt.Sprintf("Intervals from only %s are unreliable, and decide nothing.", countText(s.Days, "scored day")))
	w.addIf(skill > negligibleBits && test.SharedBits > skill/2, "shared_skill",
		fmt.Sprintf("The system's forecasts for other people alone gain %s bits over R2, against its own %s. Much of its skill is knowledge of what everyone does, not of the person.",
			bitsText(test.SharedBits), bitsText(skill)))
	w.addIf(s.Verdict == Pass && test.CommonLabelShare < 0.5, "shared_skill_unmeasured",
		"Knowledge of what everyone does on a day could explain this skill, and too few people have the same answers to measure how much. Add a baseline that has that knowledge, or use answer ids that people share.")
	w.addIf(s.Verdict == Pass && skill < smallSkillBits, "small_skill",
		fmt.Sprintf("A gain of under %g bits can come from counting a person's answers alone: where people have no weekly or recent pattern, R2 pays a little for looking for one.", smallSkillBits))
	w.addIf(test.MatchedShare < 0.5, "few_matched",
		fmt.Sprintf("Only %s of the scored forecasts had someone to swap with, and the identity test speaks for those alone.", percentText(test.MatchedShare)))
	for _, gain := range s.Skill.Added {
		w.addIf(gain.Scored < s.Scored, "partial_baseline",
			fmt.Sprintf("The baseline %s forecast %d of the system's %d scored instances, and is compared on those alone.", gain.Baseline, gain.Scored, s.Scored))
	}
	return w
}

// manyNewLabels is the share of outcomes on new labels that earns a warning.
const manyNewLabels = 0.1

func (p *panel) warnings() []forecast.Warning {
	var w warningList
	c := p.counts
	w.addIf(p.join.synthetic, "synthetic_data", "These outcomes are synthetic. They show how scoring works, and prove nothing about any model.")
	w.addIf(c.People < p.opts.MinCellPeople, "small_panel",
		fmt.Sprintf("With fewer than %d people these totals are not anonymous. Share them only with everyone's consent.", p.opts.MinCellPeople))
	w.addIf(3*c.Unresolved > c.Instances, "many_unresolved",
		fmt.Sprintf("%d of %d instances closed unresolved. If the hard ones go unanswered, the scores flatter every system.", c.Unresolved, c.Instances))
	w.addIf(3*c.Unresolved <= c.Instances && 3*(c.Unresolved+c.Pending) > c.Instances, "many_unresolved",
		fmt.Sprintf("%d of %d instances are unresolved or still lack an outcome. If the hard ones go unanswered, the scores flatter every system.", c.Unresolved+c.Pending, c.Instances))
	w.addIf(c.NewLabelShare > manyNewLabels, "new_labels",
		fmt.Sprintf("%s of the outcomes fell on labels first offered in the last %d days. Renaming an answer erases its history from R2 and so gifts skill: keep labels stable.",
			percentText(c.NewLabelShare), newLabelDays))
	w.addIf(c.Repeats > 0, "repeated_records", fmt.Sprintf("%s repeated an earlier one and counted once.", countText(c.Repeats, "record")))
	w.addIf(p.nearMisses > 0, "near_miss_times",
		fmt.Sprintf("%s came under a minute after another of the same person and task. Records match on the exact instant: give them all the scheduled time, not the moment of writing.",
			countText(p.nearMisses, "instance")))
	return w
}
