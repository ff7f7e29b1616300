package stats

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/holdout/holdout/internal/invalid"
)

// BootstrapOptions configure [BootstrapMean], [BootstrapRatio] and [Bootstrap].
// The zero value gives a 95% percentile interval for independent observations.
type BootstrapOptions struct {
	// Scheme defaults to by group when Groups is set, to stationary when
	// BlockLength is set, and otherwise to independent.
	Scheme Scheme
	// Groups labels each observation with its group, in any order.
	Groups []int
	// BlockLength is the length of a circular block, rounded up, or the mean
	// length of a stationary one; 0 means the estimate of [BlockLength].
	BlockLength float64
	// Interval defaults to [IntervalPercentile].
	Interval IntervalMethod
	// Confidence is the interval's coverage; 0 means 0.95.
	Confidence float64
	// Draws is the number of resamples; 0 means 9,999.
	Draws int
	// MaxDraws raises the limit on Draws; 0 means 10,000,000.
	MaxDraws int
	Seed     uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers int
	// Concurrent lets [Bootstrap] call the statistic from several goroutines at once.
	Concurrent bool
	Progress   Progress
}

// BootstrapResult is a statistic with its bootstrap interval.
type BootstrapResult struct {
	// Estimate is the statistic of the data as given.
	Estimate float64 `json:"estimate"`
	// StdErr is the standard deviation of the statistic over the resamples.
	StdErr float64 `json:"std_err"`
	// Low and High are infinite where the resamples cannot bound the statistic.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Degenerate means that every resample gave the estimate. Low and High then
	// equal it, which is no evidence that it is exact.
	Degenerate bool `json:"degenerate"`

	N int `json:"n"`
	// Units is the number of observations, groups or blocks taken as independent.
	Units  int    `json:"units"`
	Scheme Scheme `json:"scheme"`
	// BlockLength is 0 for a scheme without blocks.
	BlockLength float64        `json:"block_length"`
	Interval    IntervalMethod `json:"interval"`
	Confidence  float64        `json:"confidence"`
	Draws       int            `json:"draws"`
	Seed        uint64         `json:"seed"`
	// Warnings have the codes "degenerate", "few_units", "undefined_draws" and "unbounded".
	Warnings []Warning `json:"warnings,omitempty"`
}

// Bootstrap returns an interval for any statistic of data. For a mean or a
// ratio of sums, [BootstrapMean] and [BootstrapRatio] are many times faster.
//
// The statistic gets a copy, which it may reorder or overwrite but not keep,
// and returns NaN where it is undefined. It is called on the caller's
// goroutine unless opts.Concurrent is set.
//
// A studentised interval leaves out each unit of each resample in turn, so it
// calls the statistic Draws × Units times, all of which count towards MaxDraws.
// The block length can be left to be estimated only if data is a []float64.
func Bootstrap[T any](ctx context.Context, data []T, statistic func(sample []T) float64, opts BootstrapOptions) (BootstrapResult, error) {
	if statistic == nil {
		return BootstrapResult{}, invalid.Errorf("the statistic is nil: pass a function of the sample")
	}
	if !opts.Concurrent {
		opts.Workers = 1
	}
	b, err := newBootstrap(len(data), opts)
	if err != nil {
		return BootstrapResult{}, err
	}
	if b.lacksBlockLength() {
		series, ok := any(data).([]float64)
		if !ok {
			return BootstrapResult{}, invalid.Errorf("no block length can be estimated from a %T: set BlockLength", data)
		}
		lengths, err := BlockLength(series)
		if err != nil {
			return BootstrapResult{}, err
		}
		b.setBlock(lengths)
	}
	if b.interval == IntervalStudentised {
		if err := checkWork(b.draws, b.unitCount(), "units of a studentised interval", opts.MaxDraws); err != nil {
			return BootstrapResult{}, err
		}
	}
	estimate := statistic(slices.Clone(data))
	if !isFinite(estimate) {
		return BootstrapResult{}, invalid.Errorf("the statistic of the data is %v: it must be finite, so check the data for NaN and infinities", estimate)
	}
	return b.run(ctx, &callbackStatistic[T]{&b.layout, arranged(&b.layout, data), statistic, estimate},
		replicates{estimate: estimate, scale: 1, tie: 1e-14 * math.Abs(estimate)})
}

// A bootstrap holds checked options.
type bootstrap struct {
	layout
	simulation
	interval   IntervalMethod
	confidence float64
}

func newBootstrap(n int, opts BootstrapOptions) (b *bootstrap, err error) {
	b = &bootstrap{simulation: simulation{purpose: "bootstrap", chunk: 64, seed: opts.Seed, workers: opts.Workers, progress: opts.Progress}}
	if b.draws, err = drawsOrDefault(opts.Draws, opts.MaxDraws); err != nil {
		return nil, err
	}
	if b.confidence, err = confidenceOrDefault(opts.Confidence); err != nil {
		return nil, err
	}
	if b.interval, err = choiceOrDefault("Interval", opts.Interval, IntervalPercentile, IntervalBCa, IntervalStudentised); err != nil {
		return nil, err
	}
	if b.layout, err = newLayout(n, opts.Scheme, SchemeIndependent, opts.Groups, opts.BlockLength); err != nil {
		return nil, err
	}
	if b.interval == IntervalBCa && b.hasBlocks() {
		return nil, invalid.Errorf("a BCa interval is not defined for the %s scheme: use a studentised one", b.scheme)
	}
	return b, nil
}

