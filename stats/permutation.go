package stats

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/rng"
)

// PermutationOptions configure [SignFlip] and [TwoSamplePermutation]. The zero
// value is the default.
type PermutationOptions struct {
	Alternative Alternative
	// Draws is the number of random arrangements when there are more than
	// 40,320 in all; 0 means 9,999.
	Draws int
	// MaxDraws raises the limit on Draws; 0 means 10,000,000.
	MaxDraws int
	Seed     uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// PermutationResult is the outcome of a permutation test.
type PermutationResult struct {
	// Statistic is the mean, or the mean of first minus the mean of second.
	Statistic float64 `json:"statistic"`
	// P is the share of arrangements that are at least as extreme if the test
	// is exact, and otherwise (1 + extreme)/(1 + draws), which is never 0.
	P float64 `json:"p"`
	// Exact means that every arrangement was tried.
	Exact bool `json:"exact"`
	// Draws is the number of arrangements tried.
	Draws int `json:"draws"`

	N           int         `json:"n"`
	Alternative Alternative `json:"alternative"`
	Seed        uint64      `json:"seed"`
}

func newPermutationResult(n int, opts PermutationOptions) (r PermutationResult, err error) {
	r = PermutationResult{N: n, Seed: opts.Seed}
	if r.Alternative, err = opts.Alternative.orDefault(); err != nil {
		return r, err
	}
	r.Draws, err = drawsOrDefault(opts.Draws, opts.MaxDraws)
	return r, err
}

// setP takes the sum of each arrangement tried. Sums within tie of each other are equal.
// The two-sided p-value is twice the smaller tail, unless the sums are symmetric about 0.
func (r *PermutationResult) setP(sums []float64, observed, tie float64, symmetric bool) {
	r.Draws = len(sums)
	share := func(isExtreme func(float64) bool) float64 {
		return shareOf(floats.Count(isExtreme, sums), r.Draws, r.Exact)
	}
	less := share(func(sum float64) bool { return sum <= observed+tie })
	greater := share(func(sum float64) bool { return sum >= observed-tie })
	switch {
	case r.Alternative == Less:
		r.P = less
	case r.Alternative == Greater:
		r.P = greater
	case symmetric:
		r.P = share(func(sum float64) bool { return math.Abs(sum) >= math.Abs(observed)-tie })
	default:
		r.P = min(1, 2*min(less, greater))
	}
}

// TwoSamplePermutation tests whether two samples of independent values come
// from one distribution, against a difference in their means, by dealing the
// pooled values out again. It is exact up to 40,320 ways of doing that. The
// two-sided p-value is twice the smaller tail, as in SciPy.
//
// For two forecasters' losses on the same targets, use [SignFlip] or [DieboldMariano].
func TwoSamplePermutation(ctx context.Context, first, second []float64, opts PermutationOptions) (PermutationResult, error) {
	result, err := newPermutationResult(len(first)+len(second), opts)
	if err != nil {
		return PermutationResult{}, err
	}
	pool, err := poolSamples(first, second)
	if err != nil {
		return PermutationResult{}, err
	}
	x, size := pool.deviations, len(first)
	result.Statistic = (sumOf(x[:size])/float64(size) - sumOf(x[size:])/float64(len(second))) / pool.scale

	// The deviations total 0, so the first sample's sum is minus the second's,
	// and dealing the smaller sample is enough.
	tie := rounding*floats.Norm(x, 1) + pool.noise/1000*float64(min(size, len(second)))
	observed := sumOf(x[:size])
	if len(second) < size {
		size = len(second)
		floats.Scale(-1, x)
	}
	result.Exact = math.Round(combin.GeneralizedBinomial(float64(len(x)), float64(size))) <= maxExactArrangements
	if result.Exact {
		result.setP(appendSubsetSums(nil, x, size, 0), observed, tie, false)
		return result, nil
	}
	draws := simulation{"two-sample permutation", result.Draws, 64, opts.Seed, opts.Workers, opts.Progress}
	sums, err := draws.collect(ctx, func(random *stream, sums []float64) {
		deck := slices.Clone(x)
		for draw := range sums {
			for i := range size {
				j := i + random.IntN(len(deck)-i)
				deck[i], deck[j] = deck[j], deck[i]
			}
			sums[draw] = sumOf(deck[:size])
		}
	})
	if err != nil {
		return PermutationResult{}, err
	}
	result.setP(sums, observed, tie, false)
	return result, nil
}

func poolSamples(first, second []float64) (centred, error) {
	if len(first) == 0 || len(second) == 0 {
		return centred{}, invalid.Errorf("first has %d values and second has %d: each sample needs at least one", len(first), len(second))
	}
	largestFirst, err := largestFinite("first", first)
	if err != nil {
		return centred{}, err
	}
	largestSecond, err := largestFinite("second", second)
	if err != nil {
		return centred{}, err
	}
	return centre(slices.Concat(first, second), max(largestFirst, largestSecond)), nil
}

// appendSubsetSums appends start plus the sum of each subset of x of the given size.
func appendSubsetSums(sums, x []float64, size int, start float64) []float64 {
	if size == 0 {
		return append(sums, start)
	}
	for i := range len(x) - size + 1 {
		sums = appendSubsetSums(sums, x[i+1:], size-1, start+x[i])
	}
	return sums
}

// SignFlip is the paired permutation test. It asks whether independent
// differences x are symmetric about 0, against a shift in their mean, by giving
// each a random sign. Losses that are correlated in time need [DieboldMariano].
//
// It is exact for up to 15 values other than 0. Sums within 1e-12·Σ|x| of the
// observed one are ties, and ties count as extreme.
func SignFlip(ctx context.Context, x []float64, opts PermutationOptions) (PermutationResult, error) {
	result, err := newPermutationResult(len(x), opts)
	if err != nil {
		return PermutationResult{}, err
	}
	if len(x) == 0 {
		return PermutationResult{}, invalid.Errorf("x is empty: a sign-flip test needs at least one difference")
	}
	largest, err := largestFinite("x", x)
	if err != nil {
		return PermutationResult{}, err
	}
	scale := safeScale(largest)
	values := slices.DeleteFunc(scaled(x, scale), func(value float64) bool { return value == 0 })
	result.Statistic = sumOf(values) / float64(len(x)) / scale
	result.Exact = len(values) < 30 && 1<<len(values) <= maxExactArrangements
	var sums []float64
	if result.Exact {
		sums = make([]float64, 1<<len(values))
		setSignedSums(sums, values)
	} else {
		// A chunk must be long enough to repay the making of its tables.
		draws := simulation{"sign flip", result.Draws, 2560, opts.Seed, opts.Workers, opts.Progress}
		sums, err = draws.collect(ctx, func(random *stream, sums []float64) { addSignedSums(random.source, sums, values) })
		if err != nil {
			return PermutationResult{}, err
		}
	}
	result.setP(sums, sumOf(values), rounding*floats.Norm(values, 1), true)
	return result, nil
}

// setSignedSums sets sums[i] to the sum of x with a minus wherever i has a bit set.
func setSignedSums(sums, x []float64) {
	sums[0] = sumOf(x)
	for bit, value := range x {
		plus, twice := sums[:1<<bit], 2*value
		minus := sums[len(plus):][:len(plus)]
		for i, sum := range plus {
			minus[i] = sum - twice
		}
	}
}

// addSignedSums adds to each sum that of x under random signs. One random word signs
// 64 values, each of its bytes picking one of the 256 signed sums of eight. All
// the draws use those tables before the next are made, so they stay in cache.
func addSignedSums(source rng.Source, sums, x []float64) {
	var tables [8][256]float64
	for from := 0; from < len(x); from += 64 {
		var values [64]float64
		copy(values[:], x[from:])
		for i := range tables {
			setSignedSums(tables[i][:], values[8*i:8*i+8])
		}
		for draw := range sums {
			w := source.Uint64()
			low := (tables[0][byte(w)] + tables[1][byte(w>>8)]) + (tables[2][byte(w>>16)] + tables[3][byte(w>>24)])
			high := (tables[4][byte(w>>32)] + tables[5][byte(w>>40)]) + (tables[6][byte(w>>48)] + tables[7][byte(w>>56)])
			sums[draw] += low + high
		}
	}
}
