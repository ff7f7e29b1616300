package stats

import (
	"context"
	"math"
)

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
