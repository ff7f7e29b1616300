package forecast_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

// staggered gives model m the targets from m·width on, for reach times that width.
func staggered(seed uint64, models, width, reach int) (columns []forecast.Column) {
	random := rng.New(seed)
	for m := range models {
		losses := make([]float64, (models+reach-1)*width)
		for i := range losses {
			losses[i] = math.NaN()
			if step := i / width; step >= m && step < m+reach {
				losses[i] = float64(1+m%3) * random.ExpFloat64()
			}
		}
		columns = append(columns, forecast.Column{Name: strconv.Itoa(m), Values: losses})
	}
	return columns
}

func TestModelsThatOverlapWithFewOthersAreRankedAsByThePlainKernel(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		models, width := rapid.IntRange(2, 6).Draw(rt, "models"), rapid.IntRange(1, 6).Draw(rt, "width")
		reach, baseline := rapid.IntRange(2, 4).Draw(rt, "reach"), rapid.IntRange(-1, models-1).Draw(rt, "baseline")
		columns := staggered(rapid.Uint64().Draw(rt, "seed"), models, width, reach)
		opts := options{Pairwise: true, Horizon: 1}
		if baseline >= 0 {
			opts.Baseline = columns[baseline].Name
		}
		var losses [][]float64
		for _, column := range columns {
			losses = append(losses, column.Values)
		}
		c := must(forecast.Compare(t.Context(), nil, columns, opts))
		for m, want := range must(stats.PairwiseRelativeLoss(losses, baseline)) {
			testkit.Close(rt, "relative loss", standing(c, columns[m].Name).RelativeLoss/want, 1, 1e-12)
		}
		for _, pair := range c.Pairs {
			apart := must(strconv.Atoi(pair.First)) - must(strconv.Atoi(pair.Second))
			if want := width * max(0, reach-max(apart, -apart)); pair.Targets != want {
				rt.Errorf("%s and %s share %d targets, want %d", pair.First, pair.Second, pair.Targets, want)
			}
		}
	})
}

func TestACancelledComparisonTestsNoFurtherPair(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tested := 0
	progress := func(_ string, done, _ int) {
		tested = done
		cancel()
	}
	_, err := forecast.Compare(ctx, nil, staggered(1, 20, 10, 2), options{Pairwise: true, Horizon: 1, Workers: 1, Progress: progress})
	if !errors.Is(err, context.Canceled) || tested != 1 {
		t.Errorf("the error is %v after %d pairs, want a cancellation after 1", err, tested)
	}
}

func TestEqualWholeLossesShareARankInAnyOrder(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		var losses []float64
		for _, loss := range rapid.SliceOfN(rapid.IntRange(0, 100), 3, 30).Draw(rt, "losses") {
			losses = append(losses, float64(loss))
		}
		c := compare(t, nil, twoModels(losses, rapid.Permutation(losses).Draw(rt, "shuffled")), options{})
		if c.Models[1].Rank != 1 || c.Pairs[0].Difference != 0 {
			rt.Errorf("the second rank is %d and the difference %v", c.Models[1].Rank, c.Pairs[0].Difference)
		}
	})
}
