package forecast_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

var usualTurns = forecast.DefaultTurningPointOptions()

func TestTurningPoints(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		want   []int
	}{
		"plateau":             {[]float64{.1, .1, .4, .4, .4, .2, .2}, []int{3}},
		"even plateau":        {[]float64{.5, .4, .1, .1, .3, .4}, []int{2}},
		"rounding in plateau": {[]float64{.1, .1, .4, .4 + 1e-14, .4, .2, .2}, []int{3}},
		"staircase":           {[]float64{.1, .1, .2, .2, .3, .3, .4, .4}, nil},
		"constant":            {[]float64{.3, .3, .3, .3, .3, .3}, nil},
		"too near the end":    {[]float64{.1, .2, .3, .4, .1}, nil},
		"just prominent":      {[]float64{.28, .29, .30, .29, .28}, []int{2}},
		"too shallow":         {[]float64{.281, .29, .30, .29, .281}, nil},
		"ties in the window":  {[]float64{0, 1, 0, 1, 0, 1}, []int{2, 3}},
	} {
		if got := must(forecast.TurningPoints(c.values, usualTurns)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// zigzag returns a series of length n that turns just at the given indices.
func zigzag(n int, turns ...int) []float64 {
	values, slope := make([]float64, n), 1.0
	for i := 1; i < n; i++ {
		if values[i] = values[i-1] + slope; slices.Contains(turns, i) {
			slope = -slope
		}
	}
	return values
}

func TestMatchingPrefersMorePairsToCloserOnes(t *testing.T) {
	s := must(forecast.ScoreTurningPoints(zigzag(20, 2, 6), zigzag(20, 5, 8, 15), usualTurns))
	testkit.Close(t, "precision", s.Precision, 1, 0)
	testkit.Close(t, "recall", s.Recall, 2.0/3, 0)
	testkit.Close(t, "F1", s.F1, 0.8, 0)
	testkit.Close(t, "timing error", s.MeanTimingError, 2.5, 0)
}

func TestF1WithoutTurningPoints(t *testing.T) {
	line := zigzag(10)
	testkit.Close(t, "none on either side", must(forecast.ScoreTurningPoints(line, line, usualTurns)).F1, math.NaN(), 0)
	missed := must(forecast.ScoreTurningPoints(line, zigzag(10, 4), usualTurns))
	testkit.Close(t, "none predicted", missed.F1, 0, 0)
	testkit.Close(t, "its precision", missed.Precision, math.NaN(), 0)
}

// tryEveryMatching allows crossing pairs too.
func tryEveryMatching(guesses, truths []int, tolerance int) (pairs, distance int) {
	if len(guesses) == 0 {
		return 0, 0
	}
	pairs, distance = tryEveryMatching(guesses[1:], truths, tolerance)
	for j, truth := range truths {
		if gap := max(truth-guesses[0], guesses[0]-truth); gap <= tolerance {
			p, d := tryEveryMatching(guesses[1:], slices.Concat(truths[:j], truths[j+1:]), tolerance)
			if p+1 > pairs || p+1 == pairs && d+gap < distance {
				pairs, distance = p+1, d+gap
			}
		}
	}
	return pairs, distance
}

func TestMatchingEqualsBruteForce(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(8, 24).Draw(t, "n")
		turns := rapid.SliceOfNDistinct(rapid.IntRange(1, n-2), 1, 5, rapid.ID)
		guesses, truths := turns.Draw(t, "guesses"), turns.Draw(t, "truths")
		opts := forecast.TurningPointOptions{Order: 1, Tolerance: rapid.IntRange(0, 6).Draw(t, "tolerance")}
		s := must(forecast.ScoreTurningPoints(zigzag(n, guesses...), zigzag(n, truths...), opts))
		pairs, distance := tryEveryMatching(guesses, truths, opts.Tolerance)
		testkit.Close(t, "matches", float64(s.Matches), float64(pairs), 0)
		testkit.Close(t, "timing error", s.MeanTimingError, float64(distance)/float64(pairs), 0)
	})
}

func TestHugeTurningPointOptions(t *testing.T) {
	s := must(forecast.ScoreTurningPoints(zigzag(30, 2), zigzag(30, 27), forecast.TurningPointOptions{Order: 1, Tolerance: math.MaxInt}))
	testkit.Close(t, "F1", s.F1, 1, 0)
	if got := must(forecast.TurningPoints(zigzag(30, 15), forecast.TurningPointOptions{Order: math.MaxInt})); got != nil {
		t.Errorf("got %v, want none", got)
	}
}

func BenchmarkScoreTurningPoints(b *testing.B) {
	for _, size := range benchmarkSizes {
		b.Run(size.name, func(b *testing.B) {
			predicted, observed := walk(rng.New(1), size.n), walk(rng.New(2), size.n)
			for b.Loop() {
				must(forecast.ScoreTurningPoints(predicted, observed, usualTurns))
			}
		})
	}
}

var benchmarkSizes = []struct {
	name string
	n    int
}{{"1e3", 1e3}, {"1e4", 1e4}, {"1e5", 1e5}}
