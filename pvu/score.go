package pvu

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

const (
	// resultVersion is the format_version of summary.json.
	resultVersion = 1
	// maxCV is the coefficient of variation above which §6 flags a model.
	maxCV = 0.15
)

// A scoring is the state of one pass from forecasts to a result. Until its end, result.Cases are those of plan.cases.
type scoring struct {
	*plan
	forecasts *predictions
	result    *Result
	// serial and short count the units with that caveat on their test against naive.
	serial, short atomic.Int64
}

// score computes every figure from the forecasts, of which naive's come first.
func (p *plan) score(ctx context.Context, f *predictions) (*Result, error) {
	r := &Result{
		FormatVersion: resultVersion, Model: f.model, Provenance: Provenance{Served: f.served},
		Config: p.cfg.stored().config(), Baselines: f.baselines, Horizon: p.cfg.horizon(),
		FamilySize: len(f.baselines) * len(p.units), ScoredCases: len(p.cases), SkippedCases: len(p.all) - len(p.cases),
		Cases: make([]CaseResult, len(p.cases)), Units: make([]UnitResult, len(p.units)),
	}
	s := &scoring{plan: p, forecasts: f, result: r}
	workers := p.cfg.Workers
	if len(p.cfg.Scorers) > 0 {
		workers = 1 // a user's scorer need not be safe for concurrent use
	}
	counter := parallel.NewCounter(p.cfg.Progress, "scoring", len(p.units))
	err := parallel.For(ctx, len(p.units), workers, func(_, u int) error {
		defer counter.Add(1)
		return s.scoreUnit(u)
	})
	if err != nil {
		return nil, err
	}
	if err := s.adjustTests(); err != nil {
		return nil, err
	}
	if err := s.summarise(ctx); err != nil {
		return nil, err
	}
	r.RealTurns, r.Independence = s.testRealTurns(), p.independence(ctx)
	s.checkCommonCauses(ctx)
	r.grade()
	for _, c := range p.all {
		if c.skipReason != "" {
			r.Cases = append(r.Cases, unscored(c))
		}
	}
	slices.SortFunc(r.Cases, func(a, b CaseResult) int { return strings.Compare(a.ID, b.ID) })
	r.Warnings = slices.Concat(f.warnings, s.warnings(ctx))
	if err := ctx.Err(); err != nil { // the searches above end early with it
		return nil, err
	}
	return r, nil
}

// unscored describes a case, with every figure undefined.
func unscored(c *splitCase) CaseResult {
	nan := math.NaN()
	return CaseResult{
		ID: c.ID, ClusterID: c.ClusterID, Synthetic: isSynthetic(c.Case), Series: c.Series,
		NTotal: len(c.Values), NTrain: c.nTrain, NTest: c.nTest(), Skipped: c.skipReason != "", Reason: c.skipReason,
		Model:              Metrics{MAE: nan, RMSE: nan, MAPE: nan, DirectionalAccuracy: nan},
		TurningPoints:      TurningPointSkill{Precision: nan, Recall: nan, F1: nan, MeanTimingError: nan, NaiveF1: nan},
		CommonestDirection: nan, Scale: nan, EarlyWarning: earlyWarning(nil),
	}
}

// scoreUnit scores a unit's members, and then the unit from them.
func (s *scoring) scoreUnit(u int) error {
	unit := s.units[u]
	var members []*CaseResult
	var parts []UnitResult
	for _, i := range unit.members {
		c := &s.result.Cases[i]
		if err := s.scoreCase(i, c); err != nil {
			return fmt.Errorf("case %q: %w", c.ID, err)
		}
		members = append(members, c)
		parts = append(parts, UnitResult{
			Model: c.Model, Baselines: c.Baselines, Tests: c.Tests, Scores: c.Scores,
			TurningPoints: c.TurningPoints, CommonestDirection: c.CommonestDirection,
		})
	}
	a := averager{parts, mapped(members, func(c *CaseResult) float64 { return float64(c.NTest) })}
	result := a.all()
	result.ID, result.Cases, result.NTest, result.Tests = unit.id, s.ids(unit.members), unit.nTest, map[string]Test{}
	for _, name := range s.result.Baselines {
		dm, err := s.dieboldMariano(name, members...)
		if err != nil {
			return fmt.Errorf("unit %q against %q: %w", unit.id, name, err)
		}
		test := effects(result.Model, result.Baselines[name]).with(dm.DMResult)
		test.Gain = a.mean(func(u *UnitResult) float64 { return u.Tests[name].Gain })
		result.Tests[name] = test
		if name == Naive {
			result.EffectiveN = dm.EffectiveN
			s.countCaveats(dm.Warnings)
		}
	}
	s.result.Units[u] = result
	return nil
}

