package pvu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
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

// maxCV is the coefficient of variation above which §6 flags a model.
const maxCV = 0.15

func describeCase(c *splitCase) CaseResult {
	return CaseResult{
		ID: c.ID, ClusterID: c.ClusterID, Synthetic: isSynthetic(c.Case), Series: c.Series,
		NTotal: len(c.Values), NTrain: c.nTrain, NTest: c.nTest(), Skipped: c.skipped(), Reason: c.skipReason,
	}
}

func skippedCase(c *splitCase) CaseResult {
	nan, result := math.NaN(), describeCase(c)
	result.Model = Metrics{MAE: nan, RMSE: nan, MAPE: nan, DirectionalAccuracy: nan}
	result.TurningPoints = TurningPointSkill{Precision: nan, Recall: nan, F1: nan, MeanTimingError: nan, NaiveF1: nan, ChanceF1: nan}
	result.CommonestDirection, result.Scale, result.EarlyWarning = nan, nan, earlyWarning(nil)
	return result
}

// scoreCase also returns the squared losses of the model against each baseline.
func (s *scoring) scoreCase(i int) (CaseResult, []stats.LossSeries, error) {
	c, forecasts, names := &s.cases[i], s.forecasts.cases[i], s.forecasts.baselines
	model, err := s.assess(c, forecasts.model)
	if err != nil {
		return CaseResult{}, nil, err
	}
	result := describeCase(c)
	result.Unit, result.Scale, result.EarlyWarning = s.units[c.unit].id, s.scales[i], earlyWarning(c.Values[:c.nTrain])
	result.Model, result.Forecast, result.CommonestDirection = model.Metrics, model.values, model.commonestDirection
	result.Baselines, result.Tests = make(map[string]Metrics, len(names)), make(map[string]Test, len(names))
	result.BaselineForecasts = make(map[string][]float64, len(names))
	losses := make([]stats.LossSeries, len(names))
	for b, name := range names {
		baseline, err := s.assess(c, forecasts.baselines[b])
		if err != nil {
			return CaseResult{}, nil, err
		}
		result.Baselines[name], result.BaselineForecasts[name] = baseline.Metrics, baseline.values
		losses[b] = stats.LossSeries{Times: c.Dates[c.nTrain:], First: model.losses, Second: baseline.losses}
		if result.Tests[name], err = s.testCase(i, effects(model.Metrics, baseline.Metrics), losses[b]); err != nil {
			return CaseResult{}, nil, err
		}
	}
	return result, losses, errors.Join(s.addTurningPoints(&result), s.addConsistency(&result, i))
}

// testCase adds the gain, and for a cluster's member its supplementary test.
func (s *scoring) testCase(i int, test Test, losses stats.LossSeries) (Test, error) {
	test.Gain = test.DeltaMAE / s.scales[i]
	if len(s.units[s.cases[i].unit].members) == 1 {
		return test, nil
	}
	dm, err := stats.DieboldMariano(losses.First, losses.Second, stats.DMOptions{Horizon: s.result.Horizon})
	test.Supplementary = true
	return test.with(dm), err
}

// An assessment is one forecaster's clipped forecast of one case, with its errors.
type assessment struct {
	Metrics
	values, losses     []float64
	commonestDirection float64
}

func (s *scoring) assess(c *splitCase, raw []float64) (assessment, error) {
	actual := c.actual()
	a := assessment{values: make([]float64, len(raw)), losses: make([]float64, len(raw))}
	for t, value := range raw {
		switch {
		case value < 0:
			value, a.Clipped = 0, a.Clipped+1
		case value > 1:
			value, a.Clipped = 1, a.Clipped+1
		}
		miss := snap(value - actual[t])
		if miss == 0 {
			value = actual[t]
		}
		a.values[t], a.losses[t] = value, miss*miss
	}
	var errs [4]error
	var direction forecast.DirectionScore
	a.MAE, errs[0] = forecast.MAE(a.values, actual)
	a.RMSE, errs[1] = forecast.RMSE(a.values, actual)
	a.MAPE, a.MAPESkipped, errs[2] = forecast.MAPE(a.values, actual)
	if h := s.cfg.WalkForward; h > 0 {
		direction, errs[3] = forecast.DirectionalAccuracyFrom(a.values, actual, c.Values[c.nTrain-h:len(c.Values)-h])
	} else {
		direction, errs[3] = forecast.DirectionalAccuracy(a.values, actual)
	}
	a.DirectionalAccuracy, a.commonestDirection = direction.Accuracy, direction.Commonest
	return a, errors.Join(errs[:]...)
}

