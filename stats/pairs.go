package stats

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
)

// PairOptions configure [ComparePairs] and [RatioInterval]. The zero value is the default.
type PairOptions struct {
	// Horizon is as in [DMOptions].
	Horizon int
	// Independent says that the losses are of independent units, such as tasks,
	// and not in time order. The cosine test is then left out.
	Independent bool
	// Confidence is the intervals' coverage; 0 means 0.95.
	Confidence float64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers int
}

// PairResult is a two-sided test that two models have the same expected loss.
type PairResult struct {
	// First and Second are indices in the losses.
	First  int `json:"first"`
	Second int `json:"second"`
	// MeanDifference is the mean loss of First minus that of Second. Low and High
	// bound it, and exclude 0 just when P < 1 − Confidence.
	MeanDifference float64 `json:"mean_difference"`
	Low            float64 `json:"low"`
	High           float64 `json:"high"`
	// P is the largest of the three p-values, with no correction for other pairs.
	// It and the bounds are NaN if the pair is Degenerate or Persistent.
	P       float64 `json:"p"`
	PlainP  float64 `json:"plain_p"`
	CosineP float64 `json:"cosine_p"`
	SkewP   float64 `json:"skew_p"`
	// DF is the cosine test's, or without one the plain test's.
	DF       float64 `json:"df"`
	Skewness float64 `json:"skewness"`
	// Degenerate means that the differences do not vary.
	Degenerate bool `json:"degenerate"`
	// Correlated means that they are visibly correlated beyond the horizon, and
	// Persistent that they are so for over half of their length.
	Correlated bool `json:"correlated"`
	Persistent bool `json:"persistent"`
}

// ComparePairs tests each model against each later one, in the order (0, 1),
// (0, 2), …, (1, 2), …, where losses[m][t] is the loss of model m in period t. A
// pair's p-value is the most cautious of three:
//
//   - that of the default [DieboldMariano] test, with statistic t;
//   - that of [VarianceCosine] at the horizon h·max(1, 5ρ/(1−ρ)), with ρ the
//     differences' autocorrelation at lag h;
//   - that of Hall's (1992) correction for their skewness k. With n the periods
//     ÷ h and T = t/√n, it compares √n·(T + kT²/3 + k²T³/27 + k/6n) with
//     t(n − 1), and is 1 if that has not the sign of t.
//
// Using the last two only where correlation or skewness is visible would miss
// them in short samples, which is where the plain test does most harm.
func ComparePairs(ctx context.Context, losses [][]float64, opts PairOptions) ([]PairResult, error) {
	test, samples, err := newPairTest(ctx, losses, opts)
	if err != nil {
		return nil, err
	}
	m := len(losses)
	results := make([]PairResult, m*(m-1)/2)
	err = parallel.For(ctx, m-1, opts.Workers, func(_, i int) error {
		buffer := make([]float64, test.n)
		for j := i + 1; j < m; j++ {
			evidence := test.run(buffer, samples[i], samples[j])
			evidence.First, evidence.Second = i, j
			results[i*m-i*(i+1)/2+j-i-1] = evidence.PairResult
		}
		return nil
	})
	return results, err
}

type pairTest struct {
	dmTest
	n           int
	independent bool
}

// projected losses carry their cosine projections. Those are linear, so a pair's
// are the difference of its models'.
type projected struct {
	losses, projections []float64
	// largest is the size of the largest loss.
	largest float64
}

func (p projected) times(factor float64) projected {
	return projected{scaled(p.losses, factor), scaled(p.projections, factor), p.largest * factor}
}

func newPairTest(ctx context.Context, losses [][]float64, opts PairOptions) (t pairTest, samples []projected, err error) {
	if len(losses) < 2 {
		return t, nil, invalid.Errorf("a pair needs the losses of at least two models, and was given %d", len(losses))
	}
	n := len(losses[0])
	if t.dmTest, err = newDefaultTest(n, opts.Horizon, opts.Confidence); err != nil {
		return t, nil, err
	}
	t.n, t.independent = n, opts.Independent
	largest, err := largestLosses(losses)
	if err != nil {
		return t, nil, err
	}
	terms, deviations := cosineTerms(n, t.horizon), make([]centred, len(losses))
	for m, own := range losses {
		deviations[m] = centre(own, largest[m])
		samples = append(samples, projected{own, make([]float64, terms), largest[m]})
	}
	if t.independent {
		return t, samples, nil
	}
	projections, err := cosineProjections(ctx, deviations, terms, opts.Workers)
	for m, d := range deviations {
		floats.ScaleTo(samples[m].projections, 1/d.scale, projections[m])
	}
	return t, samples, err
}

