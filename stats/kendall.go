package stats

import (
	"cmp"
	"math"
	"slices"
)

// KendallTau returns Kendall's rank correlation τ-b, which allows for ties:
//
//	(concordant − discordant) / √((pairs − tied in x)·(pairs − tied in y)).
//
// It is NaN when x or y has fewer than two distinct values. It takes O(n log n) time.
func KendallTau(x, y []float64) (float64, error) {
	if _, err := largestOfPairs("x", x, "y", y); err != nil {
		return 0, err
	}
	type point struct{ x, y float64 }
	n := len(x)
	points := make([]point, n)
	for i := range points {
		points[i] = point{x[i], y[i]}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.y, b.y)) })
	ys := make([]float64, n)
	for i, p := range points {
		ys[i] = p.y
	}
	discordant := sortCountingSwaps(ys, make([]float64, n/2))
	tiedX := tiedPairs(n, func(i int) bool { return points[i].x == points[i-1].x })
	tiedY := tiedPairs(n, func(i int) bool { return ys[i] == ys[i-1] })
	tiedBoth := tiedPairs(n, func(i int) bool { return points[i] == points[i-1] })

	pairs := float64(n) * float64(n-1) / 2
	concordant := pairs - tiedX - tiedY + tiedBoth - discordant
	return (concordant - discordant) / math.Sqrt((pairs-tiedX)*(pairs-tiedY)), nil
}

// tiedPairs counts the equal pairs among n sorted items.
func tiedPairs(n int, equalsPrevious func(i int) bool) float64 {
	var pairs, run float64
	for i := 1; i < n; i++ {
		run++
		if !equalsPrevious(i) {
			run = 0
		}
		pairs += run
	}
	return pairs
}

// sortCountingSwaps merge-sorts x and returns how many pairs were out of order.
func sortCountingSwaps(x, scratch []float64) float64 {
	if len(x) < 2 {
		return 0
	}
	half := len(x) / 2
	swaps := sortCountingSwaps(x[:half], scratch) + sortCountingSwaps(x[half:], scratch)
	left, right := append(scratch[:0], x[:half]...), x[half:]
	for i := 0; len(left) > 0; i++ {
		if len(right) > 0 && right[0] < left[0] {
			x[i], right = right[0], right[1:]
			swaps += float64(len(left))
		} else {
			x[i], left = left[0], left[1:]
		}
	}
	return swaps
}
