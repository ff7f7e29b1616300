package forecast_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func squaresSeries(id string, n int) forecast.Case {
	c := forecast.Case{ID: id}
	for t := 1; t <= n; t++ {
		c.Values = append(c.Values, float64(t*t))
	}
	return c
}

func TestRollingWindowsAreThoseOfStatsforecast(t *testing.T) {
	var cases []struct {
		Options        forecast.RollingOptions
		Times, Cutoffs []int64
		Means          []float64
	}
	if err := json.Unmarshal(must(os.ReadFile("../testdata/reference/forecast_windows.json")), &cases); err != nil {
		t.Fatal(err)
	}
	for _, want := range cases {
		got := must(forecast.RollingOrigin(t.Context(), []forecast.Case{squaresSeries("a", 20), squaresSeries("b", 17)}, []forecast.SeriesForecaster{baselines.HistoricalMean()}, want.Options))
		if got.Len() != len(want.Times) {
			t.Fatalf("%+v: %d rows, want %d", want.Options, got.Len(), len(want.Times))
		}
		for row, mean := range want.Means {
			if target := got.Target(row); target.Time.Unix() != want.Times[row] || target.Origin.Unix() != want.Cutoffs[row] {
				t.Errorf("%+v: row %d is %v", want.Options, row, target)
			}
			testkit.Close(t, "mean", got.Forecast(0, row)[0], mean, 1e-4) // statsforecast rounds to float32
		}
	}
}

func TestRollingShowsNothingOfTheFutureButKnownColumns(t *testing.T) {
	greedy := forecast.Func("greedy", func(_ context.Context, q forecast.SeriesQuery) ([]float64, error) {
		var sum float64
		for _, column := range slices.Concat(q.History.Columns, q.Known, []forecast.Column{{Values: q.History.Values}}) {
			for _, value := range column.Values[:cap(column.Values)] {
				sum += value
			}
		}
		return slices.Repeat([]float64{sum}, len(q.Targets)), nil
	})
	testkit.Check(t, func(t *rapid.T) {
		c := dailyCase(squaresSeries("", 20).Values...)
		c.Columns = []forecast.Column{{Name: "holiday", Values: make([]float64, 20)}, {Name: "visits", Values: make([]float64, 20)}}
		c.Values[rapid.IntRange(1, 19).Draw(t, "gap")] = math.NaN()
		opts := forecast.RollingOptions{Horizon: 3, Train: 4, Step: rapid.IntRange(1, 3).Draw(t, "step"), History: 4 * rapid.IntRange(0, 1).Draw(t, "slides"), Known: []string{"holiday"}}
		run := func() *forecast.Table {
			return must(forecast.RollingOrigin(t.Context(), []forecast.Case{c}, []forecast.SeriesForecaster{greedy, baselines.AR1()}, opts))
		}
		before, changed := run(), rapid.IntRange(4, 19).Draw(t, "changed")
		c.Values[changed], c.Columns[1].Values[changed] = -1000, 77
		after := run()
		c.Columns[0].Values[changed] = 1
		holiday := run()
		for row := range before.Len() {
			for m := range before.Models {
				if before.Origin.At(row).Before(day(changed)) && before.Forecast(m, row)[0] != after.Forecast(m, row)[0] {
					t.Fatalf("model %d, row %d saw day %d", m, row, changed)
				}
			}
			if before.Time.At(row).Equal(day(changed)) && holiday.Forecast(0, row)[0] != after.Forecast(0, row)[0]+1 {
				t.Fatalf("row %d missed its holiday", row)
			}
		}
	})
}

func TestRollingSkipsAGapAndKeepsTheSeason(t *testing.T) {
	c := dailyCase(slices.Repeat([]float64{1, 5, 9}, 10)...)
	c.Values[13] = math.NaN()
	table := must(forecast.RollingOrigin(t.Context(), []forecast.Case{c}, []forecast.SeriesForecaster{baselines.SeasonalNaive(3), baselines.Naive()}, forecast.RollingOptions{Horizon: 2, Train: 3}))
	got := must(forecast.CompareTable(t.Context(), table, forecast.AbsoluteError{}, forecast.CompareOptions{}))
	if loss := standing(got, "seasonal_naive_3").MeanLoss; got.Unscored != 2 || loss != 0 {
		t.Errorf("%d unscored and a loss of %v, want 2 and 0", got.Unscored, loss)
	}
	wantInvalid(t, errorOf(forecast.RollingOrigin(t.Context(), []forecast.Case{c}, []forecast.SeriesForecaster{baselines.Naive()}, forecast.RollingOptions{Windows: 30})), `"daily"`, "29 windows")
}

func noisyBacktest(t *testing.T, days int, levels []float64) *forecast.Table {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, days)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return must(forecast.RollingOrigin(t.Context(), []forecast.Case{dailyCase(values...)},
		[]forecast.SeriesForecaster{baselines.Naive(), baselines.HistoricalMean()}, forecast.RollingOptions{Horizon: 2, Train: 10, Levels: levels}))
}

func TestAWrittenBacktestReadsBack(t *testing.T) {
	for _, levels := range [][]float64{nil, {0.1, 0.5, 0.9}} {
		want, path := noisyBacktest(t, 30, levels), filepath.Join(t.TempDir(), "backtest.csv")
		file := must(os.Create(path))
		defer file.Close()
		if err := casefmt.WriteTable(file, want); err != nil {
			t.Fatal(err)
		}
		got, _, err := casefmt.ReadTable(t.Context(), path, casefmt.TableOptions{})
		if err != nil {
			t.Fatal(err)
		}
		m := slices.IndexFunc(got.Models, func(c forecast.Column) bool { return c.Name == "naive" })
		if !slices.Equal(got.Actual, want.Actual) || !slices.Equal(got.Models[m].Values, want.Models[0].Values) || got.Target(3) != want.Target(3) {
			t.Errorf("levels %v: got %+v", levels, got)
		}
	}
}