// pairEvidence adds what [RatioInterval] needs to repeat a pair's tests.
type pairEvidence struct {
	PairResult
	// Hall's test accepts the plain statistic from skewLow to skewHigh.
	skewLow, skewHigh float64
}

func (t pairTest) run(buffer []float64, first, second projected) pairEvidence {
	nan := math.NaN()
	e := pairEvidence{PairResult: PairResult{Low: nan, High: nan, P: nan, PlainP: nan, CosineP: nan, SkewP: nan, DF: nan, Skewness: nan}}
	d := finiteDifferences(buffer, first.losses, second.losses, max(first.largest, second.largest), rounding)
	plain, warnings := lagWindowEstimate(d, t.horizon, t.variance)
	e.MeanDifference, e.Degenerate = d.mean, plain.stdErr == 0
	if e.Degenerate {
		return e
	}
	statistic, p, low, high := t.apply(plain)
	e.PlainP, e.DF = p, plain.df

	squares, cubes := squaresAndCubes(d.deviations)
	e.Skewness = cubes / squares / math.Sqrt(squares/float64(t.n))
	e.SkewP, e.skewLow, e.skewHigh = hallTest(statistic, e.Skewness, float64(t.n)/float64(t.horizon), t.confidence)
	p = max(p, e.SkewP)
	low, high = min(low, d.mean-e.skewHigh*plain.stdErr), max(high, d.mean-e.skewLow*plain.stdErr)

	if !t.independent {
		// A sample autocorrelation is too small by about (1 + 3ρ)/n.
		rho := floats.Dot(d.deviations[:t.n-t.horizon], d.deviations[t.horizon:]) / squares
		rho = min(1, rho+(1+3*rho)/float64(t.n))
		span := float64(t.horizon) * max(1, 5*rho/(1-rho))
		e.Correlated, e.Persistent = len(warnings) > 0, !(2*span <= float64(t.n))
		if e.Persistent {
			return e
		}
		cosine := cosineOfPair(d, first, second, cosineTerms(t.n, int(span)))
		_, cosineP, cosineLow, cosineHigh := t.apply(cosine)
		e.CosineP, e.DF, e.Degenerate = cosineP, cosine.df, cosine.stdErr == 0
		p, low, high = max(p, cosineP), min(low, cosineLow), max(high, cosineHigh)
	}
	e.P, e.Low, e.High = p, low, high
	return e
}

// cosineOfPair takes differences that are not constant.
func cosineOfPair(d centred, first, second projected, terms int) meanEstimate {
	var squares float64
	for j := range terms {
		projection := (first.projections[j] - second.projections[j]) * d.scale
		squares += projection * projection
	}
	return cosineEstimate(d, terms, squares)
}

// squaresAndCubes keeps two partial sums of each, which the processor adds side by side.
func squaresAndCubes(x []float64) (squares, cubes float64) {
	var oddSquares, oddCubes float64
	for i := 1; i < len(x); i += 2 {
		even, odd := x[i-1]*x[i-1], x[i]*x[i]
		squares, oddSquares = squares+even, oddSquares+odd
		cubes, oddCubes = cubes+even*x[i-1], oddCubes+odd*x[i]
	}
	if len(x)%2 == 1 {
		last := x[len(x)-1]
		squares, cubes = squares+last*last, cubes+last*last*last
	}
	return squares + oddSquares, cubes + oddCubes
}

