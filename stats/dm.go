package stats

import (
	"cmp"
	"fmt"
	"math"

	"github.com/holdout/holdout/internal/invalid"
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

	_ [0]func()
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

func dieboldMariano[F Float](first, second []F, precision float64, opts DMOptions) (DMResult, error) {
	test, err := newDMTest(opts)
	if err != nil {
		return DMResult{}, err
	}
	var stack [512]float64
	d, err := lossDifferences(stack[:], first, second, precision)
	if err != nil {
		return DMResult{}, err
	}
	estimate, warnings, err := test.estimate(d)
	if err != nil {
		return DMResult{}, err
	}
	return test.result(estimate, len(first), warnings), nil
}

// lossDifferences returns first − second, in buffer if that is long enough.
func lossDifferences[F Float](buffer []float64, first, second []F, precision float64) (centred, error) {
	if len(buffer) < len(first) {
		buffer = make([]float64, len(first))
	}
	d, largest, scale := buffer[:len(first)], math.NaN(), 1.0
	if len(first) == len(second) {
		largest = subtract(d, first, second)
	}
	if !isFinite(largest) {
		_, err := largestOfPairs("first", first, "second", second)
		return centred{}, err
	}
	if scale = safeScale(largest); scale != 1 {
		for i := range d {
			d[i] = float64(first[i])*scale - float64(second[i])*scale
		}
	}
	mean := subtractMean(d)
	return centred{d, precision * largest * scale, scale, mean / scale}, nil
}

// subtract sets d to x − y and returns the largest size in x and y, which is
// NaN if any value is. Without their sign, floats sort as their bits do, and
// comparing bits needs no branch.
func subtract[F Float](d []float64, x, y []F) float64 {
	var largest uint64
	x, y = x[:len(d)], y[:len(d)]
	for i := range d {
		a, b := float64(x[i]), float64(y[i])
		d[i] = a - b
		largest = max(largest, max(math.Float64bits(a)<<1, math.Float64bits(b)<<1))
	}
	return math.Float64frombits(largest >> 1)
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

// estimate returns the mean of d with its standard error, and the reasons to doubt that.
func (t dmTest) estimate(d centred) (estimate meanEstimate, warnings []Warning, err error) {
	n, h := len(d.deviations), t.horizon
	if n <= h {
		return estimate, nil, invalid.Errorf("%d pairs of losses are too few at horizon %d: there must be more pairs than the horizon", n, h)
	}
	if t.variance == VarianceCosine {
		estimate = cosineEstimate(d, h)
	} else if estimate, warnings, err = lagWindowEstimate(d, h, t.variance); err != nil {
		return estimate, nil, err
	}
	if estimate.stdErr > 0 && h > 1 && n/10 < h {
		warnings = append(warnings, Warning{"short_sample", fmt.Sprintf(
			"%d pairs of losses are few at horizon %d, so the p-value may be too small: use at least %d", n, h, 10*h)})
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
