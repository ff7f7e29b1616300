package frame

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"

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
	Constants [][]byte
	// Done is the share of all input that has been read, or 0 if that is not known.
	Done func() float64
}

// A Filter keeps the rows whose cell in a column it accepts. Keep is asked
// about each distinct cell, one call at a time.
type Filter struct {
	Column int
	Keep   func(cell string) bool
}

// A Reader reads files into a frame on all cores. The result does not depend on their number.
type Reader struct {
	// Columns are empty, and are filled by Read.
	Columns []*Column
	Filters []Filter
	// First is the first file, and Open opens file i of the More after it. It
	// must be safe for concurrent use.
	First *File
	More  int
	Open  func(i int) (path string, file *File, err error)

	Rows, Cells invalid.Limit
	Workers     int
	// ChunkBytes is for tests.
	ChunkBytes int
	// Report gets the problems in the order of files and lines, and returns false to stop.
	Report func(path string, err error) bool

	frame   *Frame
	maxRows int
	codes   []map[string]int32
	stopped atomic.Bool
	asking  sync.Mutex

	// input guards the files and the fields below.
	input     sync.Mutex
	firstRead bool
	opened    int
	// merged is closed once the last block that was handed out is in the frame.
	merged chan struct{}
}

// Read returns the rows of all files. Its only error is the context's.
func (r *Reader) Read(ctx context.Context) (*Frame, error) {
	r.frame = &Frame{Columns: r.Columns, Separator: r.First.Separator, HeaderLine: r.First.HeaderLine}
	r.maxRows = int(min(r.Rows.Max, r.Cells.Max/int64(max(1, len(r.Columns))), 1<<31-2))
	r.ChunkBytes = cmp.Or(r.ChunkBytes, 1<<18)
	for range r.Columns {
		r.codes = append(r.codes, map[string]int32{})
	}
	r.merged = make(chan struct{})
	close(r.merged)
	workers := parallel.Workers(r.Workers)
	err := parallel.For(ctx, workers, workers, func(int, int) error {
		for b := r.newBlock(); ctx.Err() == nil && !r.stopped.Load() && r.step(b); {
		}
		return ctx.Err()
	})
	if err := r.First.CutShort(); err != nil && !r.stopped.Load() {
		r.Report(r.First.Path, err)
	}
	r.frame.Unterminated = r.More == 0 && r.First.Unterminated
	return r.frame, err
}

// step reads a chunk of the first file, or else the whole of another, and
// waits its turn to add that to the frame.
func (r *Reader) step(b *block) bool {
	b.reset(r.First.Path)
	r.input.Lock()
	chunk, err := delimited.Chunk{}, io.EOF
	if !r.firstRead {
		chunk, err = r.First.Next(b.buffer, r.ChunkBytes)
		r.firstRead, b.done = err != nil, r.First.Done()
	}
	other := r.opened
	if err == io.EOF {
		r.opened++
	}
	turn, merged := r.merged, make(chan struct{})
	r.merged = merged
	r.input.Unlock()
	defer close(merged)

	switch {
	case err == nil:
		b.addChunk(r.First, chunk)
	case err != io.EOF:
		b.report(err)
	case other < r.More:
		b.addFile(other)
	}
	<-turn
	r.merge(b)
	return err != io.EOF || other < r.More
}

// A block is the rows that one worker has read and not yet added to the frame.
type block struct {
	reader  *Reader
	buffer  []byte
	columns []blockColumn
	// keeps has each filter's answers so far.
	keeps []map[string]bool

	path           string
	places         Places
	rows, filtered int
	problems       []error
	done           float64
}

// A blockColumn has codes of its own, so that workers share no map.
type blockColumn struct {
	Column
	seen map[string]int32
	last int32
	// inFrame has the frame's code plus one for each code, or 0 until it is needed.
	inFrame []int32
}

func (r *Reader) newBlock() *block {
	b := &block{reader: r}
	for _, c := range r.Columns {
		b.columns = append(b.columns, blockColumn{Column: Column{IsText: c.IsText}, seen: map[string]int32{}})
	}
	for range r.Filters {
		b.keeps = append(b.keeps, map[string]bool{})
	}
	return b
}

func (b *block) reset(path string) {
	b.path, b.places, b.rows, b.filtered, b.problems = path, b.places[:0], 0, 0, nil
	for i := range b.columns {
		c := &b.columns[i]
		c.codes, c.values, c.forms = c.codes[:0], c.values[:0], c.forms[:0]
	}
}

// maxProblems bounds the problems of one block. More are never worth listing.
const maxProblems = 1 << 12

func (b *block) report(err error) bool {
	b.problems = append(b.problems, err)
	return len(b.problems) < maxProblems
}

func (b *block) addFile(i int) {
	var file *File
	var err error
	if b.path, file, err = b.reader.Open(i); err != nil {
		b.report(err)
		return
	}
	defer file.Close()
	for err == nil && b.rows <= b.reader.maxRows && len(b.problems) < maxProblems {
		var chunk delimited.Chunk
		if chunk, err = file.Next(b.buffer, b.reader.ChunkBytes); err == nil {
			b.addChunk(file, chunk)
		}
	}
	if err == io.EOF {
		err = file.CutShort()
	}
	if err != nil {
		b.report(err)
	}
	b.done = file.Done()
}

