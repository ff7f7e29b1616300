package pvu

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// negligible is the size below which an error or a change is rounding, and counts as 0.
const negligible = 1e-12

func zeroIfTiny(x float64) float64 {
	if math.Abs(x) < negligible {
		return 0
	}
	return x
}

// sign is −1, 0 or 1. Rounding counts as 0.
func sign(x float64) float64 { return float64(cmp.Compare(zeroIfTiny(x), 0)) }

func clip(x float64) float64  { return min(max(x, 0), 1) }
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// equalWeights makes gonum sum in order. Without weights its order depends on
// the slice's address, and the last bit would differ between runs.
func equalWeights(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func mean(x []float64) float64 { return stat.Mean(x, equalWeights(len(x))) }
