package stats_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func plainRatio(pairs [][2]float64) float64 {
	var numerator, denominator float64
	for _, pair := range pairs {
		numerator, denominator = numerator+pair[0], denominator+pair[1]
	}
	return numerator / denominator
}

func figures(r stats.BootstrapResult) []float64 {
	return []float64{r.Estimate, r.StdErr, r.Low, r.High}
}

func TestFastPathsMatchTheCallback(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		n := rapid.OneOf(rapid.IntRange(12, 40), rapid.IntRange(250, 270)).Draw(t, "n")
		x, weights, pairs := drawNoise(t, n), noise(1, n, 0), make([][2]float64, n)
		for i := range x {
			weights[i] = math.Exp(weights[i])
			pairs[i] = [2]float64{x[i], weights[i]}
		}
		opts := rapid.SampledFrom(everyBootstrap(n, 79)).Draw(t, "options")
		opts.Seed = rapid.Uint64().Draw(t, "draws")

		// The jackknife equals the closed-form standard error only for the mean of single observations.
		if opts.Interval == stats.IntervalStudentised {
			x, opts.Groups, opts.BlockLength, opts.Scheme = x[:12], nil, 0, stats.SchemeIndependent
		} else {
			closeSlices(t, "ratio", figures(must(stats.BootstrapRatio(t.Context(), x, weights, opts))),
				figures(must(stats.Bootstrap(t.Context(), pairs, plainRatio, opts))), 1e-11)
		}
		closeSlices(t, "mean", figures(must(stats.BootstrapMean(t.Context(), x, opts))),
			figures(must(stats.Bootstrap(t.Context(), x, mean, opts))), 1e-11)
	})
}

func TestAutomaticBlockLength(t *testing.T) {
	x := noise(1, 300, 0.7)
	lengths := must(stats.BlockLength(x))
	for scheme, want := range map[stats.Scheme]float64{stats.SchemeStationary: lengths.Stationary, stats.SchemeCircular: math.Ceil(lengths.Circular)} {
		opts := stats.BootstrapOptions{Scheme: scheme, Draws: 49}
		testkit.Close(t, "fast path", must(stats.BootstrapMean(t.Context(), x, opts)).BlockLength, want, 0)
		testkit.Close(t, "callback", must(stats.Bootstrap(t.Context(), x, mean, opts)).BlockLength, want, 0)
	}
}

func TestStudentisedIntervalsCover(t *testing.T) {
	const runs, n = 400, 240
	for _, opts := range []stats.BootstrapOptions{{Scheme: stats.SchemeCircular, BlockLength: 15}, {BlockLength: 15}} {
		opts.Interval, opts.Draws, opts.Workers = stats.IntervalStudentised, 199, 1
		var covered float64
		for opts.Seed = range uint64(runs) {
			if got := must(stats.BootstrapMean(t.Context(), noise(opts.Seed, n, 0.4), opts)); got.Low < 0 && got.High > 0 {
				covered++
			}
		}
		testkit.Close(t, fmt.Sprint("coverage ", opts.Scheme), covered/runs, 0.95, 3*math.Sqrt(0.95*0.05/runs))
	}
}

