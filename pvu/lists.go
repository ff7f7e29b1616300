package pvu

import (
	"cmp"
	"slices"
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
