package pvu

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func TestRollingMomentsAgreeWithEachWindowAlone(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random := rng.New(rapid.Uint64().Draw(rt, "seed"))
		x := make([]float64, rapid.IntRange(10, 80).Draw(rt, "n"))
		for i := range x {
			x[i] = random.Float64()
		}
		window := len(x) / 2
		variances, autocorrelations := rollingMoments(x, window)
		for first := 0; first+window <= len(x); first++ {
			part := x[first : first+window]
			var squares, products float64
			for i, v := range part {
				if squares += (v - mean(part)) * (v - mean(part)); i > 0 {
					products += (v - mean(part)) * (part[i-1] - mean(part))
				}
			}
			testkit.Close(rt, "variance", variances[first], squares/float64(window), 1e-12)
			testkit.Close(rt, "autocorrelation", autocorrelations[first], products/squares, 1e-9)
		}
	})
}

func TestEarlyWarningRisesAsRecoverySlows(t *testing.T) {
	random, y, state := rng.New(1), make([]float64, 2000), 0.0
	for i := range y {
		state = 0.95*float64(i)/2000*state + 0.01*random.NormFloat64()
		y[i] = 0.2 + 0.0002*float64(i) + state
	}
	if w := earlyWarning(y); w.Window != 1000 || w.VarianceTau < 0.7 || w.AutocorrelationTau < 0.7 {
		t.Errorf("slowing down gives τ = %v and %v", w.VarianceTau, w.AutocorrelationTau)
	}
	slices.Reverse(y)
	if w := earlyWarning(y); w.VarianceTau > -0.7 || w.AutocorrelationTau > -0.7 {
		t.Errorf("speeding up gives τ = %v and %v", w.VarianceTau, w.AutocorrelationTau)
	}
}

func TestEarlyWarningIsUndefinedWithoutFluctuations(t *testing.T) {
	for _, y := range [][]float64{slices.Repeat([]float64{0.3}, 40), {.01, .02, .03, .04, .05, .06, .07, .08, .09, .1, .11}, {.1, .5, .2, .4}} {
		if w := earlyWarning(y); !math.IsNaN(w.VarianceTau) || !math.IsNaN(w.AutocorrelationTau) {
			t.Errorf("%v gives %+v", y, w)
		}
	}
}
