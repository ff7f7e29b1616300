package pwm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// Power is what a simulation of a study's design says of its chance to end in a claim.
type Power struct {
	// Chances are for four sizes of true skill, smallest first.
	Chances []Chance
	// Changes are what more history, days or people would give, best first, at
	// the size of skill that has most to gain. There are none if Reduced is set,
	// or if every chance is at least 90%.
	Changes []DesignChange
	// Reduced means that a smaller study was simulated, to save time, so that
	// the true chances are at least those given.
	Reduced bool
}

// A Chance is the probability that a calibrated entrant earns the claim. Its
// Monte Carlo error is at most about 0.03.
type Chance struct {
	// SkillBits is the entrant's true gain over the habit baseline, in bits a forecast.
	SkillBits   float64
	Probability float64
}

// A DesignChange is a larger design, with the chance that it would give. It
// adds one of days of history, days of forecasts and people.
type DesignChange struct {
	HistoryDays, Days, People int
	Chance
}

// Power simulates the study, with its settings and gates, for up to a few
// seconds. It needs an end, a roster, and a plan with a start and the
// forecasts a day of the primary tasks.
//
// The simulated people have steady habits over four answers, answer every
// question and stay to the end, and their days are independent. The entrant is
// the habit baseline updated by a noisy sign of the outcome. A real study is
// less tidy, so take its chances to be lower.
func (s Study) Power(ctx context.Context, plan StudyPlan) (*Power, error) {
	const likelyEnough, steepest = 0.9, 0.4 // the chance rises fastest from about 0.4
	full, err := s.design(plan)
	if err != nil {
		return nil, err
	}
	d := full.reduced()
	power := &Power{Reduced: d != full}
	if power.Chances, err = d.chances(ctx, signalStrengths); err != nil {
		return nil, err
	}
	if power.Reduced || !slices.ContainsFunc(power.Chances, func(c Chance) bool { return c.Probability < likelyEnough }) {
		return power, nil
	}
	// Among hopeless sizes the largest is taken.
	size := 0
	for i, c := range power.Chances {
		if c.Probability < likelyEnough && math.Abs(c.Probability-steepest) <= math.Abs(power.Chances[size].Probability-steepest) {
			size = i
		}
	}
	for _, change := range d.changes() {
		chances, err := d.with(change).chances(ctx, signalStrengths[size:size+1])
		if err != nil {
			return nil, err
		}
		change.Chance = Chance{SkillBits: power.Chances[size].SkillBits, Probability: chances[0].Probability}
		power.Changes = append(power.Changes, change)
	}
	slices.SortStableFunc(power.Changes, func(a, b DesignChange) int { return cmp.Compare(b.Probability, a.Probability) })
	return power, nil
}

func (s Study) design(plan StudyPlan) (design, error) {
	settings := s.Settings.orDefault()
	switch {
	case len(s.Roster) == 0 || len(s.Entrants) == 0 || s.End.IsZero() || len(settings.loosened()) > 0:
		return design{}, invalid.Errorf("the study can make no claim: it needs an end, entrants, a roster, and the default settings or stricter ones")
	case plan.Start.IsZero() || !plan.Start.Before(s.End):
		return design{}, invalid.Errorf("the plan needs a start that is before the study's end")
	case !(plan.ForecastsPerDay > 0 && plan.ForecastsPerDay <= 86400):
		return design{}, invalid.Errorf("the plan has %v forecasts a day: give more than 0, and at most one a second", plan.ForecastsPerDay)
	case plan.HistoryDays < 0 || plan.Horizon < 0 || s.FollowDays < 0:
		return design{}, invalid.Errorf("the days of history, the horizon and the days to follow each person must not be negative")
	}
	settings.Zone = ""
	d := design{
		settings: settings, entrants: len(s.Entrants), people: len(s.Roster), days: horizonDays(s.End.Sub(plan.Start)),
		historyDays: plan.HistoryDays, perDay: plan.ForecastsPerDay, horizon: min(cmp.Or(plan.Horizon, oneDay), longestSimulated*oneDay),
	}
	if s.FollowDays > 0 && s.FollowDays < d.days {
		d.days, d.enrolmentDays = s.FollowDays, d.days-s.FollowDays
	}
	return d, settings.Validate()
}

// changes fill the warm-up with history, double the days and double the people,
// or add as many as a gate needs if that is more.
func (d design) changes() []DesignChange {
	s := d.settings
	changes := []DesignChange{
		{Days: max(d.days, max(0, s.WarmUpDays-d.historyDays)+s.daysNeeded(d.horizon)-d.days)},
		{People: max(d.people, peopleNeeded(s.Alpha)-d.people)},
	}
	if d.historyDays < s.WarmUpDays {
		return slices.Insert(changes, 0, DesignChange{HistoryDays: s.WarmUpDays - d.historyDays})
	}
	return changes
}

func (d design) with(change DesignChange) design {
	d.historyDays += change.HistoryDays
	d.days += change.Days
	d.people += change.People
	return d
}

// WriteText writes the chances for a terminal.
func (p *Power) WriteText(w io.Writer) error {
	var text strings.Builder
	text.WriteString("The chance that a calibrated entrant earns the claim, by simulation:\n")
	for _, c := range p.Chances {
		fmt.Fprintf(&text, "  with %s bits of true skill: %s\n", report.Fixed(c.SkillBits, 2), c.percent())
	}
	if p.Reduced {
		text.WriteString("These are lower bounds, since a smaller study was simulated.\n")
	}
	for i, change := range p.Changes {
		if i == 0 {
			fmt.Fprintf(&text, "What would raise it at %s bits, best first:\n", report.Fixed(change.SkillBits, 2))
		}
		fmt.Fprintf(&text, "  %s: %s\n", change.phrase(), change.percent())
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// percent rounds to 5 points, which is about what the simulation knows.
func (c Chance) percent() string {
	switch rounded := 5 * math.Round(20*c.Probability); rounded {
	case 0:
		return "under 5%"
	case 100:
		return "over 95%"
	default:
		return fmt.Sprintf("about %.0f%%", rounded)
	}
}

func (c DesignChange) phrase() string {
	switch {
	case c.HistoryDays > 0:
		return wording.Count(c.HistoryDays, "more day") + " of history"
	case c.Days > 0:
		return wording.Count(c.Days, "more day") + " of forecasts"
	case c.People == 1:
		return "1 more person"
	}
	return wording.Int(c.People) + " more people"
}
