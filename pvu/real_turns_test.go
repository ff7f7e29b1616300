package pvu

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
)

func TestTurnFiguresOfAWorkedExample(t *testing.T) {
	c := CaseResult{
		NTrain: 3, Series: forecast.Series{Values: []float64{.1, .2, .3, .2, .4, .7, .5, .6}},
		Forecast: []float64{.25, .3, .5, .4, .45}, PredictedTurns: []int{2},
	}
	near := cmpopts.EquateApprox(0, 1e-12)
	// The forecast peaks where the series is .7, between .2 and .6.
	if diff := cmp.Diff([]float64{.3}, c.bendsAtTurns(2), near); diff != "" {
		t.Error(diff)
	}
	// It calls reversals from .3, .2 and .7. The series moves by −.1, .2 and −.2, and the drift is .1.
	if diff := cmp.Diff([]float64{.2, .1, .3}, c.movesAtReversals(1), near); diff != "" {
		t.Error(diff)
	}
}

func TestRepeatingASeriesIsNoRealTurn(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 20})
	for _, h := range []int{1, 3} {
		if r := mustEvaluate(t, cases, baselines.Naive(), walking(h)); r.TurningPoints.F1 < 0.5 || !math.IsNaN(r.RealTurns.P) {
			t.Errorf("naive at h = %d: F1 %v, %+v", h, r.TurningPoints.F1, r.RealTurns)
		}
		if r := mustEvaluate(t, cases, SyntheticModel(), walking(h)); r.LevelByNumbers != Silver {
			t.Errorf("the seasonal model at h = %d: %v, %+v", h, r.LevelByNumbers, r.RealTurns)
		}
	}
}
