package stats

import (
	"fmt"
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

// A Variance is an estimator V of the variance of the mean of n loss
// differences d at horizon h. Below, γₖ is the autocovariance of d at lag k,
// with divisor n.
type Variance string

const (
	// VarianceLarger, the default, is the larger of the rectangular and the
	// Bartlett variance, and so is never negative.
	VarianceLarger Variance = "larger"

	// VarianceRectangular is R's "acf", with the small-sample correction of
	// Harvey, Leybourne and Newbold (1997) and n − 1 degrees of freedom:
	//
	//	V = (γ₀ + 2Σγₖ) / (n + 1 − 2h + h(h−1)/n),   k = 1 … h−1.
	//
	// It can be negative, which is an error.
	VarianceRectangular Variance = "rectangular"

	// VarianceBartlett is the same with γₖ weighted by 1 − k/h: R's "bartlett".
	VarianceBartlett Variance = "bartlett"

	// VarianceCosine is the equal-weighted cosine estimator of Lazarus, Lewis,
	// Stock and Watson (2018). It alone allows for correlation beyond lag h−1,
	// at the price of having only ν = max(1, ⌊min(0.4·n^⅔, n/2h)⌋) degrees of freedom:
	//
	//	V = ΣΛⱼ²/(νn),   Λⱼ = √(2/n) · Σ dₜ cos(πj(t−½)/n),   j = 1 … ν.
	VarianceCosine Variance = "cosine"
)

func lagWindowEstimate(d centred, h int, variance Variance) (meanEstimate, []Warning, error) {
	n := float64(len(d.deviations))
	estimate := meanEstimate{mean: d.mean, df: n - 1}
	covariances := appendAutocovariances(make([]float64, 0, 15), d.deviations, h)
	atZero := covariances[0]
	if atZero <= d.noise*d.noise {
		return estimate, nil, nil
	}
	rectangular, bartlett, squares := atZero, atZero, atZero*atZero
	for lag := 1; lag < h; lag++ {
		covariance := covariances[lag]
		rectangular += 2 * covariance
		bartlett += 2 * covariance * (1 - float64(lag)/float64(h))
		squares += 2 * covariance * covariance
	}
	sum := max(rectangular, bartlett)
	switch variance {
	case VarianceRectangular:
		sum = rectangular
	case VarianceBartlett:
		sum = bartlett
	}
	if math.Abs(sum) <= max(rounding*atZero, d.noise*d.noise) {
		return estimate, nil, nil
	}
	if sum < 0 {
		return estimate, nil, invalid.Errorf("the rectangular variance is negative at horizon %d: use the default variance, which cannot be", h)
	}
	// (n−h)(n−h+1)/n is the divisor n + 1 − 2h + h(h−1)/n, factored.
	estimate.stdErr = math.Sqrt(sum*n/((n-float64(h))*(n-float64(h)+1))) / d.scale

	// If correlation ends at lag h−1, the next autocovariance has variance
	// squares/n (Bartlett's formula). Only a positive one makes p too small.
	if next := covariances[h]; next > 1.96*math.Sqrt(squares/n) {
		return estimate, []Warning{{"serial_correlation", fmt.Sprintf(
			"the loss differences have autocorrelation %.2f at lag %d, which this variance ignores, so the p-value may be too small: use the cosine variance",
			next/atZero, h)}}, nil
	}
	return estimate, nil, nil
}

// appendAutocovariances appends γ₀ to at least γₕ. Each pass over the
// deviations serves five lags, from the last five values, which stay in registers.
func appendAutocovariances(covariances, deviations []float64, h int) []float64 {
	n := float64(len(deviations))
	for lag := 0; lag <= h; lag += 5 {
		var x0, x1, x2, x3, x4, s0, s1, s2, s3, s4 float64
		for t, later := range deviations[lag:] {
			x0, x1, x2, x3, x4 = deviations[t], x0, x1, x2, x3
			s0, s1, s2, s3, s4 = s0+later*x0, s1+later*x1, s2+later*x2, s3+later*x3, s4+later*x4
		}
		covariances = append(covariances, s0/n, s1/n, s2/n, s3/n, s4/n)
	}
	return covariances
}

func cosineEstimate(d centred, h int) meanEstimate {
	n := len(d.deviations)
	terms := cosineTerms(n, h)
	estimate := meanEstimate{mean: d.mean, df: float64(terms)}
	if d.isConstant() {
		return estimate
	}
	var squares float64
	for j := 1; j <= terms; j++ {
		projection := cosineProjection(d.deviations, j)
		squares += projection * projection
	}
	if longRun := 2 * squares / float64(n) / float64(terms); longRun > d.noise*d.noise {
		estimate.stdErr = math.Sqrt(longRun/float64(n)) / d.scale
	}
	return estimate
}

// cosineTerms is ν. The cube is compared because 0.4·n^⅔ rounds to just under
// a whole number for n such as 1,000.
func cosineTerms(n, h int) int {
	terms := 1
	for next := 2.0; terms < n/2/h && 125*next*next*next <= 8*float64(n)*float64(n); next++ {
		terms++
	}
	return terms
}

// cosineProjection returns Σ x[t]·cos(πj(t+½)/n). Each cosine comes from the
// last by a rotation, with a fresh start before rounding errors can add up.
func cosineProjection(x []float64, j int) float64 {
	const restart = 128
	step := math.Pi * float64(j) / float64(len(x))
	stepSin, stepCos := math.Sincos(step)
	var sum float64
	for from := 0; from < len(x); from += restart {
		sin, cos := math.Sincos(step * (float64(from) + 0.5))
		for _, value := range x[from:min(from+restart, len(x))] {
			sum += value * cos
			sin, cos = sin*stepCos+cos*stepSin, cos*stepCos-sin*stepSin
		}
	}
	return sum
}
