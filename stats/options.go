package stats

import (
	"cmp"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

const (
	defaultAlpha      = 0.05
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

// checkWork holds the draws to their limit where each is made for every one of many things.
func checkWork(draws, count int, things string, maxDraws int) error {
	if limit := cmp.Or(maxDraws, defaultMaxDraws); draws > limit/count {
		return invalid.Errorf("%d draws × %d %s are over the limit of %d: ask for fewer draws, or raise MaxDraws",
			draws, count, things, limit)
	}
	return nil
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

// An Alternative is what a test takes as evidence against its null hypothesis.
// The zero value means [TwoSided].
type Alternative string

// The alternatives concern the tested mean, or first − second. For two series
// of losses, Less therefore asks whether the first forecaster is better.
const (
	TwoSided Alternative = "two_sided"
	Less     Alternative = "less"
	Greater  Alternative = "greater"
)

func (a Alternative) orDefault() (Alternative, error) {
	return choiceOrDefault("Alternative", a, TwoSided, Less, Greater)
}

// Progress is told how far long work has come: done of total steps of the
// named stage, with total 0 when it is not known. Calls never overlap. A nil
// Progress is allowed everywhere.
type Progress func(stage string, done, total int)

// ErrInvalid is matched, through [errors.Is], by every error that blames the
// data or options given to a call, in any package of this module.
var ErrInvalid = invalid.Err

// A Warning qualifies a result: the figure was computed, but there is a reason
// to doubt it. Every package of this module reports caveats with this type.
type Warning struct {
	// Code is a stable snake_case name for programs to match on.
	Code string `json:"code"`
	// Message says what is wrong and what would mend it. Its wording may change.
	Message string `json:"message"`
}

// String returns the message.
func (w Warning) String() string { return w.Message }
