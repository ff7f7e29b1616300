package stats

import (
	"cmp"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

const (
	defaultConfidence = 0.95
	defaultDraws      = 9999
	defaultMaxDraws   = 10_000_000

	// maxExactArrangements is 8!, the most that a permutation test enumerates.
	maxExactArrangements = 40320
)

func confidenceOrDefault(confidence float64) (float64, error) {
	return fractionOrDefault("Confidence", confidence, defaultConfidence)
}

func fractionOrDefault(option string, value, standard float64) (float64, error) {
	if !(value >= 0 && value < 1) {
		return 0, invalid.Errorf("%s is %v: give a fraction between 0 and 1, such as %v", option, value, standard)
	}
	return cmp.Or(value, standard), nil
}

func drawsOrDefault(draws, maxDraws int) (int, error) {
	if draws < 0 || maxDraws < 0 {
		return 0, invalid.Errorf("Draws is %d and MaxDraws is %d: neither may be negative", draws, maxDraws)
	}
	draws, maxDraws = cmp.Or(draws, defaultDraws), cmp.Or(maxDraws, defaultMaxDraws)
	if draws > maxDraws {
		return 0, invalid.Errorf("%d draws are over the limit of %d: ask for fewer, or raise MaxDraws", draws, maxDraws)
	}
	return draws, nil
}

// choiceOrDefault checks an enumerated option. The first choice is its default.
func choiceOrDefault[T ~string](option string, value T, choices ...T) (T, error) {
	if value == "" {
		return choices[0], nil
	}
	if !slices.Contains(choices, value) {
		// The clone keeps the choices off the heap when nothing is wrong.
		return "", invalid.Errorf("%s is %q: choose one of %q", option, value, slices.Clone(choices))
	}
	return value, nil
}
