package pwm

import (
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

// A storedStudy is a ledger's first record. It holds no public type, and changes
// only with the format version. The roster is in a member entry for each person,
// so that one id can be erased.
type storedStudy struct {
	Name         string          `json:"name"`
	Settings     storedSettings  `json:"settings"`
	End          time.Time       `json:"end,omitzero"`
	FollowDays   int             `json:"follow_days"`
	Entrants     []storedEntrant `json:"entrants"`
	PrimaryTasks []string        `json:"primary_tasks,omitempty"`
	Private      bool            `json:"private,omitzero"`
	PublicLabels []string        `json:"public_labels,omitempty"`
	RosterSize   int             `json:"roster_size"`
	// Holds has the member numbers of [LedgerOptions.Holds], which outlast an erasure.
	Holds []int `json:"holds,omitempty"`
}

type storedEntrant struct {
	Model        string `json:"model"`
	EvidenceTier string `json:"evidence_tier"`
}

// storedMethod is the method that a new study records. A stored one decides only the format version.
const storedMethod = 2

type storedSettings struct {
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

func storeStudy(s Study) storedStudy {
	stored := storedStudy{
		Name: s.Name, Settings: storeSettings(s.Settings), End: s.End, FollowDays: s.FollowDays,
		PrimaryTasks: s.PrimaryTasks, Private: s.Private, PublicLabels: s.PublicLabels, RosterSize: len(s.Roster),
	}
	for _, id := range s.Entrants {
		stored.Entrants = append(stored.Entrants, storedEntrant{id.Model, id.EvidenceTier})
	}
	return stored
}

// read returns the study without its roster.
func (r storedStudy) read() (Study, error) {
	if method := r.Settings.Method; method < 0 || method > storedMethod {
		return Study{}, invalid.Errorf("the study has method %d, which this release does not know: upgrade holdout", method)
	}
	if r.RosterSize < 0 {
		return Study{}, invalid.Errorf("the roster's size is %d", r.RosterSize)
	}
	s := Study{
		Name: r.Name, Settings: r.Settings.read(), End: r.End, FollowDays: r.FollowDays,
		PrimaryTasks: r.PrimaryTasks, Private: r.Private, PublicLabels: r.PublicLabels,
	}
	for _, id := range r.Entrants {
		s.Entrants = append(s.Entrants, SystemID{Model: id.Model, EvidenceTier: id.EvidenceTier})
	}
	return s, s.validate()
}

// version is 1 unless a reader of that format version would misread the ledger.
func (r storedStudy) version() int {
	if r.Settings.Method == storedMethod || r.Private || len(r.PrimaryTasks) > 0 || len(r.Holds) > 0 {
		return 2
	}
	return 1
}

func storeSettings(s Settings) storedSettings {
	return storedSettings{
		Method: storedMethod, Alpha: s.Alpha, Draws: s.Draws, Seed: s.Seed, Zone: s.Zone, Floor: s.Floor,
		WarmUpDays: s.WarmUpDays, MinDays: s.MinDays, MinHorizons: s.MinHorizons, MinCoverage: s.MinCoverage,
		CalibrationTolerance: s.CalibrationTolerance, CalibrationCeiling: s.CalibrationCeiling,
		MinCalibrationForecasts: s.MinCalibrationForecasts, MaxWrongPersonShare: s.MaxWrongPersonShare,
		MaxGroupPeople: s.MaxGroupPeople, BucketHours: s.BucketHours, FastHalfLifeDays: s.FastHalfLifeDays,
		SlowHalfLifeDays: s.SlowHalfLifeDays, LearningRate: s.LearningRate, MinCellPeople: s.MinCellPeople,
	}
}

// read leaves a setting that the format lacks at its default.
func (r storedSettings) read() Settings {
	s := DefaultSettings()
	s.Alpha, s.Draws, s.Seed, s.Zone, s.Floor = r.Alpha, r.Draws, r.Seed, r.Zone, r.Floor
	s.WarmUpDays, s.MinDays, s.MinHorizons, s.MinCoverage = r.WarmUpDays, r.MinDays, r.MinHorizons, r.MinCoverage
	s.CalibrationTolerance, s.CalibrationCeiling = r.CalibrationTolerance, r.CalibrationCeiling
	s.MinCalibrationForecasts = r.MinCalibrationForecasts
	s.MaxWrongPersonShare, s.MaxGroupPeople = r.MaxWrongPersonShare, r.MaxGroupPeople
	s.BucketHours, s.LearningRate = r.BucketHours, r.LearningRate
	s.FastHalfLifeDays, s.SlowHalfLifeDays = r.FastHalfLifeDays, r.SlowHalfLifeDays
	s.MinCellPeople = r.MinCellPeople
	return s
}
