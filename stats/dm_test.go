package stats_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func wantIdentical[T any](t testkit.Reporter, name string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", name, diff)
	}
}

func drawNoise(t *rapid.T, n int) []float64 {
	return noise(rapid.Uint64().Draw(t, "seed"), n, rapid.Float64Range(-0.9, 0.9).Draw(t, "rho"))
}

// plainDefaultVariance is the definition, as a sum over all pairs of periods.
func plainDefaultVariance(d []float64, h int) float64 {
	n, centre := float64(len(d)), mean(d)
	var rectangular, bartlett float64
	for s := range d {
		for t := range d {
			if lag := max(s-t, t-s); lag < h {
				product := (d[s] - centre) * (d[t] - centre) / n
				rectangular += product
				bartlett += product * (1 - float64(lag)/float64(h))
			}
		}
	}
	return max(rectangular, bartlett) / (n + 1 - float64(2*h) + float64(h*(h-1))/n)
}

func TestDefaultVarianceMatchesItsDefinition(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 600).Draw(t, "n")
		h, second, d := rapid.IntRange(1, min(n-1, 13)).Draw(t, "h"), drawNoise(t, n), drawNoise(t, n)
		first := slices.Clone(second)
		for i := range first {
			first[i] += d[i]
		}
		got := must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: h}))
		testkit.Close(t, "mean", got.MeanDifference, mean(d), 1e-12)
		testkit.Close(t, "variance", got.StdErr*got.StdErr/plainDefaultVariance(d, h), 1, 1e-9)
		if (got.Winner != stats.WinnerNone) != (got.P < 0.05) {
			t.Errorf("winner %s at p = %v", got.Winner, got.P)
		}
	})
}

func TestSerialCorrelationWarning(t *testing.T) {
	const runs = 400
	share := func(rho float64, variance stats.Variance) (warned float64) {
		for seed := range uint64(runs) {
			got := must(stats.DieboldMariano(noise(seed, 100, rho), make([]float64, 100), stats.DMOptions{Variance: variance}))
			if hasWarning(got.Warnings, "serial_correlation") {
				warned += 1.0 / runs
			}
		}
		return warned
	}
	testkit.Close(t, "share warned without correlation", share(0, stats.VarianceLarger), 0.025, 0.025)
	testkit.Close(t, "share warned at 0.5", share(0.5, stats.VarianceLarger), 1, 0.02)
	testkit.Close(t, "share warned by the cosine test", share(0.5, stats.VarianceCosine), 0, 0)
}

// daily returns a series of loss differences d that starts on the given day.
func daily(start int, d ...float64) stats.LossSeries {
	s := stats.LossSeries{First: d, Second: make([]float64, len(d))}
	for i := range d {
		s.Times = append(s.Times, time.Date(2020, 1, start+i, 0, 0, 0, 0, time.UTC))
	}
	return s
}

func TestClusterWorkedExamples(t *testing.T) {
	// Alone, 1,3,1,3 has mean 2 and V = 1/3, and 0,4,0,4 has mean 2 and V = 4/3.
	// With weights of ½, s² is 1/12 and 4/12, and their product's root is 2/12.
	a, b := []float64{1, 3, 1, 3}, []float64{0, 4, 0, 4}
	for name, c := range map[string]struct {
		second                   stats.LossSeries
		variance, df, effectiveN float64
	}{
		"same days": {daily(1, b...), 9.0 / 12, 3, 8 * 5.0 / 9},
		"apart":     {daily(11, b...), 5.0 / 12, 3 * 25.0 / 17, 8},
		// Windows (0, 4] and (2, 6] give C = ½ and a = 2/12, 5/12.
		"half overlap": {daily(3, b...), 7.0 / 12, 3 * 49.0 / (4 + 25 + 5), 8 * 5.0 / 7},
		// The constant series has V = 2² and one degree of freedom.
		"one degenerate": {daily(11, 2, 2, 2, 2), 13.0 / 12, 169 / (1.0/3 + 144), 8},
	} {
		got := must(stats.DieboldMarianoCluster([]stats.LossSeries{daily(1, a...), c.second}, stats.DMOptions{}))
		closeSlices(t, name, []float64{got.MeanDifference, got.StdErr * got.StdErr, got.DF, got.EffectiveN}, []float64{2, c.variance, c.df, c.effectiveN}, 1e-13)
	}
}

