package main

import (
	"context"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// The settings here are repeated in peers.py and peers.R.
const draws = 10_000

var kernels = map[string]func(ctx context.Context, rows [][]float64) (answer float64, err error){
	"dm": manyTests,
	"bootstrap": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.BootstrapMean(ctx, rows[0], stats.BootstrapOptions{Draws: draws})
		return result.High, err
	},
	"stationary": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.BootstrapMean(ctx, rows[0], stats.BootstrapOptions{Scheme: stats.SchemeStationary, BlockLength: 20, Draws: draws})
		return result.High, err
	},
	"signflip": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.SignFlip(ctx, rows[0], stats.PermutationOptions{Alternative: stats.Greater, Draws: draws})
		return result.P, err
	},
	"mcs": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.ModelConfidenceSet(ctx, rows, stats.MCSOptions{BlockLength: 10, Draws: 1000})
		return stat.Mean(result.P, nil), err
	},
}

// manyTests tests the first row against the last, and so on inwards, with the
// one variance that all the peers have.
func manyTests(ctx context.Context, rows [][]float64) (float64, error) {
	const batch = 100
	p := make([]float64, len(rows)/2)
	err := parallel.For(ctx, (len(p)+batch-1)/batch, 0, func(_, b int) error {
		for i := b * batch; i < min((b+1)*batch, len(p)); i++ {
			result, err := stats.DieboldMariano(rows[i], rows[len(rows)-1-i], stats.DMOptions{Horizon: 4, Variance: stats.VarianceBartlett})
			if err != nil {
				return err
			}
			p[i] = result.P
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	adjusted, err := stats.Holm(p)
	return stat.Mean(adjusted, nil), err
}
