package frame

import (
	"context"
	"io"
	"math"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
)

// A File is an open table, with the place in it of each column of the frame.
type File struct {
	*delimited.Stream
	io.Closer
	Path string
	// Sources has the index of each column's cell in a row, to which Constants are appended.
	Sources   []int
	Constants []string
}

// A Filter keeps the rows whose cell in a column it accepts. Keep is asked once about each distinct cell.
type Filter struct {
	Column int
	Keep   func(cell string) bool

	kept map[string]bool
}

// A Reader reads files into a frame.
type Reader struct {
	// Columns are empty, and are filled by Read.
	Columns []*Column
	Filters []Filter
	// First is the first file, which the caller closes. Open opens file i of the More after it.
	First *File
	More  int
	Open  func(i int) (path string, file *File, err error)

	Rows, Cells invalid.Limit
	Workers     int
	// Report gets the problems in the order of files and lines, and returns false to stop.
	Report func(path string, err error) bool

	frame *Frame
	// file is the one being read, or nil between two.
	file    *File
	opened  int
	stopped bool
}

// batchCells is about how many cells are split before they go to their columns.
const batchCells = 1 << 15

// Read returns the rows of all files. Its only error is the context's.
func (r *Reader) Read(ctx context.Context) (*Frame, error) {
	r.frame = &Frame{Columns: r.Columns, Separator: r.First.Separator, HeaderLine: r.First.HeaderLine}
	r.file = r.First
	defer r.closeFile()
	var batch, next []string
	for !r.stopped || len(batch) > 0 {
		// One task splits the next batch, while the others add the last to the columns.
		err := parallel.For(ctx, 1+len(r.Columns), r.Workers, func(_, task int) error {
			if task == 0 {
				next = r.split(next[:0])
			} else {
				r.Columns[task-1].add(batch, task-1, len(r.Columns))
			}
			return nil
		})
		if err != nil {
			return r.frame, err
		}
		batch, next = next, batch
	}
	for _, c := range r.Columns {
		c.seen = nil
	}
	r.frame.Unterminated = r.More == 0 && r.First.Unterminated
	return r.frame, nil
}

// split appends the cells of some rows to batch, row after row.
func (r *Reader) split(batch []string) []string {
	f := r.frame
	report := func(err error) bool {
		r.stopped = !r.Report(r.file.Path, err)
		return !r.stopped
	}
	for n := 0; n < batchCells && !r.stopped; n += len(r.Columns) {
		if r.file == nil {
			r.openFile()
			continue
		}
		cells, line := r.file.Next(report)
		if cells == nil {
			r.closeFile()
			continue
		}
		cells = append(cells, r.file.Constants...)
		if !r.keeps(cells) {
			f.Filtered++
			continue
		}
		if err := r.checkSize(int64(f.Rows+1), line); err != nil {
			report(err)
			r.stopped = true
			break
		}
		for _, source := range r.file.Sources {
			batch = append(batch, cells[source])
		}
		f.Places.add(place{r.file.Path, f.Rows, line})
		f.Rows++
	}
	return batch
}

func (r *Reader) openFile() {
	if r.opened == r.More {
		r.stopped = true
		return
	}
	path, file, err := r.Open(r.opened)
	r.opened++
	if err != nil {
		r.stopped = !r.Report(path, err)
		return
	}
	r.file = file
}

func (r *Reader) closeFile() {
	if r.file != nil && r.file != r.First {
		r.file.Close()
	}
	r.file = nil
}

// keeps asks every filter, so that each learns of all the values in its column.
func (r *Reader) keeps(cells []string) bool {
	all := true
	for i := range r.Filters {
		filter := &r.Filters[i]
		if filter.kept == nil {
			filter.kept = map[string]bool{}
		}
		cell := cells[r.file.Sources[filter.Column]]
		keep, known := filter.kept[cell]
		if !known {
			keep = filter.Keep(cell)
			filter.kept[strings.Clone(cell)] = keep
		}
		all = all && keep
	}
	return all
}

func (r *Reader) checkSize(rows int64, line int) error {
	switch {
	case rows > r.Rows.Max:
		return r.Rows.Exceeded(line, "the table has more than %d rows")
	case rows*int64(len(r.Columns)) > r.Cells.Max, rows == math.MaxInt32:
		return r.Cells.Exceeded(line, "the table has more than %d cells")
	}
	return nil
}

// add appends one column of a batch of rows.
func (c *Column) add(batch []string, column, width int) {
	if rows := len(batch) / width; c.IsText {
		c.codes = grow(c.codes, rows)
	} else {
		c.values, c.forms = grow(c.values, rows), grow(c.forms, rows)
	}
	for i := column; i < len(batch); i += width {
		if c.IsText {
			c.codes = append(c.codes, c.intern(batch[i]))
		} else {
			value, f := c.readNumber(batch[i])
			c.values, c.forms = append(c.values, value), append(c.forms, f)
		}
	}
}

// grow makes room for n more. It doubles, where append would copy a long column many times.
func grow[T any](all []T, n int) []T {
	if len(all)+n <= cap(all) {
		return all
	}
	// Unlike slices.Grow, make leaves the unused memory untouched.
	return append(make([]T, 0, 2*len(all)+n), all...)
}

// intern returns the code of a cell. Most cells repeat the one above, or follow it as they did before.
func (c *Column) intern(cell string) int32 {
	for code := c.last; code <= c.last+1 && int(code) < len(c.texts); code++ {
		if c.texts[code] == cell {
			c.last = code
			return code
		}
	}
	code, ok := c.seen[cell]
	if !ok {
		if c.seen == nil {
			c.seen = map[string]int32{}
		}
		code = int32(len(c.texts))
		c.texts = append(c.texts, strings.Clone(cell)) // a cell shares the memory of its row
		c.seen[c.texts[code]] = code
	}
	c.last = code
	return code
}

func (c *Column) readNumber(cell string) (float64, form) {
	plain, ok := numbers.ParsePlain([]byte(cell))
	switch {
	case ok && !plain.Open:
		c.evidence.Prove(plain.Mark)
		return plain.Value, form(plain.Decimals)
	case ok && plain.Mark == numbers.Point:
		return plain.Value, openPoint
	case ok:
		return plain.Value, openComma
	}
	if _, known := c.seen[cell]; !known && !numbers.AllDigits(cell) {
		if value, proves, err := numbers.Parse(cell, numbers.Unknown); err == nil {
			c.evidence.Prove(proves)
			return value, styled
		}
	}
	return float64(c.intern(cell)), text
}
