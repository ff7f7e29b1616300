package stats

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/tdist"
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
	test, err := newDMTest(DMOptions{Horizon: horizon})
	if err != nil {
		return AheadResult{}, err
	}
	largest, err := largestOfBoth(first, second)
	if err != nil {
		return AheadResult{}, err
	}
	n := len(first)
	if n/2 < test.horizon {
		return AheadResult{}, invalid.Errorf("%d losses are too few at horizon %d: there must be twice as many as the horizon", n, test.horizon)
	}
	buffer := differenceBuffers.Get().(*[]float64)
	defer differenceBuffers.Put(buffer)
	if len(*buffer) < 2*n {
		*buffer = make([]float64, 2*n)
	}
	relative, sizes, scale := (*buffer)[:n], (*buffer)[n:2*n], safeScale(largest)
	if scale != 1 {
		first, second = scaled(first, scale), scaled(second, scale)
	}
	total := relativeDifferences(relative, sizes, first, second)
	mean := subtractMean(relative)
	estimate, _, err := lagWindowEstimate(centred{relative, rounding, 1, mean}, test.horizon, test.variance)
	if err != nil {
		return AheadResult{}, err
	}
	result := AheadResult{Statistic: math.NaN(), DF: float64(n)/float64(test.horizon) - 1, P: math.NaN()}
	if estimate.stdErr == 0 {
		return result, nil
	}
	result.Statistic, result.P = mean/estimate.stdErr, 1
	if mean*total > 0 && mean*costlyDifference(first, second, leastCostly(sizes)) > 0 {
		result.P = 2 * tdist.Survival(math.Abs(result.Statistic), result.DF)
	}
	return result, nil
}

// relativeDifferences fills in r and |a| + |b|, and returns Σ(a − b).
func relativeDifferences(relative, sizes, first, second []float64) (total float64) {
	relative, sizes, second = relative[:len(first)], sizes[:len(first)], second[:len(first)]
	for t, a := range first {
		b := second[t]
		size := math.Abs(a) + math.Abs(b)
		sizes[t], relative[t] = size, 0
		if size > 0 {
			relative[t] = (a - b) / size
		}
		total += a - b
	}
	return total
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