// resamplers returns a run of every resampling call.
func resamplers(ctx context.Context, workers, draws, maxDraws int, progress stats.Progress) map[string]func() (any, error) {
	x, y := noise(1, 60, 0.3), affine(noise(2, 60, 0), 1, 5)
	permutation := stats.PermutationOptions{Workers: workers, Draws: draws, MaxDraws: maxDraws, Progress: progress}
	calls := map[string]func() (any, error){
		"sign flip":  func() (any, error) { return stats.SignFlip(ctx, x, permutation) },
		"two-sample": func() (any, error) { return stats.TwoSamplePermutation(ctx, x[:20], x[20:], permutation) },
	}
	for _, statistic := range []stats.MCSStatistic{stats.MCSRange, stats.MCSMax} {
		opts := stats.MCSOptions{Statistic: statistic, Workers: workers, Draws: draws, MaxDraws: maxDraws, Progress: progress}
		calls[string(statistic)] = func() (any, error) { return stats.ModelConfidenceSet(ctx, [][]float64{x, affine(y, 1, -5), y}, opts) }
	}
	for i, opts := range everyBootstrap(60, draws) {
		opts.Workers, opts.MaxDraws, opts.Progress, opts.Concurrent = workers, maxDraws, progress, true
		calls[fmt.Sprint("mean ", i)] = func() (any, error) { return stats.BootstrapMean(ctx, x, opts) }
		calls[fmt.Sprint("ratio ", i)] = func() (any, error) { return stats.BootstrapRatio(ctx, x, y, opts) }
		calls[fmt.Sprint("callback ", i)] = func() (any, error) { return stats.Bootstrap(ctx, x, mean, opts) }
	}
	return calls
}

func TestResultsAreIdenticalForOneAndEightWorkers(t *testing.T) {
	const draws = 1400
	var reported int
	parallel := resamplers(t.Context(), 8, draws, 0, func(_ string, done, _ int) { reported = done })
	for name, serial := range resamplers(t.Context(), 1, draws, 0, nil) {
		reported = 0
		wantIdentical(t, name, must(parallel[name]()), must(serial()))
		wantIdentical(t, name+" progress", reported, draws)
	}
}

func TestResamplingStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, call := range resamplers(ctx, 0, 0, 0, nil) {
		if _, err := call(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: error = %v, want context.Canceled", name, err)
		}
	}
}

func TestTheLimitOnDrawsCanBeRaised(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, call := range resamplers(ctx, 0, 10_000_001, 0, nil) {
		wantInvalid(t, errorOf(call()), "limit of 10000000: ask for fewer, or raise MaxDraws")
	}
	if _, err := resamplers(ctx, 0, 10_000_001, 10_000_001, nil)["sign flip"](); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want the draws to be accepted", err)
	}
	calls := resamplers(ctx, 0, 100, 200, nil)
	wantInvalid(t, errorOf(calls["range"]()), "100 draws × 3 models")
	wantInvalid(t, errorOf(calls["callback 2"]()), "100 draws × 60 units")
}

func TestAStatisticIsCalledSeriallyOnItsOwnCopy(t *testing.T) {
	var inside, overlaps atomic.Int32
	destructive := func(sample []float64) float64 {
		if inside.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer inside.Add(-1)
		defer clear(sample)
		runtime.Gosched()
		return mean(sample)
	}
	x := noise(1, 12, 0)
	for _, opts := range everyBootstrap(len(x), 130) {
		opts.Workers = 8
		want := must(stats.Bootstrap(t.Context(), noise(1, 12, 0), mean, opts))
		wantIdentical(t, "result", must(stats.Bootstrap(t.Context(), x, destructive, opts)), want)
	}
	wantIdentical(t, "overlapping calls", overlaps.Load(), 0)
	wantIdentical(t, "the data", x, noise(1, 12, 0))
}

func TestAnIntervalThatTheDrawsCannotBoundIsInfinite(t *testing.T) {
	for name, c := range map[string]struct {
		got  stats.BootstrapResult
		code string
	}{
		"38 draws": {must(stats.BootstrapMean(t.Context(), errorsA, stats.BootstrapOptions{Draws: 38})), "few_units"},
		// Half of the resamples of two values have no spread.
		"two values": {must(stats.BootstrapMean(t.Context(), errorsA[:2], stats.BootstrapOptions{Interval: stats.IntervalStudentised})), "unbounded"},
		// 8 in 27 resamples have a denominator of 0.
		"one denominator": {must(stats.BootstrapRatio(t.Context(), errorsA[:3], []float64{0, 1, 0}, stats.BootstrapOptions{})), "undefined_draws"},
	} {
		if !math.IsInf(c.got.Low, -1) || !math.IsInf(c.got.High, 1) || !hasWarning(c.got.Warnings, c.code) {
			t.Errorf("%s: got %+v, want infinite ends and the warning %s", name, c.got, c.code)
		}
	}
}