// A resampledStatistic reports shifts: the statistic of a resample, minus the
// estimate, times the scale of its replicates. It may stop short once the context has ended.
type resampledStatistic interface {
	// resample sets one shift for each draw, and its standard error unless stdErrs is nil.
	resample(ctx context.Context, random *stream, shifts, stdErrs []float64)
	// jackknife returns the shift that leaving out each unit causes.
	jackknife(ctx context.Context) []float64
	// stdErr is the standard error of the estimate that goes with those of resample.
	stdErr(ctx context.Context) float64
}

// replicates are the outcome of all the draws. A shift of at most tie is only rounding.
type replicates struct {
	estimate, scale, tie float64
	shifts, stdErrs      []float64
}

// run fills in the shifts of the draws, and their standard errors if the interval needs them.
func (b *bootstrap) run(ctx context.Context, statistic resampledStatistic, draws replicates) (BootstrapResult, error) {
	draws.shifts = make([]float64, b.draws)
	if b.interval == IntervalStudentised {
		draws.stdErrs = make([]float64, b.draws)
	}
	err := b.simulation.run(ctx, func(random *stream, from, to int) error {
		var stdErrs []float64
		if draws.stdErrs != nil {
			stdErrs = draws.stdErrs[from:to]
		}
		statistic.resample(ctx, random, draws.shifts[from:to], stdErrs)
		return ctx.Err()
	})
	if err != nil {
		return BootstrapResult{}, err
	}
	result := BootstrapResult{
		Estimate: draws.estimate, Low: draws.estimate, High: draws.estimate, N: b.n, Units: b.unitCount(), Scheme: b.scheme,
		BlockLength: b.block, Interval: b.interval, Confidence: b.confidence, Draws: b.draws, Seed: b.seed,
	}
	defined := draws.settle()
	result.Degenerate = !slices.ContainsFunc(draws.shifts, func(shift float64) bool { return shift != 0 })
	if result.Degenerate {
		result.Warnings = []Warning{{codeDegenerate, "every resample gave the same value, so the interval has no width and says nothing of the uncertainty"}}
		return result, nil
	}
	low, high, err := draws.bounds(ctx, statistic, b.interval, (1-b.confidence)/2)
	if err != nil {
		return BootstrapResult{}, err
	}
	result.StdErr = standardDeviation(defined) / draws.scale
	result.Low, result.High = draws.estimate+low/draws.scale, draws.estimate+high/draws.scale
	result.Warnings = b.doubts(result, b.draws-len(defined))
	return result, nil
}

// A callbackStatistic builds every resample and hands it to the user's function.
type callbackStatistic[T any] struct {
	layout    *layout
	data      []T
	statistic func([]T) float64
	estimate  float64
}

func (c *callbackStatistic[T]) resample(ctx context.Context, random *stream, shifts, stdErrs []float64) {
	var spans []span
	sample := make([]T, 0, len(c.data))
	for draw := 0; draw < len(shifts) && ctx.Err() == nil; draw++ {
		spans = c.layout.draw(random, spans)
		sample = c.gather(sample[:0], spans)
		shifts[draw] = c.statistic(sample) - c.estimate
		if stdErrs != nil {
			stdErrs[draw] = c.spansStdErr(ctx, spans)
		}
	}
}

func (c *callbackStatistic[T]) gather(sample []T, spans []span) []T {
	for _, s := range spans {
		switch n := len(c.data); {
		case s.to == s.from+1:
			sample = append(sample, c.data[s.from])
		case s.to <= n:
			sample = append(sample, c.data[s.from:s.to]...)
		default:
			sample = append(append(sample, c.data[s.from:]...), c.data[:s.to-n]...)
		}
	}
	return sample
}

func (c *callbackStatistic[T]) leaveOneOut(ctx context.Context, spans []span) []float64 {
	shifts, sample := make([]float64, len(spans)), make([]T, 0, len(c.data))
	for i := 0; i < len(spans) && ctx.Err() == nil; i++ {
		sample = c.gather(c.gather(sample[:0], spans[:i]), spans[i+1:])
		shifts[i] = c.statistic(sample) - c.estimate
	}
	return shifts
}

// spansStdErr is √((k−1)/k · Σ(θᵢ − θ̄)²) for the k leave-one-out values.
func (c *callbackStatistic[T]) spansStdErr(ctx context.Context, spans []span) float64 {
	if len(spans) == 1 {
		return 0
	}
	k := float64(len(spans))
	return standardDeviation(c.leaveOneOut(ctx, spans)) * (k - 1) / math.Sqrt(k)
}

func (c *callbackStatistic[T]) jackknife(ctx context.Context) []float64 {
	return c.leaveOneOut(ctx, c.layout.units())
}

func (c *callbackStatistic[T]) stdErr(ctx context.Context) float64 {
	return c.spansStdErr(ctx, c.layout.units())
}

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
	switch interval {
	case IntervalPercentile:
		low, high = cutTails(r.shifts, tail, tail)
	case IntervalStudentised:
		low, high = r.studentisedBounds(statistic.stdErr(ctx), tail)
	case IntervalBCa:
		acceleration, err := accelerationOf(statistic.jackknife(ctx))
		if err != nil {
			return 0, 0, err
		}
		bias := r.medianBias()
		low, high = cutTails(r.shifts, bcaTail(tail, bias, acceleration), bcaTail(tail, -bias, -acceleration))
	}
	return low, high, ctx.Err()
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
	undefined := floats.Count(math.IsNaN, values)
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
	below := floats.Count(func(shift float64) bool { return shift < 0 }, r.shifts)
	above := floats.Count(func(shift float64) bool { return shift > 0 }, r.shifts)
	return mathext.NormalQuantile(0.5 + float64(below-above)/float64(len(r.shifts))/2)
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
	squares, cubes := squaresAndCubes(sample.deviations)
	return -cubes / (6 * math.Pow(squares, 1.5)), nil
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
