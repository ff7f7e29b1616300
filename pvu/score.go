package pvu

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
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
	// scales has an element for each case, and caveats one for each unit.
	scales  []float64
	caveats []testCaveats
}

// testCaveats are the caveats on a unit's test against naive.
type testCaveats struct{ serial, short bool }

// score computes every figure from the forecasts. It is the first step to read
// a test value when there is a single origin.
func (p *plan) score(ctx context.Context, f *predictions) (*Result, error) {
	// decodeForecasts checks the rest of the shape of an archive's forecasts.
	if len(f.baselines) == 0 || f.baselines[0] != Naive {
		return nil, invalid.Errorf("the forecasts are of the baselines %q: naive must come first", f.baselines)
	}
	r := &Result{
		FormatVersion: resultVersion, Model: f.model, Config: p.cfg.stored().config(), Baselines: f.baselines, Provenance: Provenance{Served: f.served},
		Horizon: p.cfg.horizon(), FamilySize: len(f.baselines) * len(p.units),
		Cases: make([]CaseResult, len(p.cases)), Units: make([]UnitResult, len(p.units)),
	}
	s := &scoring{plan: p, forecasts: f, result: r, scales: p.scales(), caveats: make([]testCaveats, len(p.units))}
	if p.cfg.Workers != 1 {
		// The search for copies takes one core for long, so it goes on meanwhile.
		go p.copies()
		defer p.copies()
	}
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
	for _, scorer := range p.cfg.Scorers {
		if err := s.addScores(ctx, scorer); err != nil {
			return nil, err
		}
	}
	r.SharedBet, r.RealTurns = s.testSharedBet(), s.testRealTurns()
	r.grade()
	r.Independence = p.independence()
	s.checkErrorCorrelation()
	r.Warnings = slices.Concat(f.warnings, s.warnings())
	return r, nil
}

