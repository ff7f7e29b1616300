package pwm

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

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
	var entrants []string
	for _, id := range study.Entrants {
		entrants = append(entrants, id.String())
	}
	var f report.Facts
	f.Add("Verified ledgers", wording.Int(study.Ledgers))
	f.Add("End", end)
	f.Add("Entrants", cmp.Or(wording.Join(entrants, len(entrants)), "none were named"))
	if len(entrants) > 1 {
		f.Add("Share of α", "each entrant is tested at "+report.Exact(b.Settings.Alpha)+" ÷ "+wording.Int(len(entrants)))
	}
	f.Add("Roster", wording.Count(study.Roster, "person")+"; "+wording.Int(study.Missing)+" missing from the ledgers")
	f.Add("Erased on request", wording.Count(study.Erased, "person"))
	f.Add("Corrections", wording.Count(study.Amended, "outcome")+" amended, "+wording.Count(study.Voided, "instance")+" voided")
	s.Summarize(f)
	s.Add(study.lesserCounts(), b.warnings.Take(studyCaveats...))
	return s
}

// lesserCounts leaves out those that are 0.
func (s *StudySummary) lesserCounts() (facts report.Facts) {
	add := func(label string, n int, what string) {
		if n > 0 {
			facts.Add(label, wording.Count(n, what))
		}
	}
	add("Checked against an earlier checkpoint", s.Anchored, "ledger")
	add("Stopped early", s.StoppedEarly, "participant")
	add("Lost to erasure", s.ErasedForecasts, "forecast")
	add("Never resolved", s.NeverResolved, "instance")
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
	f.Add("Instances", wording.Int(c.Instances)+": "+wording.Int(c.Resolved)+" resolved, "+wording.Int(c.Unresolved)+" unresolved, "+wording.Int(c.Pending)+" pending")
	s.Summarize(f)
	var more report.Facts
	more.Add("History", wording.Count(c.History, "resolved instance")+" without a forecast, from which only the baselines learn")
	more.Add("Repeats", wording.Count(c.Repeats, "record")+" that repeated another, counted once")
	more.Add("New labels", report.Percent(c.NewLabelShare)+" of outcomes fell on an answer first offered to the person in the last 14 days")
	s.Add(more, b.warnings.Rest())
	return s
}

func (b reporter) method() report.Section {
	s := report.Section{Title: "Method"}
	set := b.Settings
	s.Add(report.List{
		"Skill is a baseline's log score minus the system's, in bits a forecast. One bit means twice the probability on what happened.",
		"R1 is what other people do. R2 is the person's own routine, learned from their past outcomes, and is the bar to beat.",
		"Intervals resample runs of whole days, since forecasts made close together are not independent. The gate uses the interval for these people.",
		"The identity test permutes whole people, to see whether forecasts fit the person they were made for better than they fit others.",
		"A system fails if any gate fails, and passes if all pass. Personal Skill is the skill over R2 of an entrant that passes a sealed, finished study at the default settings or stricter.",
		report.Undefined + " marks a figure that too few days, people or forecasts leave undefined.",
	})
	var f report.Facts
	f.Add("Tests", "α = "+report.Exact(set.Alpha)+"; "+wording.Count(set.Draws, "draw")+"; seed "+strconv.FormatUint(set.Seed, 10))
	f.Add("Scoring", "probability floor "+report.Exact(set.Floor)+"; warm-up of "+wording.Count(set.WarmUpDays, "day")+
		"; days read in "+cmp.Or(set.Zone, "each record's own offset"))
	f.Add("Least data", wording.Count(set.MinDays, "day")+" and "+wording.Count(set.MinHorizons, "horizon")+"; coverage "+report.Confidence(set.MinCoverage))
	f.Add("Calibration", "tolerance "+report.Exact(set.CalibrationTolerance)+"; ceiling "+report.Exact(set.CalibrationCeiling)+
		"; at least "+wording.Count(set.MinCalibrationForecasts, "forecast"))
	f.Add("Identity test", "wrong-person skill up to "+report.Confidence(set.MaxWrongPersonShare)+" of the skill; groups of up to "+wording.Count(set.MaxGroupPeople, "person"))
	f.Add("R2", wording.Int(set.BucketHours)+"-hour buckets; half-lives of "+report.Exact(set.FastHalfLifeDays)+" and "+
		report.Exact(set.SlowHalfLifeDays)+" days; learning rate "+report.Exact(set.LearningRate))
	f.Add("Smallest published cell", wording.Count(set.MinCellPeople, "person"))
	f.Add("Not default or stricter", strings.Join(set.loosened(), ", "))
	s.Add(report.Heading("Settings"), f)
	return s
}
