package pwm

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

const (
	oneDay      = 24 * time.Hour
	centuryDays = 36500
)

// A Study is what a ledger freezes before the first forecast. Personal Skill
// can only be claimed by a study with an end, entrants and a roster. The
// ledgers of a federated study are all made from the same value.
type Study struct {
	// Name tells the study from others with the same plan.
	Name string
	// Settings left wholly zero mean [DefaultSettings].
	Settings Settings
	// End is the instant that every forecast time comes before. Results are
	// interim until then.
	End time.Time
	// FollowDays is for rolling enrolment: each person is followed for that many
	// days from their first forecast. With 0, everyone is followed until End.
	FollowDays int
	// Entrants are the systems that may make the claim. They share Alpha.
	Entrants []SystemID
	// Baselines names further models that every entrant must beat. Their
	// forecasts are sealed like any other, under one evidence tier.
	Baselines []string
	// Schedule, if there is one, has all that may be asked, and a question that
	// is not asked counts as unanswered. It needs an End and Settings.Zone.
	Schedule []ScheduledQuestion
	// PrimaryTasks are the tasks that the claim is about. The others are only
	// reported. With none, every task is primary.
	PrimaryTasks []string
	// Private makes each ledger seal opaque ids in place of questions, answer
	// labels, notes and reasons. Its callers go on using the plain texts, which
	// stay in its folder. The same label has a different id for each person.
	Private bool
	// PublicLabels are the answers that a private study seals as they are, such
	// as "occurs" and "other". Only they mean the same for everyone.
	PublicLabels []string
	// Roster holds the id of every participant, those of other ledgers included.
	// With no roster, a ledger takes records of anyone.
	Roster []string
}

// ParseEnd reads a study's end: an RFC 3339 time, or a date, which means the start
// of that day in a zone as [Settings] names one. An empty zone is UTC.
func ParseEnd(text, zone string) (time.Time, error) {
	location, err := Settings{Zone: cmp.Or(zone, "UTC")}.location()
	if err != nil {
		return time.Time{}, err
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return whenClockShows(date, location), nil
	}
	end, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return end, invalid.Errorf("the end %.40q is not a date: write it as 2099-10-01 or 2099-10-01T00:00:00+02:00", text)
	}
	return end, nil
}

// normalized returns a copy in the one spelling under which the study is stored and compared.
func (s Study) normalized() Study {
	s.Settings, s.End = s.Settings.orDefault(), s.End.UTC()
	s.Roster = slices.Sorted(slices.Values(normalNames(s.Roster)))
	s.Entrants = slices.SortedFunc(slices.Values(mapped(s.Entrants, SystemID.normalized)), SystemID.compare)
	s.PrimaryTasks = nameSet(s.PrimaryTasks)
	s.PublicLabels = nameSet(s.PublicLabels)
	s.Baselines = nameSet(s.Baselines)
	s.Schedule = mapped(s.Schedule, ScheduledQuestion.normalized)
	return s
}

func mapped[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func normalNames(names []string) []string { return mapped(names, protocol.NormalName) }

// nameSet returns the distinct names in their normal spelling, sorted.
func nameSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(normalNames(names))))
}

func (s Study) isPrimary(task string) bool {
	return len(s.PrimaryTasks) == 0 || slices.Contains(s.PrimaryTasks, task)
}

func (id SystemID) normalized() SystemID {
	return SystemID{Model: protocol.NormalName(id.Model), EvidenceTier: protocol.NormalName(id.EvidenceTier)}
}

