package pvu

import "math"

// negligible is the size below which an error or a change is rounding, and counts as 0.
const negligible = 1e-12

func snap(x float64) float64 {
	if math.Abs(x) < negligible {
		return 0
	}
	return x
}

func mean(x []float64) float64 {
	var sum float64
	for _, v := range x {
		sum += v
	}
	return sum / float64(len(x))
}

// weightedMean averages a figure over the items that have it. It is NaN if none has.
func weightedMean[T any](items []T, weights []float64, figure func(*T) float64) float64 {
	if len(items) == 1 {
		return figure(&items[0])
	}
	var sum, total float64
	for i := range items {
		if x := figure(&items[i]); !math.IsNaN(x) {
			sum, total = sum+weights[i]*x, total+weights[i]
		}
	}
	return sum / total
}

// meanAndSpread returns the mean and the sample standard deviation.
func meanAndSpread(x []float64) (centre, spread float64) {
	centre = mean(x)
	for _, v := range x {
		spread += (v - centre) * (v - centre)
	}
	return centre, math.Sqrt(spread / float64(len(x)-1))
}
