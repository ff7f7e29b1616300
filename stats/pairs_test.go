package stats_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

// The figures are from testdata/reference/stats_pairs.py.
func TestTheSkewCorrectionAgreesWithSciPy(t *testing.T) {
	d := make([]float64, 40)
	for i := range d {
		n := i + 1
		d[i] = 0.5 - 4*math.Pow(float64((7919*n*n+104729*n)%10007)/10007, 16)
	}
	pair := must(stats.ComparePairs(t.Context(), [][]float64{d, make([]float64, 40)}, stats.PairOptions{Independent: true}))[0]
	testkit.Close(t, "skewness", pair.Skewness, -5.278336839943607, 1e-12)
	testkit.Close(t, "plain p", pair.PlainP, 0.00018122114418420648, 1e-15)
	testkit.Close(t, "p", pair.P, 0.29421369731031627, 1e-12)
	testkit.Close(t, "low", pair.Low, -0.24359639011974113, 1e-10)
	testkit.Close(t, "high", pair.High, 0.5359080505441476, 1e-10)
}

func TestPairsAgreeWithSingleTestsAndTheirIntervals(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random := rng.New(rapid.Uint64().Draw(rt, "seed"))
		n, h := 20+random.IntN(100), 1+random.IntN(3)
		scale := math.Pow10(rapid.SampledFrom([]int{0, -200, 200}).Draw(rt, "exponent"))
		losses := make([][]float64, 3)
		for m := range losses {
			for range n {
				losses[m] = append(losses[m], scale*(1+0.5*float64(m))*math.Pow(random.NormFloat64(), 2))
			}
		}
		opts := stats.PairOptions{Horizon: h}
		for _, pair := range must(stats.ComparePairs(t.Context(), losses, opts)) {
			first, second := losses[pair.First], losses[pair.Second]
			testkit.Close(rt, "plain p", pair.PlainP, must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: h})).P, 1e-12)
			matched := pair.Persistent
			for span := h; span <= n/2 && !matched; span++ {
				cosine := must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: span, Variance: stats.VarianceCosine}))
				matched = cosine.DF == pair.DF && math.Abs(cosine.P-pair.CosineP) < 1e-9
			}
			if !matched {
				rt.Errorf("no cosine test gives %+v", pair)
			}
			if (pair.P < 0.05) != (pair.High < 0 || pair.Low > 0) {
				rt.Errorf("the interval disagrees with p: %+v", pair)
			}
			low, high, err := stats.RatioInterval(first, second, opts)
			if err != nil || !math.IsNaN(low) && (pair.P < 0.05) != (high < 1 || low > 1) || math.IsNaN(pair.P) && !math.IsNaN(low) {
				rt.Errorf("the ratio lies in [%v, %v] at p = %v; error %v", low, high, pair.P, err)
			}
		}
	})
}

func TestRelativeLossesByHand(t *testing.T) {
	nan := math.NaN()
	// r₀₁ = 3/6, r₀₂ = 4/1, and 1 and 2 do not overlap: θ = ∛2, √2 and ½.
	relative := must(stats.PairwiseRelativeLoss([][]float64{{1, 2, 4, nan}, {2, 4, nan, nan}, {nan, nan, 1, nan}, {nan, nan, nan, 1}}, 1))
	for m, want := range []float64{math.Cbrt(2) / math.Sqrt2, 1, 0.5 / math.Sqrt2, nan} {
		testkit.Close(t, "relative loss", relative[m], want, 1e-15)
	}
	// The ratios are ¼, 100 (clipped), 1 (missing) and 1 (both perfect).
	r := must(stats.RelativeSkill([][]float64{{4, 0, 2, 0}, {1, 7, nan, 0}}, 0))
	testkit.Close(t, "skill", r.Skill[1], 1-math.Sqrt(5), 1e-14)
	testkit.Close(t, "win rate", r.WinRate[1], 0.5, 0)
	testkit.Close(t, "missing", float64(r.Missing[1]), 1, 0)
	if _, err := stats.RelativeSkill([][]float64{{nan}, {1}}, 0); err == nil {
		t.Error("a gap in the baseline was accepted")
	}
	if _, err := stats.PairwiseRelativeLoss([][]float64{{-1}, {1}}, 0); err == nil {
		t.Error("a negative loss was accepted")
	}
}
