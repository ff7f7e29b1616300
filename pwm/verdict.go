package pwm

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/wording"
)

// decide sets the verdict from the gates.
func (s *System) decide() {
	gates := map[Verdict][]string{}
	for i, gate := range []Gate{s.Skill.Gate, s.Calibration.Gate, s.Permutation.Gate, s.CoverageGate} {
		gates[gate.Verdict] = append(gates[gate.Verdict], []string{"skill", "calibration", "the identity test", "coverage"}[i])
	}
	switch {
	case len(gates[Fail]) > 0:
		s.Verdict, s.Reason = Fail, fmt.Sprintf("It fails on %s.", wording.Join(gates[Fail], math.MaxInt))
	case s.Scored == 0:
		s.Verdict, s.Reason = Inconclusive, "None of its forecasts is scored yet."
	case len(gates[Inconclusive]) > 0:
		s.Verdict, s.Reason = Inconclusive, fmt.Sprintf("It fails no gate, but is undecided on %s.", wording.Join(gates[Inconclusive], math.MaxInt))
	default:
		s.Verdict = Pass
		s.Reason = fmt.Sprintf("It beats the person's own routine by %s bits, is calibrated, and loses its skill when identities are swapped.", bitsText(s.Skill.R2.Bits))
	}
}

// alphaFor divides the significance level among a study's entrants.
func (study *StudySummary) alphaFor(id SystemID, alpha float64) float64 {
	if study != nil && slices.Contains(study.Entrants, id) {
		return alpha / float64(len(study.Entrants))
	}
	return alpha
}

// claim sets PersonalSkillBits, or says what stands in its way.
func (s *System) claim(settings Settings, study *StudySummary) {
	block := func(blocked bool, obstacle string) {
		if blocked {
			s.Obstacles = append(s.Obstacles, obstacle)
		}
	}
	loosened := settings.loosened()
	block(s.Verdict != Pass, "The verdict is not a pass.")
	block(len(loosened) > 0, fmt.Sprintf("A claim needs the default settings or stricter ones, and these are not: %s.", wording.Join(loosened, math.MaxInt)))
	block(study == nil, "The records are retrospective: only a ledger shows that the forecasts came first.")
	if study != nil {
		block(study.End.IsZero(), "The study froze no end date, so it could have been stopped at a lucky moment.")
		block(!study.End.IsZero() && study.Interim, "The study has not ended, so the result is interim.")
		block(!slices.Contains(study.Entrants, s.SystemID), "The system was not named as an entrant when the study began.")
		s.Obstacles = append(s.Obstacles, study.obstacles...)
	}
	if s.PersonalSkillBits = math.NaN(); len(s.Obstacles) == 0 {
		s.PersonalSkillBits = s.Skill.R2.Bits
	}
}
