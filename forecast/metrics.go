package forecast

import (
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

// MAE returns the mean absolute error.
func MAE(predicted, observed []float64) (float64, error) {
	if err := checkPairs(predicted, observed); err != nil {
		return 0, err
	}
	return meanAbsoluteGap(predicted, observed), nil
}

// RMSE returns the root mean squared error.
func RMSE(predicted, observed []float64) (float64, error) {
	if err := checkPairs(predicted, observed); err != nil {
		return 0, err
	}
	return rootMeanSquaredGap(predicted, observed), nil
}

// MAPE returns the mean absolute percentage error. It skips and counts the
// observed values that are under 0.001 in size, and is NaN when none is left.
func MAPE(predicted, observed []float64) (percent float64, skipped int, err error) {
	if err := checkPairs(predicted, observed); err != nil {
		return 0, 0, err
	}
	var sum float64
	for i, y := range observed {
		if math.Abs(y) < 0.001 {
			skipped++
			continue
		}
		sum += math.Abs((predicted[i] - y) / y)
	}
	return 100 * ratio(sum, float64(len(observed)-skipped)), skipped, nil
}

// MASE returns the mean absolute scaled error: the MAE divided by that of
// forecasting each training value by the one a period earlier. Period 1 is
// for data without seasons. It is NaN when the training values repeat exactly.
func MASE(predicted, observed, training []float64, period int) (float64, error) {
	return scaledError(meanAbsoluteGap, predicted, observed, training, period)
}

// RMSSE returns the root mean squared scaled error: [MASE] with the RMSE in
// place of the MAE.
func RMSSE(predicted, observed, training []float64, period int) (float64, error) {
	return scaledError(rootMeanSquaredGap, predicted, observed, training, period)
}

func scaledError(gap func(a, b []float64) float64, predicted, observed, training []float64, period int) (float64, error) {
	if err := checkPairs(predicted, observed); err != nil {
		return 0, err
	}
	switch {
	case period < 1:
		return 0, invalid.Errorf("the period is %d: it must be at least 1", period)
	case len(training) <= period:
		return 0, invalid.Errorf("%d training values: a period of %d needs more than that many", len(training), period)
	}
	if err := checkFinite("training value", training); err != nil {
		return 0, err
	}
	return ratio(gap(predicted, observed), gap(training[:len(training)-period], training[period:])), nil
}

func meanAbsoluteGap(a, b []float64) float64 {
	var sum, mean float64
	n := float64(len(a))
	for i := range a {
		sum += math.Abs(a[i] - b[i])
	}
	if isFinite(sum) {
		return sum / n
	}
	for i := range a {
		mean += math.Abs(a[i]/n - b[i]/n)
	}
	return mean
}

func rootMeanSquaredGap(a, b []float64) float64 {
	var sum, root float64
	n := float64(len(a))
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	if isFinite(sum) && sum > 1e-280 { // under that, squares that vanished could have mattered
		return math.Sqrt(sum / n)
	}
	for i := range a {
		root = math.Hypot(root, (a[i]/2-b[i]/2)/math.Sqrt(n))
	}
	return 2 * root
}

// ratio is undefined, rather than infinite, for a denominator of 0.
func ratio(numerator, denominator float64) float64 {
	if denominator == 0 {
		return math.NaN()
	}
	return numerator / denominator
}

func checkPairs(predicted, observed []float64) error {
	if err := checkCounts(len(predicted), observed); err != nil {
		return err
	}
	return checkFinite("forecast", predicted)
}

func checkCounts(forecasts int, observed []float64) error {
	switch {
	case forecasts != len(observed):
		return invalid.Errorf("%d forecasts for %d observed values: give one for each", forecasts, len(observed))
	case forecasts == 0:
		return invalid.Errorf("there are no forecasts to score: give at least one")
	}
	return checkFinite("observed value", observed)
}

func checkFinite(what string, values []float64) error {
	for i, v := range values {
		if !isFinite(v) {
			return invalid.Errorf("the %s at index %d is %v: it must be finite", what, i, v)
		}
	}
	return nil
}

// noChange is the size under which a change is taken for rounding.
const noChange = 1e-12

// A DirectionScore says how often a forecast moved as the series did. There
// are three directions: down, up, and a change under 1e-12.
type DirectionScore struct {
	// Accuracy is the share of steps with the right direction.
	Accuracy float64 `json:"accuracy"`
	// Commonest is the accuracy of always guessing the direction that was
	// observed most. It is a fairer bar than naive, which never moves.
	Commonest float64 `json:"commonest"`
	// N is the number of steps. With none, both shares are NaN.
	N int `json:"n"`
}

// DirectionalAccuracy compares the n−1 steps of a path forecast from one
// origin with the steps of the observed path.
func DirectionalAccuracy(predicted, observed []float64) (DirectionScore, error) {
	if err := checkPairs(predicted, observed); err != nil {
		return DirectionScore{}, err
	}
	return scoreDirections(predicted, predicted[1:], observed, observed[1:]), nil
}

// DirectionalAccuracyFrom is for walk-forward forecasts. It measures both the
// forecast and the observed change from lastKnown, the value at each forecast's origin.
func DirectionalAccuracyFrom(predicted, observed, lastKnown []float64) (DirectionScore, error) {
	if err := checkPairs(predicted, observed); err != nil {
		return DirectionScore{}, err
	}
	if len(lastKnown) != len(observed) {
		return DirectionScore{}, invalid.Errorf("%d last known values for %d forecasts: give one for each", len(lastKnown), len(predicted))
	}
	if err := checkFinite("last known value", lastKnown); err != nil {
		return DirectionScore{}, err
	}
	return scoreDirections(lastKnown, predicted, lastKnown, observed), nil
}

func scoreDirections(predictedFrom, predicted, observedFrom, observed []float64) DirectionScore {
	var right int
	var counts [3]int
	for i := range observed {
		actual := direction(observed[i] - observedFrom[i])
		counts[actual+1]++
		if direction(predicted[i]-predictedFrom[i]) == actual {
			right++
		}
	}
	n := float64(len(observed))
	return DirectionScore{
		Accuracy:  ratio(float64(right), n),
		Commonest: ratio(float64(max(counts[0], counts[1], counts[2])), n),
		N:         len(observed),
	}
}

// direction returns −1, 0 or 1.
func direction(change float64) int {
	if math.Abs(change) < noChange {
		return 0
	}
	return int(math.Copysign(1, change))
}
