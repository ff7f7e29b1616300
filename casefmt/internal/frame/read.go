package frame

import (
	"context"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

// A File is an open table, with the place in it of each column of the frame.
type File struct {
	io.Closer
	Path   string
	Header []string
	// HeaderLine is 0 in a typed file, whose rows count as its lines.
	HeaderLine int
	// One of Text and Typed has the rows.
	Text  *delimited.Stream
	Typed *Typed
	// Size is the file's in bytes, or 0 if that is not known.
	Size int64
	// Sources has the index of each column's cell in a row, to which Constants are appended.
	Sources   []int
	Constants []string
}

// column returns the cells from a column's first on, and the distance from each of its cells to the next.
func (f *File) column(rows []string, column int) (cells []string, stride int) {
	source, width := f.Sources[column], len(f.Header)
	if source < width {
		return rows[source:], width
	}
	return f.Constants[source-width:], 0
}

// A Filter keeps the rows whose cell in a column it accepts. Keep is asked once about each distinct cell.
type Filter struct {
	Column int
	Keep   func(cell string) bool

	kept map[string]bool
}

func (f *Filter) keeps(cell string) bool {
	if f.kept == nil {
		f.kept = map[string]bool{}
	}
	keep, known := f.kept[cell]
	if !known {
		keep = f.Keep(cell)
		f.kept[strings.Clone(cell)] = keep
	}
	return keep
}

// A Reader reads files into a frame.
type Reader struct {
	// Columns are empty, and are filled by Read. A typed file makes one IsText if it [StartsText].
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
	// batch has the cells of some rows, one row after another.
	batch   []string
	spare   chan []string
	stopped bool
}

// A batch is some rows on their way to the columns, with the length to which a full column grows.
type batch struct {
	cells []string
	room  int
}

const (
	// batchCells is about how many cells are split before they go to their columns.
	batchCells = 1 << 17
	batches    = 2
)

// Read returns the rows of all files. Its only error is the context's.
func (r *Reader) Read(ctx context.Context) (*Frame, error) {
	r.frame = &Frame{Columns: r.Columns, HeaderLine: r.First.HeaderLine}
	r.spare = make(chan []string, batches+1)
	for range batches {
		r.spare <- nil
	}
	r.readFile(ctx, r.First)
	for i := 0; i < r.More && !r.stopped && ctx.Err() == nil; i++ {
		path, file, err := r.Open(i)
		if err != nil {
			r.stopped = !r.Report(path, err)
			continue
		}
		r.readFile(ctx, file)
		file.Close()
	}
	for _, c := range r.Columns {
		c.seen = nil
	}
	if text := r.First.Text; text != nil {
		r.frame.Separator, r.frame.Unterminated = text.Separator, r.More == 0 && text.Unterminated
	}
	return r.frame, ctx.Err()
}

func (r *Reader) readFile(ctx context.Context, file *File) {
	if file.Text != nil {
		r.readText(ctx, file)
	} else if err := r.readTyped(ctx, file); err != nil && ctx.Err() == nil {
		r.Report(file.Path, err)
		r.stopped = true // the columns may be of unequal length
	}
}

// readText splits rows on this goroutine. Another adds them to the columns.
func (r *Reader) readText(ctx context.Context, file *File) {
	full := make(chan batch, batches)
	var adding sync.WaitGroup
	adding.Go(func() {
		for b := range full {
			for i, c := range r.Columns {
				cells, stride := file.column(b.cells, i)
				c.add(cells, stride, len(b.cells)/len(file.Header), b.room)
			}
			r.spare <- b.cells
		}
	})
	for more := true; more && ctx.Err() == nil; {
		more = r.split(file)
		if len(r.batch) > 0 {
			full <- batch{r.batch, r.room()}
			r.batch = <-r.spare
		}
	}
	close(full)
	adding.Wait()
}

// split fills the batch, and reports whether the file may have more rows.
func (r *Reader) split(file *File) bool {
	f := r.frame
	report := func(err error) bool {
		r.stopped = !r.Report(file.Path, err)
		return !r.stopped
	}
	r.batch = r.batch[:0]
	for n := 0; n < batchCells; n += len(file.Header) {
		cells, line := file.Text.Next(report)
		if cells == nil {
			return false
		}
		if !r.keeps(file, cells) {
			f.Filtered++
			continue
		}
		if err := r.checkSize(int64(f.Rows+1), line); err != nil {
			report(err)
			r.stopped = true
			return false
		}
		r.batch = append(r.batch, cells...)
		f.Places.add(place{file.Path, f.Rows, line})
		f.Rows++
	}
	return true
}

// room is the number of rows to which a full column grows. It nears the number
// that the first file's size suggests in long steps, so that little is copied.
func (r *Reader) room() int {
	const step, margin = 16, 1.05
	if r.More > 0 {
		return 2 * r.frame.Rows
	}
	rows := float64(r.frame.Rows)
	expected := margin * rows * float64(r.First.Size) / float64(r.First.Text.BytesRead())
	for expected > step*rows {
		expected /= step
	}
	if expected < margin*rows {
		return 2 * r.frame.Rows
	}
	return int(expected)
}

// keeps asks every filter, so that each learns of all the values in its column.
func (r *Reader) keeps(file *File, row []string) bool {
	all := true
	for i := range r.Filters {
		filter := &r.Filters[i]
		cells, _ := file.column(row, filter.Column)
		all = filter.keeps(cells[0]) && all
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

// StartsText reports whether a column with this first cell is best held as text.
func StartsText(cell string) bool {
	_, _, notNumber := numbers.Parse(cell, numbers.Point)
	return notNumber != nil && !numbers.Missing(cell)
}

// add appends the cells of some rows, which lie a stride apart.
func (c *Column) add(cells []string, stride, rows, room int) {
	if c.seen == nil {
		c.seen = make(map[string]int32, rows)
	}
	if c.IsText {
		codes := extend(&c.codes, rows, room)
		for row := range codes {
			codes[row] = c.intern(cells[row*stride])
		}
		return
	}
	values, forms := extend(&c.values, rows, room), extend(&c.forms, rows, room)
	for row := range values {
		values[row], forms[row] = c.readNumber(cells[row*stride])
	}
}

// extend lengthens a slice by n, and returns the new part.
func extend[T any](all *[]T, n, room int) []T {
	old := len(*all)
	if old+n > cap(*all) {
		// Unlike slices.Grow, make leaves the unused memory untouched.
		*all = append(make([]T, 0, room), *all...)
	}
	*all = (*all)[:old+n]
	return (*all)[old:]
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
