package frame

import (
	"context"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
)

// OpenParquet is nil unless the program imports package parquet.
var OpenParquet func(file io.ReaderAt, size int64, opts TypedOptions) (*Typed, error)

// TypedOptions bound the reading of a typed file.
type TypedOptions struct {
	LineBytes, TableBytes, MetadataBytes, Rows invalid.Limit
	// Zone is the zone in which instants are shown, or nil for UTC.
	Zone *time.Location
}

// A Typed is a file that is stored in columns, each of one type.
type Typed struct {
	Header []string
	// Nested names the columns of lists or records. Each of their cells is a placeholder.
	Nested []string
	Rows   int
	// Read adds Rows rows of a column to w, unless it fails. It may be called from several goroutines.
	Read func(ctx context.Context, column int, w *Writer) error
}

// Values are what the rows of one or more pages refer to: trimmed texts, or numbers if the writer is not IsText.
type Values struct {
	Texts   []string
	Numbers []float64

	held *Column
}

// Len returns the number of values.
func (v *Values) Len() int { return len(v.Texts) + len(v.Numbers) }

// Add appends a row for each index into the values.
func (w *Writer) Add(v *Values, indices []int32) error {
	if v.held == nil {
		c := &Column{IsText: w.IsText, values: v.Numbers, forms: slices.Repeat([]form{styled}, len(v.Numbers))}
		for i, x := range v.Numbers {
			if math.IsInf(x, 0) {
				c.values[i], c.forms[i] = float64(intern(c, strconv.FormatFloat(x, 'f', -1, 64))), text
			}
		}
		if w.IsText {
			c.texts, c.codes = v.Texts, Indices(nil, len(v.Texts))
		} else {
			for _, cell := range v.Texts {
				c.add([]byte(cell))
			}
		}
		v.held = c
	}
	w.copy(v.held, indices)
	return w.budget.check()
}

// Afford returns an error if a dictionary of so many texts is alone past the limit on memory.
func (w *Writer) Afford(texts int) error {
	if int64(texts)*bytesPerText > w.budget.limit.Max {
		return w.budget.limit.Exceeded(0, TooLarge)
	}
	return nil
}

// Repeat appends rows that all have the same cell.
func (w *Writer) Repeat(cell string, rows int) (err error) {
	if w.Len() == 0 && StartsText(cell) {
		w.IsText = true
	}
	values, zeros := &Values{Texts: []string{cell}}, make([]int32, min(rows, 1<<16))
	for ; rows > 0 && err == nil; rows -= len(zeros) {
		err = w.Add(values, zeros[:min(rows, len(zeros))])
	}
	return err
}

// readTyped reads the columns that filters look at, and then the rows that pass, a column on each core.
func (r *Reader) readTyped(ctx context.Context, file *File) error {
	rows, before := file.Typed.Rows, r.frame.Rows
	read := func(column int, w *Writer) error {
		source := file.Sources[column]
		if source < len(file.Header) {
			return file.Typed.Read(ctx, source, w)
		}
		return w.Repeat(file.Constants[source-len(file.Header)], rows)
	}
	filtered := make([]Column, len(r.Filters))
	for i, filter := range r.Filters {
		filtered[i].IsText = true
		if err := read(filter.Column, &Writer{Column: &filtered[i], room: rows, budget: &r.budget}); err != nil {
			return err
		}
	}
	dropped, err := r.admit(file.Path, rows, func(row int) int { return row + 1 }, filtered)
	if err != nil {
		return err
	}
	room := min(r.frame.Rows+before, r.maxRows())
	return parallel.For(ctx, len(r.Columns), r.Workers, func(_, i int) error {
		return read(i, &Writer{Column: r.Columns[i], dropped: dropped, room: room, budget: &r.budget})
	})
}
