package stats

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/dist"
)

// AheadResult is the outcome of [Ahead].
type AheadResult struct {
	// Statistic is negative when the first forecaster did better. It and P are
	// NaN if the relative differences do not vary.
	Statistic float64 `json:"statistic"`
	DF        float64 `json:"df"`
	P         float64 `json:"p"`
}

// Ahead tests whether one of two forecasters had the lower loss in the typical
// period, more steadily than chance would explain. It takes their losses a and b in
// n periods, in time order, and the horizon h as in [DMOptions].
//
// The statistic is that of the default [DieboldMariano] test on r = (a − b)/(|a| + |b|),
// or 0 where both are 0, so a few peak periods cannot decide it. P is two-sided, from
// Student's t with n/h − 1 degrees of freedom. It is 1 unless three signs agree: those of
// Σr, of Σ(a − b), and of Σ(a − b) over the costly periods. These have the largest
// |a| + |b|, and are taken, equal ones together, until they hold half of its total.
//
// A small P does not show a lower expected loss: a forecaster may be usually better and
// rarely much worse, or better for a spell. [ComparePairs] tests that.
func Ahead(first, second []float64, horizon int) (AheadResult, error) {
	test, err := newDefaultTest(len(first), horizon, 0)
	if err != nil {
		return AheadResult{}, err
	}
	largest, err := largestOfPairs("first", first, "second", second)
	if err != nil {
		return AheadResult{}, err
	}
	n := len(first)
	buffer := differenceBuffers.Get().(*[]float64)
	defer differenceBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], 2*n)
	relative, sizes, scale := (*buffer)[:n], (*buffer)[n:2*n], safeScale(largest)
	if scale != 1 {
		first, second = scaled(first, scale), scaled(second, scale)
	}
	var total float64
	for t, a := range first {
		total += a - second[t]
		sizes[t], relative[t] = math.Abs(a)+math.Abs(second[t]), 0
		if sizes[t] > 0 {
			relative[t] = (a - second[t]) / sizes[t]
		}
	}
	mean := subtractMean(relative)
	estimate, _ := lagWindowEstimate(centred{relative, rounding, 1, mean}, test.horizon, test.variance)
	result := AheadResult{Statistic: math.NaN(), DF: float64(n)/float64(test.horizon) - 1, P: math.NaN()}
	if estimate.stdErr == 0 {
		return result, nil
	}
	result.Statistic, result.P = mean/estimate.stdErr, 1
	if mean*total > 0 && mean*costlyDifference(first, second, leastCostly(sizes)) > 0 {
		result.P = 2 * dist.TSurvival(math.Abs(result.Statistic), result.DF)
	}
	return result, nil
}

// costlyDifference is Σ(a − b) over the periods whose |a| + |b| is at least the given size.
func costlyDifference(first, second []float64, least float64) (total float64) {
	second = second[:len(first)]
	for t, a := range first {
		b := second[t]
		total += (a - b) * float64(oneIf(math.Abs(a)+math.Abs(b) >= least))
	}
	return total
}

// leastCostly returns the greatest size such that those at least as large hold half of the total.
// It reorders the sizes. Splitting them at their mean, again and again, is far faster than a sort.
func leastCostly(sizes []float64) float64 {
	total := sumOf(sizes)
	lacking := total / 2
	for {
		mean, larger := total/float64(len(sizes)), 0
		for i, size := range sizes {
			sizes[i], sizes[larger] = sizes[larger], size
			larger += oneIf(size > mean)
		}
		if larger == 0 || larger == len(sizes) {
			return slices.Min(sizes)
		}
		if held := sumOf(sizes[:larger]); held >= lacking {
			sizes, total = sizes[:larger], held
		} else {
			sizes, total, lacking = sizes[larger:], sumOf(sizes[larger:]), lacking-held
		}
	}
}

// oneIf compiles without a branch, which random data would mispredict.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
