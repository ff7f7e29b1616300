package stats

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/holdout/holdout/internal/invalid"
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

// tails counts the arrangements whose sum is at or beyond the observed one.
// Sums within tie of each other are equal.
type tails struct {
	observed, tie float64

	mu                     sync.Mutex
	atMost, atLeast, asFar int
}

func (t *tails) add(sums []float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sum := range sums {
		if sum <= t.observed+t.tie {
			t.atMost++
		}
		if sum >= t.observed-t.tie {
			t.atLeast++
		}
		if math.Abs(sum) >= math.Abs(t.observed)-t.tie {
			t.asFar++
		}
	}
}

func (r PermutationResult) share(extreme int) float64 {
	if r.Exact {
		return float64(extreme) / float64(r.Draws)
	}
	return drawnP(extreme, r.Draws)
}

func (r *PermutationResult) setP(t *tails, twoSided float64) {
	switch r.Alternative {
	case Less:
		r.P = r.share(t.atMost)
	case Greater:
		r.P = r.share(t.atLeast)
	default:
		r.P = twoSided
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
	counts := &tails{observed: sumOf(x[:size]), tie: tie}
	if len(second) < size {
		size = len(second)
		floats.Scale(-1, x)
	}
	result.Exact = math.Round(combin.GeneralizedBinomial(float64(len(x)), float64(size))) <= maxExactArrangements
	if result.Exact {
		sums := appendSubsetSums(nil, x, size, 0)
		result.Draws = len(sums)
		counts.add(sums)
	} else {
		draws := simulation{"two-sample permutation", result.Draws, 64, opts.Seed, opts.Workers, opts.Progress}
		if err := dealSubsets(ctx, x, size, counts, draws); err != nil {
			return PermutationResult{}, err
		}
	}
	result.setP(counts, min(1, 2*result.share(min(counts.atMost, counts.atLeast))))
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

func dealSubsets(ctx context.Context, x []float64, size int, counts *tails, draws simulation) error {
	return draws.run(ctx, func(random *stream, from, to int) error {
		deck, sums := slices.Clone(x), make([]float64, to-from)
		for draw := range sums {
			for i := range size {
				j := i + random.IntN(len(deck)-i)
				deck[i], deck[j] = deck[j], deck[i]
			}
			sums[draw] = sumOf(deck[:size])
		}
		counts.add(sums)
		return nil
	})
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
	scale, values := safeScale(largest), make([]float64, 0, len(x))
	for _, value := range x {
		if value != 0 {
			values = append(values, value*scale)
		}
	}
	counts := &tails{observed: sumOf(values), tie: rounding * floats.Norm(values, 1)}
	result.Statistic = counts.observed / float64(len(x)) / scale
	result.Exact = len(values) < 30 && 1<<len(values) <= maxExactArrangements
	if result.Exact {
		sums := make([]float64, 1<<len(values))
		setSignedSums(sums, values)
		result.Draws = len(sums)
		counts.add(sums)
	} else {
		// A chunk must be long enough to repay the making of its tables.
		draws := simulation{"sign flip", result.Draws, 2560, opts.Seed, opts.Workers, opts.Progress}
		err := draws.run(ctx, func(random *stream, from, to int) error {
			counts.add(randomSignedSums(random, values, to-from))
			return nil
		})
		if err != nil {
			return PermutationResult{}, err
		}
	}
	result.setP(counts, result.share(counts.asFar))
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

// setByteTable is setSignedSums for eight values, from the sums of the first three and the last five.
func setByteTable(table *[256]float64, x []float64) {
	var low [8]float64
	var high [32]float64
	setSignedSums(low[:], x[:3])
	setSignedSums(high[:], x[3:])
	a, b, c, d, e, f, g, h := low[0], low[1], low[2], low[3], low[4], low[5], low[6], low[7]
	for i, sum := range &high {
		row := (*[8]float64)(table[8*i:])
		row[0], row[1], row[2], row[3] = sum+a, sum+b, sum+c, sum+d
		row[4], row[5], row[6], row[7] = sum+e, sum+f, sum+g, sum+h
	}
}

// randomSignedSums returns sums of x under random signs. One random word signs
// 64 values, each of its bytes picking one of the 256 signed sums of eight. All
// the draws use those tables before the next are made, so they stay in cache.
func randomSignedSums(random *stream, x []float64, draws int) []float64 {
	sums, source := make([]float64, draws), random.source
	var tables [8][256]float64
	for from := 0; from < len(x); from += 64 {
		var values [64]float64
		copy(values[:], x[from:])
		for i := range tables {
			setByteTable(&tables[i], values[8*i:8*i+8])
		}
		for draw := range sums {
			w := source.Uint64()
			low := (tables[0][byte(w)] + tables[1][byte(w>>8)]) + (tables[2][byte(w>>16)] + tables[3][byte(w>>24)])
			high := (tables[4][byte(w>>32)] + tables[5][byte(w>>40)]) + (tables[6][byte(w>>48)] + tables[7][byte(w>>56)])
			sums[draw] += low + high
		}
	}
	random.source = source
	return sums
}
