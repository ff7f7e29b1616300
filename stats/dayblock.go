package stats

import (
	"context"
	"fmt"
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

// An interval over fewer days, or fewer runs of MinRun days, gets a warning.
const (
	fewestDays = 14
	fewestRuns = 4
)

// DayBlockedOptions configure [DayBlockedInterval]. The zero value is the default.
type DayBlockedOptions struct {
	// MinRun is the shortest run of days to resample, such as the forecast
	// horizon in days. Runs are never shorter than ⌊√D⌋ for D days.
	MinRun int
	// Confidence is the interval's coverage; 0 means 0.95.
	Confidence float64
	// Draws is the number of resamples; 0 means 9,999.
	Draws int
	// MaxDraws raises the limit on Draws; 0 means 10,000,000.
	MaxDraws int
	Seed     uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// DayBlockedResult is a mean with its day-blocked interval.
type DayBlockedResult struct {
	Estimate float64 `json:"estimate"`
	// StdErr, Low and High are NaN unless there are more days than one run
	// holds. With very few days, Low and High can be infinite.
	StdErr     float64 `json:"std_err"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"`
	// Degenerate means that every day has the same mean, so Low equals High.
	Degenerate bool `json:"degenerate"`

	N     int    `json:"n"`
	Days  int    `json:"days"`
	Run   int    `json:"run"`
	Draws int    `json:"draws"`
	Seed  uint64 `json:"seed"`
	// Warnings have the codes "degenerate" and "few_units".
	Warnings []Warning `json:"warnings,omitempty"`
}

// DayBlockedInterval returns the mean θ = Σs/Σn of observations that come in
// days, given each day's sum s and count n in date order, with a studentised
// bootstrap interval that allows for dependence within and between days.
//
// The unit that is resampled is a circular run of L days. With S and N the
// sums of a run, and n the number of observations on all D days,
//
//	se² = Σ (S − θN)² · D/(L(D−L)) / n²   over all D runs.
//
// A draw joins k = ⌈D/L⌉ runs, the last cut so that they total D days, and gives
//
//	z = (θ* − θ)/se*,   θ* = ΣS/ΣN,   se*² = k/(k−1) · Σ(S − θ*N)²/(ΣN)².
//
// The interval is [θ − z₊·se, θ − z₋·se] for the upper and lower quantiles of z.
func DayBlockedInterval(ctx context.Context, sums []float64, counts []int, opts DayBlockedOptions) (DayBlockedResult, error) {
	confidence, err := confidenceOrDefault(opts.Confidence)
	if err != nil {
		return DayBlockedResult{}, err
	}
	draws, err := drawsOrDefault(opts.Draws, opts.MaxDraws)
	if err != nil {
		return DayBlockedResult{}, err
	}
	days, err := newDaySeries(sums, counts)
	if err != nil {
		return DayBlockedResult{}, err
	}
	run, err := runLength(len(sums), opts.MinRun)
	if err != nil {
		return DayBlockedResult{}, err
	}
	result := DayBlockedResult{
		Estimate: days.mean, StdErr: math.NaN(), Low: math.NaN(), High: math.NaN(), Confidence: confidence,
		N: days.n, Days: len(sums), Run: run, Draws: draws, Seed: opts.Seed,
	}
	if needed := max(fewestDays, fewestRuns*opts.MinRun); len(sums) < needed {
		result.Warnings = append(result.Warnings, Warning{"few_units",
			fmt.Sprintf("with %d days the interval is unreliable: it needs at least %d", len(sums), needed)})
	}
	switch {
	case run >= len(sums):
		return result, nil
	case days.constant:
		result.StdErr, result.Low, result.High, result.Degenerate = 0, days.mean, days.mean, true
		result.Warnings = append(result.Warnings, Warning{"degenerate", "every day has the same mean, so the interval has no width: that is no evidence that the mean is exact"})
		return result, nil
	}
	sampler := newRunSampler(days, run)
	z, err := sampler.pivots(ctx, draws, opts)
	if err != nil {
		return DayBlockedResult{}, err
	}
	tail := (1 - confidence) / 2
	lower, upper := cutTails(z, tail, tail)
	result.StdErr = sampler.stdErr()
	result.Low, result.High = days.mean-upper*result.StdErr, days.mean-lower*result.StdErr
	return result, nil
}

// runLength is L = max(⌊√D⌋, minRun).
func runLength(days, minRun int) (int, error) {
	if minRun < 0 {
		return 0, invalid.Errorf("MinRun is %d: it must not be negative", minRun)
	}
	return max(int(math.Sqrt(float64(days))), minRun, 1), nil
}

// runVarianceFactor is D/(L(D−L)), which turns the sum of squares over all
// circular runs of centred values into the variance of the values' total.
func runVarianceFactor(days, run int) float64 {
	return float64(days) / (float64(run) * float64(days-run))
}

// circularSums returns the sum of the given number of values from each start.
func circularSums(values []float64, length int) []float64 {
	prefix := make([]float64, len(values)+length)
	for i := 1; i < len(prefix); i++ {
		prefix[i] = prefix[i-1] + values[(i-1)%len(values)]
	}
	sums := make([]float64, len(values))
	for start := range sums {
		sums[start] = prefix[start+length] - prefix[start]
	}
	return sums
}

// A daySeries holds each day's s − θn in units of scale, so that squares
// neither overflow nor lose a small spread beside a large mean.
type daySeries struct {
	excess, counts []float64
	mean, scale    float64
	n              int
	constant       bool
}

func newDaySeries(sums []float64, counts []int) (daySeries, error) {
	if len(sums) != len(counts) || len(sums) == 0 {
		return daySeries{}, invalid.Errorf("%d sums and %d counts: give one of each for every day, and at least one day", len(sums), len(counts))
	}
	days := daySeries{excess: make([]float64, len(sums)), counts: make([]float64, len(sums))}
	var total, largest float64
	for d, sum := range sums {
		total += sum
		if math.IsNaN(total) || math.IsInf(total, 0) {
			return daySeries{}, invalid.Errorf("sums[%d] is %v: the sums and their total must be finite", d, sum)
		}
		if counts[d] < 1 {
			return daySeries{}, invalid.Errorf("counts[%d] is %d: leave out days without observations", d, counts[d])
		}
		largest = max(largest, math.Abs(sum))
		days.n += counts[d]
		days.counts[d] = float64(counts[d])
	}
	days.mean = total / float64(days.n)
	for d, sum := range sums {
		days.excess[d] = sum - days.mean*days.counts[d]
		days.scale = max(days.scale, math.Abs(days.excess[d]))
	}
	days.constant = days.scale <= 1e-12*largest
	if !days.constant {
		for d := range days.excess {
			days.excess[d] /= days.scale
		}
	}
	return days, nil
}

type dayRun struct{ excess, count float64 }

// A runSampler holds the sums of every full and every shortened run, so that
// a draw costs one look-up a run.
type runSampler struct {
	days       daySeries
	length     int
	perDraw    int
	full, last []dayRun
}

func newRunSampler(days daySeries, length int) runSampler {
	runsOf := func(length int) []dayRun {
		excess, counts := circularSums(days.excess, length), circularSums(days.counts, length)
		runs := make([]dayRun, len(excess))
		for start := range runs {
			runs[start] = dayRun{excess[start], counts[start]}
		}
		return runs
	}
	perDraw := (len(days.excess) + length - 1) / length
	return runSampler{days, length, perDraw, runsOf(length), runsOf(len(days.excess) - (perDraw-1)*length)}
}

func (s runSampler) stdErr() float64 {
	var squares float64
	for _, run := range s.full {
		squares += run.excess * run.excess
	}
	return s.days.scale * math.Sqrt(squares*runVarianceFactor(len(s.full), s.length)) / float64(s.days.n)
}

func (s runSampler) pivots(ctx context.Context, draws int, opts DayBlockedOptions) ([]float64, error) {
	z := make([]float64, draws)
	resampling := simulation{"day-blocked interval", draws, 1024, opts.Seed, opts.Workers, opts.Progress}
	err := resampling.run(ctx, func(random *stream, from, to int) error {
		runs := make([]dayRun, s.perDraw)
		for draw := from; draw < to; draw++ {
			for i := range len(runs) - 1 {
				runs[i] = s.full[random.IntN(len(s.full))]
			}
			runs[len(runs)-1] = s.last[random.IntN(len(s.last))]
			z[draw] = runPivot(runs)
		}
		return nil
	})
	return z, err
}

// runPivot is z for one draw. A shift that is only rounding counts as 0, even over se* = 0.
func runPivot(runs []dayRun) float64 {
	var excess, count, squares float64
	for _, run := range runs {
		excess += run.excess
		count += run.count
	}
	if math.Abs(excess) <= 1e-12 {
		return 0
	}
	shift, k := excess/count, float64(len(runs))
	for _, run := range runs {
		residual := run.excess - shift*run.count
		squares += residual * residual
	}
	if squares <= 1e-24 {
		squares = 0
	}
	return excess / math.Sqrt(squares*k/(k-1))
}
