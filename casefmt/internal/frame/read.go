package frame

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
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

	ahead []*batch
	// ended is set once Text has no more blocks.
	ended bool
}

// A Filter keeps the rows whose cell in a column it accepts. Keep is called on one goroutine at a time.
type Filter struct {
	Column int
	Keep   func(cell string) bool

	kept map[string]bool
}

// drop marks the rows of c that the filter leaves out.
func (f *Filter) drop(c *Column, dropped []bool) {
	const remembered = 1 << 16
	keeps := make([]bool, len(c.texts))
	for code, cell := range c.texts {
		keep, known := f.kept[cell]
		if !known {
			if len(f.kept)%remembered == 0 {
				f.kept = map[string]bool{}
			}
			keep = f.Keep(cell)
			f.kept[cell] = keep
		}
		keeps[code] = keep
	}
	for row, code := range c.codes {
		dropped[row] = dropped[row] || !keeps[code]
	}
}

// A Reader reads files into a frame.
type Reader struct {
	// Columns are empty, and are filled by Read.
	Columns             []*Column
	Filters             []Filter
	Rows, Cells, Memory invalid.Limit
	// Files is how many will be read, if several.
	Files, Workers int
	// Report gets the problems in the order of files and lines, and returns false to stop.
	Report func(path string, err error) bool

	frame  Frame
	files  int
	budget budget
	// starts has the first row of each run, if columns are folded.
	starts []int32
	// settled is set once the frame has rows, and so no column can still turn into one of text.
	settled atomic.Bool
}

// Read adds the rows of a file, and reports whether another may follow.
func (r *Reader) Read(ctx context.Context, file *File) bool {
	r.files++
	if r.files == 1 {
		r.frame.Columns, r.frame.HeaderLine, r.budget.limit = r.Columns, file.HeaderLine, r.Memory
	}
	read := r.readText
	if file.Typed != nil {
		read = r.readTyped
	}
	from := r.frame.Rows
	err := read(ctx, file)
	if err == nil {
		r.fold(from)
		r.settled.Store(r.frame.Rows > 0)
		err = r.budget.count(&r.frame)
	}
	if err != nil && err != errStopped && ctx.Err() == nil {
		r.Report(file.Path, err)
	}
	return err == nil
}

// ReadEach reads and closes the files at paths, in order. While one is added, the next ones are opened and split.
func (r *Reader) ReadEach(ctx context.Context, paths []string, open func(i int) (*File, error)) {
	type opening struct {
		path string
		file *File
		err  error
	}
	opened := 0
	next := func() (_ opening, more bool) {
		if opened == len(paths) {
			return opening{}, false
		}
		file, err := open(opened)
		opened++
		return opening{paths[opened-1], file, err}, true
	}
	// Each problem has been reported, and the caller knows its context.
	_ = parallel.InOrder(ctx, r.Workers, next, func(o opening, await func() error) error {
		if o.file != nil {
			defer o.file.Close()
		}
		if o.err == nil && r.settled.Load() {
			r.splitAhead(o.file)
		}
		if err := await(); err != nil {
			return err
		}
		var goOn bool
		if o.err != nil {
			goOn = r.Report(o.path, o.err)
		} else {
			goOn = r.Read(ctx, o.file)
		}
		if !goOn {
			return errStopped
		}
		return nil
	})
}

// Frame returns the rows of all files, and ends the reading.
func (r *Reader) Frame() *Frame {
	for _, c := range r.Columns {
		c.seen = nil
	}
	if r.starts != nil && len(r.starts) < r.frame.Rows {
		return r.folded()
	}
	return &r.frame
}

// maxRows returns the most rows that the limits allow.
func (r *Reader) maxRows() int {
	return int(min(r.Rows.Max, r.Cells.Max/int64(max(1, len(r.Columns))), math.MaxInt32-1))
}

// admit notes the places of some rows, and returns those that the filters drop, which look at the given columns.
// It asks every filter, so that each learns of all the values in its column.
func (r *Reader) admit(path string, rows int, line func(row int) int, filtered []Column) (dropped []bool, err error) {
	if len(r.Filters) > 0 {
		dropped = make([]bool, rows)
	}
	for i := range r.Filters {
		r.Filters[i].drop(&filtered[i], dropped)
	}
	f, most, following := &r.frame, r.maxRows(), -1
	for row := range rows {
		switch at := line(row); {
		case dropped != nil && dropped[row]:
			f.Filtered++
		case f.Rows == most && int64(most) == r.Rows.Max:
			return nil, r.Rows.Exceeded(at, "the table has more than %d rows")
		case f.Rows == most:
			return nil, r.Cells.Exceeded(at, "the table has more than %d cells")
		default:
			if at != following {
				f.Places.add(place{path, f.Rows, at})
			}
			following = at + 1
			f.Rows++
		}
	}
	return dropped, nil
}