func TestClusterOfCopiesIsThePlainTest(t *testing.T) {
	s, opts := daily(1, noise(1, 30, 0.6)...), stats.DMOptions{Horizon: 2}
	plain := must(stats.DieboldMariano(s.First, s.Second, opts))
	wantIdentical(t, "one series", must(stats.DieboldMarianoCluster([]stats.LossSeries{s}, opts)).DMResult, plain)

	elsewhere := daily(1, s.First...)
	for i, instant := range elsewhere.Times {
		elsewhere.Times[i] = instant.In(time.FixedZone("", 3600))
	}
	got := must(stats.DieboldMarianoCluster([]stats.LossSeries{s, elsewhere, s}, opts))
	closeSlices(t, "p, effective n, groups", []float64{got.P, got.EffectiveN, float64(got.Groups)}, []float64{plain.P, 30, 1}, 1e-12)
}

func TestClusterIgnoresOrderAndUnits(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var series, rescaled []stats.LossSeries
		for range rapid.IntRange(2, 6).Draw(t, "series") {
			start, d := 7*rapid.IntRange(0, 2).Draw(t, "start"), drawNoise(t, 10*rapid.IntRange(1, 2).Draw(t, "length"))
			tiny := daily(start, affine(d, 1e-200, 0)...)
			for i := range d {
				tiny.Times[i] = time.Date(1000, 1, 10_000*(start+i), 0, 0, 0, 0, time.UTC)
			}
			series, rescaled = append(series, daily(start, d...)), append(rescaled, tiny)
		}
		want := must(stats.DieboldMarianoCluster(series, stats.DMOptions{}))
		wantIdentical(t, "shuffled", must(stats.DieboldMarianoCluster(rapid.Permutation(series).Draw(t, "order"), stats.DMOptions{})), want)
		testkit.Close(t, "p of tiny losses over centuries", must(stats.DieboldMarianoCluster(rescaled, stats.DMOptions{})).P, want.P, 1e-10)
	})
}

func TestClusterEdges(t *testing.T) {
	got := must(stats.DieboldMarianoCluster([]stats.LossSeries{daily(1, 2, 2), daily(5, 1, 1, 1)}, stats.DMOptions{}))
	if !got.Degenerate || !math.IsNaN(got.P) {
		t.Errorf("got %+v, want a degenerate test", got)
	}
	untimed, unsorted := daily(1, 1, 2), daily(1, 1, 2)
	untimed.Times = nil
	slices.Reverse(unsorted.Times)
	for mention, bad := range map[string]stats.LossSeries{
		"series[1]: 0 times for 2 pairs": untimed,
		"series[1]: Times[1]":            unsorted,
		"series[1]: first[0] is NaN":     daily(1, math.NaN(), 1),
		"series[1]: 1 pairs":             daily(1, 1),
	} {
		wantInvalid(t, errorOf(stats.DieboldMarianoCluster([]stats.LossSeries{daily(1, 1, 2), bad}, stats.DMOptions{})), mention)
	}
	wantInvalid(t, errorOf(stats.DieboldMarianoCluster(nil, stats.DMOptions{})), "empty")
}

func TestDieboldMarianoDoesNotDependOnWhereTheLossesLie(t *testing.T) {
	for _, n := range []int{7, 30, 301, 1030} {
		first, second := noise(1, n, 0), noise(2, n, 0)
		want := must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: 4}))
		for offset := range 8 {
			x, y := append(make([]float64, offset), first...), append(make([]float64, offset/2), second...)
			if got := must(stats.DieboldMariano(x[offset:], y[offset/2:], stats.DMOptions{Horizon: 4})); !reflect.DeepEqual(got, want) {
				t.Errorf("n = %d at offset %d: got %+v, want %+v", n, offset, got, want)
			}
		}
	}
}
