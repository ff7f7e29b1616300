package pvu

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// resultVersion is the format_version of summary.json.
const resultVersion = 1

// A scoring is the state of one pass from forecasts to a result.
type scoring struct {
	*plan
	forecasts *predictions
	result    *Result
	// scales has an element for each case, and doubts one for each unit.
	scales []float64
	doubts []testDoubts
}

// testDoubts are the caveats on a unit's test against naive.
type testDoubts struct{ serial, short bool }

// score computes every figure from the forecasts. It is the first step to read
// a test value when there is a single origin.
func (p *plan) score(ctx context.Context, f *predictions) (*Result, error) {
	if err := p.checkShape(f); err != nil {
		return nil, err
	}
	r := &Result{
		FormatVersion: resultVersion, Model: f.model, Config: p.cfg.settings(), Baselines: f.baselines,
		Horizon: p.cfg.horizon(), FamilySize: len(f.baselines) * len(p.units),
		Cases: make([]CaseResult, len(p.cases)), Units: make([]UnitResult, len(p.units)),
	}
	s := &scoring{plan: p, forecasts: f, result: r, scales: p.scales(), doubts: make([]testDoubts, len(p.units))}
	counter := parallel.NewCounter(p.cfg.Progress, "scoring", len(p.units))
	err := parallel.For(ctx, len(p.units), p.cfg.Workers, func(_, u int) error {
		defer counter.Add(1)
		return s.scoreUnit(u)
	})
	if err != nil {
		return nil, err
	}
	s.countCases()
	if err := s.adjustTests(); err != nil {
		return nil, err
	}
	if err := s.summarise(ctx); err != nil {
		return nil, err
	}
	r.grade()
	r.Independence = p.independence()
	s.checkErrorCorrelation()
	r.Warnings = slices.Concat(f.warnings, s.warnings())
	return r, nil
}

// checkShape guards against forecasts that come from an edited archive.
func (p *plan) checkShape(f *predictions) error {
	if len(f.cases) != len(p.cases) || len(f.baselines) == 0 || f.baselines[0] != Naive {
		return invalid.Errorf("the forecasts are of %d cases and the baselines %q: they must be of all %d cases, with naive first", len(f.cases), f.baselines, len(p.cases))
	}
	scored := p.scored()
	for _, i := range scored {
		c, n := f.cases[i], p.cases[i].nTest()
		unfit := func(values []float64) bool { return len(values) != n || slices.ContainsFunc(values, math.IsNaN) }
		if len(c.baselines) != len(f.baselines) || len(c.repeats) != len(f.cases[scored[0]].repeats) ||
			unfit(c.model) || slices.ContainsFunc(c.baselines, unfit) || slices.ContainsFunc(c.repeats, unfit) {
			return invalid.Errorf("the forecasts of case %q do not give every forecaster a number for each of its %d test points", p.cases[i].ID, n)
		}
	}
	return nil
}

// scales returns each case's training mean |ΔP|. A case that never moved gets
// the mean of the others, or else 1. Test errors would make a biased scale.
func (p *plan) scales() []float64 {
	scales, scored := make([]float64, len(p.cases)), p.scored()
	var moving []float64
	for _, i := range scored {
		train := p.cases[i].Values[:p.cases[i].nTrain]
		for t := 1; t < len(train); t++ {
			scales[i] += snap(math.Abs(train[t] - train[t-1]))
		}
		if scales[i] /= float64(len(train) - 1); scales[i] > 0 {
			moving = append(moving, scales[i])
		}
	}
	fallback := 1.0
	if len(moving) > 0 {
		fallback = mean(moving)
	}
	for _, i := range scored {
		if scales[i] == 0 {
			scales[i] = fallback
		}
	}
	return scales
}

func (s *scoring) countCases() {
	r := s.result
	for i := range s.cases {
		if s.cases[i].skipped() {
			r.Cases[i] = skippedCase(&s.cases[i])
			r.SkippedCases++
			continue
		}
		r.ScoredCases++
		if r.Cases[i].Synthetic {
			r.SyntheticCases++
		}
	}
}

