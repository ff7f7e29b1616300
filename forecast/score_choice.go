package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// LogScore is the logarithmic score as a loss in bits:
//
//	−log₂((1−Floor)·q + Floor/K)
//
// where q is the probability given to what happened, among K answers.
type LogScore struct {
	// Floor, from 0 up to but not including 1, is the weight moved to the uniform
	// distribution. With none the score is strictly proper, and +Inf when q is 0.
	Floor float64
}

// Name returns "log_score_bits".
func (LogScore) Name() string { return "log_score_bits" }

// Score returns the loss. The observed answer must be one of the distribution's.
func (s LogScore) Score(predicted Distribution, observed string) (float64, error) {
	if !(s.Floor >= 0 && s.Floor < 1) {
		return 0, invalid.Errorf("the log score's floor is %v: it must be at least 0 and below 1", s.Floor)
	}
	y, err := predicted.index(observed)
	if err != nil {
		return 0, err
	}
	q := (1-s.Floor)*predicted.probabilities[y] + s.Floor/float64(len(predicted.answers))
	// Subtracting from 0 makes certainty score 0 rather than −0.
	return 0 - math.Log2(q), nil
}

// Brier is the Brier score Σ (q_k − 1[y = k])², from 0 to 2. It sums over all
// answers even when there are two, and so is twice the usual binary form.
type Brier struct{}

// Name returns "brier".
func (Brier) Name() string { return "brier" }

// Score returns the loss. The observed answer must be one of the distribution's.
func (Brier) Score(predicted Distribution, observed string) (float64, error) {
	y, err := predicted.index(observed)
	if err != nil {
		return 0, err
	}
	var sum float64
	for k, q := range predicted.probabilities {
		if k == y {
			q--
		}
		sum += q * q
	}
	return sum, nil
}

// RankedProbabilityScore is the score for answers that are ordered as the
// distribution lists them: Σ (Q_k − 1[y ≤ k])², with Q the cumulative
// probabilities. It runs from 0 to K−1 and is not divided by that.
type RankedProbabilityScore struct{}

// Name returns "ranked_probability_score".
func (RankedProbabilityScore) Name() string { return "ranked_probability_score" }

// Score returns the loss. The observed answer must be one of the distribution's.
func (RankedProbabilityScore) Score(predicted Distribution, observed string) (float64, error) {
	y, err := predicted.index(observed)
	if err != nil {
		return 0, err
	}
	var gap, sum float64
	for k, q := range predicted.probabilities[:len(predicted.probabilities)-1] {
		gap += q
		if k == y {
			gap--
		}
		sum += gap * gap
	}
	return sum, nil
}

func (d Distribution) index(answer string) (int, error) {
	if len(d.answers) == 0 {
		return 0, invalid.Errorf("the distribution has no answers: make it with NewDistribution")
	}
	i := slices.Index(d.answers, answer)
	if i < 0 {
		return 0, unlistedAnswer(answer, d.answers)
	}
	return i, nil
}
