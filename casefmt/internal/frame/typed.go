package frame

import (
	"context"
	"io"
	"math"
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
	// Read passes add the pages of a column, which have Rows rows in all unless it fails.
	// A page is valid until add returns. Read may be called from several goroutines.
	Read func(ctx context.Context, column int, add func(Page)) error
}

// A Page is one or more rows of a column. Pages that share a dictionary have the same Values.
type Page struct {
	*Values
	// Codes has the index of each row's value, or Null.
	Codes []int32
}

// Null is the code of a row with no value.
const Null = -1

// Values are either numbers or trimmed texts.
type Values struct {
	Numbers []float64
	// Bits is the precision of the numbers, 32 or 64, which says how they are spelt.
	Bits  int
	Texts []string
}

func (v *Values) cell(code int32) string {
	switch {
	case code == Null:
		return ""
	case v.Texts != nil:
		return v.Texts[code]
	case math.IsNaN(v.Numbers[code]):
		return ""
	}
	return strconv.FormatFloat(v.Numbers[code], 'f', -1, v.Bits)
}

// Repeat passes add the pages of a column that has the same cell in every row.
func Repeat(cell string, rows int, add func(Page)) {
	values, codes := &Values{Texts: []string{cell}}, make([]int32, min(rows, batchCells))
	for ; rows > 0; rows -= len(codes) {
		add(Page{values, codes[:min(rows, len(codes))]})
	}
}

// readTyped reads the columns that filters look at, and then the rows that pass, a column on each core.
func (r *Reader) readTyped(ctx context.Context, file *File) error {
	f, rows := r.frame, file.Typed.Rows
	dropped, err := r.dropped(ctx, file)
	if err != nil {
		return err
	}
	kept := rows
	for _, drop := range dropped {
		if drop {
			kept--
		}
	}
	if err := r.checkSize(int64(f.Rows)+int64(kept), 0); err != nil {
		return err
	}
	room := f.Rows + kept
	if r.More > 0 {
		room += f.Rows
	}
	err = parallel.For(ctx, len(r.Columns), r.Workers, func(_, i int) error {
		return file.readColumn(ctx, i, &pageWriter{Column: r.Columns[i], dropped: dropped, room: room})
	})
	if dropped == nil && rows > 0 {
		f.Places.add(place{file.Path, f.Rows, 1})
		f.Rows += rows
	}
	for row, drop := range dropped {
		if !drop {
			f.Places.add(place{file.Path, f.Rows, row + 1})
			f.Rows++
		}
	}
	f.Filtered += rows - kept
	return err
}

// dropped marks the rows that a filter leaves out. It is nil if there are no filters.
func (r *Reader) dropped(ctx context.Context, file *File) ([]bool, error) {
	if len(r.Filters) == 0 {
		return nil, nil
	}
	dropped := make([]bool, file.Typed.Rows)
	for i := range r.Filters {
		filter, c := &r.Filters[i], &Column{IsText: true}
		if err := file.readColumn(ctx, filter.Column, &pageWriter{Column: c, room: len(dropped)}); err != nil {
			return nil, err
		}
		keeps := make([]bool, len(c.texts))
		for code, cell := range c.texts {
			keeps[code] = filter.keeps(cell)
		}
		for row, code := range c.codes {
			dropped[row] = dropped[row] || !keeps[code]
		}
	}
	return dropped, nil
}

func (f *File) readColumn(ctx context.Context, column int, w *pageWriter) error {
	source := f.Sources[column]
	if source < len(f.Header) {
		return f.Typed.Read(ctx, source, w.add)
	}
	Repeat(f.Constants[source-len(f.Header)], f.Typed.Rows, w.add)
	return nil
}

// A pageWriter adds the pages of one file to a column.
type pageWriter struct {
	*Column
	// dropped starts at the next page's first row. It is nil if all rows are kept.
	dropped []bool
	room    int

	kept []int32
	// recoded has 1 + the column's code for Null and for each of dictionary, or 0 until a row has it.
	dictionary *Values
	recoded    []int32
	// spelt has the column's code for the bits of a number.
	spelt map[uint64]int32
}

func (w *pageWriter) add(page Page) {
	if w.seen == nil {
		w.IsText, w.seen = w.IsText || StartsText(page.cell(page.Codes[0])), map[string]int32{}
	}
	if w.dropped != nil {
		w.kept = w.kept[:0]
		for row, code := range page.Codes {
			if !w.dropped[row] {
				w.kept = append(w.kept, code)
			}
		}
		w.dropped, page.Codes = w.dropped[len(page.Codes):], w.kept
	}
	if w.IsText {
		w.addLabels(page)
	} else {
		w.addNumbers(page)
	}
}

func (w *pageWriter) addLabels(page Page) {
	if w.dictionary != page.Values {
		w.dictionary, w.recoded = page.Values, make([]int32, 1+len(page.Texts)+len(page.Numbers))
	}
	codes := extend(&w.codes, len(page.Codes), w.room)
	for row, code := range page.Codes {
		recoded := &w.recoded[code-Null]
		if *recoded == 0 {
			*recoded = 1 + w.labelCode(page.Values, code)
		}
		codes[row] = *recoded - 1
	}
}

// labelCode spells each distinct number only once.
func (w *pageWriter) labelCode(values *Values, code int32) int32 {
	if code == Null || values.Texts != nil {
		return w.intern(values.cell(code))
	}
	if w.spelt == nil {
		w.spelt = map[uint64]int32{}
	}
	bits := math.Float64bits(values.Numbers[code])
	label, known := w.spelt[bits]
	if !known {
		label = w.intern(values.cell(code))
		w.spelt[bits] = label
	}
	return label
}

func (w *pageWriter) addNumbers(page Page) {
	values, forms := extend(&w.values, len(page.Codes), w.room), extend(&w.forms, len(page.Codes), w.room)
	for row, code := range page.Codes {
		switch {
		case code == Null:
			values[row], forms[row] = math.NaN(), styled
		case page.Texts != nil, math.IsInf(page.Numbers[code], 0):
			values[row], forms[row] = w.readNumber(page.cell(code))
		default:
			values[row], forms[row] = page.Numbers[code], styled
		}
	}
}
