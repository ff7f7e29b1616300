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
	if err := checkPoint(predicted, observed); err != nil {
		return 0, err
	}
	return (predicted - observed) * (predicted - observed), nil
}

// AbsoluteError is the loss |predicted − observed|, which rewards forecasting the median.
type AbsoluteError struct{}

// Name returns "absolute_error".
func (AbsoluteError) Name() string { return "absolute_error" }

// Score returns the loss.
func (AbsoluteError) Score(predicted, observed float64) (float64, error) {
	if err := checkPoint(predicted, observed); err != nil {
		return 0, err
	}
	return math.Abs(predicted - observed), nil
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
	if err := checkPoint(predicted, observed); err != nil {
		return 0, err
	}
	return pinball(s.Level, predicted, observed), nil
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

// An Interval is a prediction interval. It includes both ends.
type Interval struct{ Low, High float64 }

// IntervalScore is Winkler's score of a central prediction interval: its width,
// plus 2/(1 − Confidence) times the distance by which it missed.
type IntervalScore struct {
	// Confidence is the coverage that the intervals claim, such as 0.9.
	Confidence float64
}

// Name returns "interval_score".
func (IntervalScore) Name() string { return "interval_score" }

// Score returns the loss.
func (s IntervalScore) Score(predicted Interval, observed float64) (float64, error) {
	if err := checkFraction("the interval's confidence", s.Confidence); err != nil {
		return 0, err
	}
	if err := predicted.check(); err != nil {
		return 0, err
	}
	if !isFinite(predicted.Low) || !isFinite(predicted.High) || !isFinite(observed) {
		return 0, invalid.Errorf("the interval is [%v, %v] and the observed value %v: all must be finite", predicted.Low, predicted.High, observed)
	}
	miss := max(0, predicted.Low-observed, observed-predicted.High)
	return predicted.High - predicted.Low + 2*miss/(1-s.Confidence), nil
}

// IntervalCoverage returns the share of observed values that lie in their
// interval, whose ends may be infinite. It is a check and not a score: a wider
// interval always covers more.
func IntervalCoverage(predicted []Interval, observed []float64) (float64, error) {
	if err := checkCounts(len(predicted), observed); err != nil {
		return 0, err
	}
	var covered int
	for i, interval := range predicted {
		if err := interval.check(); err != nil {
			return 0, fmt.Errorf("index %d: %w", i, err)
		}
		if interval.Low <= observed[i] && observed[i] <= interval.High {
			covered++
		}
	}
	return float64(covered) / float64(len(observed)), nil
}

func (i Interval) check() error {
	if !(i.Low <= i.High) {
		return invalid.Errorf("the interval is [%v, %v]: its ends must be numbers, the lower first", i.Low, i.High)
	}
	return nil
}

// WeightedIntervalScore scores a median m with K central intervals, given as quantiles:
//
//	(|y − m|/2 + Σ (α_k/2)·IS_k) / (K + ½)
//
// where IS_k is the [IntervalScore] at confidence 1 − α_k. That is twice the
// mean [Pinball] loss of the quantiles, and nears the [CRPS] as they get dense.
type WeightedIntervalScore struct {
	// Levels ascend, and are symmetric about a middle one of 0.5, as in
	// 0.05, 0.25, 0.5, 0.75, 0.95.
	Levels []float64
}

// Name returns "weighted_interval_score".
func (WeightedIntervalScore) Name() string { return "weighted_interval_score" }

// Score returns the loss of one quantile for each level. They must not cross.
func (s WeightedIntervalScore) Score(quantiles []float64, observed float64) (float64, error) {
	if err := s.checkLevels(); err != nil {
		return 0, err
	}
	if len(quantiles) != len(s.Levels) {
		return 0, invalid.Errorf("%d quantiles for %d levels: give one for each", len(quantiles), len(s.Levels))
	}
	var sum float64
	for i, q := range quantiles {
		if err := checkPoint(q, observed); err != nil {
			return 0, fmt.Errorf("level %v: %w", s.Levels[i], err)
		}
		if i > 0 && q < quantiles[i-1] {
			return 0, invalid.Errorf("the quantile at level %v is below that at %v: sort quantiles that cross", s.Levels[i], s.Levels[i-1])
		}
		sum += pinball(s.Levels[i], q, observed)
	}
	return 2 * sum / float64(len(quantiles)), nil
}

func (s WeightedIntervalScore) checkLevels() error {
	n := len(s.Levels)
	valid := n%2 == 1 && s.Levels[0] > 0
	for i, level := range s.Levels {
		valid = valid && math.Abs(level+s.Levels[n-1-i]-1) < 1e-9 && (i == 0 || level > s.Levels[i-1])
	}
	if !valid {
		return invalid.Errorf("the levels are %v: they must ascend within (0, 1) and pair up around 0.5, as 0.1, 0.5, 0.9 do", s.Levels)
	}
	return nil
}

// CRPS is the continuous ranked probability score of m samples x:
//
//	Σ|x_i − y| / m − ΣΣ|x_i − x_j| / 2m²
//
// It takes O(m log m) time.
type CRPS struct {
	// Fair puts m(m−1) in place of m². The score is then unbiased for the
	// distribution that independent samples came from, so that a forecaster gains
	// nothing from drawing more of them or drawing them too close together.
	Fair bool
}

// Name returns "crps", or "fair_crps".
func (s CRPS) Name() string {
	if s.Fair {
		return "fair_crps"
	}
	return "crps"
}

// Score returns the loss. The samples may be in any order.
func (s CRPS) Score(samples []float64, observed float64) (float64, error) {
	m := float64(len(samples))
	partners := m
	if s.Fair {
		partners--
	}
	if partners < 1 {
		return 0, invalid.Errorf("%d samples: the CRPS needs at least one, and the fair CRPS two", len(samples))
	}
	if err := checkFinite("sample", samples); err != nil {
		return 0, err
	}
	if err := checkPoint(samples[0], observed); err != nil {
		return 0, err
	}
	sorted := slices.Clone(samples)
	slices.Sort(sorted)
	// Collecting both sums by sample leaves |x − y| times a weight that grows
	// with the number of samples beyond x. No term is negative, so none cancels.
	var sum float64
	for i, x := range sorted {
		beyond := float64(i)
		if x > observed {
			beyond = m - 1 - beyond
		}
		sum += math.Abs(x-observed) * (2*beyond + 1 + partners - m)
	}
	return sum / (m * partners), nil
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
