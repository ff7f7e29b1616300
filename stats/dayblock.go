package stats

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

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
		result.Warnings = append(result.Warnings, Warning{codeDegenerate,
			"every day has the same mean, so the interval has no width: that is no evidence that the mean is exact"})
		return result, nil
	}
	z, err := days.pivots(ctx, run, simulation{"day-blocked interval", draws, 1024, opts.Seed, opts.Workers, opts.Progress})
	if err != nil {
		return DayBlockedResult{}, err
	}
	tail := (1 - confidence) / 2
	lower, upper := cutTails(z, tail, tail)
	result.StdErr = days.scale * math.Sqrt(runVariance(days.excess, run)) / float64(days.n)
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

// runVariance is the variance of the total of centred values, from their circular runs.
func runVariance(values []float64, length int) float64 {
	runs := circularSums(values, length)
	return runCovariance(runs, runs, length)
}

// runCovariance is Σxy · D/(L(D−L)) for the sums of all D runs of length L.
func runCovariance(x, y []float64, length int) float64 {
	days := len(x)
	return dot(x, y) * (float64(days) / (float64(length) * float64(days-length)))
}

// circularSums returns the sum of the given number of values from each start.
func circularSums(values []float64, length int) []float64 {
	totals, n := runningTotals(values), len(values)
	return floats.SubTo(make([]float64, n), totals[length:][:n], totals[:n])
}

// A daySeries holds each day's s − θn in units of scale, so that squares
// neither overflow nor lose a small spread beside a large mean.
type daySeries struct {
	excess, counts []float64
	mean, scale    float64
	n              int
	// constant means that the excess is only rounding, and must not be used.
	constant bool
}

func newDaySeries(sums []float64, counts []int) (daySeries, error) {
	if len(sums) != len(counts) || len(sums) == 0 {
		return daySeries{}, invalid.Errorf("%d sums and %d counts: give one of each for every day, and at least one day", len(sums), len(counts))
	}
	days := daySeries{excess: make([]float64, len(sums)), counts: make([]float64, len(sums))}
	var total, largest float64
	for d, sum := range sums {
		total += sum
		if !isFinite(total) {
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
	days.constant = days.scale <= rounding*largest
	for d := range days.excess {
		days.excess[d] /= days.scale
	}
	return days, nil
}

type dayRun struct{ excess, count float64 }

// runs returns the sums of the run from each day, so that a draw costs one look-up a run.
func (d daySeries) runs(length int) []dayRun {
	excess, counts := circularSums(d.excess, length), circularSums(d.counts, length)
	runs := make([]dayRun, len(excess))
	for start := range runs {
		runs[start] = dayRun{excess[start], counts[start]}
	}
	return runs
}

// pivots returns z for each draw.
func (d daySeries) pivots(ctx context.Context, length int, resampling simulation) ([]float64, error) {
	days := len(d.excess)
	fullRuns := (days - 1) / length
	full, last := d.runs(length), d.runs(days-fullRuns*length)
	return resampling.collect(ctx, func(random *stream, z []float64) {
		runs := make([]dayRun, fullRuns+1)
		for draw := range z {
			for i := range fullRuns {
				runs[i] = full[random.IntN(days)]
			}
			runs[fullRuns] = last[random.IntN(days)]
			z[draw] = runPivot(runs)
		}
	})
}

// runPivot is z for one draw. A shift that is only rounding counts as 0, even over se* = 0.
func runPivot(runs []dayRun) float64 {
	var excess, count, squares float64
	for _, run := range runs {
		excess += run.excess
		count += run.count
	}
	if math.Abs(excess) <= rounding {
		return 0
	}
	shift, k := excess/count, float64(len(runs))
	for _, run := range runs {
		residual := run.excess - shift*run.count
		squares += residual * residual
	}
	if squares <= rounding*rounding {
		squares = 0
	}
	return excess / math.Sqrt(squares*k/(k-1))
}