// validate checks a normalized study.
func (s Study) validate() error {
	if s.FollowDays < 0 || s.FollowDays > centuryDays {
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
	for _, model := range s.Baselines {
		if model == "" || !utf8.ValidString(model) || slices.Contains(modelsOf(s.Entrants), model) {
			return invalid.Errorf("%q cannot be a baseline: name its model as its forecasts will, and not as an entrant's", model)
		}
	}
	for _, name := range slices.Concat(s.PrimaryTasks, s.PublicLabels) {
		if name == "" || !utf8.ValidString(name) || ledger.IsID(name) {
			return invalid.Errorf("%q cannot be a primary task or a public label: spell each as the records will", name)
		}
	}
	if len(s.PublicLabels) > 0 && !s.Private {
		return invalid.Errorf("the study lists public labels and is not private, so every label would be sealed in clear: make it private, or list none")
	}
	if err := routine.CheckTime(s.End); err != nil && !s.End.IsZero() {
		return fmt.Errorf("the study's end: %w", err)
	}
	if err := s.Settings.Validate(); err != nil {
		return err
	}
	return s.validateSchedule()
}

// differences names the parts in which two normalized studies differ. An empty
// id stands for an erased one, and matches any other.
func (s Study) differences(other Study) string {
	sameID := func(a, b string) bool { return a == b || a == "" || b == "" }
	var names []string
	for _, part := range []struct {
		name string
		same bool
	}{
		{"name", s.Name == other.Name},
		{"settings", storeStudy(s).Settings == storeStudy(other).Settings},
		{"zone", s.Settings.Zone == other.Settings.Zone},
		{"primary tasks", slices.Equal(s.PrimaryTasks, other.PrimaryTasks)},
		{"privacy", s.Private == other.Private},
		{"public labels", slices.Equal(s.PublicLabels, other.PublicLabels)},
		{"end", s.End.Equal(other.End)},
		{"days to follow each person", s.FollowDays == other.FollowDays},
		{"entrants", slices.Equal(s.Entrants, other.Entrants)},
		{"baselines", slices.Equal(s.Baselines, other.Baselines)},
		{"schedule", reflect.DeepEqual(storeStudy(s).Schedule, storeStudy(other).Schedule)},
		{"roster", slices.EqualFunc(s.Roster, other.Roster, sameID)},
	} {
		if !part.same {
			names = append(names, part.name)
		}
	}
	return strings.Join(names, ", ")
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

	people, needed := len(s.Roster), peopleNeeded(settings.Alpha)
	found.addIf(people > 0 && people < needed, "study_few_people", "the permutation gate needs at least %d people, and the roster has %d", needed, people)
	if s.End.IsZero() || plan.Start.IsZero() {
		return found
	}
	warmUp := max(0, settings.WarmUpDays-max(0, plan.HistoryDays))
	scoredDays := func(end time.Time) int { return horizonDays(end.Sub(plan.Start)) - warmUp }
	days, daysNeeded := scoredDays(s.End), settings.daysNeeded(max(plan.Horizon, oneDay))
	found.addIf(days < daysNeeded, "study_few_days",
		"the skill and calibration gates need %d days after the %d of warm-up, and the study has %d: end it %d days later, or enter history",
		daysNeeded, warmUp, max(0, days), daysNeeded-days)
	each := max(0, scoredDays(s.endFor(plan.Start)))
	scored := plan.ForecastsPerDay * float64(people*each)
	found.addIf(people > 0 && plan.ForecastsPerDay > 0 && scored < float64(settings.MinCalibrationForecasts), "study_few_forecasts",
		"the calibration gate needs at least %d scored forecasts, and %d people with %g a day for %d days after the warm-up give %.0f: "+
			"add people, days or forecasts",
		settings.MinCalibrationForecasts, people, plan.ForecastsPerDay, each, scored)
	return found
}

// endFor returns when the part of a person ends who is first forecast at a time.
func (s Study) endFor(first time.Time) time.Time {
	return (&ledger.Study{End: s.End, FollowDays: s.FollowDays}).EndFor(first)
}

// Warnings returns the risks of a study that could end in a claim.
func (s Study) Warnings() []forecast.Warning {
	settings := s.Settings.orDefault()
	if settings.Validate() != nil || len(s.Roster) < peopleNeeded(settings.Alpha) {
		return nil
	}
	return s.withdrawalWarnings(len(s.Roster), len(s.Roster))
}

// withdrawalWarnings say what the chance of a claim is once only some of a roster are left.
func (s Study) withdrawalWarnings(roster, left int) (found warningList) {
	needed := peopleNeeded(s.Settings.orDefault().Alpha)
	found.addIf(left < needed, "study_few_people", "the identity test needs at least %d people, and %d remain: no system can pass it now", needed, left)
	found.addIf(left == needed, "study_no_spare_person",
		"the identity test needs all of the study's %d people: after one withdrawal no system can pass it", left)
	found.addIf(float64(roster-left)/float64(roster) > maxErasedShare, "many_erased",
		"over a fifth of the roster is erased, so no system can claim Personal Skill")
	return found
}

// forecastsPrimary reports whether a member has a forecast of a primary task.
func (s Study) forecastsPrimary(m *ledger.Member) bool {
	return slices.ContainsFunc(m.Instances, s.isPrimaryForecast)
}

func (s Study) isPrimaryForecast(in *ledger.Instance) bool {
	return len(in.Forecasts) > 0 && s.isPrimary(in.Task)
}

// storeStudy and readStudy are the one way between a valid study and its stored form.
func storeStudy(s Study) ledger.Study {
	stored := ledger.Study{
		Name: s.Name, Settings: ledger.Settings{Method: ledger.Method}, End: s.End, FollowDays: s.FollowDays,
		PrimaryTasks: s.PrimaryTasks, Private: s.Private, PublicLabels: s.PublicLabels, RosterSize: len(s.Roster),
		Baselines: s.Baselines,
	}
	stored.Settings = strictjson.CopyByKey(s.Settings, stored.Settings)
	stored.Entrants = strictjson.CopyByKey(s.Entrants, stored.Entrants)
	for _, q := range s.Schedule {
		stored.Schedule = append(stored.Schedule, ledger.Question{Task: q.Task, At: q.At, Horizon: ledger.Duration(q.Horizon)})
	}
	return stored
}

// readStudy returns the study without its roster. A setting that the format lacks has its default.
func readStudy(r ledger.Study) Study {
	s := Study{
		Name: r.Name, Settings: DefaultSettings(), End: r.End, FollowDays: r.FollowDays,
		PrimaryTasks: r.PrimaryTasks, Private: r.Private, PublicLabels: r.PublicLabels, Baselines: r.Baselines,
	}
	s.Settings = strictjson.CopyByKey(r.Settings, s.Settings)
	s.Entrants = strictjson.CopyByKey(r.Entrants, s.Entrants)
	for _, q := range r.Schedule {
		s.Schedule = append(s.Schedule, ScheduledQuestion{Task: q.Task, At: q.At, Horizon: time.Duration(q.Horizon)})
	}
	return s
}