// A batch is the rows of one block of text, on their way to the frame.
type batch struct {
	delimited.Block
	// columns are as those of the frame, and then one of text for each filter.
	columns []Column
	lines   []int
	rows    []int32
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// errStopped ends the reading after a problem that has been reported.
var errStopped = errors.New("stopped")

// blocksAhead is how many blocks of a file may be split before its turn. Most files of a hub have fewer.
const blocksAhead = 8

func (r *Reader) splitAhead(file *File) {
	for file.Text != nil && !file.ended && len(file.ahead) < blocksAhead {
		if b, more := file.cut(); more {
			r.split(file, b)
			file.ahead = append(file.ahead, b)
		}
	}
}

func (file *File) cut() (b *batch, more bool) {
	b = batches.Get().(*batch)
	if file.ended = !file.Text.Cut(&b.Block); file.ended {
		batches.Put(b)
		return nil, false
	}
	return b, true
}

// readText has each worker cut a block of lines, read its cells, and wait its turn to add them to the frame.
func (r *Reader) readText(ctx context.Context, file *File) (err error) {
	for i := 0; i < len(file.ahead) && err == nil; i++ {
		err = r.join(file, file.ahead[i])
	}
	if err == nil && !file.ended {
		err = parallel.InOrder(ctx, r.Workers, file.cut, func(b *batch, await func() error) error {
			r.split(file, b)
			if err := await(); err != nil {
				return err
			}
			return r.join(file, b)
		})
	}
	if r.files == 1 {
		r.frame.Separator = file.Text.Separator
	}
	r.frame.Unterminated = r.files == 1 && file.Text.Unterminated
	return err
}

func (r *Reader) split(file *File, b *batch) {
	sources := slices.Clip(file.Sources)
	for _, filter := range r.Filters {
		sources = append(sources, sources[filter.Column])
	}
	var constants [][]byte
	for _, cell := range file.Constants {
		constants = append(constants, []byte(cell))
	}
	b.columns, b.lines = slices.Grow(b.columns[:0], len(sources))[:len(sources)], b.lines[:0]
	for i, c := range b.columns {
		clear(c.seen)
		isText := i >= len(r.Columns) || r.Columns[i].IsText
		b.columns[i] = Column{IsText: isText, texts: c.texts[:0], codes: c.codes[:0], values: c.values[:0], forms: c.forms[:0], seen: c.seen}
	}
	file.Text.Split(&b.Block, func(cells [][]byte, line int) {
		b.lines = append(b.lines, line)
		for i, source := range sources {
			var cell []byte
			if source < len(cells) {
				cell = cells[source]
			} else {
				cell = constants[source-len(cells)]
			}
			b.columns[i].add(cell)
		}
	})
}

func (r *Reader) join(file *File, b *batch) error {
	defer batches.Put(b)
	problems, ok := file.Text.Join(&b.Block, func() { r.split(file, b) })
	for _, problem := range problems {
		ok = r.Report(file.Path, problem) && ok
	}
	rows := len(b.lines)
	dropped, err := r.admit(file.Path, rows, func(row int) int { return b.lines[row] }, b.columns[len(r.Columns):])
	if err != nil {
		return err
	}
	b.rows = Indices(b.rows, rows)
	room := r.room(float64(b.End) / float64(file.Size))
	for i, c := range r.Columns {
		(&Writer{Column: c, dropped: dropped, room: room, budget: &r.budget}).copy(&b.columns[i], b.rows)
	}
	if !ok {
		return errStopped
	}
	return r.budget.count(&r.frame)
}

// room is the number of rows to which a full column grows, once a share of the file has been read.
// It nears the number that the files so far suggest in long steps, so that little is copied.
func (r *Reader) room(share float64) int {
	const step, margin = 16, 1.05
	times := float64(max(1, r.Files)) / (float64(r.files-1) + share)
	for times > step {
		times /= step
	}
	if !(times >= 1) {
		times = 2
	}
	if r.Files > 1 {
		times = max(times, 1.2) // the last files may be far longer than the first
	}
	times = min(times, 1/r.budget.spent())
	return int(min(margin*times*float64(r.frame.Rows), float64(r.maxRows())))
}