// hallTest returns the p-value of the statistic t at skewness k and sample size
// n, and the range of t that it accepts.
func hallTest(t, k, n, confidence float64) (p, low, high float64) {
	root := math.Sqrt(n)
	x := t / root
	corrected := root * (x + k*x*x/3 + k*k*x*x*x/27 + k/(6*n))
	p = 1
	if corrected*t > 0 {
		p = 2 * dist.TSurvival(math.Abs(corrected), n-1)
	}
	// The inverse is 3(c − 1)/k with c = ∛(1 + ky), here in a form that holds at k = 0.
	inverse := func(corrected float64) float64 {
		y := corrected/root - k/(6*n)
		c := math.Cbrt(1 + k*y)
		return root * 3 * y / (c*c + c + 1)
	}
	critical := -dist.TQuantile((1-confidence)/2, n-1)
	return p, min(0, inverse(-critical)), max(0, inverse(critical))
}

// RatioInterval bounds the ratio of two models' expected losses, which must not be
// negative. It is the range of r for which the tests of [ComparePairs] accept that
// first and r·second are equal: Fieller's method. The delta method is far too
// narrow when a few periods hold most of the loss.
//
// The interval excludes 1 just when the pair's own excludes 0. Both ends are NaN
// if the pair cannot be tested, or the range is unbounded.
func RatioInterval(first, second []float64, opts PairOptions) (low, high float64, err error) {
	nan := math.NaN()
	test, samples, err := newPairTest(context.Background(), [][]float64{first, second}, opts)
	if err != nil {
		return nan, nan, err
	}
	pair := test.run(nil, samples[0], samples[1])
	mean, reference := sumOf(first)/float64(test.n), sumOf(second)/float64(test.n)
	ratio := mean / reference
	if math.IsNaN(pair.P) || ratio <= 0 || !isFinite(ratio) {
		return nan, nan, nil
	}
	low, high = test.fieller(samples[0], samples[1].times(ratio), mean)
	if !isFinite(high) || math.IsNaN(low) {
		return nan, nan, nil
	}
	low, high = ratio*max(0, low), ratio*high

	// The tests were tuned to the differences at the estimated ratio. At a ratio
	// of 1 they are the pair's own, so its bound stands where the two disagree.
	if (high < 1) != (pair.High < 0) {
		high = 1 + pair.High/reference
	}
	if (low > 1) != (pair.Low > 0) {
		low = max(0, 1+pair.Low/reference)
	}
	return low, high, nil
}

// fieller returns the range of k that the tests accept for first against
// k·second, where both have the given mean. It may be unbounded, or NaN.
func (t pairTest) fieller(first, second projected, mean float64) (low, high float64) {
	nan := math.NaN()
	if !isFinite(2 * second.largest) {
		return nan, nan
	}
	e := t.run(nil, first, second)
	if math.IsNaN(e.P) {
		return nan, nan
	}
	// A squared standard error is quadratic in k, so three values determine it.
	var plain, cosine [3]float64
	for k := range plain {
		multiple := second.times(float64(k))
		d := finiteDifferences(nil, first.losses, multiple.losses, max(first.largest, multiple.largest), rounding)
		estimate, _ := lagWindowEstimate(d, t.horizon, t.variance)
		plain[k] = math.Pow(estimate.stdErr/mean, 2)
		if !t.independent && !d.isConstant() {
			cosine[k] = math.Pow(cosineOfPair(d, first, multiple, int(e.DF)).stdErr/mean, 2)
		}
	}
	critical := func(df float64) float64 { return dist.TQuantile((1-t.confidence)/2, df) }
	low, high = 1, 1
	for _, test := range []struct {
		squared      [3]float64
		below, above float64
	}{
		{plain, critical(float64(t.n - 1)), critical(float64(t.n - 1))},
		{plain, e.skewHigh, e.skewLow},
		{cosine, critical(e.DF), critical(e.DF)},
	} {
		squared := test.squared
		slope, curve := (squared[2]-squared[0])/2, (squared[2]+squared[0])/2-squared[1]
		// With x = k − 1, a critical value c accepts x² ≤ c²·(squared[1] + slope·x + curve·x²).
		bound := func(c, side float64) float64 {
			c *= c
			if c*curve >= 1 {
				return side * math.Inf(1)
			}
			return 1 + (c*slope+side*math.Sqrt(c*c*slope*slope+4*(1-c*curve)*c*squared[1]))/(2*(1-c*curve))
		}
		low, high = min(low, bound(test.below, -1)), max(high, bound(test.above, 1))
	}
	return low, high
}
