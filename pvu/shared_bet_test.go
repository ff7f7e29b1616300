package pvu

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

// movedBy forecasts the last value plus move(history, k) at step k.
func movedBy(move func(history []float64, k float64) float64) forecast.SeriesForecaster {
	return forecast.Func("moved", func(_ context.Context, query forecast.SeriesQuery) (path []float64, _ error) {
		history := query.History.Values
		for k := range query.Targets {
			path = append(path, history[len(history)-1]+move(history, float64(k+1)))
		}
		return path, nil
	})
}

// trendingCases rise by about 0.004 a step, or with mixed every other one falls. Each starts gap days after the last.
func trendingCases(mixed bool, gap int) (cases []forecast.Case) {
	random := rng.New(1)
	for i := range 12 {
		values, slope := make([]float64, 50), 0.004
		if mixed && i%2 == 1 {
			slope = -slope
		}
		for k := range values {
			values[k] = 0.5 + slope*float64(k) + 0.002*random.NormFloat64()
		}
		cases = append(cases, dailyCase(fmt.Sprint("c", i), 1+i*gap, values...))
	}
	return cases
}

func TestALevelThatIsOneBetOrATinyGainIsWarnedOf(t *testing.T) {
	drift := func(size float64) forecast.SeriesForecaster {
		return movedBy(func(_ []float64, k float64) float64 { return size * k })
	}
	for name, tc := range map[string]struct {
		cases        []forecast.Case
		model        forecast.SeriesForecaster
		tiny, shared bool
	}{
		"a millionth":              {trendingCases(false, 0), drift(1e-6), true, true},
		"the common drift":         {trendingCases(false, 0), drift(0.004), false, true},
		"the drift at other times": {trendingCases(false, 50), drift(0.004), false, false},
		"each case's own drift":    {trendingCases(true, 0), baselines.Drift(), false, false},
	} {
		r := mustEvaluate(t, tc.cases, tc.model)
		if r.LevelByNumbers != Bronze || warned(r, warnTinyGain) != tc.tiny || warned(r, warnSharedBet) != tc.shared {
			t.Errorf("%s: %v with warnings %v", name, r.LevelByNumbers, r.Warnings)
		}
	}
	if r := mustEvaluate(t, trendingCases(true, 0), drift(1e-6)); r.LevelByNumbers != NoLevel || warned(r, warnTinyGain) || warned(r, warnSharedBet) {
		t.Errorf("without a level: %v with warnings %v", r.LevelByNumbers, r.Warnings)
	}
}

func TestTheCommonMoveLeavesOutAUnitsOwn(t *testing.T) {
	cases := []forecast.Case{
		dailyCase("a", 1, .4, .5, .4, .5, .4, .5, .4, .5, .5, .5),
		dailyCase("b", 1, .4, .6, .4, .6, .4, .6, .4, .7, .7, .7),
	}
	p, _ := newPlan(cases, DefaultConfig())
	// The scales are 0.1 and 0.2, and the model moves a by 0.1 and b by 0.3, without error.
	r := mustEvaluate(t, cases, movedBy(func(history []float64, _ float64) float64 { return 2*history[1] - 0.9 }))
	s := &scoring{plan: p, result: r, scales: p.scales()}
	gains := s.gainsOverCommonMove(func(i int) float64 { return s.scales[i] })
	testkit.Close(t, "a, moved by 1.5 scales", gains[0], 0.5, 1e-12)
	testkit.Close(t, "b, moved by 1 scale", gains[1], 0.5, 1e-12)
}

func TestEveryCommonDriftThatReachesBronzeOnRealCasesIsWarnedOf(t *testing.T) {
	cases, levels := polarizationCases(t), 0
	shapes := []func(history []float64, k float64) float64{
		func([]float64, float64) float64 { return 10 },
		func(_ []float64, k float64) float64 { return k },
		func(history []float64, k float64) float64 {
			var steps float64
			for i := 1; i < len(history); i++ {
				steps += math.Abs(history[i] - history[i-1])
			}
			return 100 * k * steps / float64(len(history)-1)
		},
	}
	for _, ratio := range []float64{0.7, 0.8} {
		for i, shape := range shapes {
			for _, size := range []float64{1e-7, 1e-5, 3e-4, 1e-3, 3e-3} {
				model := movedBy(func(history []float64, k float64) float64 { return size * shape(history, k) })
				r := mustEvaluate(t, cases, model, func(c *Config) { c.TrainRatio, c.Statistics.BootstrapDraws = ratio, 0 })
				if r.LevelByNumbers > NoLevel {
					levels++
					if !warned(r, warnSharedBet) {
						t.Errorf("shape %d of size %v at train_ratio %v has no warning", i, size, ratio)
					}
				}
			}
		}
	}
	if levels < 10 {
		t.Errorf("only %d drifts reach Bronze", levels)
	}
}

func TestARehearsalSaysWhenNoUnitCanWin(t *testing.T) {
	// In the power table, a gain of 40% walked forward seldom wins on 15 points and mostly does on 30.
	for _, tc := range []struct {
		length, horizon int
		want            string
	}{{50, 1, "the test parts are too short"}, {90, 1, "the validation parts are too short"}, {300, 1, ""}, {100, 0, ""}} {
		r := mustEvaluate(t, generated(t, SyntheticOptions{Cases: 10, Length: tc.length}), baselines.Naive(), walking(tc.horizon), func(c *Config) { c.Rehearsal = true })
		text := strings.ToLower(strings.Join(strings.Fields(testkit.Written(t, r.WriteText)), " "))
		if warned(r, warnNoUnitCanWin) != (tc.want != "") || !strings.Contains(text, tc.want) {
			t.Errorf("%+v: %v", tc, r.Warnings)
		}
	}
}