func TestBootstrapRefusesBadInput(t *testing.T) {
	ctx := t.Context()
	for mention, opts := range map[string]stats.BootstrapOptions{
		"Groups has 2 labels":      {Groups: []int{1, 2}},
		"would ignore Groups":      {Scheme: stats.SchemeCircular, Groups: make([]int, 8)},
		"would ignore BlockLength": {Scheme: stats.SchemeIndependent, BlockLength: 2},
		"from 1 to 4":              {BlockLength: 5},
		"BlockLength is NaN":       {BlockLength: math.NaN()},
		"BCa":                      {BlockLength: 2, Interval: stats.IntervalBCa},
		`Scheme is "moving"`:       {Scheme: "moving"},
		`Interval is "basic"`:      {Interval: "basic"},
		"Draws is -1":              {Draws: -1},
	} {
		wantInvalid(t, errorOf(stats.BootstrapMean(ctx, errorsA, opts)), mention)
	}
	var none stats.BootstrapOptions
	for mention, err := range map[string]error{
		"at least two":     errorOf(stats.BootstrapMean(ctx, errorsA[:1], none)),
		"x[0] is NaN":      errorOf(stats.BootstrapMean(ctx, []float64{math.NaN(), 1}, none)),
		"must not total 0": errorOf(stats.BootstrapRatio(ctx, errorsA[:2], []float64{1, -1}, none)),
		"statistic is nil": errorOf(stats.Bootstrap(ctx, errorsA, nil, none)),
		"the data is +Inf": errorOf(stats.Bootstrap(ctx, []float64{1, math.Inf(1)}, slices.Max, none)),
		"set BlockLength":  errorOf(stats.Bootstrap(ctx, make([][2]float64, 9), plainRatio, stats.BootstrapOptions{Scheme: stats.SchemeCircular})),
	} {
		wantInvalid(t, err, mention)
	}
}

func TestAnyDataGetAResultOrAnInputError(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, -1, math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	testkit.Check(t, func(t *rapid.T) {
		x := rapid.SliceOfN(value, 0, 9).Draw(t, "x")
		y, ctx := rapid.SliceOfN(value, len(x), len(x)).Draw(t, "y"), t.Context()
		errs := []error{
			errorOf(stats.DieboldMariano(x, y, stats.DMOptions{Horizon: 2})),
			errorOf(stats.DieboldMarianoCluster([]stats.LossSeries{daily(1, x...), daily(2, y...)}, stats.DMOptions{Variance: stats.VarianceCosine})),
			errorOf(stats.TTest(x, stats.TTestOptions{})),
			errorOf(stats.BlockLength(x)),
			errorOf(stats.SignFlip(ctx, x, stats.PermutationOptions{})),
			errorOf(stats.TwoSamplePermutation(ctx, x, y[:len(y)/2], stats.PermutationOptions{})),
			errorOf(stats.ModelConfidenceSet(ctx, [][]float64{x, y}, stats.MCSOptions{Draws: 9})),
			errorOf(stats.ModelConfidenceSet(ctx, [][]float64{x, y}, stats.MCSOptions{Draws: 1, Statistic: stats.MCSMax})),
		}
		for _, opts := range append(everyBootstrap(len(x), 9), stats.BootstrapOptions{Scheme: stats.SchemeCircular, Interval: stats.IntervalStudentised, Draws: 1}) {
			errs = append(errs, errorOf(stats.BootstrapMean(ctx, x, opts)), errorOf(stats.BootstrapRatio(ctx, x, y, opts)), errorOf(stats.Bootstrap(ctx, x, mean, opts)))
		}
		for i, err := range errs {
			if err != nil && !errors.Is(err, stats.ErrInvalid) {
				t.Errorf("call %d: error = %v, want ErrInvalid", i, err)
			}
		}
	})
}
