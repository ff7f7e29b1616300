package frame

import (
	"math"
	"slices"
)

// Groups divide rows into N groups, numbered in the order of their first rows.
// Without codes, all rows are one group.
type Groups struct {
	Codes []int32
	N     int
}

// At returns the group of a row.
func (g Groups) At(row int) int32 {
	if g.Codes == nil {
		return 0
	}
	return g.Codes[row]
}

// Len returns the number of groups.
func (g Groups) Len() int { return max(1, g.N) }

// Firsts returns the first row of each group.
func (g Groups) Firsts() []int32 {
	firsts := make([]int32, 1, g.Len())
	for row, code := range g.Codes {
		if len(firsts) == g.N {
			break
		}
		if int(code) == len(firsts) {
			firsts = append(firsts, int32(row))
		}
	}
	return firsts
}

// GroupBy groups the rows whose keys are equal.
func GroupBy[K comparable](rows int, key func(row int) K) Groups {
	seen, codes := map[K]int32{}, make([]int32, rows)
	for row := range codes {
		k := key(row)
		code, ok := seen[k]
		if !ok {
			code = int32(len(seen))
			seen[k] = code
		}
		codes[row] = code
	}
	return Groups{codes, len(seen)}
}

// Merge takes a key for each group, and joins the groups whose keys are equal. It returns the keys that are left.
func Merge[K comparable](g Groups, keys []K) ([]K, Groups) {
	merged := GroupBy(g.N, func(group int) K { return keys[group] })
	if merged.N == g.N {
		return keys, g
	}
	return Pick(keys, merged.Firsts()), Groups{Pick(merged.Codes, g.Codes), merged.N}
}

// Rows returns the rows of each group.
func (g Groups) Rows(rows int) [][]int32 {
	all, lists := make([]int32, rows), make([][]int32, g.Len())
	for group, size := range g.Sizes(rows) {
		lists[group], all = all[:0:size], all[size:]
	}
	for row := range rows {
		lists[g.At(row)] = append(lists[g.At(row)], int32(row))
	}
	return lists
}

// Cross groups the rows that share a group in each of the parts.
func Cross(parts ...Groups) Groups {
	parts = slices.DeleteFunc(slices.Clone(parts), func(g Groups) bool { return g.N <= 1 })
	if len(parts) == 0 {
		return Groups{}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	// The codes of all parts but the last become the digits of one number.
	codes, size := slices.Clone(parts[0].Codes), uint64(parts[0].N)
	for i, part := range parts[1 : len(parts)-1] {
		if size *= uint64(part.N); size > math.MaxInt32 {
			return Cross(Cross(parts[:i+2]...), Cross(parts[i+2:]...))
		}
		for row, code := range part.Codes {
			codes[row] = codes[row]*int32(part.N) + code
		}
	}
	last := parts[len(parts)-1]
	// Each holds a combination's code plus one.
	var dense []int32
	sparse := map[uint64]int32{}
	if size *= uint64(last.N); size <= 4*uint64(len(codes)) {
		dense = make([]int32, size)
	}
	var n, code int32
	for row, previous := 0, size; row < len(codes); row++ {
		switch key := uint64(codes[row])*uint64(last.N) + uint64(last.Codes[row]); {
		case dense != nil:
			if code = dense[key]; code == 0 {
				n++
				code, dense[key] = n, n
			}
		case key != previous:
			if code, previous = sparse[key], key; code == 0 {
				n++
				code, sparse[key] = n, n
			}
		}
		codes[row] = code - 1
	}
	return Groups{codes, int(n)}
}

// Determines reports whether rows that share a group of g always share one of other.
func (g Groups) Determines(other Groups) bool {
	firsts := g.Firsts()
	for row, code := range other.Codes {
		if code != other.Codes[firsts[g.At(row)]] {
			return false
		}
	}
	return true
}

// Repeat returns a row that has the group and the item of an earlier one, with the
// first such. Items may be many, as the ids of samples are.
func Repeat(rows int, g, items Groups) (row, first int, found bool) {
	firsts := slices.Repeat([]int{-1}, items.Len())
	for group, list := range g.Rows(rows) {
		for _, row := range list {
			first := &firsts[items.At(int(row))]
			if *first >= 0 && int(g.At(*first)) == group {
				return int(row), *first, true
			}
			*first = int(row)
		}
	}
	return 0, 0, false
}

// Sizes returns the number of rows in each group.
func (g Groups) Sizes(rows int) []int32 {
	sizes := make([]int32, g.Len())
	for row := range rows {
		sizes[g.At(row)]++
	}
	return sizes
}

// Occurrences numbers the rows of each group from 0.
func (g Groups) Occurrences(rows int) Groups {
	codes, sizes := make([]int32, rows), make([]int32, g.Len())
	for row := range rows {
		codes[row] = sizes[g.At(row)]
		sizes[g.At(row)]++
	}
	return Groups{codes, int(slices.Max(sizes))}
}
