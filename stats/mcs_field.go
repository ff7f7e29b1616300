package stats

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// A field holds the contenders for a model confidence set, best first, so that
// no result depends on the order of the models. Losses are multiplied by scale.
type field struct {
	contenders []*contender
	scale      float64
}

// A contender is one model, or several with the same losses.
type contender struct {
	models      []int
	mean, noise float64
	deviations  []float64
	// shifts holds the mean of the deviations in each resample.
	shifts []float64
}

func newField(losses [][]float64) (*field, error) {
	all, largest := make([]*contender, len(losses)), 0.0
	for m, series := range losses {
		if len(series) != len(losses[0]) {
			return nil, invalid.Errorf("losses[%d] has %d values and losses[0] has %d: score every model on the same periods", m, len(series), len(losses[0]))
		}
		size, err := largestFinite(fmt.Sprintf("losses[%d]", m), series)
		if err != nil {
			return nil, err
		}
		all[m], largest = &contender{models: []int{m}, noise: rounding * size}, max(largest, size)
	}
	f := &field{scale: safeScale(largest)}
	for m, c := range all {
		c.deviations = make([]float64, len(losses[m]))
		for t, loss := range losses[m] {
			c.deviations[t] = loss * f.scale
		}
		c.mean, c.noise = subtractMean(c.deviations), c.noise*f.scale
	}
	slices.SortStableFunc(all, func(a, b *contender) int {
		return cmp.Or(cmp.Compare(a.mean, b.mean), slices.Compare(a.deviations, b.deviations))
	})
	for _, c := range all {
		if twin := slices.IndexFunc(f.contenders, c.sameLosses); twin >= 0 {
			f.contenders[twin].models = append(f.contenders[twin].models, c.models...)
		} else {
			f.contenders = append(f.contenders, c)
		}
	}
	return f, nil
}

func (c *contender) sameLosses(other *contender) bool {
	noise := max(c.noise, other.noise)
	near := func(a, b float64) bool { return math.Abs(a-b) <= noise }
	return near(c.mean, other.mean) && slices.EqualFunc(c.deviations, other.deviations, near)
}

// chooseBlock looks at relative losses, since what all models share cancels in every test.
func (f *field) chooseBlock(periods *layout) {
	average, relative := make([]float64, periods.n), make([]float64, periods.n)
	for _, c := range f.contenders {
		for t, deviation := range c.deviations {
			average[t] += deviation / float64(len(f.contenders))
		}
	}
	for _, c := range f.contenders {
		for t, deviation := range c.deviations {
			relative[t] = deviation - average[t]
		}
		periods.setBlock(blockLengths(centred{deviations: relative, noise: c.noise}))
	}
}

// resample draws the same periods for every contender.
func (f *field) resample(ctx context.Context, periods *layout, draws simulation) error {
	before := make([][]float64, len(f.contenders))
	for i, c := range f.contenders {
		before[i], c.shifts = runningTotals(arranged(periods, c.deviations)), make([]float64, draws.draws)
	}
	return draws.run(ctx, func(random *stream, from, to int) error {
		var spans []span
		for draw := from; draw < to; draw++ {
			spans = periods.draw(random, spans)
			drawn := 0
			for _, s := range spans {
				drawn += s.to - s.from
			}
			for i, c := range f.contenders {
				c.shifts[draw] = sumOver(before[i], spans) / float64(drawn)
			}
		}
		return nil
	})
}
