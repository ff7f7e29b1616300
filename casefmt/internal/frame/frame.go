// Package frame holds a table in columns: numbers as they are, and text
// as codes into the list of its distinct values.
package frame

import (
	"slices"
	"sort"
)

// A Frame is the rows of one file, or of several with the same columns.
type Frame struct {
	Columns []*Column
	Rows    int
	Places  Places
	// Separator and HeaderLine are the first file's.
	Separator  byte
	HeaderLine int
	// Unterminated is set when the one file has no last line end.
	Unterminated bool
	// Filtered counts the rows that a [Filter] left out.
	Filtered int
	// Long is set if each row stands for a run of rows that are alike in the columns that are [Column.Folded].
	// It has all those rows, in the other columns. The frame itself has only their first cell of each run.
	Long   *Frame
	starts []int32
}

// Places say where rows were read. Each starts a run of rows on consecutive lines.
type Places []place

type place struct {
	path      string
	row, line int
}

// At returns the file and line of a row.
func (p Places) At(row int) (path string, line int) {
	run := p[sort.Search(len(p), func(i int) bool { return p[i].row > row })-1]
	return run.path, run.line + row - run.row
}

func (p *Places) add(next place) {
	if n := len(*p); n > 0 {
		if last := (*p)[n-1]; last.line+next.row-last.row == next.line && last.path == next.path {
			return
		}
	}
	*p = append(*p, next)
}

func (p Places) pick(rows []int32) (picked Places) {
	for i, row := range rows {
		path, line := p.At(int(row))
		picked.add(place{path, i, line})
	}
	return picked
}

// Select returns a copy of the rows for which keep is true.
func (f *Frame) Select(keep func(row int) bool) *Frame {
	var rows []int32
	for row := range f.Rows {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	return f.Pick(rows)
}

// Pick returns a copy of some rows.
func (f *Frame) Pick(rows []int32) *Frame {
	part := &Frame{Rows: len(rows), Places: f.Places.pick(rows), Separator: f.Separator, HeaderLine: f.HeaderLine, Filtered: f.Filtered}
	for _, c := range f.Columns {
		part.Columns = append(part.Columns, c.pick(rows))
	}
	if f.Long != nil {
		var long []int32
		part.starts = []int32{0}
		for _, row := range rows {
			for i := f.starts[row]; i < f.starts[row+1]; i++ {
				long = append(long, i)
			}
			part.starts = append(part.starts, int32(len(long)))
		}
		part.Long = f.Long.Pick(long)
	}
	return part
}

func (c *Column) pick(rows []int32) *Column {
	w := Writer{Column: &Column{Name: c.Name, IsText: c.IsText}, room: len(rows)}
	w.copy(c, rows)
	return w.Column
}

// Pick returns the values at the given rows.
func Pick[T any, Row int | int32](values []T, rows []Row) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// Indices returns 0 to n−1, in the buffer if that has room.
func Indices(buffer []int32, n int) []int32 {
	buffer = slices.Grow(buffer[:0], n)[:n]
	for i := range buffer {
		buffer[i] = int32(i)
	}
	return buffer
}
