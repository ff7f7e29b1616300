package forecast

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// A Scorer returns the loss of a prediction P once Y was observed. Lower is better.
type Scorer[P, Y any] interface {
	Name() string
	Score(predicted P, observed Y) (float64, error)
}

// ScorerFunc makes a scorer of a function.
func ScorerFunc[P, Y any](name string, score func(predicted P, observed Y) (float64, error)) Scorer[P, Y] {
	return funcScorer[P, Y]{name, score}
}

type funcScorer[P, Y any] struct {
	name  string
	score func(P, Y) (float64, error)
}

func (s funcScorer[P, Y]) Name() string { return s.name }

func (s funcScorer[P, Y]) Score(predicted P, observed Y) (float64, error) {
	return s.score(predicted, observed)
}

// Losses scores each prediction against its observation, ready for [Compare].
func Losses[P, Y any](scorer Scorer[P, Y], predicted []P, observed []Y) ([]float64, error) {
	if scorer == nil {
		return nil, errNoScorer
	}
	if len(predicted) != len(observed) {
		return nil, invalid.Errorf("%d forecasts for %d observations: give one for each", len(predicted), len(observed))
	}
	losses := make([]float64, len(predicted))
	for i := range losses {
		var err error
		if losses[i], err = scorer.Score(predicted[i], observed[i]); err != nil {
			return nil, fmt.Errorf("%s at index %d: %w", scorer.Name(), i, err)
		}
	}
	return losses, nil
}

var errNoScorer = invalid.Errorf("the scorer is nil: pass one such as SquaredError{}")

// SquaredError is the loss (predicted − observed)², which rewards forecasting the mean.
type SquaredError struct{}

// Name returns "squared_error".
func (SquaredError) Name() string { return "squared_error" }

// Score returns the loss.
func (SquaredError) Score(predicted, observed float64) (float64, error) {
	return (predicted - observed) * (predicted - observed), checkPoint(predicted, observed)
}

// AbsoluteError is the loss |predicted − observed|, which rewards forecasting the median.
type AbsoluteError struct{}

// Name returns "absolute_error".
func (AbsoluteError) Name() string { return "absolute_error" }

// Score returns the loss.
func (AbsoluteError) Score(predicted, observed float64) (float64, error) {
	return math.Abs(predicted - observed), checkPoint(predicted, observed)
}

// Pinball is the loss of a forecast q of the quantile at level τ:
// τ·(y − q) when y is above q, and (1 − τ)·(q − y) otherwise.
type Pinball struct {
	// Level is τ, strictly between 0 and 1.
	Level float64
}

// Name returns "pinball".
func (Pinball) Name() string { return "pinball" }

// Score returns the loss.
func (s Pinball) Score(predicted, observed float64) (float64, error) {
	if err := checkFraction("the pinball level", s.Level); err != nil {
		return 0, err
	}
	return pinball(s.Level, predicted, observed), checkPoint(predicted, observed)
}

func pinball(level, quantile, observed float64) float64 {
	return max(level*(observed-quantile), (1-level)*(quantile-observed))
}

func checkPoint(predicted, observed float64) error {
	if !isFinite(predicted) || !isFinite(observed) {
		return invalid.Errorf("the forecast is %v and the observed value %v: both must be finite", predicted, observed)
	}
	return nil
}

func checkFraction(what string, value float64) error {
	if !(value > 0 && value < 1) {
		return invalid.Errorf("%s is %v: it must lie strictly between 0 and 1", what, value)
	}
	return nil
}

// SymmetricPercentageError is 200·|predicted − observed| / (|predicted| + |observed|),
// or 0 when both are 0. Its mean is the [SMAPE] of the M4 competition.
type SymmetricPercentageError struct{}

// Name returns "symmetric_percentage_error".
func (SymmetricPercentageError) Name() string { return "symmetric_percentage_error" }

// Score returns the loss.
func (SymmetricPercentageError) Score(predicted, observed float64) (float64, error) {
	if err := checkPoint(predicted, observed); err != nil || predicted == observed {
		return 0, err
	}
	size := max(math.Abs(predicted), math.Abs(observed))
	p, y := predicted/size, observed/size
	return 200 * math.Abs(p-y) / (math.Abs(p) + math.Abs(y)), nil
}

// EventBrier is the Brier score (p − y)² of the probability of an event.
// The outcome y is 0 or 1, or between, as 0.5 is for a draw.
type EventBrier struct{}

// Name returns "brier".
func (EventBrier) Name() string { return "brier" }

// Score returns the loss.
func (EventBrier) Score(p, y float64) (float64, error) {
	return (p - y) * (p - y), checkEvent(p, y)
}

// EventLogLoss is −y·ln p − (1 − y)·ln(1 − p), with y as for [EventBrier]. Unlike
// [LogScore] it is in nats, as R's and Python's tools report it.
type EventLogLoss struct{}

// Name returns "log_loss".
func (EventLogLoss) Name() string { return "log_loss" }

// Score returns the loss, which is +Inf for a certainty that was wrong.
func (EventLogLoss) Score(p, y float64) (float64, error) {
	if err := checkEvent(p, y); err != nil {
		return 0, err
	}
	var loss float64
	if y > 0 {
		loss -= y * math.Log(p)
	}
	if y < 1 {
		loss -= (1 - y) * math.Log1p(-p)
	}
	return loss, nil
}

func checkEvent(p, y float64) error {
	if !(p >= 0 && p <= 1) || !(y >= 0 && y <= 1) {
		return invalid.Errorf("the forecast is %v and the outcome %v: an event needs a probability and an outcome, each from 0 to 1", p, y)
	}
	return nil
}

// Bias returns the mean of predicted − observed.
func Bias(predicted, observed []float64) (float64, error) {
	signed := func(predicted, observed float64) (float64, error) {
		return predicted - observed, checkPoint(predicted, observed)
	}
	return meanScore(ScorerFunc("signed_error", signed), predicted, observed)
}

// SMAPE returns the mean [SymmetricPercentageError], from 0 to 200.
func SMAPE(predicted, observed []float64) (float64, error) {
	return meanScore(SymmetricPercentageError{}, predicted, observed)
}

// BrierScore returns the mean [EventBrier] score.
func BrierScore(probabilities, outcomes []float64) (float64, error) {
	return meanScore(EventBrier{}, probabilities, outcomes)
}

// LogLoss returns the mean [EventLogLoss].
func LogLoss(probabilities, outcomes []float64) (float64, error) {
	return meanScore(EventLogLoss{}, probabilities, outcomes)
}

func meanScore(scorer Scorer[float64, float64], predicted, observed []float64) (float64, error) {
	if err := checkCounts(len(predicted), observed); err != nil {
		return 0, err
	}
	losses, err := Losses(scorer, predicted, observed)
	return mean(losses), err
}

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
