// Package frame holds a table in columns: numbers as they are, and text
// as codes into the list of its distinct values.
package frame

import "sort"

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

// Select returns a copy of the rows for which keep is true.
func (f *Frame) Select(keep func(row int) bool) *Frame {
	part := &Frame{Separator: f.Separator, HeaderLine: f.HeaderLine, Filtered: f.Filtered}
	var rows []int32
	for row := range f.Rows {
		if keep(row) {
			path, line := f.Places.At(row)
			part.Places.add(place{path, len(rows), line})
			rows = append(rows, int32(row))
		}
	}
	part.Rows = len(rows)
	for _, c := range f.Columns {
		w := Writer{Column: &Column{Name: c.Name, IsText: c.IsText}, room: len(rows)}
		w.copy(c, rows)
		part.Columns = append(part.Columns, w.Column)
	}
	return part
}

// Pick returns the values at the given rows.
func Pick[T any, Row int | int32](values []T, rows []Row) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}
