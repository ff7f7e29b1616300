package ledger

import (
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// A Study is a ledger's first record. It holds no public type, and changes
// only with the format version. The roster is in a member entry for each person,
// so that one id can be erased.
type Study struct {
	Name         string    `json:"name"`
	Settings     Settings  `json:"settings"`
	End          time.Time `json:"end,omitzero"`
	FollowDays   int       `json:"follow_days"`
	Entrants     []Entrant `json:"entrants"`
	PrimaryTasks []string  `json:"primary_tasks,omitempty"`
	Private      bool      `json:"private,omitzero"`
	PublicLabels []string  `json:"public_labels,omitempty"`
	RosterSize   int       `json:"roster_size"`
	// Baselines and Schedule are of format version 3.
	Baselines []string   `json:"baselines,omitempty"`
	Schedule  []Question `json:"schedule,omitempty"`
	// Holds has the member numbers whose records the ledger takes; empty for all.
	Holds []int `json:"holds,omitempty"`
}

// An Entrant is a system that may claim.
type Entrant struct {
	Model        string `json:"model"`
	EvidenceTier string `json:"evidence_tier"`
}

// A Question is asked of everyone each day, at times of day in the settings' zone.
type Question struct {
	Task    string   `json:"task"`
	At      []string `json:"at"`
	Horizon Duration `json:"horizon"`
}

// A Duration is stored as a forecast's horizon is.
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(protocol.DurationName(time.Duration(d))), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Method is the method that a new study records. A stored one decides only the format version.
const Method = 2

// Settings are the frozen constants of scoring.
type Settings struct {
	Method                  int     `json:"method,omitzero"`
	Alpha                   float64 `json:"alpha"`
	Draws                   int     `json:"draws"`
	Seed                    uint64  `json:"seed,string"`
	Zone                    string  `json:"zone"`
	Floor                   float64 `json:"floor"`
	WarmUpDays              int     `json:"warm_up_days"`
	MinDays                 int     `json:"min_days"`
	MinHorizons             int     `json:"min_horizons"`
	MinCoverage             float64 `json:"min_coverage"`
	CalibrationTolerance    float64 `json:"calibration_tolerance"`
	CalibrationCeiling      float64 `json:"calibration_ceiling"`
	MinCalibrationForecasts int     `json:"min_calibration_forecasts"`
	MaxWrongPersonShare     float64 `json:"max_wrong_person_share"`
	MaxGroupPeople          int     `json:"max_group_people"`
	BucketHours             int     `json:"bucket_hours"`
	FastHalfLifeDays        float64 `json:"fast_half_life_days"`
	SlowHalfLifeDays        float64 `json:"slow_half_life_days"`
	LearningRate            float64 `json:"learning_rate"`
	MinCellPeople           int     `json:"min_cell_people"`
}

func (s Study) content() (Content, error) {
	if method := s.Settings.Method; method < 0 || method > Method {
		return Content{}, invalid.Errorf("the study has method %d, which this release does not know: upgrade holdout", method)
	}
	if s.RosterSize < 0 {
		return Content{}, invalid.Errorf("the roster's size is %d", s.RosterSize)
	}
	return Content{Study: &s}, nil
}

func (b *Book) freeze(study Study) {
	b.Study = study
	for _, task := range b.PrimaryTasks {
		b.tasks.Add(protocol.NormalName(task))
	}
	for _, q := range b.Schedule {
		b.tasks.Add(q.Task)
	}
	for _, entrant := range b.Entrants {
		b.models.Add(protocol.NormalName(entrant.Model))
	}
	b.models.Add(b.Baselines...)
}

// Version is the ledger's format version: the lowest whose readers would not misread it.
func (s *Study) Version() int {
	if len(s.Baselines) > 0 || len(s.Schedule) > 0 {
		return 3
	}
	if s.Settings.Method == Method || s.Private || len(s.PrimaryTasks) > 0 || len(s.Holds) > 0 {
		return 2
	}
	return 1
}

// MayHold reports whether the ledger takes records of a member.
func (s *Study) MayHold(m *Member) bool {
	return !m.Erased && (len(s.Holds) == 0 || slices.Contains(s.Holds, m.Number))
}

// EndFor returns when a person's part ends, given the time of their first
// forecast. It is zero if it never does.
func (s *Study) EndFor(first time.Time) time.Time {
	own := first.Add(time.Duration(s.FollowDays) * 24 * time.Hour)
	studyEndsFirst := !s.End.IsZero() && s.End.Before(own)
	if s.FollowDays == 0 || first.IsZero() || studyEndsFirst {
		return s.End
	}
	return own
}
