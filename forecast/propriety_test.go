package forecast_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// smallNumber is exact in binary, and often repeats.
var smallNumber = rapid.Map(rapid.IntRange(-20, 20), func(n int) float64 { return float64(n) / 4 })

// A population is a distribution: its values, in order, are equally likely.
type population []float64

func drawPopulation(t *rapid.T, label string) population {
	values := rapid.SliceOfN(smallNumber, 1, 12).Draw(t, label)
	slices.Sort(values)
	return values
}

func (p population) quantile(level float64) float64 {
	return p[int(math.Ceil(level*float64(len(p))))-1]
}

func expectedLoss[P, Y any](scorer forecast.Scorer[P, Y], predicted P, truth []Y) (mean float64) {
	for _, y := range truth {
		mean += must(scorer.Score(predicted, y)) / float64(len(truth))
	}
	return mean
}

// checkProper fails if a forecaster gains by reporting on another population than the true one.
func checkProper[P any](t *testing.T, scorer forecast.Scorer[P, float64], report func(population) P) {
	t.Run(scorer.Name(), func(t *testing.T) {
		testkit.Check(t, func(t *rapid.T) {
			truth := drawPopulation(t, "truth")
			nudge := rapid.Float64Range(-0.1, 0.1).Draw(t, "nudge")
			shifted, stretched := slices.Clone(truth), slices.Clone(truth)
			for i := range truth {
				shifted[i] += nudge
				stretched[i] *= 1 + nudge
			}
			honest := expectedLoss(scorer, report(truth), truth)
			for _, other := range []population{drawPopulation(t, "other"), shifted, stretched} {
				if loss := expectedLoss(scorer, report(other), truth); loss < honest-1e-12 {
					t.Errorf("reporting %v costs %v, less than the truth's %v", other, loss, honest)
				}
			}
		})
	})
}

func TestScoresOfNumbersAreProper(t *testing.T) {
	checkProper(t, forecast.SquaredError{}, func(p population) (mean float64) {
		for _, v := range p {
			mean += v / float64(len(p))
		}
		return mean
	})
	checkProper(t, forecast.AbsoluteError{}, func(p population) float64 { return p.quantile(0.5) })
	checkProper(t, forecast.Pinball{Level: 0.8}, func(p population) float64 { return p.quantile(0.8) })
	checkProper(t, forecast.IntervalScore{Confidence: 0.6}, func(p population) forecast.Interval {
		return forecast.Interval{Low: p.quantile(0.2), High: p.quantile(0.8)}
	})
	levels := []float64{0.1, 0.3, 0.5, 0.7, 0.9}
	checkProper(t, forecast.WeightedIntervalScore{Levels: levels}, func(p population) (quantiles []float64) {
		for _, level := range levels {
			quantiles = append(quantiles, p.quantile(level))
		}
		return quantiles
	})
	checkProper(t, forecast.CRPS{}, func(p population) []float64 { return p })

	// The fair CRPS is proper for the distribution that the samples are drawn
	// from, so it is averaged over every draw of two.
	overDraws := forecast.ScorerFunc("fair_crps", func(p population, y float64) (mean float64, _ error) {
		for _, a := range p {
			for _, b := range p {
				mean += must(forecast.CRPS{Fair: true}.Score([]float64{a, b}, y)) / float64(len(p)*len(p))
			}
		}
		return mean, nil
	})
	checkProper(t, overDraws, func(p population) population { return p })
}

func TestScoresOfChoicesAreStrictlyProper(t *testing.T) {
	for _, scorer := range []forecast.Scorer[forecast.Distribution, string]{forecast.LogScore{}, forecast.Brier{}, forecast.RankedProbabilityScore{}} {
		t.Run(scorer.Name(), func(t *testing.T) {
			testkit.Check(t, func(t *rapid.T) {
				k := rapid.IntRange(2, 6).Draw(t, "answers")
				draw := func(label string) (answers []string, shares []float64) {
					shares = make([]float64, k)
					for _, y := range rapid.SliceOfN(rapid.IntRange(0, k-1), 16, 16).Draw(t, label) {
						answers = append(answers, strconv.Itoa(y))
						shares[y] += 1.0 / 16
					}
					return answers, shares
				}
				truth, shares := draw("truth")
				_, other := draw("other")
				if slices.Equal(shares, other) {
					return
				}
				weight := rapid.Float64Range(0.01, 1).Draw(t, "weight")
				for i := range other {
					other[i] = weight*other[i] + (1-weight)*shares[i]
				}
				if honest, loss := expectedLoss(scorer, numbered(shares), truth), expectedLoss(scorer, numbered(other), truth); !(honest < loss) {
					t.Errorf("reporting %v costs %v, and the truth %v", other, loss, honest)
				}
			})
		})
	}
}