func (s *scoring) addTurningPoints(c *CaseResult) error {
	actual := c.Series.Values[c.NTrain:]
	model, err := forecast.ScoreTurningPoints(c.Forecast, actual, s.cfg.TurningPoints)
	if err != nil {
		return err
	}
	naive, err := forecast.ScoreTurningPoints(c.BaselineForecasts[Naive], actual, s.cfg.TurningPoints)
	c.TrueTurns, c.PredictedTurns = model.Observed, model.Predicted
	c.TurningPoints = TurningPointSkill{
		Precision: model.Precision, Recall: model.Recall, F1: model.F1, MeanTimingError: model.MeanTimingError,
		NTrue: len(model.Observed), NPredicted: len(model.Predicted), NMatched: model.Matches,
		NaiveF1: naive.F1, ChanceF1: model.ChanceF1,
	}
	return err
}

func (s *scoring) addConsistency(c *CaseResult, i int) error {
	repeats := s.forecasts.cases[i].repeats
	if len(repeats) == 0 {
		return nil
	}
	maes := []float64{c.Model.MAE}
	for _, raw := range repeats {
		repeat, err := s.assess(&s.cases[i], raw)
		if err != nil {
			return err
		}
		maes = append(maes, repeat.MAE)
	}
	c.Consistency = newConsistency(maes)
	return nil
}

func newConsistency(maes []float64) *Consistency {
	c := &Consistency{MAEs: maes}
	if centre, spread := meanAndSpread(maes); snap(spread) > 0 {
		c.CV = spread / centre
	}
	c.Flagged = c.CV > maxCV
	return c
}

// summarise fills in the figures across the units, each of which counts once.
func (s *scoring) summarise(ctx context.Context) error {
	r := s.result
	equal := slices.Repeat([]float64{1}, len(r.Units))
	r.Metrics = meanMetrics(r.Units, equal, func(u *UnitResult) Metrics { return u.Model })
	r.TurningPoints = meanSkill(r.Units, equal, func(u *UnitResult) *TurningPointSkill { return &u.TurningPoints })
	r.CommonestDirection = weightedMean(r.Units, equal, func(u *UnitResult) float64 { return u.CommonestDirection })
	r.BaselineMetrics, r.Overall = map[string]Metrics{}, map[string]Overall{}
	for _, name := range r.Baselines {
		r.BaselineMetrics[name] = meanMetrics(r.Units, equal, func(u *UnitResult) Metrics { return u.Baselines[name] })
		overall, err := s.overall(ctx, name)
		if err != nil {
			return err
		}
		r.Overall[name] = overall
	}
	r.Consistency = s.overallConsistency()
	return nil
}

func (s *scoring) overall(ctx context.Context, baseline string) (Overall, error) {
	r, settings := s.result, s.cfg.Statistics
	effect := effects(r.Metrics, r.BaselineMetrics[baseline])
	o := Overall{DeltaMAE: effect.DeltaMAE, DeltaRMSE: effect.DeltaRMSE, DirectionalLift: effect.DirectionalLift, RelativeDeltaMAE: math.NaN()}
	if mae := r.BaselineMetrics[baseline].MAE; mae > 0 {
		o.RelativeDeltaMAE = effect.DeltaMAE / mae
	}
	gains, deltas := make([]float64, len(r.Units)), make([]float64, len(r.Units))
	counts := map[TestVerdict]*int{Win: &o.Wins, Loss: &o.Losses, Tie: &o.Ties, Untestable: &o.Untestable}
	for u := range r.Units {
		test := r.Units[u].Tests[baseline]
		gains[u], deltas[u] = test.Gain, test.DeltaMAE
		*counts[test.Result]++
	}
	t, err := stats.TTest(gains, stats.TTestOptions{Confidence: min(1-settings.Alpha, 1-negligible)})
	if err != nil {
		return o, err
	}
	o.MeanGain, o.GainLow, o.GainHigh, o.Statistic, o.DF, o.P = t.Mean, t.Low, t.High, t.Statistic, t.DF, t.P
	o.WinsNeeded = winsNeeded(len(r.Units), settings.WinShare)
	o.Beaten = o.gains(settings.Alpha) && o.Wins >= o.WinsNeeded
	o.DeltaMAELow, o.DeltaMAEHigh, err = s.interval(ctx, deltas)
	return o, err
}

