package pwm

import (
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
)

// confirmClaims withdraws a claim whose pass rests on what was changed or chosen
// once outcomes were known, and reduces one whose size does. The skill on the
// unedited record is never given, as the difference could disclose one forecast's score.
func confirmClaims(result, unedited *Result) {
	const there = "There, outcomes are as first entered, voided instances count, and the baselines learn on time."
	for i := range result.Systems {
		system := &result.Systems[i]
		twin := slices.IndexFunc(unedited.Systems, func(s System) bool { return s.SystemID == system.SystemID && s.Claims() })
		switch {
		case !system.Claims():
		case twin < 0:
			system.PersonalSkillBits = math.NaN()
			system.Obstacles = append(system.Obstacles, "It does not pass on the unedited record. "+there)
		case unedited.Systems[twin].Skill.R2.Bits < system.Skill.R2.Low:
			system.PersonalSkillBits = unedited.Systems[twin].Skill.R2.Low
			system.Warnings = append(system.Warnings, forecast.Warning{Code: "claim_reduced",
				Message: "The claim is only the lower end of its interval on the unedited record, where it passes with clearly less skill. " + there})
		}
	}
}

// unedited undoes each choice that could have been made with hindsight, to
// flatter a system or to starve the baselines.
func (in *sealedInstance) unedited(m *ledgerMember) (*forecast.Outcome, bool) {
	if in.recorded() == nil || len(in.forecasts) == 0 {
		return in.recorded(), !in.isLateHistory(m)
	}
	outcome, first := *in.recorded(), in.forecasts[0]
	outcome.Answers, outcome.ForecastTime = first.Answers, first.Time
	if in.resolvedLate() {
		outcome.ResolutionTime = in.horizonEnd()
	}
	return &outcome, true
}

func (in *sealedInstance) isLateHistory(m *ledgerMember) bool {
	return in.isHistory(m) && in.afterFirstSeal
}

func (in *sealedInstance) resolvedLate() bool {
	return len(in.forecasts) > 0 && in.resolved() && in.recorded().ResolutionTime.Sub(in.horizonEnd()) > oneDay
}

// respelled reports whether the outcome changed the order of the answers or the
// offset of the time. Both steer the baselines and the permutation test.
func (in *sealedInstance) respelled() bool {
	if len(in.forecasts) == 0 || !in.resolved() {
		return false
	}
	_, sealed := in.forecasts[0].Time.Zone()
	_, resolved := in.recorded().ForecastTime.Zone()
	return sealed != resolved || !slices.Equal(in.forecasts[0].Answers, in.recorded().Answers)
}
