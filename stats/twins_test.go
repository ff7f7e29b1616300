package stats

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

// The tests in this file replay the random streams of the fast paths through plain code.

func normals(random *stream, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}

// The four indices are the digits, in base n, of one index below n⁴ drawn by Lemire's method.
func TestUniformIndicesAreDigitsOfOneDraw(t *testing.T) {
	for _, n := range []int{1, 2, 7, 10_000, 31_000, 1 << 15} {
		fast, plain := newStream(1), newStream(1)
		base, word := big.NewInt(int64(n)), new(big.Int).Lsh(big.NewInt(1), 64)
		combinations := new(big.Int).Exp(base, big.NewInt(4), nil)
		for got := range slices.Chunk(fast.uniform(n, 256), 4) {
			index, fraction := new(big.Int), big.NewInt(-1)
			for fraction.Cmp(new(big.Int).Mod(word, combinations)) < 0 {
				index.DivMod(index.Mul(index.SetUint64(plain.Uint64()), combinations), word, fraction)
			}
			for _, digit := range slices.Backward(got) {
				if _, want := index.DivMod(index, base, new(big.Int)); int64(digit) != want.Int64() {
					t.Fatalf("n = %d: index %d, want %d", n, digit, want)
				}
			}
		}
	}
	const large = 1 << 20
	if got := newStream(1).uniform(large, 999); slices.Max(got) >= large || slices.Max(got) < large/2 {
		t.Errorf("the largest of %d indices below %d is %d", len(got), large, slices.Max(got))
	}
}

func TestSignTablesMatchFlippingOneByOne(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		x := normals(newStream(^seed), rapid.IntRange(1, 200).Draw(t, "n"))
		want, random := make([]float64, 5), newStream(seed)
		for values := range slices.Chunk(x, 64) {
			for draw := range want {
				signs := random.Uint64()
				for bit, value := range values {
					want[draw] += value * (1 - 2*float64(signs>>bit&1))
				}
			}
		}
		sums := make([]float64, len(want))
		addSignedSums(newStream(seed).source, sums, x)
		for draw, got := range sums {
			testkit.Close(t, "sum", got, want[draw], 1e-12)
		}
	})
}

// plainMeans returns each model's mean loss over the spans, period by period.
func plainMeans(losses [][]float64, spans []span) []float64 {
	means := make([]float64, len(losses))
	for m, series := range losses {
		var count float64
		for _, s := range spans {
			for t := s.from; t < s.to; t++ {
				means[m], count = means[m]+series[t%len(series)], count+1
			}
		}
		means[m] /= count
	}
	return means
}

// plainStep is one test of the procedure as published. A contrast is a model's
// mean loss minus the average of some rivals'.
func plainStep(observed []float64, resampled [][]float64, left []int, statistic MCSStatistic) (worst int, p float64) {
	rivals := [][]int{left}
	if statistic == MCSRange {
		rivals = slices.Collect(slices.Chunk(left, 1))
	}
	largest, simulated := math.Inf(-1), make([]float64, len(resampled))
	for _, model := range left {
		for _, others := range rivals {
			contrast := func(means []float64) (gap float64) {
				for _, other := range others {
					gap += (means[model] - means[other]) / float64(len(others))
				}
				return gap
			}
			var variance float64
			for _, means := range resampled {
				variance += math.Pow(contrast(means)-contrast(observed), 2) / float64(len(resampled))
			}
			if variance == 0 {
				continue
			}
			if t := contrast(observed) / math.Sqrt(variance); t > largest {
				worst, largest = model, t
			}
			for draw, means := range resampled {
				simulated[draw] = max(simulated[draw], (contrast(means)-contrast(observed))/math.Sqrt(variance))
			}
		}
	}
	extreme := slices.DeleteFunc(simulated, func(t float64) bool { return t < largest })
	return worst, float64(1+len(extreme)) / float64(1+len(resampled))
}

func TestModelConfidenceSetMatchesThePublishedProcedure(t *testing.T) {
	const n, draws = 40, 70
	testkit.Check(t, func(t *rapid.T) {
		opts := rapid.SampledFrom([]MCSOptions{
			{BlockLength: 3.5}, {Scheme: SchemeCircular, BlockLength: 6}, {Scheme: SchemeIndependent},
			{Groups: slices.Repeat([]int{9, 1, 1, 2, 3, 3, 3, 5, 7, 8}, n/10)},
		}).Draw(t, "options")
		opts.Draws, opts.Seed = draws, rapid.Uint64().Draw(t, "seed")
		opts.Statistic = rapid.SampledFrom([]MCSStatistic{MCSRange, MCSMax}).Draw(t, "statistic")
		periods, _ := newLayout(n, opts.Scheme, SchemeStationary, opts.Groups, opts.BlockLength)
		var losses, ordered, resampled [][]float64
		var left []int
		for m := range rapid.IntRange(2, 6).Draw(t, "models") {
			losses, left = append(losses, normals(newStream(opts.Seed+uint64(m)), n)), append(left, m)
			ordered = append(ordered, arranged(&periods, losses[m]))
		}
		got, err := ModelConfidenceSet(t.Context(), losses, opts)
		if err != nil {
			t.Fatal(err)
		}
		simulation{"model confidence set", draws, 64, opts.Seed, 1, nil}.run(t.Context(), func(random *stream, from, to int) error {
			for range to - from {
				resampled = append(resampled, plainMeans(ordered, periods.draw(random, nil)))
			}
			return nil
		})
		for highest := 0.0; len(left) > 1; {
			worst, p := plainStep(plainMeans(losses, []span{{0, n}}), resampled, left, opts.Statistic)
			highest, left = max(highest, p), slices.DeleteFunc(left, func(m int) bool { return m == worst })
			testkit.Close(t, "p", got.P[worst], highest, 0)
		}
	})
}
