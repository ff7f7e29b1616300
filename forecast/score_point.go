package forecast

import (
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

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