// scales returns each case's training mean |ΔP|. A case that never moved gets
// the mean of the others, or else 1. Test errors would make a biased scale.
func (p *plan) scales() []float64 {
	scales, scored := make([]float64, len(p.cases)), p.scored()
	var moving []float64
	for _, i := range scored {
		train := p.cases[i].Values[:p.cases[i].nTrain]
		for t := 1; t < len(train); t++ {
			scales[i] += zeroIfTiny(math.Abs(train[t] - train[t-1]))
		}
		scales[i] /= float64(len(train) - 1)
		if scales[i] > 0 {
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
		result.Cases = append(result.Cases, c.ID)
		result.NTest += c.NTest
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
			result.EffectiveN, s.caveats[u] = dm.EffectiveN, testCaveats{warns(dm.DMResult, "serial_correlation"), warns(dm.DMResult, "short_sample")}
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

// adjustTests runs Holm's correction once, over baselines × units, and decides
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
			test := r.Units[u].Tests[name].withAdjustedP(adjusted[u*len(r.Baselines)+b], s.cfg.Statistics.Alpha)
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
		DeltaMAE:        zeroIfTiny(baseline.MAE - model.MAE),
		DeltaRMSE:       zeroIfTiny(baseline.RMSE - model.RMSE),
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

func (t Test) withAdjustedP(adjusted, alpha float64) Test {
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
	result.TurningPoints = TurningPointSkill{Precision: nan, Recall: nan, F1: nan, MeanTimingError: nan, NaiveF1: nan}
	result.CommonestDirection, result.Scale, result.EarlyWarning = nan, nan, earlyWarning(nil)
	return result
}

// scoreCase also returns the squared losses of the model against each baseline.
func (s *scoring) scoreCase(i int) (CaseResult, []stats.LossSeries, error) {
	c, forecasts, names := &s.cases[i], s.forecasts.cases[i], s.forecasts.baselines
	model, err := s.measure(c, forecasts.model)
	if err != nil {
		return CaseResult{}, nil, err
	}
	result := describeCase(c)
	result.Unit = s.units[c.unit].id
	result.Scale = s.scales[i]
	result.EarlyWarning = earlyWarning(c.Values[:c.nTrain])
	result.Model, result.Forecast, result.CommonestDirection = model.Metrics, model.values, model.commonestDirection
	result.Baselines, result.Tests = make(map[string]Metrics, len(names)), make(map[string]Test, len(names))
	result.BaselineForecasts = make(map[string][]float64, len(names))
	losses := make([]stats.LossSeries, len(names))
	for b, name := range names {
		baseline, err := s.measure(c, forecasts.baselines[b])
		if err != nil {
			return CaseResult{}, nil, err
		}
		result.Baselines[name], result.BaselineForecasts[name] = baseline.Metrics, baseline.values
		losses[b] = stats.LossSeries{Times: c.Dates[c.nTrain:], First: model.losses, Second: baseline.losses}
		if result.Tests[name], err = s.testCase(i, effects(model.Metrics, baseline.Metrics), losses[b]); err != nil {
			return CaseResult{}, nil, err
		}
	}
	if err := s.addTurningPoints(&result); err != nil {
		return CaseResult{}, nil, err
	}
	err = s.addConsistency(&result, i)
	return result, losses, err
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

// A measuredForecast is one forecaster's clipped forecast of one case, with its errors.
type measuredForecast struct {
	Metrics
	values, losses     []float64
	commonestDirection float64
}

func (s *scoring) measure(c *splitCase, raw []float64) (measuredForecast, error) {
	actual := c.actual()
	a := measuredForecast{values: make([]float64, len(raw)), losses: make([]float64, len(raw))}
	for t, value := range raw {
		if value < 0 || value > 1 {
			value = min(max(value, 0), 1)
			a.Clipped++
		}
		miss := zeroIfTiny(value - actual[t])
		if miss == 0 {
			value = actual[t]
		}
		a.values[t], a.losses[t] = value, miss*miss
	}
	var err error
	if a.MAE, err = forecast.MAE(a.values, actual); err != nil {
		return a, err
	}
	if a.RMSE, err = forecast.RMSE(a.values, actual); err != nil {
		return a, err
	}
	if a.MAPE, a.MAPESkipped, err = forecast.MAPE(a.values, actual); err != nil {
		return a, err
	}
	var direction forecast.DirectionScore
	if h := s.cfg.WalkForward; h > 0 {
		direction, err = forecast.DirectionalAccuracyFrom(a.values, actual, c.Values[c.nTrain-h:len(c.Values)-h])
	} else {
		direction, err = forecast.DirectionalAccuracy(a.values, actual)
	}
	a.DirectionalAccuracy, a.commonestDirection = direction.Accuracy, direction.Commonest
	return a, err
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
		NaiveF1: naive.F1,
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
		repeat, err := s.measure(&s.cases[i], raw)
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
	if mean, stdDev := stat.MeanStdDev(maes, equalWeights(len(maes))); zeroIfTiny(stdDev) > 0 {
		c.CV = stdDev / mean
	}
	c.Flagged = c.CV > maxCV
	return c
}

// summarise fills in the figures across the units, each of which counts once.
func (s *scoring) summarise(ctx context.Context) error {
	r := s.result
	equal := equalWeights(len(r.Units))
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

// addScores applies a user's scorer, and averages its losses as the MAE is
// averaged: over a unit's test points, and then over the units.
func (s *scoring) addScores(ctx context.Context, scorer forecast.Scorer[float64, float64]) error {
	r := s.result
	ofUnits := make([]Score, len(s.units))
	for u, unit := range s.units {
		var ofCases []Score
		var weights []float64
		for _, i := range unit.members {
			c := &r.Cases[i]
			score, err := c.applyScorer(scorer, r.Baselines)
			if err != nil {
				return fmt.Errorf("the scorer %q failed on case %q: %w", scorer.Name(), c.ID, err)
			}
			c.Scores = append(c.Scores, score)
			ofCases = append(ofCases, score)
			weights = append(weights, float64(c.NTest))
		}
		ofUnits[u] = meanScore(ofCases, weights)
		r.Units[u].Scores = append(r.Units[u].Scores, ofUnits[u])
	}
	r.Scores = append(r.Scores, meanScore(ofUnits, equalWeights(len(ofUnits))))
	return ctx.Err()
}

func (c *CaseResult) applyScorer(scorer forecast.Scorer[float64, float64], baselines []string) (score Score, err error) {
	defer lifecycle.Recover("it", &err)
	if score.Model, err = c.meanLoss(scorer, "the model", c.Forecast); err != nil {
		return score, err
	}
	score.Scorer, score.Baselines = scorer.Name(), map[string]float64{}
	for _, name := range baselines {
		if score.Baselines[name], err = c.meanLoss(scorer, name, c.BaselineForecasts[name]); err != nil {
			return score, err
		}
	}
	return score, nil
}

func (c *CaseResult) meanLoss(scorer forecast.Scorer[float64, float64], who string, predicted []float64) (float64, error) {
	losses, err := forecast.Losses(scorer, predicted, c.Series.Values[c.NTrain:])
	if err != nil {
		return 0, fmt.Errorf("scoring %s: %w", who, err)
	}
	loss := mean(losses)
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return 0, invalid.Errorf("the mean loss of %s is %v: return a finite loss for every point", who, loss)
	}
	return loss, nil
}

func meanScore(scores []Score, weights []float64) Score {
	m := Score{Scorer: scores[0].Scorer, Baselines: map[string]float64{}}
	m.Model = weightedMean(scores, weights, func(s *Score) float64 { return s.Model })
	for name := range scores[0].Baselines {
		m.Baselines[name] = weightedMean(scores, weights, func(s *Score) float64 { return s.Baselines[name] })
	}
	return m
}

func meanMetrics[T any](items []T, weights []float64, of func(*T) Metrics) Metrics {
	m := Metrics{
		MAE:                 weightedMean(items, weights, func(x *T) float64 { return of(x).MAE }),
		RMSE:                weightedMean(items, weights, func(x *T) float64 { return of(x).RMSE }),
		MAPE:                weightedMean(items, weights, func(x *T) float64 { return of(x).MAPE }),
		DirectionalAccuracy: weightedMean(items, weights, func(x *T) float64 { return of(x).DirectionalAccuracy }),
	}
	for i := range items {
		m.MAPESkipped += of(&items[i]).MAPESkipped
		m.Clipped += of(&items[i]).Clipped
	}
	return m
}

func meanSkill[T any](items []T, weights []float64, of func(*T) *TurningPointSkill) TurningPointSkill {
	skill := TurningPointSkill{
		Precision:       weightedMean(items, weights, func(x *T) float64 { return of(x).Precision }),
		Recall:          weightedMean(items, weights, func(x *T) float64 { return of(x).Recall }),
		F1:              weightedMean(items, weights, func(x *T) float64 { return of(x).F1 }),
		MeanTimingError: weightedMean(items, weights, func(x *T) float64 { return of(x).MeanTimingError }),
		NaiveF1:         weightedMean(items, weights, func(x *T) float64 { return of(x).NaiveF1 }),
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

func zeroIfTiny(x float64) float64 {
	if math.Abs(x) < negligible {
		return 0
	}
	return x
}

// equalWeights makes gonum sum in order. Without weights its order depends on
// the slice's address, and the last bit would differ between runs.
func equalWeights(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func mean(x []float64) float64 { return stat.Mean(x, equalWeights(len(x))) }

// weightedMean averages a figure over the items that have it. It is NaN if none has.
func weightedMean[T any](items []T, weights []float64, figure func(*T) float64) float64 {
	if len(items) == 1 {
		return figure(&items[0])
	}
	var sum, total float64
	for i := range items {
		if x := figure(&items[i]); !math.IsNaN(x) {
			sum += weights[i] * x
			total += weights[i]
		}
	}
	return sum / total
}
