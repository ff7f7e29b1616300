package pwm

import (
	"time"

	"github.com/holdout/holdout/pwm/internal/ledger"
)

// These functions are the one way between a study and its stored form.

func storeStudy(s Study) ledger.Study {
	stored := ledger.Study{
		Name: s.Name, Settings: storeSettings(s.Settings), End: s.End, FollowDays: s.FollowDays,
		PrimaryTasks: s.PrimaryTasks, Private: s.Private, PublicLabels: s.PublicLabels, RosterSize: len(s.Roster),
		Baselines: s.Baselines,
	}
	for _, q := range s.Schedule {
		stored.Schedule = append(stored.Schedule, ledger.Question{Task: q.Task, At: q.At, Horizon: ledger.Duration(q.Horizon)})
	}
	for _, id := range s.Entrants {
		stored.Entrants = append(stored.Entrants, ledger.Entrant{Model: id.Model, EvidenceTier: id.EvidenceTier})
	}
	return stored
}

// readStudy returns the study without its roster.
func readStudy(r ledger.Study) Study {
	s := Study{
		Name: r.Name, Settings: readSettings(r.Settings), End: r.End, FollowDays: r.FollowDays,
		PrimaryTasks: r.PrimaryTasks, Private: r.Private, PublicLabels: r.PublicLabels, Baselines: r.Baselines,
	}
	for _, q := range r.Schedule {
		s.Schedule = append(s.Schedule, ScheduledQuestion{Task: q.Task, At: q.At, Horizon: time.Duration(q.Horizon)})
	}
	for _, id := range r.Entrants {
		s.Entrants = append(s.Entrants, SystemID{Model: id.Model, EvidenceTier: id.EvidenceTier})
	}
	return s
}

func storeSettings(s Settings) ledger.Settings {
	return ledger.Settings{
		Method: ledger.Method, Alpha: s.Alpha, Draws: s.Draws, Seed: s.Seed, Zone: s.Zone, Floor: s.Floor,
		WarmUpDays: s.WarmUpDays, MinDays: s.MinDays, MinHorizons: s.MinHorizons, MinCoverage: s.MinCoverage,
		CalibrationTolerance: s.CalibrationTolerance, CalibrationCeiling: s.CalibrationCeiling,
		MinCalibrationForecasts: s.MinCalibrationForecasts, MaxWrongPersonShare: s.MaxWrongPersonShare,
		MaxGroupPeople: s.MaxGroupPeople, BucketHours: s.BucketHours, FastHalfLifeDays: s.FastHalfLifeDays,
		SlowHalfLifeDays: s.SlowHalfLifeDays, LearningRate: s.LearningRate, MinCellPeople: s.MinCellPeople,
	}
}

// readSettings leaves a setting that the format lacks at its default.
func readSettings(r ledger.Settings) Settings {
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
