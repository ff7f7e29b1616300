package stats

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/holdout/holdout/internal/invalid"
)

// An IntervalMethod is a way to turn B resamples into a confidence interval. Each
// uses the order statistic of rank ⌊(B+1)·a⌋ for a tail of probability a.
type IntervalMethod string

const (
	// IntervalPercentile cuts both tails off the resampled statistics.
	IntervalPercentile IntervalMethod = "percentile"
	// IntervalBCa moves those cuts to correct for bias and skew (Efron, 1987).
	// It is for independent observations or groups.
	IntervalBCa IntervalMethod = "bca"
	// IntervalStudentised, the bootstrap-t, takes quantiles of (θ* − θ)/se*,
	// with se* estimated within each resample. It covers best when there are
	// few observations, groups or blocks.
	IntervalStudentised IntervalMethod = "studentised"
)

// replicates are the outcome of all the draws.
type replicates struct {
	location
	shifts, stdErrs []float64
}

// settle makes each shift that is only rounding 0 and each undefined one NaN,
// and returns a copy of the defined ones.
func (r replicates) settle() []float64 {
	defined := make([]float64, 0, len(r.shifts))
	for i, shift := range r.shifts {
		if !isFinite(shift) {
			r.shifts[i] = math.NaN()
			continue
		}
		if math.Abs(shift) <= r.tie {
			r.shifts[i] = 0
		}
		defined = append(defined, r.shifts[i])
	}
	return defined
}

// bounds returns the ends of the interval as shifts. It uses up the replicates.
func (r replicates) bounds(ctx context.Context, statistic resampledStatistic, interval IntervalMethod, tail float64) (low, high float64, err error) {
	lowerTail, upperTail := tail, tail
	switch interval {
	case IntervalStudentised:
		stdErr, err := statistic.stdErr(ctx)
		low, high = r.studentisedBounds(stdErr, tail)
		return low, high, err
	case IntervalBCa:
		without, err := statistic.jackknife(ctx)
		if err != nil {
			return 0, 0, err
		}
		acceleration, err := accelerationOf(without)
		if err != nil {
			return 0, 0, err
		}
		bias := r.medianBias()
		lowerTail, upperTail = bcaTail(tail, bias, acceleration), bcaTail(tail, -bias, -acceleration)
	}
	low, high = cutTails(r.shifts, lowerTail, upperTail)
	return low, high, nil
}

func (r replicates) studentisedBounds(stdErr, tail float64) (low, high float64) {
	if !(stdErr > r.tie) {
		return math.Inf(-1), math.Inf(1)
	}
	for i, shift := range r.shifts {
		switch {
		case shift == 0:
		case r.stdErrs[i] <= r.tie:
			r.shifts[i] = shift * math.Inf(1)
		default:
			r.shifts[i] = shift / r.stdErrs[i]
		}
	}
	lower, upper := cutTails(r.shifts, tail, tail)
	return -upper * stdErr, -lower * stdErr
}

// cutTails sorts values and returns the order statistics that leave the given
// shares outside. A NaN could be in either tail, so it counts in both.
func cutTails(values []float64, lowerTail, upperTail float64) (low, high float64) {
	slices.Sort(values) // NaN comes first.
	undefined := 0
	for undefined < len(values) && math.IsNaN(values[undefined]) {
		undefined++
	}
	rank := func(tail float64) int { return min(int(float64(len(values)+1)*tail+1e-9), len(values)) }
	low, high = math.Inf(-1), math.Inf(1)
	if r := rank(lowerTail); r > undefined {
		low = values[r-1]
	}
	if r := rank(upperTail); r > undefined {
		high = values[len(values)-r+undefined]
	}
	return low, high
}

// medianBias is z₀: the normal quantile of the share of resamples below the
// estimate, where one that is neither below nor above counts half.
func (r replicates) medianBias() float64 {
	var balance float64
	for _, shift := range r.shifts {
		if shift < 0 {
			balance++
		} else if shift > 0 {
			balance--
		}
	}
	return mathext.NormalQuantile(0.5 + balance/float64(len(r.shifts))/2)
}

// accelerationOf is Σu³ / (6(Σu²)^(3/2)), u being the mean of the leave-one-out values minus each.
func accelerationOf(without []float64) (float64, error) {
	largest, err := largestFinite("the statistic without unit", without)
	if err != nil {
		return 0, invalid.Errorf("a BCa interval needs a statistic that stays finite when any one observation or group is left out: use a percentile interval")
	}
	sample := centre(without, largest)
	if sample.isConstant() {
		return 0, nil
	}
	var cubes float64
	for _, deviation := range sample.deviations {
		cubes -= deviation * deviation * deviation
	}
	return cubes / (6 * math.Pow(dot(sample.deviations, sample.deviations), 1.5)), nil
}

// bcaTail is the corrected lower tail Φ(z₀ + w/(1 − a·w)), w = z₀ + Φ⁻¹(tail).
// It is 0, which leaves the end unbounded, where the correction breaks down.
func bcaTail(tail, bias, acceleration float64) float64 {
	w := bias + mathext.NormalQuantile(tail)
	if !isFinite(w) || acceleration*w >= 1 {
		return 0
	}
	return math.Erfc(-(bias+w/(1-acceleration*w))/math.Sqrt2) / 2
}

// standardDeviation has divisor n − 1, and is NaN if a value is not finite.
func standardDeviation(x []float64) float64 {
	largest, err := largestFinite("x", x)
	if err != nil || len(x) < 2 {
		return math.NaN()
	}
	sample, n := centre(x, largest), float64(len(x))
	return math.Sqrt(sample.variance()*n/(n-1)) / sample.scale
}

func (b *bootstrap) doubts(result BootstrapResult, undefined int) []Warning {
	var warnings []Warning
	if b.interval != IntervalStudentised {
		warnings = b.warnOfFewUnits(unitsForInterval, "the interval is likely to be too narrow")
	}
	if undefined > 0 {
		warnings = append(warnings, Warning{"undefined_draws", fmt.Sprintf(
			"the statistic is undefined on %d of %d resamples: the interval is widened as if they lay in either tail", undefined, b.draws)})
	}
	if math.IsInf(result.Low, 0) || math.IsInf(result.High, 0) {
		warnings = append(warnings, Warning{"unbounded", "the resamples do not bound the interval at this confidence: it needs more draws, or more varied data"})
	}
	return warnings
}
