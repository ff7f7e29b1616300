package forecast

import "github.com/holdout/holdout/internal/invalid"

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
	var up, down int
	if change >= noChange {
		up = 1
	}
	if change <= -noChange {
		down = 1
	}
	return up - down
}
