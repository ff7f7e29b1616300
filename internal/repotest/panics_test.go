package repotest

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

var oddCalls = flag.Uint64("odd-calls", 150, "calls of each function with odd arguments")

// An oddFiller makes values that are mostly sound, so that a call gets past its first check.
type oddFiller struct {
	*rand.Rand
	// odds is the chance that a value is nil, zero, negative, huge, NaN or of another length.
	odds float64
}

func pick[T any](f oddFiller, values ...T) T { return values[f.IntN(len(values))] }

// sound makes values of the types whose fields must agree.
func (f oddFiller) sound(of reflect.Type) any {
	numbers := func() []float64 { return f.make(reflect.TypeFor[[]float64](), "").Interface().([]float64) }
	switch of {
	case reflect.TypeFor[context.Context]():
		return context.Background()
	case reflect.TypeFor[io.Writer]():
		return io.Discard
	case reflect.TypeFor[time.Time]():
		return time.Date(2024, 1, 1+f.IntN(999), 0, 0, 0, 0, time.UTC)
	case reflect.TypeFor[forecast.Scorer[float64, float64]]():
		return forecast.SquaredError{}
	case reflect.TypeFor[forecast.SeriesForecaster]():
		size := int(f.make(reflect.TypeFor[int](), "").Int())
		return pick(f, baselines.Naive(), baselines.MovingAverage(size), baselines.SeasonalNaive(size), baselines.Drift(),
			baselines.HistoricalMean(), baselines.AR1(), baselines.DampedTrend(), baselines.RandomRegime())
	case reflect.TypeFor[forecast.Case]():
		return forecast.Case{ID: fmt.Sprint(f.Uint64()), Series: forecast.Series{Values: numbers()}}
	case reflect.TypeFor[*forecast.Table](), reflect.TypeFor[*forecast.Comparison]():
		t := &forecast.Table{Kind: pick(f, forecast.Points, forecast.Probabilities, forecast.Samples), Steps: pick(f, "", forecast.OwnSteps)}
		for i := range int64(72) {
			target := forecast.Target{Series: fmt.Sprint(i / 36), Time: forecast.Step(i/3 + 1), Origin: forecast.Step(i / 3)}
			if f.Float64() > 0.05 {
				_ = t.Add("naive"[:i%3+3], target, 1, f.Float64()) // cannot fail
			}
		}
		if of == reflect.TypeOf(t) {
			return t
		}
		scorer, _ := t.Scorer("")
		opts := forecast.CompareOptions{Baseline: pick(f, "nai", "naiv"), Sequential: f.IntN(2) == 0, By: []string{"series"}}
		c, _ := forecast.CompareTable(context.Background(), t, scorer, opts)
		return c
	}
	return nil
}

func (f oddFiller) make(of reflect.Type, field string) reflect.Value {
	v := reflect.New(of).Elem()
	if sound := f.sound(of); sound != nil {
		v.Set(reflect.ValueOf(sound))
		f.spoil(v)
		return v
	}
	switch of.Kind() {
	case reflect.Float64:
		v.SetFloat(f.Float64())
	case reflect.Int, reflect.Int32:
		v.SetInt(int64(f.IntN(4)))
	case reflect.Bool:
		v.SetBool(f.IntN(4) == 0)
	case reflect.String:
		if field == "" || field == "Name" {
			v.SetString(fmt.Sprint("naive", f.IntN(99)))
		}
	case reflect.Pointer:
		v.Set(f.make(of.Elem(), field).Addr())
	case reflect.Slice:
		size := 12
		if kind := of.Elem().Kind(); kind == reflect.Slice || kind == reflect.Interface || of.Elem() == reflect.TypeFor[forecast.Column]() {
			size = 2
		}
		for range size {
			v.Set(reflect.Append(v, oddFiller{f.Rand, f.odds / 10}.make(of.Elem(), "")))
		}
	case reflect.Struct:
		for i := range of.NumField() {
			// Most options keep their defaults, but that of Draws takes long.
			if own := of.Field(i); own.Name == "Draws" && own.Type.Kind() == reflect.Int {
				v.Field(i).SetInt(pick[int64](f, 1, 3, 40, 100))
				f.spoil(v.Field(i))
			} else if own.IsExported() && (!strings.HasSuffix(of.Name(), "Options") || f.IntN(3) == 0 && own.Name != "MaxDraws") {
				v.Field(i).Set(f.make(own.Type, own.Name))
			}
		}
		return v
	}
	f.spoil(v)
	return v
}

