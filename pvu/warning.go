package pvu

import (
	"fmt"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
)

// The codes of the warnings that evaluation gives.
const (
	warnSynthetic        = "synthetic_data"
	warnRehearsal        = "rehearsal"
	warnSkipped          = "cases_skipped"
	warnSingleOrigin     = "single_origin_p_values"
	warnSerialLoss       = "serially_correlated_losses"
	warnShortTest        = "short_test_part"
	warnClipped          = "forecasts_clipped"
	warnInconsistent     = "inconsistent_across_seeds"
	warnDependent        = "units_not_independent"
	warnLLMWalkForward   = "llm_walk_forward"
	warnTableWalkForward = "table_walk_forward"
	warnUndeclaredModel  = "wrapped_model_undeclared"
	warnUnusedForecasts  = "forecasts_unused"
	warnNoUnitCanWin     = "too_short_to_win"
	warnNoEnvironment    = "environment_not_recorded"
)

type warningList []forecast.Warning

func (list *warningList) add(code, format string, args ...any) {
	*list = append(*list, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (s *scoring) warnings() []forecast.Warning {
	var list warningList
	s.warnOfCases(&list)
	s.warnOfTests(&list)
	s.warnOfModel(&list)
	s.warnOfDependence(&list)
	if s.cfg.Rehearsal {
		s.warnOfShortParts(&list)
	}
	return list
}

func (r *Result) casesWhere(holds func(*CaseResult) bool) (ids []string) {
	for i := range r.Cases {
		if holds(&r.Cases[i]) {
			ids = append(ids, r.Cases[i].ID)
		}
	}
	return ids
}

func (s *scoring) warnOfCases(list *warningList) {
	r := s.result
	if r.SyntheticCases > 0 {
		list.add(warnSynthetic, "%d of %d cases are synthetic: they test the pipeline, and prove nothing about real data", r.SyntheticCases, r.ScoredCases)
	}
	if s.cfg.Rehearsal {
		list.add(warnRehearsal, "this is a rehearsal on the end of each training part: no test part was used, and no level can be claimed")
	}
	if r.SkippedCases > 0 {
		list.add(warnSkipped, "skipped %s too short to test (%s): metrics.json gives each reason",
			wording.Count(r.SkippedCases, "case"), wording.Quoted(r.casesWhere(func(c *CaseResult) bool { return c.Skipped })))
	}
}

func (s *scoring) warnOfTests(list *warningList) {
	if s.cfg.WalkForward == 0 {
		list.add(warnSingleOrigin, "forecasts from a single origin are one path, in effect one observation, "+
			"so the p-values of single units are far too small: rely on the across-unit test")
		return
	}
	var serial, short int
	for _, d := range s.caveats {
		if d.serial {
			serial++
		}
		if d.short {
			short++
		}
	}
	// Chance alone gives a few such units in a large run.
	if serial*10 > len(s.units) {
		list.add(warnSerialLoss, "in %d of %d units the loss differences against naive are correlated beyond the horizon, "+
			"so their p-values may be too small: rely on the across-unit test", serial, len(s.units))
	}
	if short > 0 {
		list.add(warnShortTest, "%d of %d units have a test part of fewer than %d points, ten times the horizon, "+
			"so their p-values may be too small: use longer series or a shorter horizon", short, len(s.units), 10*s.cfg.WalkForward)
	}
}

func (s *scoring) warnOfModel(list *warningList) {
	r := s.result
	if r.Metrics.Clipped > 0 {
		list.add(warnClipped, "clipped %s of the model to [0, 1]: check its scale", wording.Count(r.Metrics.Clipped, "forecast"))
	}
	if flagged := r.casesWhere(func(c *CaseResult) bool { return c.Consistency != nil && c.Consistency.Flagged }); len(flagged) > 0 {
		list.add(warnInconsistent, "the MAE depends on the seed: its CV over five seeds is %.3f overall, and above the limit of %.2f in %d of %d cases (%s)",
			r.Consistency.CV, maxCV, len(flagged), r.ScoredCases, wording.Quoted(flagged))
	}
	if s.cfg.WalkForward > 0 && r.Model.LLM && !s.cfg.Rehearsal {
		list.add(warnLLMWalkForward, "walk-forward puts test values in the prompt (§3.5), so this run can earn no level: use a single origin")
	}
	if s.cfg.WalkForward > 0 && r.Model.Kind == KindTable {
		list.add(warnTableWalkForward, "nothing shows what walk-forward forecasts from a table had seen, "+
			"so this run can earn no level: run the model as Go code or as a command")
	}
}

func (s *scoring) warnOfDependence(list *warningList) {
	in := s.result.Independence
	var violations []Dependence
	for _, f := range in.Findings {
		if f.Violation {
			violations = append(violations, f)
		}
	}
	if len(violations) > 0 {
		list.add(warnDependent, "the units may not be independent, which the across-unit test assumes (%s): %s",
			wording.Count(len(violations), "finding"), violations[0].Message)
	}
}
