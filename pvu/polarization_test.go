package pvu

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func TestWorkedPolarization(t *testing.T) {
	for _, test := range []struct {
		opinions, weights []float64
		variance, extreme float64
	}{
		{[]float64{-1, 1}, nil, 1, 1},
		{[]float64{.7, -.7}, nil, .49, 0},
		{[]float64{.9}, nil, 0, 1},
		{[]float64{-1, 0, .5}, []float64{10, 10, 20}, (1 + 0 + 2*.25) / 4, .25},
		{[]float64{-1, 1}, []float64{math.MaxFloat64, math.MaxFloat64}, 1, 1},
	} {
		p, err := PolarizationIndex(test.opinions, test.weights)
		if err != nil {
			t.Fatal(err)
		}
		sum := test.variance + test.extreme
		workedFigures{"variance": {p.Variance, test.variance}, "share": {p.ExtremeShare, test.extreme}, "sum": {p.Sum, sum}, "index": {p.Index, sum / 2}}.check(t)
	}
}

func TestAWeightCountsAsRepeats(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		opinions := rapid.SliceOfN(rapid.Float64Range(-1, 1), 1, 10).Draw(rt, "opinions")
		var weights, repeated []float64
		for _, x := range opinions {
			n := rapid.IntRange(1, 4).Draw(rt, "weight")
			for weights = append(weights, float64(n)); n > 0; n-- {
				repeated = append(repeated, x)
			}
		}
		got, _ := PolarizationIndex(opinions, weights)
		want, err := PolarizationIndex(repeated, nil)
		if testkit.Close(rt, "index", got.Index, want.Index, 1e-12); err != nil || got.Index < 0 || got.Index > 1 {
			rt.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestBadOpinionsAreRefused(t *testing.T) {
	for want, in := range map[string][2][]float64{
		"no opinions": {}, "opinion 2 is 5": {{0, 5}}, "opinion 1 is NaN": {{math.NaN()}},
		"1 weights for 2": {{0, 0}, {1}}, "weight 1 is -1": {{0}, {-1}}, "every weight is 0": {{0}, {0}},
	} {
		_, err := PolarizationIndex(in[0], in[1])
		errorMentions(t, err, want)
	}
}
