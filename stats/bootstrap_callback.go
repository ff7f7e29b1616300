package stats

import (
	"context"
	"math"
)

// A callbackStatistic builds every resample and hands it to the user's function.
type callbackStatistic[T any] struct {
	layout    *layout
	data      []T
	statistic func([]T) float64
	estimate  float64
}

func (c *callbackStatistic[T]) resample(ctx context.Context, random *stream, shifts, stdErrs []float64) error {
	var spans []span
	sample := make([]T, 0, len(c.data))
	for draw := range shifts {
		if err := ctx.Err(); err != nil {
			return err
		}
		spans = c.layout.draw(random, spans)
		sample = c.gather(sample[:0], spans)
		shifts[draw] = c.statistic(sample) - c.estimate
		if stdErrs != nil {
			without, err := c.leaveOneOut(ctx, spans, sample)
			if err != nil {
				return err
			}
			stdErrs[draw] = jackknifeStdErr(without)
		}
	}
	return nil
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

func (c *callbackStatistic[T]) leaveOneOut(ctx context.Context, spans []span, scratch []T) ([]float64, error) {
	if len(spans) == 1 {
		return []float64{0}, nil
	}
	shifts := make([]float64, len(spans))
	for i := range spans {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		scratch = c.gather(c.gather(scratch[:0], spans[:i]), spans[i+1:])
		shifts[i] = c.statistic(scratch) - c.estimate
	}
	return shifts, nil
}

func (c *callbackStatistic[T]) jackknife(ctx context.Context) ([]float64, error) {
	return c.leaveOneOut(ctx, c.layout.units(), nil)
}

func (c *callbackStatistic[T]) stdErr(ctx context.Context) (float64, error) {
	without, err := c.jackknife(ctx)
	if err != nil {
		return 0, err
	}
	return jackknifeStdErr(without), nil
}

// jackknifeStdErr is √((k−1)/k · Σ(θᵢ − θ̄)²) for k leave-one-out values.
func jackknifeStdErr(without []float64) float64 {
	if len(without) == 1 {
		return 0
	}
	k := float64(len(without))
	return standardDeviation(without) * (k - 1) / math.Sqrt(k)
}
