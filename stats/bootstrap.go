package stats

import (
	"cmp"
	"context"
	"math"
	"slices"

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
	if err := b.prepareCallback(data, cmp.Or(opts.MaxDraws, defaultMaxDraws)); err != nil {
		return BootstrapResult{}, err
	}
	estimate := statistic(slices.Clone(data))
	if !isFinite(estimate) {
		return BootstrapResult{}, invalid.Errorf("the statistic of the data is %v: it must be finite, so check the data for NaN and infinities", estimate)
	}
	return b.run(ctx, &callbackStatistic[T]{&b.layout, arranged(&b.layout, data), statistic, estimate},
		location{estimate: estimate, scale: 1, tie: 1e-14 * math.Abs(estimate)})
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

func (b *bootstrap) prepareCallback(data any, maxDraws int) error {
	if series, ok := data.([]float64); ok && b.lacksBlockLength() {
		lengths, err := BlockLength(series)
		if err != nil {
			return err
		}
		b.setBlock(lengths)
	}
	if b.lacksBlockLength() {
		return invalid.Errorf("no block length can be estimated from a %T: set BlockLength", data)
	}
	if b.interval == IntervalStudentised && b.draws > maxDraws/b.unitCount() {
		return invalid.Errorf("a studentised interval takes %d draws × %d units, over the limit of %d: ask for fewer draws, or raise MaxDraws",
			b.draws, b.unitCount(), maxDraws)
	}
	return nil
}

// A resampledStatistic reports shifts: the statistic of a resample, minus the
// estimate, times the scale of its location.
type resampledStatistic interface {
	// resample sets one shift for each draw, and its standard error unless stdErrs is nil.
	resample(ctx context.Context, random *stream, shifts, stdErrs []float64) error
	// jackknife returns the shift that leaving out each unit causes.
	jackknife(ctx context.Context) ([]float64, error)
	// stdErr is the standard error of the estimate that goes with those of resample.
	stdErr(ctx context.Context) (float64, error)
}

// A location turns shifts back into values of the statistic. A shift of at
// most tie is only rounding.
type location struct{ estimate, scale, tie float64 }

func (b *bootstrap) run(ctx context.Context, statistic resampledStatistic, at location) (BootstrapResult, error) {
	draws := replicates{location: at, shifts: make([]float64, b.draws)}
	if b.interval == IntervalStudentised {
		draws.stdErrs = make([]float64, b.draws)
	}
	err := b.simulation.run(ctx, func(random *stream, from, to int) error {
		if draws.stdErrs == nil {
			return statistic.resample(ctx, random, draws.shifts[from:to], nil)
		}
		return statistic.resample(ctx, random, draws.shifts[from:to], draws.stdErrs[from:to])
	})
	if err != nil {
		return BootstrapResult{}, err
	}
	result := BootstrapResult{
		Estimate: at.estimate, Low: at.estimate, High: at.estimate, N: b.n, Units: b.unitCount(), Scheme: b.scheme,
		BlockLength: b.block, Interval: b.interval, Confidence: b.confidence, Draws: b.draws, Seed: b.seed,
	}
	defined := draws.settle()
	if result.Degenerate = !slices.ContainsFunc(draws.shifts, func(shift float64) bool { return shift != 0 }); result.Degenerate {
		result.Warnings = []Warning{{codeDegenerate, "every resample gave the same value, so the interval has no width and says nothing of the uncertainty"}}
		return result, nil
	}
	low, high, err := draws.bounds(ctx, statistic, b.interval, (1-b.confidence)/2)
	if err != nil {
		return BootstrapResult{}, err
	}
	result.StdErr = standardDeviation(defined) / at.scale
	result.Low, result.High = at.estimate+low/at.scale, at.estimate+high/at.scale
	result.Warnings = b.doubts(result, b.draws-len(defined))
	return result, nil
}