func (b *block) addChunk(file *File, chunk delimited.Chunk) {
	b.buffer = chunk.Text
	cell := func(cells [][]byte, column int) []byte {
		source := file.Sources[column]
		if source < len(cells) {
			return cells[source]
		}
		return file.Constants[source-len(cells)]
	}
	file.Rows(chunk, func(cells [][]byte, line int) bool {
		kept := true
		for i, filter := range b.reader.Filters {
			kept = b.keep(i, cell(cells, filter.Column)) && kept
		}
		if !kept {
			b.filtered++
			return true
		}
		for i := range b.columns {
			if c := &b.columns[i]; c.IsText {
				c.codes = append(c.codes, c.intern(cell(cells, i)))
			} else {
				c.addNumber(cell(cells, i))
			}
		}
		b.places.add(place{row: b.rows, line: line})
		b.rows++
		return b.rows <= b.reader.maxRows
	}, b.report)
}

func (b *block) keep(filter int, cell []byte) bool {
	keep, known := b.keeps[filter][string(cell)]
	if !known {
		b.reader.asking.Lock()
		defer b.reader.asking.Unlock()
		keep = b.reader.Filters[filter].Keep(string(cell))
		b.keeps[filter][string(cell)] = keep
	}
	return keep
}

// intern returns the code of a cell. Most cells repeat the one above, or follow it as they did before.
func (c *blockColumn) intern(cell []byte) int32 {
	for code := c.last; code <= c.last+1 && int(code) < len(c.texts); code++ {
		if c.texts[code] == string(cell) {
			c.last = code
			return code
		}
	}
	code, ok := c.seen[string(cell)]
	if !ok {
		code = int32(len(c.texts))
		c.texts, c.inFrame = append(c.texts, string(cell)), append(c.inFrame, 0)
		c.seen[c.texts[code]] = code
	}
	c.last = code
	return code
}

func (c *blockColumn) addNumber(cell []byte) {
	plain, ok := numbers.ParsePlain(cell)
	value, f := plain.Value, form(plain.Decimals)
	switch {
	case !ok:
		value, f = c.readStyled(cell)
	case !plain.Open:
		c.evidence.Prove(plain.Mark)
	case plain.Mark == numbers.Point:
		f = openPoint
	default:
		f = openComma
	}
	c.values, c.forms = append(c.values, value), append(c.forms, f)
}

func (c *blockColumn) readStyled(cell []byte) (float64, form) {
	if _, known := c.seen[string(cell)]; !known && !numbers.AllDigits(string(cell)) {
		if value, proves, err := numbers.Parse(string(cell), numbers.Unknown); err == nil {
			c.evidence.Prove(proves)
			return value, styled
		}
	}
	return float64(c.intern(cell)), text
}

// merge adds a block to the frame, whose codes are thus in the order of their first rows.
func (r *Reader) merge(b *block) {
	f := r.frame
	if r.stopped.Load() {
		return
	}
	for _, err := range b.problems {
		if !r.Report(b.path, err) {
			r.stopped.Store(true)
			return
		}
	}
	if f.Rows+b.rows > r.maxRows {
		_, line := b.places.At(r.maxRows - f.Rows)
		err := r.Cells.Exceeded(line, "the table has more than %d cells")
		if int64(r.maxRows) == r.Rows.Max {
			err = r.Rows.Exceeded(line, "the table has more than %d rows")
		}
		r.Report(b.path, err)
		r.stopped.Store(true)
		return
	}
	for _, run := range b.places {
		f.Places.add(place{b.path, f.Rows + run.row, run.line})
	}
	room := r.capacity(f.Rows+b.rows, b.done)
	for i, c := range f.Columns {
		from := &b.columns[i]
		c.codes, c.values, c.forms = extend(c.codes, from.codes, room), extend(c.values, from.values, room), extend(c.forms, from.forms, room)
		c.evidence.Join(from.evidence)
		c.recode(f.Rows, from.inFrame, func(code int32) int32 {
			cell := from.texts[code]
			known, ok := r.codes[i][cell]
			if !ok {
				known = int32(len(c.texts))
				r.codes[i][cell], c.texts = known, append(c.texts, cell)
			}
			return known
		})
	}
	f.Rows, f.Filtered = f.Rows+b.rows, f.Filtered+b.filtered
}

// capacity is the size to which a full column grows. It nears the expected
// number of rows in long steps, so that little memory is spent on copies.
func (r *Reader) capacity(rows int, done float64) int {
	expected := 2 * float64(rows)
	if done > 0 {
		expected = 1.1 * float64(rows) / min(done, 1)
	}
	for expected > 16*float64(rows) {
		expected /= 12
	}
	return int(min(expected, float64(r.maxRows)))
}

func extend[T any](all, more []T, room int) []T {
	if len(all)+len(more) > cap(all) {
		// Unlike slices.Grow, make leaves the unused memory untouched.
		all = append(make([]T, 0, room), all...)
	}
	return append(all, more...)
}
