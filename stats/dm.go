package stats

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
)

// DMOptions configure the Diebold–Mariano tests. The zero value is the default.
type DMOptions struct {
	// Horizon is h, the number of steps ahead that the forecasts were made; 0
	// means 1. Loss differences fewer than h steps apart may be correlated.
	Horizon     int
	Variance    Variance
	Alternative Alternative
	// Confidence is the interval's coverage; 0 means 0.95.
	Confidence float64
}

// A Winner is the forecaster that a test found to be better.
type Winner string

// The possible winners.
const (
	WinnerNone   Winner = "none"
	WinnerFirst  Winner = "first"
	WinnerSecond Winner = "second"
)

// DMResult is the outcome of a Diebold–Mariano test.
type DMResult struct {
	// MeanDifference is the mean loss of the first forecaster minus that of
	// the second. It and Statistic are negative when the first did better.
	MeanDifference float64 `json:"mean_difference"`
	StdErr         float64 `json:"std_err"`
	Statistic      float64 `json:"statistic"`
	DF             float64 `json:"df"`
	P              float64 `json:"p"`
	// Low and High bound the mean difference. A one-sided test leaves one of
	// them infinite.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Winner is [WinnerNone] unless the interval excludes 0, which is when
	// P < 1 − Confidence. It takes no account of other tests that were made.
	Winner Winner `json:"winner"`
	// Degenerate means that the variance is zero up to rounding, as when the
	// losses differ by a constant. Statistic, P, Low and High are then NaN.
	Degenerate bool `json:"degenerate"`

	N           int         `json:"n"`
	Horizon     int         `json:"horizon"`
	Variance    Variance    `json:"variance"`
	Alternative Alternative `json:"alternative"`
	Confidence  float64     `json:"confidence"`
	// Warnings have the codes "degenerate", "serial_correlation" and "short_sample".
	Warnings []Warning `json:"warnings,omitempty"`
}

// DieboldMariano tests whether two forecasters have the same expected loss,
// given their losses on the same targets in time order (Diebold and Mariano,
// 1995). With d = first − second, the statistic d̄/√V is compared with Student's
// t; see [Variance] for V and the degrees of freedom.
//
// It takes losses, such as squared errors or log scores. For forecast errors,
// which R's dm.test takes, use [DieboldMarianoErrors].
func DieboldMariano[F Float](first, second []F, opts DMOptions) (DMResult, error) {
	return dieboldMariano(first, second, roundingOf[F](), opts)
}

// DieboldMarianoErrors is [DieboldMariano] on loss(e) for each forecast error e.
// Pass [SquaredLoss], [math.Abs] or a function of your own.
func DieboldMarianoErrors[F Float](first, second []F, loss func(e float64) float64, opts DMOptions) (DMResult, error) {
	if loss == nil {
		return DMResult{}, invalid.Errorf("the loss is nil: pass stats.SquaredLoss, math.Abs or a function of your own")
	}
	if _, err := largestOfPairs("first", first, "second", second); err != nil {
		return DMResult{}, err
	}
	firstLosses, secondLosses := make([]float64, len(first)), make([]float64, len(first))
	for i := range first {
		firstLosses[i], secondLosses[i] = loss(float64(first[i])), loss(float64(second[i]))
	}
	if _, err := largestOfPairs("the loss of first", firstLosses, "the loss of second", secondLosses); err != nil {
		return DMResult{}, err
	}
	return dieboldMariano(firstLosses, secondLosses, roundingOf[F](), opts)
}

// SquaredLoss returns e².
func SquaredLoss(e float64) float64 { return e * e }

// differenceBuffers spare each of many tests an allocation.
var differenceBuffers = sync.Pool{New: func() any { return new([]float64) }}

func dieboldMariano[F Float](first, second []F, precision float64, opts DMOptions) (DMResult, error) {
	test, err := newDMTest(opts)
	if err != nil {
		return DMResult{}, err
	}
	buffer := differenceBuffers.Get().(*[]float64)
	defer differenceBuffers.Put(buffer)
	d, err := lossDifferences(*buffer, first, second, precision)
	if err != nil {
		return DMResult{}, err
	}
	*buffer = d.deviations
	estimate, warnings, err := test.estimate(d)
	if err != nil {
		return DMResult{}, err
	}
	return test.result(estimate, len(first), warnings), nil
}

// lossDifferences returns first − second, in the memory of buffer if that has room.
func lossDifferences[F Float](buffer []float64, first, second []F, precision float64) (centred, error) {
	largest, err := largestOfPairs("first", first, "second", second)
	if err != nil {
		return centred{}, err
	}
	return finiteDifferences(buffer, first, second, largest, precision), nil
}

// finiteDifferences is lossDifferences for losses of one length, at most largest in size.
func finiteDifferences[F Float](buffer []float64, first, second []F, largest, precision float64) centred {
	d, scale := slices.Grow(buffer[:0], len(first))[:len(first)], safeScale(largest)
	if plain, ok := any(first).([]float64); ok && scale == 1 {
		floats.SubTo(d, plain, any(second).([]float64)) // with vector instructions
	} else {
		for i := range d {
			d[i] = float64(first[i])*scale - float64(second[i])*scale
		}
	}
	mean := subtractMean(d)
	return centred{d, precision * largest * scale, scale, mean / scale}
}

// A dmTest holds checked options.
type dmTest struct {
	studentTest
	horizon  int
	variance Variance
}

func newDMTest(opts DMOptions) (test dmTest, err error) {
	if opts.Horizon < 0 {
		return test, invalid.Errorf("Horizon is %d: give the number of steps ahead, 1 or more", opts.Horizon)
	}
	test.horizon = cmp.Or(opts.Horizon, 1)
	test.variance, err = choiceOrDefault("Variance", opts.Variance, VarianceLarger, VarianceRectangular, VarianceBartlett, VarianceCosine)
	if err != nil {
		return test, err
	}
	test.studentTest, err = newStudentTest(opts.Alternative, opts.Confidence)
	return test, err
}

