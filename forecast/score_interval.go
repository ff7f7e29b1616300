package forecast

import (
	"fmt"
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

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
