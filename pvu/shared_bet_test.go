package pvu

import (
	"context"
	"fmt"
	"math"
	"slices"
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

func TestOneBetOrATinyGainReachesNoLevel(t *testing.T) {
	drift := func(size float64) forecast.SeriesForecaster {
		return movedBy(func(_ []float64, k float64) float64 { return size * k })
	}
	ownWay := movedBy(func(history []float64, _ float64) float64 {
		return math.Copysign(1e-6, history[len(history)-1]-history[0])
	})
	for name, tc := range map[string]struct {
		cases  []forecast.Case
		model  forecast.SeriesForecaster
		missed []string
	}{
		"a millionth":                {trendingCases(false, 0), drift(1e-6), []string{"relative_delta_mae", "shared_bet"}},
		"a millionth at other times": {trendingCases(false, 50), drift(1e-6), []string{"relative_delta_mae"}},
		"a millionth, its own way":   {trendingCases(true, 0), ownWay, []string{"relative_delta_mae"}},
		"the common drift":           {trendingCases(false, 0), drift(0.004), []string{"shared_bet"}},
		"the drift at other times":   {trendingCases(false, 50), drift(0.004), nil},
		"each case's own drift":      {trendingCases(true, 0), baselines.Drift(), nil},
	} {
		r := mustEvaluate(t, tc.cases, tc.model)
		if got := missedCodes(r, Bronze); !slices.Equal(got, tc.missed) || (r.LevelByNumbers == Bronze) != (tc.missed == nil) {
			t.Errorf("%s: %v for missing %q", name, r.LevelByNumbers, got)
		}
	}
}

func missedCodes(r *Result, level Level) (codes []string) {
	for _, c := range r.Criteria {
		if c.Level == level && !c.Met {
			codes = append(codes, c.Code)
		}
	}
	return codes
}

func TestABetOnOneDateIsSharedThoughTheWindowsAreStaggered(t *testing.T) {
	// Every series jumps on day 95, which is another step of each test part.
	random, forecasts := rng.New(1), map[string][]float64{}
	var cases []forecast.Case
	for i := range 12 {
		values := make([]float64, 100)
		for k := range values {
			values[k] = 0.3 + 0.002*random.NormFloat64()
			if 2*i+k >= 95 {
				values[k] += 0.1
			}
		}
		c := dailyCase(fmt.Sprint("c", i), 2*i, values...)
		forecasts[c.ID] = slices.Concat(slices.Repeat(values[69:70], 25-2*i), slices.Repeat([]float64{values[69] + 0.1}, 5+2*i))
		cases = append(cases, c)
	}
	if got := missedCodes(mustEvaluate(t, cases, scripted(forecasts)), Bronze); !slices.Equal(got, []string{"shared_bet"}) {
		t.Errorf("it misses %q", got)
	}
}

func TestABetOnTheShortCasesAloneIsStillShared(t *testing.T) {
	random := rng.New(1)
	var cases []forecast.Case
	for i := range 30 {
		values := make([]float64, 30+170*(i%2))
		for k := range values {
			values[k] = 0.1 + 0.004*float64(k) + 0.002*random.NormFloat64()
		}
		cases = append(cases, dailyCase(fmt.Sprint("c", i), -len(values)*7/10, values...))
	}
	r := mustEvaluate(t, cases, movedBy(func(history []float64, k float64) float64 {
		if len(history) > 30 {
			return 0
		}
		return 0.002 * k
	}))
	if got := missedCodes(r, Bronze); slices.Contains(got, "across_unit_test") || !slices.Contains(got, "shared_bet") {
		t.Errorf("it misses %q, with %+v", got, r.SharedBet)
	}
}

func TestTheCommonMoveLeavesOutAUnitsOwn(t *testing.T) {
	cases := []forecast.Case{
		dailyCase("a", 1, .4, .5, .4, .5, .4, .5, .4, .5, .5, .5),
		dailyCase("b", 1, .4, .6, .4, .6, .4, .6, .4, .7, .7, .7),
	}
	p, _ := newPlan(t.Context(), cases, DefaultConfig())
	// The scales are 0.1 and 0.2, and the model moves a by 0.1 and b by 0.3, without error.
	r := mustEvaluate(t, cases, movedBy(func(history []float64, _ float64) float64 { return 2*history[1] - 0.9 }))
	s := &scoring{plan: p, result: r}
	gains := s.gainsOverCommonMove(timeline{[][]int{{0, 1, 2}, {0, 1, 2}}, 3}, func(c *CaseResult) float64 { return c.Scale })
	testkit.Close(t, "a, moved by 1.5 scales", gains[0], 0.5, 1e-12)
	testkit.Close(t, "b, moved by 1 scale", gains[1], 0.5, 1e-12)
}

func TestNoCommonDriftBeatsTheSharedBetOnRealCases(t *testing.T) {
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
				if r.Overall[Naive].Beaten {
					levels++
					if !slices.Contains(missedCodes(r, Bronze), "shared_bet") {
						t.Errorf("shape %d of size %v at train_ratio %v beats the shared bet", i, size, ratio)
					}
				}
			}
		}
	}
	if levels < 10 {
		t.Errorf("only %d drifts beat naive", levels)
	}
}

func TestARehearsalSaysWhenNoUnitCanWin(t *testing.T) {
	// In the power table, a gain of 40% walked forward seldom wins on 15 points and mostly does on 30.
	for _, tc := range []struct {
		length, horizon int
		want            string
	}{{50, 1, "the test parts are too short"}, {90, 1, "the validation parts are too short"}, {300, 1, ""}, {100, 0, ""}} {
		cases := generated(t, SyntheticOptions{Cases: 10, Length: tc.length})
		r := mustEvaluate(t, cases, baselines.Naive(), walking(tc.horizon), func(c *Config) { c.Rehearsal = true })
		text := strings.ToLower(strings.Join(strings.Fields(testkit.Written(t, r.WriteText)), " "))
		if warned(r, warnNoUnitCanWin) != (tc.want != "") || !strings.Contains(text, tc.want) {
			t.Errorf("%+v: %v", tc, r.Warnings)
		}
	}
}
