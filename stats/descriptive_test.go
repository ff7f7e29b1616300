package stats_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestKendallTauMatchesCountingEveryPair(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 40).Draw(t, "n")
		values := rapid.SliceOfN(rapid.SampledFrom([]float64{-1, 0, 1, 2.5, 7}), n, n)
		x, y := values.Draw(t, "x"), values.Draw(t, "y")
		var agreement, apartX, apartY float64
		for i := range n {
			for j := range i {
				a, b := float64(cmp.Compare(x[i], x[j])), float64(cmp.Compare(y[i], y[j]))
				agreement, apartX, apartY = agreement+a*b, apartX+a*a, apartY+b*b
			}
		}
		testkit.Close(t, "tau", must(stats.KendallTau(x, y)), agreement/math.Sqrt(apartX*apartY), 1e-14)
	})
	wantInvalid(t, errorOf(stats.KendallTau([]float64{1, 2}, []float64{1, math.NaN()})), "y[1] is NaN")
}

func TestCorrectionsAreOrderedAndKeepTheOrder(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		p := rapid.SliceOf(rapid.Float64Range(0, 1)).Draw(t, "p")
		before := slices.Clone(p)
		hochberg, holm, bonferroni := must(stats.BenjaminiHochberg(p)), must(stats.Holm(p)), must(stats.Bonferroni(p))
		for i := range p {
			if p[i] > hochberg[i] || hochberg[i] > holm[i]+1e-15 || holm[i] > bonferroni[i] || bonferroni[i] > 1 {
				t.Errorf("p, BH, Holm and Bonferroni are %v, %v, %v and %v", p[i], hochberg[i], holm[i], bonferroni[i])
			}
			for j := range p {
				if p[i] <= p[j] && (holm[i] > holm[j] || hochberg[i] > hochberg[j]) {
					t.Errorf("adjusting reversed p[%d] and p[%d]", i, j)
				}
			}
		}
		wantIdentical(t, "the input", p, before)
	})
}

func TestHolmMatchesItsDefinition(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		p := noise(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 60).Draw(t, "m"), 0)
		power := rapid.Float64Range(1, 8).Draw(t, "power")
		for i := range p {
			p[i] = math.Pow(math.Erfc(p[i]/math.Sqrt2)/2, power)
		}
		want := make([]float64, len(p))
		for i := range p {
			for rank, smaller := range slices.Sorted(slices.Values(p)) {
				if smaller <= p[i] {
					want[i] = max(want[i], min(1, float64(len(p)-rank)*smaller))
				}
			}
		}
		closeSlices(t, "adjusted", must(stats.Holm(p)), want, 0)
	})
}

func TestTTestEdges(t *testing.T) {
	for _, x := range [][]float64{{3}, {.3, .1 + .2, .30000000000000004}} {
		if got := must(stats.TTest(x, stats.TTestOptions{})); !got.Degenerate || !math.IsNaN(got.P) {
			t.Errorf("TTest(%v) = %+v, want a degenerate test", x, got)
		}
	}
	wantInvalid(t, errorOf(stats.TTest(nil, stats.TTestOptions{})), "empty")
	wantInvalid(t, errorOf(stats.TTest([]float64{1, math.Inf(1)}, stats.TTestOptions{})), "x[1] is +Inf")
}

func TestCORPPoolsEqualProbabilities(t *testing.T) {
	// Taken one by one, a miss and then a hit at 0.5 would need no pooling.
	got := must(stats.CORP([]float64{1, .5, 0, .5}, []bool{true, false, false, true}))
	wantIdentical(t, "result", got, stats.CORPResult{
		Brier: .125, Miscalibration: 0, Discrimination: .125, Uncertainty: .25, N: 4,
		Curve: []stats.CORPStep{
			{Count: 1},
			{From: .5, To: .5, MeanProbability: .5, Frequency: .5, Count: 2},
			{From: 1, To: 1, MeanProbability: 1, Frequency: 1, Count: 1},
		},
	})
	wantInvalid(t, errorOf(stats.CORP([]float64{.2, 20}, []bool{true, true})), "probabilities[1] is 20")
	wantInvalid(t, errorOf(stats.CORP([]float64{.2}, []bool{})), "0 outcomes")
}

func TestCORPCurveIsCalibrated(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		p := rapid.SliceOfN(rapid.SampledFrom([]float64{0, .1, .25, .5, .6, .9, 1}), 1, 60).Draw(t, "p")
		happened := rapid.SliceOfN(rapid.Bool(), len(p), len(p)).Draw(t, "happened")
		before := must(stats.CORP(p, happened))
		for i := range p {
			p[i] = before.Curve[slices.IndexFunc(before.Curve, func(s stats.CORPStep) bool { return s.From <= p[i] && p[i] <= s.To })].Frequency
		}
		after := must(stats.CORP(p, happened))
		closeSlices(t, "after recalibration", []float64{after.Miscalibration, after.Brier}, []float64{0, before.Brier - before.Miscalibration}, 1e-14)
	})
}
