package frame

import (
	"iter"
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
		if int(code) == len(firsts) {
			firsts = append(firsts, int32(row))
		}
	}
	return firsts
}

// Merge joins the groups whose keys are equal. It also returns the first old group of each new one.
func Merge[K comparable](g Groups, key func(group int) K) (merged Groups, firsts []int32) {
	seen, recoded := make(map[K]int32, g.N), make([]int32, g.N)
	for group := range recoded {
		k := key(group)
		code, ok := seen[k]
		if !ok {
			code = int32(len(firsts))
			seen[k], firsts = code, append(firsts, int32(group))
		}
		recoded[group] = code
	}
	if len(firsts) == g.N {
		return g, firsts
	}
	return Groups{Pick(recoded, g.Codes), len(firsts)}, firsts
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
	size := uint64(1)
	for i, part := range parts {
		if size >= 1<<32 {
			return Cross(append([]Groups{Cross(parts[:i]...)}, parts[i:]...)...)
		}
		size *= uint64(part.N)
	}
	crossed := Groups{Codes: make([]int32, len(parts[0].Codes))}
	// Each holds a combination's code plus one.
	var dense []int32
	sparse := map[uint64]int32{}
	if size <= 4*uint64(len(crossed.Codes)) {
		dense = make([]int32, size)
	}
	var last uint64
	var code int32
	for row := range crossed.Codes {
		var key uint64
		for _, part := range parts {
			key = key*uint64(part.N) + uint64(part.Codes[row])
		}
		switch {
		case row > 0 && key == last:
		case dense != nil:
			if dense[key] == 0 {
				crossed.N++
				dense[key] = int32(crossed.N)
			}
			code = dense[key]
		default:
			if code = sparse[key]; code == 0 {
				crossed.N++
				code = int32(crossed.N)
				sparse[key] = code
			}
		}
		crossed.Codes[row], last = code-1, key
	}
	return crossed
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

// Repeats yields each of the rows that has the group and the item of an earlier
// one, with the first such. Items may be many, as the ids of samples are.
func Repeats(rows int, g, items Groups) iter.Seq2[int, int] {
	return func(yield func(row, first int) bool) {
		// A counting sort puts the rows of each group together.
		next := make([]int32, g.Len()+1)
		for row := range rows {
			next[g.At(row)+1]++
		}
		for group := range g.Len() {
			next[group+1] += next[group]
		}
		sorted := make([]int32, rows)
		for row := range rows {
			sorted[next[g.At(row)]] = int32(row)
			next[g.At(row)]++
		}
		firsts := slices.Repeat([]int{-1}, items.Len())
		for _, row := range sorted {
			first := &firsts[items.At(int(row))]
			if *first < 0 || g.At(*first) != g.At(int(row)) {
				*first = int(row)
			} else if !yield(int(row), *first) {
				return
			}
		}
	}
}

// Occurrences numbers the rows of each group from 0. It also returns the size of each group.
func (g Groups) Occurrences(rows int) (numbered Groups, sizes []int32) {
	numbered.Codes, sizes = make([]int32, rows), make([]int32, g.Len())
	for row := range rows {
		numbered.Codes[row] = sizes[g.At(row)]
		sizes[g.At(row)]++
	}
	numbered.N = int(slices.Max(sizes))
	return numbered, sizes
}