// spoil now and then changes v, or something within it.
func (f oddFiller) spoil(v reflect.Value) {
	if v.Type() == reflect.TypeFor[context.Context]() || v.Type() == reflect.TypeFor[io.Writer]() || !v.CanSet() {
		return
	}
	within := oddFiller{f.Rand, f.odds / 2}
	switch odd, kind := f.Float64() < f.odds, v.Kind(); {
	case odd && kind == reflect.Float64:
		v.SetFloat(pick(f, 0, -1, 1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, 5e-324))
	case odd && v.CanInt():
		v.SetInt(pick[int64](f, 0, -1, 1000, math.MaxInt64, math.MaxInt64-1, 1<<62, math.MinInt64))
	case odd && kind == reflect.Slice && v.Len() > 0:
		v.SetLen(pick(f, 0, 1, v.Len()-1))
	case odd && (kind != reflect.Struct || v.Type() == reflect.TypeFor[time.Time]()):
		v.SetZero()
	case kind == reflect.Pointer && !v.IsNil():
		f.spoil(v.Elem())
	case kind == reflect.Slice && v.Len() > 0:
		f.spoil(v.Index(f.IntN(v.Len())))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			within.spoil(v.Field(i))
		}
	}
}

func TestOddArgumentsNeverPanic(t *testing.T) {
	type numbers = []float64
	calls := []any{
		forecast.Compare, forecast.CompareTable[float64], forecast.RollingOrigin, forecast.SingleOrigin, forecast.WalkForward,
		(*forecast.Comparison).WriteText, (*forecast.Comparison).WriteHTML, (*forecast.Table).Add, (*forecast.Table).Validate,
		forecast.Losses[float64, float64], forecast.MAE, forecast.RMSE, forecast.MAPE, forecast.MASE, forecast.RMSSE, forecast.Bias, forecast.SMAPE,
		forecast.BrierScore, forecast.LogLoss, forecast.IntervalCoverage, forecast.DirectionalAccuracy, forecast.DirectionalAccuracyFrom,
		forecast.TurningPoints, forecast.ScoreTurningPoints, forecast.NewDistribution, forecast.Forecast.Distribution, forecast.Case.Validate,
		forecast.Pinball.Score, forecast.IntervalScore.Score, forecast.WeightedIntervalScore.Parts, forecast.QuantileBias.Score, forecast.CRPS.Score,
		forecast.LogScore.Score, forecast.Brier.Score, forecast.RankedProbabilityScore.Score,
		func(t *forecast.Table, model, row int, values numbers, actual float64, opts forecast.CompareOptions) {
			if scorer, err := t.Scorer(""); err == nil {
				_, _ = t.Target(row), t.Forecast(model, row)
				_, _ = scorer.Score(values, actual)
				_, _ = forecast.CompareTable(context.Background(), t, scorer, opts)
			}
		},
		func(opts stats.MonitorOptions, period time.Time, observed, a, b numbers) {
			if m, err := forecast.NewMonitor(forecast.SquaredError{}, "a", []string{"b"}, opts); err == nil {
				_, _ = m.Observe(period, observed, map[string]numbers{"a": a, "b": b})
				m.Status()
			}
		},
		func(model forecast.SeriesForecaster, query forecast.SeriesQuery) {
			if model != nil {
				_, _ = model.Predict(context.Background(), query)
			}
		},
		func(query forecast.ChoiceQuery) {
			for _, model := range []forecast.ChoiceForecaster{baselines.Routine(), baselines.Habit(), baselines.Population()} {
				_, _ = model.Predict(context.Background(), query)
			}
		},
		stats.Bootstrap[float64], stats.BootstrapMean, stats.BootstrapRatio, stats.BlockLength, stats.CORP[float64], stats.DayBlockedInterval,
		stats.Ahead, stats.Holm, stats.Bonferroni, stats.BenjaminiHochberg, stats.BenjaminiYekutieli, stats.DieboldMariano[float64],
		stats.DieboldMarianoErrors[float64], stats.DieboldMarianoCluster, stats.IdentityPermutation, stats.KendallTau, stats.ModelConfidenceSet,
		stats.ComparePairs, stats.RatioInterval, stats.TwoSamplePermutation, stats.SignFlip, stats.PairwiseRelativeLoss, stats.RelativeSkill, stats.TTest,
		func(days []int, p float64, outcome int, opts stats.CalibrationOptions) {
			var tally stats.CalibrationTally
			for _, day := range days {
				_ = tally.Add(day, numbers{p, 1 - p}, outcome)
			}
			_, _ = stats.BinnedCalibration(&tally, opts)
		},
		casefmt.WriteTable, casefmt.WriteForecasts, casefmt.WriteOutcomes, casefmt.WriteQuestions, casefmt.WriteEvidence, casefmt.TidyTable.WriteCSV,
	}
	for _, call := range calls {
		function := reflect.ValueOf(call)
		name := runtime.FuncForPC(function.Pointer()).Name()
		t.Run(name[strings.LastIndex(name, "/")+1:], func(t *testing.T) {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			for seed := range *oddCalls {
				var args []reflect.Value
				for i := range function.Type().NumIn() {
					args = append(args, oddFiller{rng.New(rng.Nth(seed, i)), []float64{0.05, 0.15, 0.4}[seed%3]}.make(function.Type().In(i), ""))
				}
				if function.Type().IsVariadic() {
					function.CallSlice(args)
				} else {
					function.Call(args)
				}
			}
		})
	}
}
