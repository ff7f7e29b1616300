// Package quantile has the sample quantile of R and NumPy by default. gonum has only other kinds.
package quantile

import "math"

// Of interpolates between the sorted values.
func Of(sorted []float64, level float64) float64 {
	whole, part := math.Modf(level * float64(len(sorted)-1))
	low, high := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return max(low, min(high, (1-part)*low+part*high))
}
