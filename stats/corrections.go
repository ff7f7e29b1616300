package stats

import (
	"cmp"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// Holm adjusts a family of m p-values so that rejecting those below α makes
// any false rejection with probability at most α, however the tests depend on
// each other (Holm, 1979). The ith smallest is multiplied by m − i + 1, and is
// never adjusted to less than a smaller one.
//
// In this and the other corrections, the result is in the order of p, and NaN
// stands for a test that could not be made: it counts in m and stays NaN.
func Holm(p []float64) ([]float64, error) {
	tests, adjusted, err := definedPValues(p)
	if err != nil {
		return nil, err
	}
	// Where at least half of the p-values are over 4/m, the least of those is
	// adjusted to 1 and so are the rest, which therefore need no sorting.
	isLarge := func(test indexedP) bool { return test.p*float64(len(p)) > 4 }
	if small := slices.DeleteFunc(slices.Clone(tests), isLarge); len(small) <= len(p)/2 {
		for _, test := range tests {
			adjusted[test.index] = 1
		}
		tests = small
	}
	slices.SortFunc(tests, byP)
	var floor float64
	for i, test := range tests {
		floor = max(floor, min(1, float64(len(p)-i)*test.p))
		adjusted[test.index] = floor
	}
	return adjusted, nil
}

// Bonferroni multiplies each of m p-values by m, up to 1. [Holm] gives the same
// guarantee and never rejects less.
func Bonferroni(p []float64) ([]float64, error) {
	tests, adjusted, err := definedPValues(p)
	for _, test := range tests {
		adjusted[test.index] = min(1, float64(len(p))*test.p)
	}
	return adjusted, err
}

// BenjaminiHochberg adjusts m p-values so that, among those below α, the
// expected share of false rejections is at most α, if the tests are independent
// or positively dependent (Benjamini and Hochberg, 1995). The ith smallest is
// multiplied by m/i, and is never adjusted to more than a larger one.
func BenjaminiHochberg(p []float64) ([]float64, error) { return stepUp(p, 1) }

// BenjaminiYekutieli is [BenjaminiHochberg] with a further factor of
// 1 + ½ + … + 1/m, which makes it hold under any dependence (Benjamini and
// Yekutieli, 2001).
func BenjaminiYekutieli(p []float64) ([]float64, error) {
	var harmonic float64
	for i := len(p); i > 0; i-- {
		harmonic += 1 / float64(i)
	}
	return stepUp(p, harmonic)
}

func stepUp(p []float64, factor float64) ([]float64, error) {
	tests, adjusted, err := definedPValues(p)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tests, byP)
	ceiling := 1.0
	for i, test := range slices.Backward(tests) {
		ceiling = min(ceiling, factor*float64(len(p))/float64(i+1)*test.p)
		adjusted[test.index] = ceiling
	}
	return adjusted, nil
}

type indexedP struct {
	p     float64
	index int
}

func byP(a, b indexedP) int { return cmp.Compare(a.p, b.p) }

// definedPValues returns the p-values that are not NaN, and a copy of p to adjust.
func definedPValues(p []float64) (tests []indexedP, adjusted []float64, err error) {
	tests = make([]indexedP, 0, len(p))
	for i, value := range p {
		if value < 0 || value > 1 {
			return nil, nil, invalid.Errorf("p[%d] is %v: a p-value lies between 0 and 1, or is NaN for a test that could not be made", i, value)
		}
		if !math.IsNaN(value) {
			tests = append(tests, indexedP{value, i})
		}
	}
	return tests, slices.Clone(p), nil
}
