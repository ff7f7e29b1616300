package pvu

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/wording"
)

// mapped returns what change makes of each item, or nil if there is none.
func mapped[T, U any](items []T, change func(T) U) []U {
	changed := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}

// where returns a copy of the items of which a condition holds.
func where[T any](items []T, holds func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !holds(item) })
}

// without returns the items that are not among others.
func without[T comparable](items, others []T) []T {
	return where(items, func(item T) bool { return !slices.Contains(others, item) })
}

// distinct returns a sorted copy without repeats.
func distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// indices returns 0 to n − 1.
func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// A numbering gives each new key the next number.
type numbering[K comparable] map[K]int

func (numbers numbering[K]) of(key K) int {
	number, known := numbers[key]
	if !known {
		number = len(numbers)
		numbers[key] = number
	}
	return number
}

func formatDate(date time.Time) string { return wording.Date(date.UTC()) }

// negligible is the size below which an error or a change is rounding, and counts as 0.
const negligible = 1e-12

func zeroIfTiny(x float64) float64 {
	if math.Abs(x) < negligible {
		return 0
	}
	return x
}

// sign is −1, 0 or 1. Rounding counts as 0.
func sign(x float64) float64 { return float64(cmp.Compare(zeroIfTiny(x), 0)) }

func clip(x float64) float64  { return min(max(x, 0), 1) }
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// equalWeights makes gonum sum in order. Without weights its order depends on
// the slice's address, and the last bit would differ between runs.
func equalWeights(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func mean(x []float64) float64 { return stat.Mean(x, equalWeights(len(x))) }
