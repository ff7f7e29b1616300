package stats

import (
	"math"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
)

// TTestOptions configure [TTest]. The zero value is the default.
type TTestOptions struct {
	Alternative Alternative
	// Confidence is the interval's coverage; 0 means 0.95.
	Confidence float64
}

// TTestResult is the outcome of a one-sample t-test.
type TTestResult struct {
	Mean      float64 `json:"mean"`
	StdErr    float64 `json:"std_err"`
	Statistic float64 `json:"statistic"`
	DF        float64 `json:"df"`
	P         float64 `json:"p"`
	// Low and High bound the mean. A one-sided test leaves one of them infinite.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Degenerate means that there is one value, or that all are equal up to
	// rounding. Statistic, P, Low and High are then NaN.
	Degenerate bool `json:"degenerate"`

	N           int         `json:"n"`
	Alternative Alternative `json:"alternative"`
	Confidence  float64     `json:"confidence"`
	Warnings    []Warning   `json:"warnings,omitempty"`
}

// TTest is Student's test of whether independent values have a mean of 0:
// x̄/(s/√n) is compared with t(n−1). For paired samples, pass the differences.
func TTest(x []float64, opts TTestOptions) (TTestResult, error) {
	test, err := newStudentTest(opts.Alternative, opts.Confidence)
	if err != nil {
		return TTestResult{}, err
	}
	if len(x) == 0 {
		return TTestResult{}, invalid.Errorf("x is empty: a t-test needs at least two values")
	}
	largest, err := largestFinite("x", x)
	if err != nil {
		return TTestResult{}, err
	}
	sample := centre(x, largest)
	estimate := meanEstimate{mean: sample.mean, df: float64(len(x) - 1)}
	result := TTestResult{
		Mean: estimate.mean, DF: estimate.df, Degenerate: sample.isConstant(),
		N: len(x), Alternative: test.alternative, Confidence: test.confidence,
	}
	if result.Degenerate {
		result.Warnings = []Warning{{codeDegenerate, "the values do not vary, so there is no test: it needs at least two that differ"}}
	} else {
		estimate.stdErr = math.Sqrt(sample.variance()/estimate.df) / sample.scale
	}
	result.StdErr = estimate.stdErr
	result.Statistic, result.P, result.Low, result.High = test.apply(estimate)
	return result, nil
}

const codeDegenerate = "degenerate"

// A meanEstimate has a standard error of 0 when it is degenerate.
type meanEstimate struct{ mean, stdErr, df float64 }

// A studentTest compares mean/stdErr with Student's t distribution.
type studentTest struct {
	alternative Alternative
	confidence  float64
}

func newStudentTest(alternative Alternative, confidence float64) (test studentTest, err error) {
	if test.alternative, err = alternative.orDefault(); err != nil {
		return test, err
	}
	test.confidence, err = confidenceOrDefault(confidence)
	return test, err
}

func (t studentTest) apply(e meanEstimate) (statistic, p, low, high float64) {
	if e.stdErr == 0 {
		return math.NaN(), math.NaN(), math.NaN(), math.NaN()
	}
	statistic = e.mean / e.stdErr
	switch t.alternative {
	case Less:
		return statistic, dist.TSurvival(-statistic, e.df), math.Inf(-1), e.mean + dist.TQuantile(t.confidence, e.df)*e.stdErr
	case Greater:
		return statistic, dist.TSurvival(statistic, e.df), e.mean - dist.TQuantile(t.confidence, e.df)*e.stdErr, math.Inf(1)
	}
	margin := -dist.TQuantile((1-t.confidence)/2, e.df) * e.stdErr
	return statistic, 2 * dist.TSurvival(math.Abs(statistic), e.df), e.mean - margin, e.mean + margin
}
