package stats

import (
	"context"

	"github.com/holdout/holdout/internal/invalid"
)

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
	counts := &tails{observed: sumOf(values), tie: rounding * sumOfSizes(values)}
	result.Statistic = counts.observed / float64(len(x)) / scale
	if result.Exact = len(values) < 30 && 1<<len(values) <= maxExactArrangements; result.Exact {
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