// dieboldMariano tests the model's squared losses against a baseline's, in one case or a cluster.
func (s *scoring) dieboldMariano(baseline string, cases ...*CaseResult) (stats.ClusterResult, error) {
	losses := mapped(cases, func(c *CaseResult) stats.LossSeries {
		first, second := c.squaredErrors(c.Forecast), c.squaredErrors(c.BaselineForecasts[baseline])
		return stats.LossSeries{Times: c.Series.Dates[c.NTrain:], First: first, Second: second}
	})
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

func (c *CaseResult) actual() []float64 { return c.Series.Values[c.NTrain:] }

func (c *CaseResult) squaredErrors(path []float64) []float64 {
	misses := floats.SubTo(make([]float64, len(path)), path, c.actual())
	return floats.MulTo(misses, misses, misses)
}

// adjustTests runs Holm's correction once, over baselines × units, and decides
// each test. A case that is a unit by itself takes its unit's tests.
func (s *scoring) adjustTests() error {
	r := s.result
	var raw []float64
	for _, u := range r.Units {
		for _, name := range r.Baselines {
			raw = append(raw, u.Tests[name].P)
		}
	}
	adjusted, err := stats.Holm(raw)
	if err != nil {
		return err
	}
	for u, unit := range s.units {
		tests := r.Units[u].Tests
		for b, name := range r.Baselines {
			tests[name] = tests[name].withAdjustedP(adjusted[u*len(r.Baselines)+b], s.cfg.Statistics.Alpha)
		}
		if len(unit.members) == 1 {
			maps.Copy(r.Cases[unit.members[0]].Tests, tests)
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

func (s *scoring) scoreCase(i int, result *CaseResult) error {
	c := s.cases[i]
	*result = unscored(c)
	result.Unit, result.Scale, result.EarlyWarning = s.units[c.unit].id, c.scale, earlyWarning(c.Values[:c.nTrain])
	var maes []float64
	for seed, paths := range s.forecasts.ofModel {
		model, err := s.measure(c, paths[i])
		if err != nil {
			return err
		}
		if seed == 0 {
			result.Model, result.Forecast, result.CommonestDirection = model.Metrics, model.path, model.commonestDirection
		}
		maes = append(maes, model.MAE)
	}
	result.Consistency = newConsistency(maes)
	result.Baselines, result.Tests, result.BaselineForecasts = map[string]Metrics{}, map[string]Test{}, map[string][]float64{}
	for b, name := range s.result.Baselines {
		baseline, err := s.measure(c, s.forecasts.ofBaselines[b][i])
		if err != nil {
			return err
		}
		result.Baselines[name], result.BaselineForecasts[name] = baseline.Metrics, baseline.path
		test := effects(result.Model, baseline.Metrics)
		test.Gain, test.Supplementary = test.DeltaMAE/c.scale, len(s.units[c.unit].members) > 1
		if test.Supplementary {
			dm, err := s.dieboldMariano(name, result)
			if err != nil {
				return err
			}
			test = test.with(dm.DMResult)
		}
		result.Tests[name] = test
	}
	for _, scorer := range s.cfg.Scorers {
		if err := result.addScore(scorer, s.result.Baselines); err != nil {
			return fmt.Errorf("the scorer %q failed: %w", scorer.Name(), err)
		}
	}
	return result.addTurningPoints(s.cfg.TurningPoints)
}

// A measuredPath is one forecaster's clipped forecast of one case, with its errors.
type measuredPath struct {
	Metrics
	path               []float64
	commonestDirection float64
}

func (s *scoring) measure(c *splitCase, raw []float64) (m measuredPath, err error) {
	actual := c.actual()
	m.path = slices.Clone(raw)
	for t, value := range raw {
		if value < 0 || value > 1 {
			m.path[t] = clip(value)
			m.Clipped++
		}
		if zeroIfTiny(m.path[t]-actual[t]) == 0 {
			m.path[t] = actual[t]
		}
	}
	if m.MAE, err = forecast.MAE(m.path, actual); err != nil {
		return m, err
	}
	if m.RMSE, err = forecast.RMSE(m.path, actual); err != nil {
		return m, err
	}
	if m.MAPE, m.MAPESkipped, err = forecast.MAPE(m.path, actual); err != nil {
		return m, err
	}
	var direction forecast.DirectionScore
	if h := s.cfg.WalkForward; h > 0 {
		direction, err = forecast.DirectionalAccuracyFrom(m.path, actual, c.Values[c.nTrain-h:len(c.Values)-h])
	} else {
		direction, err = forecast.DirectionalAccuracy(m.path, actual)
	}
	m.DirectionalAccuracy, m.commonestDirection = direction.Accuracy, direction.Commonest
	return m, err
}

func (c *CaseResult) addTurningPoints(opts forecast.TurningPointOptions) error {
	model, err := forecast.ScoreTurningPoints(c.Forecast, c.actual(), opts)
	if err != nil {
		return err
	}
	naive, err := forecast.ScoreTurningPoints(naiveForecast(c), c.actual(), opts)
	c.TrueTurns, c.PredictedTurns = model.Observed, model.Predicted
	c.TurningPoints = TurningPointSkill{
		Precision: model.Precision, Recall: model.Recall, F1: model.F1, MeanTimingError: model.MeanTimingError,
		NTrue: len(model.Observed), NPredicted: len(model.Predicted), NMatched: model.Matches, NaiveF1: naive.F1,
	}
	return err
}

// addScore applies a user's scorer to the model and each baseline.
func (c *CaseResult) addScore(scorer forecast.Scorer[float64, float64], baselines []string) (err error) {
	defer lifecycle.Recover("it", &err)
	score := Score{Scorer: scorer.Name(), Baselines: map[string]float64{}}
	if score.Model, err = c.meanLoss(scorer, "the model", c.Forecast); err != nil {
		return err
	}
	for _, name := range baselines {
		if score.Baselines[name], err = c.meanLoss(scorer, name, c.BaselineForecasts[name]); err != nil {
			return err
		}
	}
	c.Scores = append(c.Scores, score)
	return nil
}

func (c *CaseResult) meanLoss(scorer forecast.Scorer[float64, float64], who string, path []float64) (float64, error) {
	losses, err := forecast.Losses(scorer, path, c.actual())
	if err != nil {
		return 0, fmt.Errorf("scoring %s: %w", who, err)
	}
	loss := mean(losses)
	if !isFinite(loss) {
		return 0, invalid.Errorf("the mean loss of %s is %v: return a finite loss for every point", who, loss)
	}
	return loss, nil
}

// newConsistency returns nil for a single seed.
func newConsistency(maes []float64) *Consistency {
	if len(maes) < 2 {
		return nil
	}
	c := &Consistency{MAEs: maes}
	if mean, stdDev := stat.MeanStdDev(maes, equalWeights(len(maes))); zeroIfTiny(stdDev) > 0 {
		c.CV = stdDev / mean
	}
	c.Flagged = c.CV > maxCV
	return c
}

// summarise fills in the figures across the units, each of which counts once.
func (s *scoring) summarise(ctx context.Context) (err error) {
	r := s.result
	all := averager{r.Units, equalWeights(len(r.Units))}.all()
	r.Metrics, r.BaselineMetrics, r.Scores = all.Model, all.Baselines, all.Scores
	r.TurningPoints, r.CommonestDirection = all.TurningPoints, all.CommonestDirection
	r.SyntheticCases = len(r.casesWhere(func(c CaseResult) bool { return c.Synthetic }))
	maes := make([]float64, len(s.forecasts.ofModel))
	for _, unit := range s.units {
		for _, i := range unit.members {
			weight := float64(r.Cases[i].NTest) / float64(unit.nTest) / float64(len(s.units))
			if c := r.Cases[i].Consistency; c != nil {
				floats.AddScaled(maes, weight, c.MAEs)
			}
		}
	}
	r.Consistency, r.Overall = newConsistency(maes), map[string]Overall{}
	for _, name := range r.Baselines {
		if r.Overall[name], err = s.overall(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *scoring) overall(ctx context.Context, baseline string) (Overall, error) {
	r, settings := s.result, s.cfg.Statistics
	effect := effects(r.Metrics, r.BaselineMetrics[baseline])
	o := Overall{
		DeltaMAE: effect.DeltaMAE, DeltaRMSE: effect.DeltaRMSE, DirectionalLift: effect.DirectionalLift,
		RelativeDeltaMAE: math.NaN(), DeltaMAELow: math.NaN(), DeltaMAEHigh: math.NaN(),
	}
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
	if settings.BootstrapDraws == 0 || len(deltas) < 2 {
		return o, nil
	}
	b, err := stats.BootstrapMean(ctx, deltas, stats.BootstrapOptions{
		Draws: settings.BootstrapDraws, Seed: rng.Derive(s.cfg.Seed, "overall interval"), Workers: s.cfg.Workers,
	})
	o.DeltaMAELow, o.DeltaMAEHigh = b.Low, b.High
	return o, err
}

// gains reports whether the across-unit test favours the model.
func (o Overall) gains(alpha float64) bool { return o.MeanGain > 0 && o.P < alpha }

// winsNeeded is ⌈units × share⌉, and at least 1.
func winsNeeded(units int, share float64) int {
	return max(1, int(math.Ceil(float64(units)*share*(1-negligible))))
}

// An averager joins the figures of a unit's cases, or those of the units.
type averager struct {
	parts   []UnitResult
	weights []float64
}

// all has the means of the metrics, turning points and scores, and the sums of their counts.
func (a averager) all() UnitResult {
	all := UnitResult{
		Model:              a.metrics(func(u *UnitResult) Metrics { return u.Model }),
		Baselines:          map[string]Metrics{},
		CommonestDirection: a.mean(func(u *UnitResult) float64 { return u.CommonestDirection }),
		TurningPoints: TurningPointSkill{
			Precision:       a.mean(func(u *UnitResult) float64 { return u.TurningPoints.Precision }),
			Recall:          a.mean(func(u *UnitResult) float64 { return u.TurningPoints.Recall }),
			F1:              a.mean(func(u *UnitResult) float64 { return u.TurningPoints.F1 }),
			MeanTimingError: a.mean(func(u *UnitResult) float64 { return u.TurningPoints.MeanTimingError }),
			NaiveF1:         a.mean(func(u *UnitResult) float64 { return u.TurningPoints.NaiveF1 }),
		},
	}
	for _, u := range a.parts {
		all.TurningPoints.NTrue += u.TurningPoints.NTrue
		all.TurningPoints.NPredicted += u.TurningPoints.NPredicted
		all.TurningPoints.NMatched += u.TurningPoints.NMatched
	}
	for name := range a.parts[0].Baselines {
		all.Baselines[name] = a.metrics(func(u *UnitResult) Metrics { return u.Baselines[name] })
	}
	for k, score := range a.parts[0].Scores {
		score.Model, score.Baselines = a.mean(func(u *UnitResult) float64 { return u.Scores[k].Model }), map[string]float64{}
		for name := range all.Baselines {
			score.Baselines[name] = a.mean(func(u *UnitResult) float64 { return u.Scores[k].Baselines[name] })
		}
		all.Scores = append(all.Scores, score)
	}
	return all
}

func (a averager) metrics(of func(*UnitResult) Metrics) Metrics {
	m := Metrics{
		MAE:                 a.mean(func(u *UnitResult) float64 { return of(u).MAE }),
		RMSE:                a.mean(func(u *UnitResult) float64 { return of(u).RMSE }),
		MAPE:                a.mean(func(u *UnitResult) float64 { return of(u).MAPE }),
		DirectionalAccuracy: a.mean(func(u *UnitResult) float64 { return of(u).DirectionalAccuracy }),
	}
	for i := range a.parts {
		m.MAPESkipped += of(&a.parts[i]).MAPESkipped
		m.Clipped += of(&a.parts[i]).Clipped
	}
	return m
}

// mean averages a figure over the parts that have it. It is NaN if none has.
func (a averager) mean(figure func(*UnitResult) float64) float64 {
	if len(a.parts) == 1 {
		return figure(&a.parts[0])
	}
	var sum, total float64
	for i, weight := range a.weights {
		if x := figure(&a.parts[i]); !math.IsNaN(x) {
			sum += weight * x
			total += weight
		}
	}
	return sum / total
}