// newDefaultTest is the two-sided test with the default variance, for n losses that are worth at least two.
func newDefaultTest(n, horizon int, confidence float64) (dmTest, error) {
	test, err := newDMTest(DMOptions{Horizon: horizon, Confidence: confidence})
	if err == nil && n/2 < test.horizon {
		err = invalid.Errorf("%d losses are too few at horizon %d: there must be twice as many as the horizon", n, test.horizon)
	}
	return test, err
}

// estimate returns the mean of d with its standard error, and the reasons to doubt that.
func (t dmTest) estimate(d centred) (estimate meanEstimate, warnings []Warning, err error) {
	n, h := len(d.deviations), t.horizon
	if n <= h {
		return estimate, nil, invalid.Errorf("%d pairs of losses are too few at horizon %d: there must be more pairs than the horizon", n, h)
	}
	if t.variance == VarianceCosine {
		terms, squares := cosineTerms(n, h), 0.0
		if !d.isConstant() {
			projections, _ := cosineProjections(context.Background(), []centred{d}, terms, 1) // only the context could fail
			squares = dot(projections[0], projections[0])
		}
		estimate = cosineEstimate(d, terms, squares)
	} else if estimate, warnings = lagWindowEstimate(d, h, t.variance); math.IsNaN(estimate.stdErr) {
		return estimate, nil, invalid.Errorf("the rectangular variance is negative at horizon %d: use the default variance, which cannot be", h)
	}
	if estimate.stdErr > 0 && h > 1 && n/10 < h {
		// Formatting n and h would take as long as the test, and the result has both.
		warnings = append(warnings, Warning{"short_sample",
			"the pairs of losses are few for the horizon, so the p-value may be too small: use at least ten for each step ahead"})
	}
	return estimate, warnings, nil
}

func (t dmTest) result(e meanEstimate, n int, warnings []Warning) DMResult {
	r := DMResult{
		MeanDifference: e.mean, StdErr: e.stdErr, DF: e.df, Winner: WinnerNone, Degenerate: e.stdErr == 0,
		N: n, Horizon: t.horizon, Variance: t.variance, Alternative: t.alternative, Confidence: t.confidence, Warnings: warnings,
	}
	r.Statistic, r.P, r.Low, r.High = t.apply(e)
	switch {
	case r.Degenerate:
		r.Warnings = []Warning{{codeDegenerate, "the loss difference has no variance, so there is no test: check whether the forecasts are the same"}}
	case r.High < 0:
		r.Winner = WinnerFirst
	case r.Low > 0:
		r.Winner = WinnerSecond
	}
	return r
}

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

// lagWindowEstimate has a standard error of NaN if the variance is negative, as only the rectangular one can be.
func lagWindowEstimate(d centred, h int, variance Variance) (meanEstimate, []Warning) {
	n := float64(len(d.deviations))
	estimate := meanEstimate{mean: d.mean, df: n - 1}
	autocovariance := func(lag int) float64 {
		return floats.Dot(d.deviations[lag:], d.deviations[:len(d.deviations)-lag]) / n
	}
	atZero := autocovariance(0)
	if atZero <= d.noise*d.noise {
		return estimate, nil
	}
	rectangular, bartlett, squares := atZero, atZero, atZero*atZero
	for lag := 1; lag < h; lag++ {
		covariance := autocovariance(lag)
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
		return estimate, nil
	}
	// (n−h)(n−h+1)/n is the divisor n + 1 − 2h + h(h−1)/n, factored.
	estimate.stdErr = math.Sqrt(sum*n/((n-float64(h))*(n-float64(h)+1))) / d.scale

	// If correlation ends at lag h−1, the next autocovariance has variance
	// squares/n (Bartlett's formula). Only a positive one makes p too small.
	if next := autocovariance(h); next > 1.96*math.Sqrt(squares/n) {
		return estimate, []Warning{{"serial_correlation", fmt.Sprintf(
			"the loss differences have autocorrelation %.2f at lag %d, which this variance ignores, so the p-value may be too small: use the cosine variance",
			next/atZero, h)}}
	}
	return estimate, nil
}

// cosineEstimate takes the sum of the squared projections.
func cosineEstimate(d centred, terms int, squares float64) meanEstimate {
	n := len(d.deviations)
	estimate := meanEstimate{mean: d.mean, df: float64(terms)}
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

// cosineProjections returns, for each of the samples of one length n, Σ x[t]·cos(πj(t+½)/n) for j = 1 … terms.
func cosineProjections(ctx context.Context, samples []centred, terms, workers int) ([][]float64, error) {
	// That cosine is entry j(2t+1), modulo 4n, of one period.
	n := len(samples[0].deviations)
	period := make([]float64, 4*n+1)
	for k := range n + 1 {
		c := math.Cos(math.Pi * float64(k) / float64(2*n))
		period[k], period[2*n-k], period[2*n+k], period[4*n-k] = c, -c, -c, c
	}
	projections := slices.Collect(slices.Chunk(make([]float64, len(samples)*terms), terms))
	workers = min(terms, parallel.Workers(workers))
	bases := make([]float64, n*workers)
	return projections, parallel.For(ctx, terms, workers, func(worker, i int) error {
		basis, k := bases[worker*n:][:n], i+1
		for at := range basis {
			basis[at] = period[k]
			k += 2 * (i + 1)
			if k >= 4*n {
				k -= 4 * n
			}
		}
		for m, sample := range samples {
			projections[m][i] = floats.Dot(sample.deviations, basis)
		}
		return nil
	})
}
