package stats_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestAheadAgreesWithSciPy(t *testing.T) {
	a := []float64{1, 2, 0, 9, 40, 75, 30, 8, 3, 1, 2, 1}
	b := []float64{2, 3, 0, 8, 70, 90, 55, 15, 4, 3, 2, 2}
	// At horizon 1 it is ttest_1samp(r, 0). At 2, V is worked in NumPy, and p is 2*t.sf(|t|, 5).
	for horizon, want := range map[int]stats.AheadResult{
		1: {Statistic: -4.130857540229066, DF: 11, P: 0.0016696913150243116},
		2: {Statistic: -4.4184274737750115, DF: 5, P: 0.006902090670129988},
	} {
		got := must(stats.Ahead(a, b, horizon))
		testkit.Close(t, "statistic", got.Statistic, want.Statistic, 1e-12)
		testkit.Close(t, "degrees of freedom", got.DF, want.DF, 0)
		testkit.Close(t, "p", got.P, want.P, 1e-12)
	}
}

func TestAheadNeedsTheTotalAndTheCostlyPeriods(t *testing.T) {
	// The first halves a loss of 2 in 40 periods, and then meets one peak.
	for name, peak := range map[string][2]float64{"the total": {100, 50}, "the costly period": {110, 100}} {
		a, b := append(slices.Repeat([]float64{1}, 40), peak[0]), append(slices.Repeat([]float64{2}, 40), peak[1])
		if got := must(stats.Ahead(a, b, 1)); got.P != 1 || got.Statistic > -10 {
			t.Errorf("having lost %s: %+v", name, got)
		}
	}
}

func TestAheadAgreesWithItsDefinition(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random, horizon := rng.New(rapid.Uint64().Draw(rt, "seed")), rapid.IntRange(1, 4).Draw(rt, "horizon")
		n, spread := rapid.IntRange(4*horizon, 80).Draw(rt, "periods"), rapid.Float64Range(0, 3).Draw(rt, "spread")
		a, b, r, sizes := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
		for i := range n {
			level := math.Exp(spread * random.NormFloat64())
			a[i], b[i] = level*(1+random.NormFloat64()), level*(1.2+random.NormFloat64())
			sizes[i] = math.Abs(a[i]) + math.Abs(b[i])
			r[i] = (a[i] - b[i]) / sizes[i]
		}
		order, lacking, costly := make([]int, n), floats.Sum(sizes)/2, 0.0
		floats.Argsort(sizes, order)
		for k := n - 1; lacking > 0; k-- {
			lacking -= sizes[k]
			costly += a[order[k]] - b[order[k]]
		}
		statistic, want := must(stats.DieboldMariano(r, make([]float64, n), stats.DMOptions{Horizon: horizon})).Statistic, 1.0
		if statistic*costly > 0 && statistic*(floats.Sum(a)-floats.Sum(b)) > 0 {
			want = 2 * distuv.StudentsT{Sigma: 1, Nu: float64(n)/float64(horizon) - 1}.Survival(math.Abs(statistic))
		}
		testkit.Close(rt, "p", must(stats.Ahead(a, b, horizon)).P, want, 1e-9)

		scale := rapid.SampledFrom([]float64{1e-290, 1, 1e290}).Draw(rt, "scale")
		floats.Scale(scale, a)
		floats.Scale(scale, b)
		turned := must(stats.Ahead(b, a, horizon))
		testkit.Close(rt, "p, turned and scaled", turned.P, want, 1e-9)
		testkit.Close(rt, "statistic, turned and scaled", turned.Statistic, -statistic, 1e-9)
	})
}

func TestAheadWithNothingToTest(t *testing.T) {
	losses := []float64{0.3, 0.6, 0.3, 0.9}
	tenth := 0.1
	for name, other := range map[string][]float64{
		"the same": losses, "the same but for rounding": {3 * tenth, 6 * tenth, 3 * tenth, 0.9}, "twice": {0.6, 1.2, 0.6, 1.8},
	} {
		if got := must(stats.Ahead(losses, other, 1)); !math.IsNaN(got.P) {
			t.Errorf("%s: %+v", name, got)
		}
	}
	for horizon, other := range map[int][]float64{-1: losses, 0: losses[1:], 1: {1, 2, math.NaN(), 4}, 3: losses} {
		if _, err := stats.Ahead(losses, other, horizon); !errors.Is(err, stats.ErrInvalid) {
			t.Errorf("%v at horizon %d: %v", other, horizon, err)
		}
	}
}
