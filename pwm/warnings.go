package pwm

import (
	"fmt"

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

func (p *panel) systemWarnings(s *System, card *scorecard) []forecast.Warning {
	var w warningList
	minPeople := p.opts.MinCellPeople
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
	for _, gain := range s.Skill.Added {
		w.addIf(gain.Scored < s.Scored, "partial_baseline",
			"The baseline %s forecast %d of the system's %d scored instances, and is compared on those alone.", gain.Baseline, gain.Scored, s.Scored)
	}
	return w
}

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
		if wording.Lookalikes(names) != nil {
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
