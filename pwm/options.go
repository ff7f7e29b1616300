package pwm

import (
	"cmp"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// Options configure an evaluation. To change a setting, start from
// [DefaultOptions]. Settings left wholly zero mean the defaults.
type Options struct {
	Settings

	// PrimaryTasks are the tasks that the gates, the leaderboard and the claim
	// are about. The others are only reported. With none, every task is primary.
	PrimaryTasks []string

	// ExtraBaselines are forecasters to beat besides the method's own. Each is walked
	// forward over the resolved instances, and sees questions and outcomes but no evidence.
	ExtraBaselines []forecast.Baseline[forecast.ChoiceQuery, forecast.Distribution]
	// BaselineModels names models whose forecast records are baselines to beat,
	// and not systems under test.
	BaselineModels []string
	// Scorers are further losses to report for each system, R1 and R2, in
	// [System.Scores]. They decide nothing. Each needs a name of its own, and is
	// called serially, with the answers in the outcome's order and no floor. An
	// error, a panic or a loss of NaN ends the evaluation.
	Scorers []forecast.Scorer[forecast.Distribution, string]

	// MaxSystems raises the limit on systems; 0 means 300. Time and the size of
	// a result grow with the number of their pairs. Ledgers have no limit.
	MaxSystems int

	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress

	// memoryBytes is the limit for records from files, and 0 for others.
	memoryBytes int64
}

// DefaultOptions returns the options under which Personal Skill can be claimed.
func DefaultOptions() Options { return Options{Settings: DefaultSettings()} }

// checked returns the options with their defaults, or the first fault in them.
func (o Options) checked() (Options, error) {
	o.Settings = o.orDefault()
	o.MaxSystems = cmp.Or(o.MaxSystems, 300)
	o.PrimaryTasks = nameSet(o.PrimaryTasks)
	if err := o.Validate(); err != nil {
		return o, err
	}
	return o, checkScorers(o.Scorers)
}

// Settings are the constants of the method. They are recorded in every result,
// a ledger freezes them, and two of them can be compared with ==.
type Settings struct {
	// Alpha is the significance level of the gates. Intervals cover 1 − Alpha.
	Alpha float64 `json:"alpha"`
	// Draws is the number of bootstrap draws and of random permutations.
	Draws int `json:"draws"`
	// Seed is stored as a string, since JSON readers round large integers.
	Seed uint64 `json:"seed,string"`
	// Zone is where days and hours are read: an IANA name, or an offset such as
	// +05:30. Empty means the offset that each forecast_ref was written in.
	Zone string `json:"zone"`
	// Floor is the share ε of a uniform distribution that is mixed in before a
	// log score is taken.
	Floor float64 `json:"floor"`
	// WarmUpDays is how long each answer of a question must have been on offer
	// to the person, in that task, before a forecast of it is scored.
	WarmUpDays int `json:"warm_up_days"`

	// The skill and calibration gates are undecided with fewer scored days than
	// MinDays, or than MinHorizons times the longest horizon.
	MinDays     int `json:"min_days"`
	MinHorizons int `json:"min_horizons"`
	// MinCoverage is the share of instances that a system must forecast to pass.
	MinCoverage float64 `json:"min_coverage"`

	// Calibration passes when the debiased error is at most CalibrationTolerance
	// and its upper bound is under CalibrationCeiling, with at least
	// MinCalibrationForecasts scored forecasts.
	CalibrationTolerance    float64 `json:"calibration_tolerance"`
	CalibrationCeiling      float64 `json:"calibration_ceiling"`
	MinCalibrationForecasts int     `json:"min_calibration_forecasts"`

	// MaxWrongPersonShare is the largest [Permutation.SurvivingShare] that passes.
	MaxWrongPersonShare float64 `json:"max_wrong_person_share"`
	// MaxGroupPeople bounds the memory of the permutation test: a larger panel
	// is permuted within random groups of at most this many people.
	MaxGroupPeople int `json:"max_group_people"`

	// BucketHours is the length of the parts of a day that R2 and the
	// permutation test tell apart.
	BucketHours int `json:"bucket_hours"`
	// FastHalfLifeDays and SlowHalfLifeDays are the memories of R2's two
	// recency experts, and LearningRate is the step of its weights.
	FastHalfLifeDays float64 `json:"fast_half_life_days"`
	SlowHalfLifeDays float64 `json:"slow_half_life_days"`
	LearningRate     float64 `json:"learning_rate"`

	// MinCellPeople is the fewest people that a published part of a result may describe.
	MinCellPeople int `json:"min_cell_people"`
}

// DefaultSettings returns the settings of [DefaultOptions]: α = 0.05,
// 9,999 draws, seed 0, no zone, and the constants in docs/pwm.md.
func DefaultSettings() Settings {
	return Settings{
		Alpha: 0.05, Draws: 9999, Floor: 1e-4, WarmUpDays: 14,
		MinDays: 14, MinHorizons: 4, MinCoverage: 0.95,
		CalibrationTolerance: 0.05, CalibrationCeiling: 0.10, MinCalibrationForecasts: 200,
		MaxWrongPersonShare: 0.5, MaxGroupPeople: 2000,
		BucketHours: 6, FastHalfLifeDays: 2, SlowHalfLifeDays: 14, LearningRate: 0.1,
		MinCellPeople: 5,
	}
}

func (s Settings) orDefault() Settings {
	if s == (Settings{}) {
		return DefaultSettings()
	}
	return s
}

// A settingRule says which values of one setting are usable, and which are at
// least as strict as the default.
type settingRule struct {
	name            string
	value           float64
	lowest, highest float64
	strict          bool
}

func (s Settings) rules() []settingRule {
	d := DefaultSettings()
	const decade = 3660
	return []settingRule{
		{"alpha", s.Alpha, 1e-6, 0.5, s.Alpha <= d.Alpha},
		{"draws", float64(s.Draws), 99, 1e7, s.Draws >= d.Draws},
		{"floor", s.Floor, 1e-15, 0.5, s.Floor == d.Floor},
		{"warm_up_days", float64(s.WarmUpDays), 0, decade, s.WarmUpDays >= d.WarmUpDays},
		{"min_days", float64(s.MinDays), 0, decade, s.MinDays >= d.MinDays},
		{"min_horizons", float64(s.MinHorizons), 0, 1000, s.MinHorizons >= d.MinHorizons},
		{"min_coverage", s.MinCoverage, 0, 1, s.MinCoverage >= d.MinCoverage},
		{"calibration_tolerance", s.CalibrationTolerance, 0, 1, s.CalibrationTolerance <= d.CalibrationTolerance},
		{"calibration_ceiling", s.CalibrationCeiling, s.CalibrationTolerance, 1, s.CalibrationCeiling <= d.CalibrationCeiling},
		{"min_calibration_forecasts", float64(s.MinCalibrationForecasts), 0, 1e9, s.MinCalibrationForecasts >= d.MinCalibrationForecasts},
		{"max_wrong_person_share", s.MaxWrongPersonShare, 0, 1, s.MaxWrongPersonShare <= d.MaxWrongPersonShare},
		{"max_group_people", float64(s.MaxGroupPeople), 4, 10000, s.MaxGroupPeople >= d.MaxGroupPeople},
		{"bucket_hours", float64(s.BucketHours), 1, 24, s.BucketHours == d.BucketHours},
		{"fast_half_life_days", s.FastHalfLifeDays, 0.01, decade, s.FastHalfLifeDays == d.FastHalfLifeDays},
		{"slow_half_life_days", s.SlowHalfLifeDays, 0.01, decade, s.SlowHalfLifeDays == d.SlowHalfLifeDays},
		{"learning_rate", s.LearningRate, 0, 1, s.LearningRate == d.LearningRate},
		{"min_cell_people", float64(s.MinCellPeople), 1, 1e9, s.MinCellPeople >= d.MinCellPeople},
	}
}

// Validate returns an error that names the first setting that cannot be used.
func (s Settings) Validate() error {
	for _, rule := range s.rules() {
		if !(rule.value >= rule.lowest && rule.value <= rule.highest) {
			return invalid.Errorf("the setting %s is %v: it must lie between %v and %v (in Go, start from pwm.DefaultOptions)",
				rule.name, rule.value, rule.lowest, rule.highest)
		}
	}
	_, err := s.location()
	return err
}

// loosened names the settings that are neither the default nor stricter.
func (s Settings) loosened() []string {
	var names []string
	for _, rule := range s.rules() {
		if !rule.strict {
			names = append(names, rule.name)
		}
	}
	return names
}

// location is nil when each record's own offset applies.
func (s Settings) location() (*time.Location, error) {
	if s.Zone == "" {
		return nil, nil
	}
	zone, ok := wording.ParseZone(s.Zone)
	if !ok {
		return nil, invalid.Errorf("the zone %q is not known: give an IANA name such as Europe/Paris or UTC, or an offset such as +05:30", s.Zone)
	}
	return zone, nil
}

// horizonDays is a horizon in days, rounded up.
func horizonDays(horizon time.Duration) int { return int((horizon-1)/(24*time.Hour)) + 1 }

// daysNeeded is the fewest scored days on which a gate can be decided.
func (s Settings) daysNeeded(horizon time.Duration) int {
	return max(s.MinDays, s.MinHorizons*horizonDays(horizon))
}

// peopleNeeded is the fewest people whose permutations outnumber 1/alpha.
func peopleNeeded(alpha float64) int {
	people := 1
	for arrangements := 1.0; !enoughArrangements(arrangements, alpha); arrangements *= float64(people) {
		people++
	}
	return people
}

func enoughArrangements(arrangements, alpha float64) bool { return arrangements*alpha > 1+1e-12 }
