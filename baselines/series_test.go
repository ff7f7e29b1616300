package baselines_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func seriesCase(values []float64) forecast.Case {
	c := forecast.Case{ID: "c", Series: forecast.Series{Values: values}}
	for i := range values {
		c.Dates = append(c.Dates, time.Date(2024, 1, 1+i, 0, 0, 0, 0, time.UTC))
	}
	return c
}

func queryAfter(history []float64, steps int) forecast.SeriesQuery {
	return forecast.SeriesQuery{History: forecast.Series{Values: history}, Targets: make([]time.Time, steps)}
}

func pathAfter(t testkit.Reporter, model forecast.SeriesForecaster, history []float64, steps int) []float64 {
	t.Helper()
	path, err := model.Predict(context.Background(), queryAfter(history, steps))
	if err != nil {
		t.Errorf("%s: %v", model.Name(), err)
		return make([]float64, steps)
	}
	return path
}

func TestSeriesBaselinesOnWorkedExamples(t *testing.T) {
	history := []float64{1, 5, 2, 4, 9}
	for _, c := range []struct {
		model         forecast.SeriesForecaster
		name          string
		history, want []float64
	}{
		{baselines.Naive(), "naive", history, []float64{9, 9}},
		{baselines.MovingAverage(4), "moving_average", history, []float64{5, 5}},
		{baselines.MovingAverage(4), "moving_average", history[:2], []float64{3}},
		{baselines.MovingAverage(2), "moving_average_2", history, []float64{6.5}},
		{baselines.SeasonalNaive(3), "seasonal_naive_3", history, []float64{2, 4, 9, 2}},
		{baselines.Drift(), "drift", history, []float64{11, 13}},
		{baselines.Drift(), "drift", history[:1], []float64{1, 1}},
		{baselines.HistoricalMean(), "historical_mean", history, []float64{4.2, 4.2}},
		{baselines.AR1(), "ar1", []float64{0, 1, 3, 7}, []float64{15, 31}},
		{baselines.AR1(), "ar1", []float64{0.1, 0.1, 0.1, 0.4}, []float64{0.2, 0.2}},
		{baselines.AR1(), "ar1", []float64{0.1, 0.1 + 1e-16, 0.1, 0.4}, []float64{0.2, 0.2}},
		{baselines.AR1(), "ar1", history[:1], []float64{1}},
		{baselines.RandomRegime(), "random_regime", []float64{1, 2, 3}, []float64{3, 3}},
		{baselines.DampedTrend(), "damped_trend", []float64{2, 2, 2}, []float64{2, 2}},
	} {
		if c.model.Name() != c.name || !c.model.(forecast.Concurrent).Concurrent() {
			t.Errorf("%q must be named %q and be concurrent", c.model.Name(), c.name)
		}
		for i, got := range pathAfter(t, c.model, c.history, len(c.want)) {
			testkit.Close(t, fmt.Sprint(c.name, c.history, i), got, c.want[i], 1e-12)
		}
	}
}

var levels = rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 64), func(n int) float64 { return float64(n) / 64 }), 6, 30)

func TestAR1IsLeastSquares(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		y := append([]float64{0, 1}, levels.Draw(t, "values")...)
		last := len(y) - 1
		intercept, slope := stat.LinearRegression(y[:last], y[1:], nil, false)
		want := intercept + slope*(intercept+slope*y[last])
		testkit.Close(t, "step 2", pathAfter(t, baselines.AR1(), y, 2)[1], want, 1e-12)
		for i := range y {
			y[i] += 1e9
		}
		testkit.Close(t, "far from zero", pathAfter(t, baselines.AR1(), y, 2)[1]-1e9, want, 1e-5)
	})
}

func TestExplosiveAR1StaysFinite(t *testing.T) {
	testkit.Close(t, "step 2,000", pathAfter(t, baselines.AR1(), []float64{0, 1, 3, 7}, 2000)[1999], math.MaxFloat64, 0)
}

