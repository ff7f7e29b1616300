package stats

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
)

// Float is float32, float64, or a type defined on either.
type Float interface{ ~float32 | ~float64 }

// rounding is the share of the data's magnitude below which a spread or a
// difference is taken to be rounding error.
const rounding = 1e-12

// roundingOf is rounding for data that were stored as F.
func roundingOf[F Float]() float64 {
	if float64(F(0.1)) != 0.1 {
		return 5e-7
	}
	return rounding
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// largestFinite returns the largest |x|, or an error that names the first NaN or infinity.
func largestFinite[F Float](name string, x []F) (float64, error) {
	var largest float64
	for i, value := range x {
		if size := math.Abs(float64(value)); !(size <= largest) {
			if !isFinite(size) {
				return 0, invalid.Errorf("%s[%d] is %v: every value must be finite, so remove or replace it", name, i, value)
			}
			largest = size
		}
	}
	return largest, nil
}

// largestOfPairs is largestFinite for two series that must be equally long.
func largestOfPairs[F Float](xName string, x []F, yName string, y []F) (float64, error) {
	if len(x) != len(y) {
		return 0, invalid.Errorf("%s has %d values and %s has %d: they must pair up one to one", xName, len(x), yName, len(y))
	}
	// Without their sign, floats sort as their bits do, and comparing bits needs no branch.
	var ofX, ofY uint64
	for i := range x {
		ofX = max(ofX, math.Float64bits(float64(x[i]))<<1)
		ofY = max(ofY, math.Float64bits(float64(y[i]))<<1)
	}
	switch {
	case !isFinite(math.Float64frombits(ofX >> 1)):
		return largestFinite(xName, x)
	case !isFinite(math.Float64frombits(ofY >> 1)):
		return largestFinite(yName, y)
	}
	return math.Float64frombits(max(ofX, ofY) >> 1), nil
}

// largestLosses is largestFinite for each model's losses, which must be of the same periods.
func largestLosses(losses [][]float64) (largest []float64, err error) {
	largest = make([]float64, len(losses))
	for m, own := range losses {
		if len(own) != len(losses[0]) {
			return nil, invalid.Errorf("losses[%d] has %d values and losses[0] has %d: score every model on the same periods",
				m, len(own), len(losses[0]))
		}
		if largest[m], err = largestFinite(fmt.Sprintf("losses[%d]", m), own); err != nil {
			return nil, err
		}
	}
	return largest, nil
}

// safeScale returns a factor after which sums of squares of values up to
// largest neither overflow nor vanish. It is a power of two, so it rounds
// nothing, and it is 1 for all ordinary data.
func safeScale(largest float64) float64 {
	if largest == 0 || largest > 1e-50 && largest < 1e50 {
		return 1
	}
	_, exponent := math.Frexp(largest)
	return math.Ldexp(1, min(-exponent, 1000))
}

// A centred sample holds deviations from the mean, so that a small spread
// keeps its digits beside a large level.
type centred struct {
	// deviations and noise are in the data's units times scale.
	deviations []float64
	// noise is the largest standard deviation that rounding alone explains.
	noise float64
	scale float64
	mean  float64
}

// centre copies x, whose values are finite and at most largest in size.
func centre(x []float64, largest float64) centred {
	scale := safeScale(largest)
	deviations := scaled(x, scale)
	// The second pass removes the rounding error of the first mean.
	mean := subtractMean(deviations)
	mean += subtractMean(deviations)
	return centred{deviations, rounding * largest * scale, scale, mean / scale}
}

func scaled(x []float64, factor float64) []float64 {
	return floats.ScaleTo(make([]float64, len(x)), factor, x)
}

func subtractMean(x []float64) float64 {
	mean := sumOf(x) / float64(len(x))
	floats.AddConst(-mean, x)
	return mean
}

// variance has divisor n.
func (c centred) variance() float64 {
	return dot(c.deviations, c.deviations) / float64(len(c.deviations))
}

func (c centred) isConstant() bool { return c.variance() <= c.noise*c.noise }

// sumOf adds long slices by halves, so that its rounding error stays far below
// what counts as a spread. Like dot it keeps four partial sums, which the
// processor adds side by side. The order of floats.Sum depends on where x lies in memory.
func sumOf(x []float64) float64 {
	if len(x) > 512 {
		return sumOf(x[:len(x)/2]) + sumOf(x[len(x)/2:])
	}
	var a, b, c, d float64
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	for _, value := range x {
		a += value
	}
	return (a + b) + (c + d)
}

// dot stops at the end of the shorter slice.
func dot(x, y []float64) float64 {
	n := min(len(x), len(y))
	x, y = x[:n], y[:n]
	var a, b, c, d float64
	i := 0
	for ; i < n-3; i += 4 {
		a, b, c, d = a+x[i]*y[i], b+x[i+1]*y[i+1], c+x[i+2]*y[i+2], d+x[i+3]*y[i+3]
	}
	for ; i < n; i++ {
		a += x[i] * y[i]
	}
	return (a + b) + (c + d)
}
