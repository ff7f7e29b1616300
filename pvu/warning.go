package pvu

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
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

func warn(list *[]forecast.Warning, code, format string, args ...any) {
	*list = append(*list, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (s *scoring) warnings(ctx context.Context) (list []forecast.Warning) {
	r, walks := s.result, s.cfg.WalkForward > 0
	if r.SyntheticCases > 0 {
		warn(&list, warnSynthetic, "%d of %d cases are synthetic: they test the pipeline, and prove nothing about real data", r.SyntheticCases, r.ScoredCases)
	}
	if s.cfg.Rehearsal {
		warn(&list, warnRehearsal, "this is a rehearsal on the end of each training part: no test part was used, and no level can be claimed")
	}
	if r.SkippedCases > 0 {
		warn(&list, warnSkipped, "skipped %s too short to test (%s): metrics.json gives each reason",
			wording.Count(r.SkippedCases, "case"), wording.Quoted(r.casesWhere(func(c CaseResult) bool { return c.Skipped })))
	}
	if !walks {
		warn(&list, warnSingleOrigin, "forecasts from a single origin are one path, in effect one observation, "+
			"so the p-values of single units are far too small: rely on the across-unit test")
	}
	// Chance alone gives a few such units in a large run.
	if serial := int(s.serial.Load()); walks && serial*10 > len(s.units) {
		warn(&list, warnSerialLoss, "in %d of %d units the loss differences against naive are correlated beyond the horizon, "+
			"so their p-values may be too small: rely on the across-unit test", serial, len(s.units))
	}
	if short := s.short.Load(); walks && short > 0 {
		warn(&list, warnShortTest, "%d of %d units have a test part of fewer than %d points, ten times the horizon, "+
			"so their p-values may be too small: use longer series or a shorter horizon", short, len(s.units), 10*s.cfg.WalkForward)
	}
	if r.Metrics.Clipped > 0 {
		warn(&list, warnClipped, "clipped %s of the model to [0, 1]: check its scale", wording.Count(r.Metrics.Clipped, "forecast"))
	}
	if flagged := r.casesWhere(func(c CaseResult) bool { return c.Consistency != nil && c.Consistency.Flagged }); len(flagged) > 0 {
		warn(&list, warnInconsistent, "the MAE depends on the seed: its CV over five seeds is %.3f overall, and above the limit of %.2f in %d of %d cases (%s)",
			r.Consistency.CV, maxCV, len(flagged), r.ScoredCases, wording.Quoted(flagged))
	}
	if walks && r.Model.LLM && !s.cfg.Rehearsal {
		warn(&list, warnLLMWalkForward, "walk-forward puts test values in the prompt (§3.5), so this run can earn no level: use a single origin")
	}
	if walks && r.Model.Kind == KindTable {
		warn(&list, warnTableWalkForward, "nothing shows what walk-forward forecasts from a table had seen, "+
			"so this run can earn no level: run the model as Go code or as a command")
	}
	if violations := r.Independence.violations(); len(violations) > 0 {
		warn(&list, warnDependent, "the units may not be independent, which the across-unit test assumes (%s): %s",
			wording.Count(len(violations), "finding"), violations[0].Message)
	}
	if s.cfg.Rehearsal && r.Overall[Naive].Wins == 0 {
		s.warnOfShortParts(ctx, &list)
	}
	return list
}

func (s *scoring) countCaveats(warnings []stats.Warning) {
	for _, w := range warnings {
		switch w.Code {
		case "serial_correlation":
			s.serial.Add(1)
		case "short_sample":
			s.short.Add(1)
		}
	}
}

func (r *Result) casesWhere(holds func(CaseResult) bool) (ids []string) {
	return mapped(where(r.Cases, holds), func(c CaseResult) string { return c.ID })
}

// warnOfShortParts reads the lengths of the test parts and none of their values.
// In a rehearsal it explains why no unit wins.
func (p *plan) warnOfShortParts(ctx context.Context, list *[]forecast.Warning) {
	switch {
	case !p.largeGainWins(ctx, func(c *splitCase) int { return c.nSealed }):
		warn(list, warnNoUnitCanWin, "the test parts are too short for any unit to be likely to win after Holm's correction, "+
			"even with 40%% less error than naive, and every level needs a win: use longer series before you open them")
	case p.cfg.Rehearsal && !p.largeGainWins(ctx, (*splitCase).nTest):
		warn(list, warnNoUnitCanWin, "the validation parts are too short for any unit to be likely to win, "+
			"though the test parts are long enough: judge this rehearsal by the across-unit test")
	}
}

// largeGainWins reports whether, on random walks of the given lengths, a model with
// 40% less error than naive has a winning unit in at least half of the studies simulated.
func (p *plan) largeGainWins(ctx context.Context, length func(*splitCase) int) bool {
	const studies = 40
	random := rng.New(rng.Derive(0, "large gain"))
	threshold := p.cfg.Statistics.Alpha / float64(len(p.units)*len(p.cfg.allBaselines()))
	wins := func(u unit) bool {
		n := 0
		for _, i := range u.members {
			n += length(p.cases[i])
		}
		// The model foresees one of two walks, whose steps have standard deviations 0.8 and 0.6.
		model, naive := walkChanges(random, n, p.cfg.WalkForward), walkChanges(random, n, p.cfg.WalkForward)
		for t := range model {
			miss, foreseen := 0.6*model[t], 0.8*naive[t]
			model[t], naive[t] = miss*miss, (miss+foreseen)*(miss+foreseen)
		}
		dm, err := stats.DieboldMariano(model, naive, stats.DMOptions{Horizon: p.cfg.horizon()})
		return err == nil && dm.MeanDifference < 0 && dm.P < threshold
	}
	won, lost := 0, 0
	for 2*won < studies && 2*lost <= studies && ctx.Err() == nil {
		if slices.ContainsFunc(p.units, wins) {
			won++
		} else {
			lost++
		}
	}
	return won >= lost
}

// walkChanges returns n successive changes of a random walk over h steps or, with 0, since one origin.
func walkChanges(random *rand.Rand, n, h int) []float64 {
	walk := make([]float64, n+max(h, 1))
	for t := 1; t < len(walk); t++ {
		walk[t] = walk[t-1] + random.NormFloat64()
	}
	changes := slices.Clone(walk[max(h, 1):])
	if h > 0 {
		floats.Sub(changes, walk[:n])
	}
	return changes
}
