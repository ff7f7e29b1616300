package pwm

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

const oneDay = 24 * time.Hour

// A Study is what a ledger freezes before the first forecast. Personal Skill
// can only be claimed by a study with an end, entrants and a roster. The
// ledgers of a federated study are all made from the same value.
type Study struct {
	// Name tells the study from others with the same plan.
	Name string `json:"name"`
	// Settings left wholly zero mean [DefaultSettings].
	Settings Settings `json:"settings"`
	// End is the instant that every forecast time comes before. Results are
	// interim until then.
	End time.Time `json:"end,omitzero"`
	// FollowDays is for rolling enrolment: each person is followed for that many
	// days from their first forecast. With 0, everyone is followed until End.
	FollowDays int `json:"follow_days"`
	// Entrants are the systems that may make the claim. They share Alpha.
	Entrants []SystemID `json:"entrants"`
	// Roster holds the id of every participant, those of other ledgers included.
	// With no roster, a ledger takes records of anyone.
	Roster []string `json:"-"`
}

// normalized returns the one spelling under which the study is stored and compared.
func (s Study) normalized() Study {
	s.Settings, s.End = s.Settings.orDefault(), s.End.UTC()
	s.Roster, s.Entrants = slices.Clone(s.Roster), slices.Clone(s.Entrants)
	for i, id := range s.Roster {
		s.Roster[i] = protocol.NormalName(id)
	}
	for i, id := range s.Entrants {
		s.Entrants[i] = id.normalized()
	}
	slices.Sort(s.Roster)
	slices.SortFunc(s.Entrants, SystemID.compare)
	return s
}

func (id SystemID) normalized() SystemID {
	return SystemID{protocol.NormalName(id.Model), protocol.NormalName(id.EvidenceTier)}
}

// validate checks a normalized study.
func (s Study) validate() error {
	if s.FollowDays < 0 || s.FollowDays > 36500 {
		return invalid.Errorf("each person is to be followed for %d days: give 1 to 36500, or 0 to follow everyone until the end", s.FollowDays)
	}
	for i, id := range s.Roster {
		if id == "" || !utf8.ValidString(id) {
			return invalid.Errorf("the roster holds the id %q: an id is UTF-8 text, and not empty", id)
		}
		if i > 0 && id == s.Roster[i-1] {
			return invalid.Errorf("the roster lists %q twice: list each participant once", id)
		}
	}
	for i, id := range s.Entrants {
		if id.Model == "" || !utf8.ValidString(id.String()) {
			return invalid.Errorf("an entrant has the model %q: name the model and tier as its forecasts will", id.Model)
		}
		if i > 0 && id == s.Entrants[i-1] {
			return invalid.Errorf("the entrant %q is listed twice: list each system once", id)
		}
	}
	if !s.End.IsZero() {
		if err := routine.CheckTime(s.End); err != nil {
			return fmt.Errorf("the study's end: %w", err)
		}
	}
	return s.Settings.Validate()
}

// differences names the parts in which two normalized studies differ. An empty
// id stands for an erased one, and matches any other.
func (s Study) differences(other Study) []string {
	sameID := func(a, b string) bool { return a == b || a == "" || b == "" }
	var names []string
	for _, part := range []struct {
		name string
		same bool
	}{
		{"name", s.Name == other.Name},
		{"settings", s.Settings == other.Settings},
		{"end", s.End.Equal(other.End)},
		{"days to follow each person", s.FollowDays == other.FollowDays},
		{"entrants", slices.Equal(s.Entrants, other.Entrants)},
		{"roster", slices.EqualFunc(s.Roster, other.Roster, sameID)},
	} {
		if !part.same {
			names = append(names, part.name)
		}
	}
	return names
}

// A StudyPlan is the intended size of a study.
type StudyPlan struct {
	// Start is the first forecast time.
	Start time.Time
	// ForecastsPerDay counts one system's forecasts for one person. With 0,
	// the number of forecasts is not judged.
	ForecastsPerDay float64
	// Horizon is the longest horizon. With 0 it is a day.
	Horizon time.Duration
	// HistoryDays is the days of each person's earlier outcomes that will be
	// entered as history, at the same pace.
	HistoryDays int

	_ [0]func()
}

// Obstacles returns the reasons why the study could not end in a claim however
// good its systems were. With none a claim is possible, which is not to say likely.
func (s Study) Obstacles(plan StudyPlan) []forecast.Warning {
	settings := s.Settings.orDefault()
	var found warningList
	found.addIf(s.End.IsZero(), "study_no_end", "the study has no end, so every result will be interim and claim nothing")
	found.addIf(len(s.Entrants) == 0, "study_no_entrants", "the study names no entrants, so no system can claim Personal Skill")
	found.addIf(len(s.Roster) == 0, "study_no_roster", "the study has no roster, so no system can claim Personal Skill")
	loosened := settings.loosened()
	found.addIf(len(loosened) > 0, "study_loosened", "a claim needs the default settings or stricter ones, and these are not: %s", strings.Join(loosened, ", "))
	if settings.Validate() != nil {
		return found
	}

	people, needed := len(s.Roster), peopleNeeded(settings.Alpha/float64(max(1, len(s.Entrants))))
	found.addIf(people > 0 && people < needed, "study_few_people", "the permutation gate needs at least %d people, and the roster has %d", needed, people)
	if s.End.IsZero() || plan.Start.IsZero() {
		return found
	}
	days, daysNeeded := s.scoredDays(plan.Start, s.End), settings.daysNeeded(max(plan.Horizon, oneDay))
	found.addIf(days < daysNeeded, "study_few_days", "the skill and calibration gates need %d days after the %d of warm-up, and the study has %d: end it %d days later, or enter history",
		daysNeeded, settings.WarmUpDays, max(0, days), daysNeeded-days)
	each := max(0, s.scoredDays(plan.Start, ledger.Terms{End: s.End, FollowDays: s.FollowDays}.EndFor(plan.Start)))
	scored := plan.ForecastsPerDay * float64(people*each)
	found.addIf(people > 0 && plan.ForecastsPerDay > 0 && scored < float64(settings.MinCalibrationForecasts), "study_few_forecasts",
		"the calibration gate needs at least %d scored forecasts, and %d people with %g a day for %d days after the warm-up give %.0f: add people, days or forecasts",
		settings.MinCalibrationForecasts, people, plan.ForecastsPerDay, each, scored)
	return found
}

func (s Study) scoredDays(from, to time.Time) int {
	return horizonDays(to.Sub(from)) - s.Settings.orDefault().WarmUpDays
}