func TestDampedTrendPicksTheBestOfItsGrid(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		y := levels.Draw(t, "values")
		got := pathAfter(t, baselines.DampedTrend(), y, 2)[1]
		least, leastOfMatches := math.Inf(1), math.Inf(1)
		for _, alpha := range []float64{1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05} {
			for _, beta := range []float64{0, 0.03, 0.1, 0.3} {
				for _, phi := range []float64{0.8, 0.95} {
					// Holt's method in its component form.
					level, trend, squares := y[0], 0.0, 0.0
					for _, v := range y[1:] {
						squares += math.Pow(v-level-phi*trend, 2)
						next := alpha*v + (1-alpha)*(level+phi*trend)
						level, trend = next, beta*(next-level)+(1-beta)*phi*trend
					}
					if least = min(least, squares); math.Abs(level+(phi+phi*phi)*trend-got) < 1e-12 {
						leastOfMatches = min(leastOfMatches, squares)
					}
				}
			}
		}
		testkit.Close(t, "squared error of the chosen parameters", leastOfMatches, least, 1e-12)
	})
}

func TestRandomRegimeSteps(t *testing.T) {
	const n = 20_000
	path := pathAfter(t, baselines.RandomRegime(), []float64{0, 5, 6}, n+1) // changes 5 and 1: population sd 2
	steps := make([]float64, n)
	for i := range steps {
		steps[i] = path[i+1] - path[i]
	}
	mean, sd := stat.MeanStdDev(steps, nil)
	testkit.Close(t, "mean step", mean, 0, 4*2/math.Sqrt(n))
	testkit.Close(t, "sd of a step", sd, 2, 4*2/math.Sqrt(2*n))
}

func TestRandomRegimeIsSeededByRunAndCase(t *testing.T) {
	run := func(id string, seed uint64) []float64 {
		c := seriesCase([]float64{0, 5, 6, 0, 0})
		c.ID = id
		path, err := forecast.SingleOrigin(t.Context(), c, baselines.RandomRegime(), forecast.OriginOptions{Train: 3, Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	if path := run("a", 1); !slices.Equal(path, run("a", 1)) || slices.Equal(path, run("a", 2)) || slices.Equal(path, run("b", 1)) {
		t.Error("the path must change with the seed and the case, and with nothing else")
	}
}

func TestLearningEqualsRefitting(t *testing.T) {
	ctx := t.Context()
	testkit.Check(t, func(t *rapid.T) {
		c, horizon := seriesCase(levels.Draw(t, "values")), rapid.IntRange(1, 3).Draw(t, "horizon")
		for _, model := range []forecast.SeriesForecaster{
			baselines.Naive(), baselines.MovingAverage(4), baselines.AR1(), baselines.RandomRegime(),
			baselines.DampedTrend(), baselines.SeasonalNaive(3), baselines.Drift(), baselines.HistoricalMean(),
		} {
			learnt, err := forecast.WalkForward(ctx, c, model, forecast.WalkOptions{Train: 5, Horizon: horizon, Seed: 1})
			refitted, refitErr := forecast.WalkForward(ctx, c, forecast.Func("refit", model.Predict), forecast.WalkOptions{Train: 5, Horizon: horizon, Seed: 1})
			if err != nil || refitErr != nil || !slices.Equal(learnt, refitted) {
				t.Errorf("%s: %v (%v), and refitted %v (%v)", model.Name(), learnt, err, refitted, refitErr)
			}
		}
	})
}

func TestSeriesBaselinesRefuseBadInput(t *testing.T) {
	for _, c := range []struct {
		model   forecast.SeriesForecaster
		history []float64
		want    string
	}{
		{baselines.Naive(), nil, "needs at least 1"},
		{baselines.SeasonalNaive(7), []float64{1, 2}, "needs at least 7"},
		{baselines.SeasonalNaive(0), []float64{1}, "period is 0"},
		{baselines.MovingAverage(-1), []float64{1}, "window is -1"},
		{baselines.Drift(), []float64{1, math.NaN()}, "index 1 is NaN"},
	} {
		if _, err := c.model.Predict(t.Context(), queryAfter(c.history, 1)); !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("error = %v, want %q", err, c.want)
		}
	}
}

func BenchmarkWalkForward(b *testing.B) {
	for _, n := range []int{365, 3650, 36500} {
		values, random := make([]float64, n), rng.New(1)
		for i := range values {
			values[i] = random.Float64()
		}
		c := seriesCase(values)
		run := func(name string, models ...forecast.SeriesForecaster) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					for _, model := range models {
						if _, err := forecast.WalkForward(b.Context(), c, model, forecast.WalkOptions{Train: n * 7 / 10, Horizon: 1, Seed: 1}); err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		}
		run("B1 to B4", baselines.Naive(), baselines.MovingAverage(4), baselines.AR1(), baselines.RandomRegime())
		run("damped trend", baselines.DampedTrend())
	}
}