// gains reports whether the across-unit test favours the model.
func (o Overall) gains(alpha float64) bool { return o.MeanGain > 0 && o.P < alpha }

// winsNeeded is ⌈units × share⌉, and at least 1.
func winsNeeded(units int, share float64) int {
	return max(1, int(math.Ceil(float64(units)*share*(1-negligible))))
}

// interval is the bootstrap interval of a mean over units.
func (s *scoring) interval(ctx context.Context, deltas []float64) (low, high float64, err error) {
	draws := s.cfg.Statistics.BootstrapDraws
	if draws == 0 || len(deltas) < 2 {
		return math.NaN(), math.NaN(), nil
	}
	b, err := stats.BootstrapMean(ctx, deltas, stats.BootstrapOptions{Draws: draws, Seed: rng.Derive(s.cfg.Seed, "overall interval"), Workers: s.cfg.Workers})
	return b.Low, b.High, err
}

// overallConsistency averages each seed's MAEs as those of the evaluated seed are.
func (s *scoring) overallConsistency() *Consistency {
	cases := s.result.Cases
	first := cases[s.units[0].members[0]].Consistency
	if first == nil {
		return nil
	}
	maes := make([]float64, len(first.MAEs))
	for u, unit := range s.units {
		for _, i := range unit.members {
			weight := float64(cases[i].NTest) / float64(s.result.Units[u].NTest) / float64(len(s.units))
			for k, mae := range cases[i].Consistency.MAEs {
				maes[k] += weight * mae
			}
		}
	}
	return newConsistency(maes)
}

func meanMetrics[T any](items []T, weights []float64, of func(*T) Metrics) Metrics {
	if len(items) == 1 {
		return of(&items[0])
	}
	all := make([]Metrics, len(items))
	var m Metrics
	for i := range items {
		all[i] = of(&items[i])
		m.MAPESkipped, m.Clipped = m.MAPESkipped+all[i].MAPESkipped, m.Clipped+all[i].Clipped
	}
	m.MAE = weightedMean(all, weights, func(m *Metrics) float64 { return m.MAE })
	m.RMSE = weightedMean(all, weights, func(m *Metrics) float64 { return m.RMSE })
	m.MAPE = weightedMean(all, weights, func(m *Metrics) float64 { return m.MAPE })
	m.DirectionalAccuracy = weightedMean(all, weights, func(m *Metrics) float64 { return m.DirectionalAccuracy })
	return m
}

func meanSkill[T any](items []T, weights []float64, of func(*T) *TurningPointSkill) TurningPointSkill {
	skill := TurningPointSkill{
		Precision:       weightedMean(items, weights, func(x *T) float64 { return of(x).Precision }),
		Recall:          weightedMean(items, weights, func(x *T) float64 { return of(x).Recall }),
		F1:              weightedMean(items, weights, func(x *T) float64 { return of(x).F1 }),
		MeanTimingError: weightedMean(items, weights, func(x *T) float64 { return of(x).MeanTimingError }),
		NaiveF1:         weightedMean(items, weights, func(x *T) float64 { return of(x).NaiveF1 }),
		ChanceF1:        weightedMean(items, weights, func(x *T) float64 { return of(x).ChanceF1 }),
	}
	for i := range items {
		item := of(&items[i])
		skill.NTrue += item.NTrue
		skill.NPredicted += item.NPredicted
		skill.NMatched += item.NMatched
	}
	return skill
}

// negligible is the size below which an error or a change is rounding, and counts as 0.
const negligible = 1e-12

func snap(x float64) float64 {
	if math.Abs(x) < negligible {
		return 0
	}
	return x
}

func mean(x []float64) float64 {
	var sum float64
	for _, v := range x {
		sum += v
	}
	return sum / float64(len(x))
}

// weightedMean averages a figure over the items that have it. It is NaN if none has.
func weightedMean[T any](items []T, weights []float64, figure func(*T) float64) float64 {
	if len(items) == 1 {
		return figure(&items[0])
	}
	var sum, total float64
	for i := range items {
		if x := figure(&items[i]); !math.IsNaN(x) {
			sum, total = sum+weights[i]*x, total+weights[i]
		}
	}
	return sum / total
}

// meanAndSpread returns the mean and the sample standard deviation.
func meanAndSpread(x []float64) (centre, spread float64) {
	centre = mean(x)
	for _, v := range x {
		spread += (v - centre) * (v - centre)
	}
	return centre, math.Sqrt(spread / float64(len(x)-1))
}