// scoreUnit scores a unit's members, and then the unit from them.
func (s *scoring) scoreUnit(u int) error {
	unit, names := s.units[u], s.forecasts.baselines
	members, weights := make([]CaseResult, len(unit.members)), make([]float64, len(unit.members))
	losses := make([][]stats.LossSeries, len(names))
	result := UnitResult{ID: unit.id, Baselines: make(map[string]Metrics, len(names)), Tests: make(map[string]Test, len(names))}
	for k, i := range unit.members {
		c, caseLosses, err := s.scoreCase(i)
		if err != nil {
			return fmt.Errorf("case %q: %w", s.cases[i].ID, err)
		}
		for b := range names {
			losses[b] = append(losses[b], caseLosses[b])
		}
		s.result.Cases[i], members[k], weights[k] = c, c, float64(c.NTest)
		result.Cases, result.NTest = append(result.Cases, c.ID), result.NTest+c.NTest
	}
	result.Model = meanMetrics(members, weights, func(c *CaseResult) Metrics { return c.Model })
	result.TurningPoints = meanSkill(members, weights, func(c *CaseResult) *TurningPointSkill { return &c.TurningPoints })
	result.CommonestDirection = weightedMean(members, weights, func(c *CaseResult) float64 { return c.CommonestDirection })
	for b, name := range names {
		result.Baselines[name] = meanMetrics(members, weights, func(c *CaseResult) Metrics { return c.Baselines[name] })
		dm, err := s.testUnit(losses[b])
		if err != nil {
			return fmt.Errorf("unit %q against %q: %w", unit.id, name, err)
		}
		test := effects(result.Model, result.Baselines[name]).with(dm.DMResult)
		test.Gain = weightedMean(members, weights, func(c *CaseResult) float64 { return c.Tests[name].Gain })
		result.Tests[name] = test
		if name == Naive {
			result.EffectiveN, s.doubts[u] = dm.EffectiveN, testDoubts{warns(dm.DMResult, "serial_correlation"), warns(dm.DMResult, "short_sample")}
		}
	}
	s.result.Units[u] = result
	return nil
}

func (s *scoring) testUnit(losses []stats.LossSeries) (stats.ClusterResult, error) {
	opts := stats.DMOptions{Horizon: s.result.Horizon}
	if len(losses) > 1 {
		return stats.DieboldMarianoCluster(losses, opts)
	}
	dm, err := stats.DieboldMariano(losses[0].First, losses[0].Second, opts)
	if dm.Degenerate {
		return stats.ClusterResult{DMResult: dm, EffectiveN: math.NaN()}, err
	}
	return stats.ClusterResult{DMResult: dm, EffectiveN: float64(dm.N)}, err
}

func warns(dm stats.DMResult, code string) bool {
	return slices.ContainsFunc(dm.Warnings, func(w stats.Warning) bool { return w.Code == code })
}

// adjustTests runs Holm's correction once, over baselines × units, and settles
// each test. A case that is a unit by itself takes its unit's tests.
func (s *scoring) adjustTests() error {
	r := s.result
	raw := make([]float64, 0, r.FamilySize)
	for u := range r.Units {
		for _, name := range r.Baselines {
			raw = append(raw, r.Units[u].Tests[name].P)
		}
	}
	adjusted, err := stats.Holm(raw)
	if err != nil {
		return err
	}
	for u, unit := range s.units {
		for b, name := range r.Baselines {
			test := r.Units[u].Tests[name].settled(adjusted[u*len(r.Baselines)+b], s.cfg.Statistics.Alpha)
			r.Units[u].Tests[name] = test
			if len(unit.members) == 1 {
				r.Cases[unit.members[0]].Tests[name] = test
			}
		}
	}
	return nil
}

// effects returns a test that has only its effect sizes.
func effects(model, baseline Metrics) Test {
	return Test{
		DeltaMAE:        snap(baseline.MAE - model.MAE),
		DeltaRMSE:       snap(baseline.RMSE - model.RMSE),
		DirectionalLift: model.DirectionalAccuracy - baseline.DirectionalAccuracy,
	}
}

// with adds a Diebold–Mariano test that has not been adjusted.
func (t Test) with(dm stats.DMResult) Test {
	t.Statistic, t.DF, t.P, t.AdjustedP = dm.Statistic, dm.DF, dm.P, math.NaN()
	t.DeltaMSE, t.Result = 0-dm.MeanDifference, Tie
	if dm.Degenerate {
		t.Result, t.DF = Untestable, math.NaN()
	}
	return t
}

func (t Test) settled(adjusted, alpha float64) Test {
	t.AdjustedP, t.Significant = adjusted, adjusted < alpha
	switch {
	case t.Significant && t.DeltaMSE > 0 && t.DeltaMAE > 0:
		t.Result = Win
	case t.Significant && t.DeltaMSE < 0:
		t.Result = Loss
	}
	return t
}
