package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// sumTolerance allows for probabilities rounded to two decimals. The small
// addition keeps a sum of exactly 0.98 or 1.02 inside despite binary rounding.
const sumTolerance = 0.02 + 1e-12

// A Distribution is a valid probability distribution over labelled answers.
// It cannot be changed once made. The zero value has no answers.
type Distribution struct {
	answers       []string
	probabilities []float64
}

// NewDistribution pairs each answer with its probability. The answers must be
// distinct, and the probabilities finite and not negative. A sum within 0.02
// of 1 is divided out; any other is refused.
func NewDistribution(answers []string, probabilities []float64) (Distribution, error) {
	if err := checkAnswers(answers); err != nil {
		return Distribution{}, err
	}
	sum, err := probabilitySum(answers, probabilities)
	if err != nil {
		return Distribution{}, err
	}
	d := Distribution{slices.Clone(answers), slices.Clone(probabilities)}
	for i := range d.probabilities {
		d.probabilities[i] /= sum
	}
	return d, nil
}

// Answers returns a copy of the answers.
func (d Distribution) Answers() []string { return slices.Clone(d.answers) }

// Probabilities returns a copy of the probabilities, in the order of the answers.
func (d Distribution) Probabilities() []float64 { return slices.Clone(d.probabilities) }

// Probability returns the probability of answer, and whether it is one of the answers.
func (d Distribution) Probability(answer string) (p float64, ok bool) {
	if i := slices.Index(d.answers, answer); i >= 0 {
		return d.probabilities[i], true
	}
	return 0, false
}

func checkAnswers(answers []string) error {
	if len(answers) < 2 {
		return invalid.Errorf("a question needs at least 2 answers, not %d", len(answers))
	}
	if slices.Contains(answers, "") {
		return invalid.Errorf("an answer is empty: give every answer a label")
	}
	if answer, found := firstRepeat(answers); found {
		return invalid.Errorf("answer %q is listed twice: list each answer once", answer)
	}
	return nil
}

func firstRepeat(labels []string) (string, bool) {
	// Most questions are so short that comparing all pairs beats sorting.
	if len(labels) <= 16 {
		for i, label := range labels {
			if slices.Contains(labels[:i], label) {
				return label, true
			}
		}
		return "", false
	}
	var stack [128]string
	sorted := append(stack[:0], labels...)
	slices.Sort(sorted)
	for i, label := range sorted[1:] {
		if label == sorted[i] {
			return label, true
		}
	}
	return "", false
}

func probabilitySum(answers []string, probabilities []float64) (float64, error) {
	if len(probabilities) != len(answers) {
		return 0, invalid.Errorf("%d probabilities for %d answers: give one for each answer", len(probabilities), len(answers))
	}
	var sum float64
	for i, p := range probabilities {
		if !(p >= 0 && p <= math.MaxFloat64) {
			return 0, invalid.Errorf("the probability of %q is %v: it must be finite and not negative", answers[i], p)
		}
		sum += p
	}
	switch {
	case math.Abs(sum-1) <= sumTolerance:
		return sum, nil
	case math.Abs(sum/100-1) <= sumTolerance:
		return 0, invalid.Errorf("the probabilities sum to %.6g and look like percentages: divide them by 100", sum)
	}
	return 0, invalid.Errorf("the probabilities sum to %.6g: they must sum to 1, within 0.02", sum)
}