func BenchmarkRollingOrigin(b *testing.B) {
	for name, size := range map[string][2]int{"10x100": {10, 100}, "100x100": {100, 100}, "10x1000": {10, 1000}} {
		var series []forecast.Case
		for i := range size[0] {
			series = append(series, squaresSeries(string(rune('A'+i)), size[1]+20))
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(forecast.RollingOrigin(b.Context(), series, []forecast.SeriesForecaster{baselines.Naive(), baselines.AR1(), baselines.DampedTrend()}, forecast.RollingOptions{Horizon: 7, Windows: size[1], Workers: 1}))
			}
		})
	}
}

func TestRollingTakesQuantilesOrPoints(t *testing.T) {
	calls := 0
	spread := forecast.Func("spread", func(_ context.Context, q forecast.SeriesQuery) (quantiles []float64, _ error) {
		calls++
		for step := range q.Targets {
			for _, level := range q.Levels {
				quantiles = append(quantiles, float64(10*len(q.History.Values)+step)+level)
			}
		}
		return quantiles, nil
	})
	got := must(forecast.RollingOrigin(t.Context(), []forecast.Case{squaresSeries("a", 5)}, []forecast.SeriesForecaster{spread, baselines.Naive()},
		forecast.RollingOptions{Horizon: 2, Windows: 2, Levels: []float64{0.25, 0.75}}))
	if calls != 2 || !slices.Equal(got.Models[0].Values, []float64{20.25, 20.75, 21.25, 21.75, 30.25, 30.75, 31.25, 31.75}) || !slices.Equal(got.Models[1].Values, []float64{4, 4, 4, 4, 9, 9, 9, 9}) {
		t.Errorf("%d calls gave %v", calls, got.Models)
	}
}

func TestRollingGivesNoForecastFromAHistoryOfGaps(t *testing.T) {
	gap := math.NaN()
	for history, want := range map[int]string{0: "[NaN 1 1 1 2]", 2: "[NaN 1 1 NaN 2]"} {
		got := must(forecast.RollingOrigin(t.Context(), []forecast.Case{dailyCase(gap, 1, gap, gap, 2, 3)}, []forecast.SeriesForecaster{baselines.Naive()}, forecast.RollingOptions{Train: 1, History: history}))
		if fmt.Sprint(got.Models[0].Values) != want || !strings.Contains(got.Reading[0], "3 gaps") {
			t.Errorf("history %d: got %v and %q, want %s", history, got.Models, got.Reading, want)
		}
	}
}

func TestRollingRefusesBadInput(t *testing.T) {
	type options = forecast.RollingOptions
	a, naive := squaresSeries("a", 9), baselines.Naive()
	run := func(series []forecast.Case, opts options, models ...forecast.SeriesForecaster) error {
		return errorOf(forecast.RollingOrigin(t.Context(), series, models, opts))
	}
	for want, opts := range map[string]options{
		"where the origins start": {}, "negative": {Step: -1}, "ascend": {Windows: 1, Levels: []float64{0.9, 0.1}},
		`no column "x"`: {Windows: 1, Known: []string{"x"}}, "0 windows": {Windows: 1, Horizon: math.MaxInt}, "1 window": {Windows: 2, Step: math.MaxInt},
	} {
		wantInvalid(t, run([]forecast.Case{a}, opts, naive), want)
	}
	one := options{Windows: 1}
	wantInvalid(t, run([]forecast.Case{a}, one, naive, nil), "nil")
	wantInvalid(t, run([]forecast.Case{a}, one, naive, naive), "own name")
	wantInvalid(t, run([]forecast.Case{a, a}, one, naive), "two series")
	wantInvalid(t, run([]forecast.Case{a, dailyCase(1, 2)}, one, naive), "has dates")
	wantInvalid(t, run([]forecast.Case{dailyCase(1, math.Inf(1))}, one, naive), "2024-01-02")
	wantInvalid(t, run([]forecast.Case{a}, one, forecast.SeriesFunc("mute", func([]float64, int) []float64 { return nil })), `"mute"`, "index 7")
}

func TestRollingLeavesAGapAndSkipsShortSeries(t *testing.T) {
	series := []forecast.Case{squaresSeries("short", 4), squaresSeries("long", 8)}
	models := []forecast.SeriesForecaster{baselines.Naive(), baselines.Drift()}
	for i := range series[1].Values {
		series[1].Values[i] = float64(10 * i)
	}
	opts := forecast.RollingOptions{Horizon: 2, Gap: 2, Windows: 2}
	wantInvalid(t, errorOf(forecast.RollingOrigin(t.Context(), series, models, opts)), `"short"`, "RollingOptions.SkipShort")
	opts.SkipShort = true
	table := must(forecast.RollingOrigin(t.Context(), series, models, opts))
	onALine := []float64{50, 60, 60, 70}
	if !slices.Equal(table.Actual, onALine) || !slices.Equal(table.Models[0].Values, []float64{20, 20, 30, 30}) || !slices.Equal(table.Models[1].Values, onALine) {
		t.Errorf("actual %v, forecasts %v", table.Actual, table.Models)
	}
	want := forecast.Target{Series: "long", Time: forecast.Step(6), Origin: forecast.Step(3)}
	if table.Target(0) != want || !slices.Equal(table.Reading, []string{`left out as too short: "short"`}) {
		t.Errorf("first target %v, reading %q", table.Target(0), table.Reading)
	}
	opts.Gap = math.MaxInt
	wantInvalid(t, errorOf(forecast.RollingOrigin(t.Context(), series, models, opts)), "every series is too short")
}
