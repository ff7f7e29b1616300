package pwm

import (
	"fmt"
	"math"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/internal/wording"
)

type warningList []forecast.Warning

func (w *warningList) add(code, format string, args ...any) {
	*w = append(*w, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (w *warningList) addIf(applies bool, code, format string, args ...any) {
	if applies {
		w.add(code, format, args...)
	}
}

// smallSkillBits is about what a counter of past answers gains when it is told how sticky each person is.
const smallSkillBits = 0.02

// persistenceLimit is the autocorrelation that independent days exceed about
// once in forty, or 0.25 if that is more: the runs of days absorb a weaker one.
func persistenceLimit(days int) float64 { return max(0.25, 2/math.Sqrt(float64(days))) }

func (p *panel) systemWarnings(s *System, card *scorecard) []forecast.Warning {
	var w warningList
	skill, test, minPeople := s.Skill.R2.Bits, &s.Permutation, p.opts.MinCellPeople
	w.addIf(s.Forecasts == 0, "no_outcomes", "The system has no forecast of a primary task.")
	w.addIf(s.Forecasts > 0 && s.Resolved == 0, "no_outcomes",
		"None of the system's forecasts has a resolved outcome. "+
			"If some should, check that each forecast_ref holds the forecast's own participant, time and task.")
	w.addIf(s.People > 0 && s.People < minPeople && p.counts.People >= minPeople, "small_panel",
		"The system was scored on fewer than %d people, so its totals are not anonymous.", minPeople)
	w.addIf(s.ZeroProbability > 0, "zero_probability",
		"The outcome was given probability 0 in %s. Only the floor keeps the log score finite.", wording.Count(s.ZeroProbability, "forecast"))
	w.addIf(s.Days > 0 && s.Days < p.opts.daysNeeded(card.horizon), "few_days",
		"Intervals from only %s are unreliable, and decide nothing.", wording.Count(s.Days, "scored day"))
	w.addIf(skill > negligibleBits && test.SharedBits > skill/2, "shared_skill",
		"The system's forecasts for other people alone gain %s bits over R2, against its own %s. "+
			"Much of its skill is knowledge of what everyone does, not of the person.",
		bitsText(test.SharedBits), bitsText(skill))
	w.addIf(s.Verdict == Pass && test.CommonLabelShare < 0.5, "shared_skill_unmeasured",
		"Knowledge of what everyone does on a day could explain this skill, and too few people have the same answers to measure how much. "+
			"Add a baseline that has that knowledge, or use answer ids that people share.")
	w.addIf(s.Verdict == Pass && s.Skill.lesser().Bits < smallSkillBits, "small_skill",
		"A gain of under %g bits can come from counting a person's answers alone: "+
			"the baselines pay a little to learn which kind of routine a person has.", smallSkillBits)
	w.addIf(s.Days >= p.opts.daysNeeded(card.horizon) && card.persistence > persistenceLimit(s.Days), "persistent_gains",
		"Good and bad days come in spells: the daily gains have an autocorrelation of %.2f. "+
			"The interval may be too narrow, and a pass may be one lucky spell.", card.persistence)
	w.addIf(test.MatchedShare < 0.5, "few_matched",
		"Only %s of the scored forecasts had someone to swap with, and the identity test speaks for those alone.", percentText(test.MatchedShare))
	for _, gain := range s.Skill.Added {
		w.addIf(gain.Scored < s.Scored, "partial_baseline",
			"The baseline %s forecast %d of the system's %d scored instances, and is compared on those alone.", gain.Baseline, gain.Scored, s.Scored)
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
		"With fewer than %d people these totals are not anonymous. Share them only with everyone's consent.", p.opts.MinCellPeople)
	w.addIf(3*c.Unresolved > c.Instances, "many_unresolved",
		"%d of %d instances closed unresolved. If the hard ones go unanswered, the scores flatter every system.", c.Unresolved, c.Instances)
	w.addIf(3*c.Unresolved <= c.Instances && 3*(c.Unresolved+c.Pending) > c.Instances, "many_unresolved",
		"%d of %d instances are unresolved or still lack an outcome. "+
			"If the hard ones go unanswered, the scores flatter every system.", c.Unresolved+c.Pending, c.Instances)
	w.addIf(c.NewLabelShare > manyNewLabels, "new_labels",
		"%s of the outcomes fell on labels first offered in the last %d days. "+
			"Renaming an answer erases its history from R2 and so gifts skill: keep labels stable.",
		percentText(c.NewLabelShare), newLabelDays)
	w.addIf(c.Repeats > 0, "repeated_records", "%s repeated an earlier one and counted once.", wording.Count(c.Repeats, "record"))
	w.addIf(p.nearMisses > 0, "near_miss_times",
		"%s came under a minute after another of the same person and task, with no other question text. "+
			"Records match on the exact instant: give them all the scheduled time, not the moment of writing.",
		wording.Count(p.nearMisses, "instance"))
	misspelt := p.join.misspelt()
	w.addIf(len(misspelt) > 0, "similar_names",
		"Some %s differ only in case, spacing, character width or a full stop, and were kept apart. If they are the same, spell them alike.", joinAll(misspelt))
	return w
}

// misspelt lists the kinds of name among which two look like one.
func (j *Join) misspelt() []string {
	var models, tiers routine.Names[string]
	for _, id := range j.systems.List {
		models.ID(id.Model)
		tiers.ID(id.EvidenceTier)
	}
	var kinds []string
	check := func(kind string, names []string) {
		var folded routine.Names[string]
		for _, name := range names {
			folded.ID(strings.Trim(strings.ToLower(norm.NFKC.String(name)), " \t."))
		}
		if len(folded.List) < len(names) {
			kinds = append(kinds, kind)
		}
	}
	check("participant ids", j.people.List)
	check("tasks", j.tasks.List)
	check("answer labels", j.catalog.Labels())
	check("models", models.List)
	check("evidence tiers", tiers.List)
	return kinds
}
