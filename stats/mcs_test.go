package stats_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestModelConfidenceSetIgnoresOrderAndUnits(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		losses := make([][]float64, rapid.IntRange(2, 6).Draw(t, "models"))
		for m := range losses {
			losses[m] = affine(drawNoise(t, 50), 1, 0.2*float64(m))
		}
		opts := stats.MCSOptions{Draws: 99, Statistic: rapid.SampledFrom([]stats.MCSStatistic{stats.MCSRange, stats.MCSMax}).Draw(t, "statistic")}
		want := must(stats.ModelConfidenceSet(t.Context(), losses, opts))
		testkit.Close(t, "p of the best", want.P[slices.Index(want.MeanLoss, slices.Min(want.MeanLoss))], 1, 0)

		slices.Reverse(losses)
		for m := range losses {
			losses[m] = affine(losses[m], 0x1p-600, 0)
		}
		got := must(stats.ModelConfidenceSet(t.Context(), losses, opts))
		slices.Reverse(got.P)
		wantIdentical(t, "p", got.P, want.P)
	})
}

func TestAConstantGapIsJudgedByASignTest(t *testing.T) {
	for _, statistic := range []stats.MCSStatistic{stats.MCSRange, stats.MCSMax} {
		for n, want := range map[int]float64{3: 0.25, 60: 0.001} {
			x := noise(1, n, 0)
			got := must(stats.ModelConfidenceSet(t.Context(), [][]float64{affine(x, 1, .1), x}, stats.MCSOptions{Statistic: statistic, Draws: 999}))
			closeSlices(t, "p", got.P, []float64{want, 1}, 0)
			if !hasWarning(got.Warnings, "degenerate") || hasWarning(got.Warnings, "few_units") != (n == 3) {
				t.Errorf("%d periods: warnings = %v", n, got.Warnings)
			}
		}
	}
}

func TestModelConfidenceSetRefusesBadInput(t *testing.T) {
	for mention, losses := range map[string][][]float64{
		"at least two models":       {errorsA},
		"losses[1] has 2 values":    {errorsA, {1, 2}},
		"losses[1][0] is NaN":       {{1, 2}, {math.NaN(), 2}},
		"at least two observations": {{}, {}},
	} {
		wantInvalid(t, errorOf(stats.ModelConfidenceSet(t.Context(), losses, stats.MCSOptions{})), mention)
	}
	wantInvalid(t, errorOf(stats.ModelConfidenceSet(t.Context(), [][]float64{errorsA, errorsB}, stats.MCSOptions{Alpha: 5})), "Alpha is 5")
}
