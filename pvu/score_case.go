package pvu

import (
	"errors"
	"math"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/stats"
)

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
