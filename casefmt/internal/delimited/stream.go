package delimited

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// A Stream reads the rows of data below a header. Its text is Cut into blocks, which several goroutines
// may Split at once, and which are then given to Join in their order.
type Stream struct {
	// Header has "" for an unnamed column. First is the row below it, if there is one.
	Header, First []string
	HeaderLine    int
	Separator     byte
	// Unterminated is set at the end, if the last row has no line end.
	Unterminated bool

	start Start
	// span is the header's width with its empty last cells.
	span int

	// The next block starts on line with tail, and goes on in source. That is nil at the end.
	source io.Reader
	tail   []byte
	line   int
	read   int64
	size   invalid.Limit

	// open is the row that the last block to be joined left unfinished, and starts on openLine.
	open     []byte
	openLine int
	skipped  int64
	ragged   bool
}

// NewStream reads the first lines of text, in which find must find the header.
func NewStream(text io.Reader, size invalid.Limit, limits Limits, find func(head []byte) (Start, error)) (*Stream, error) {
	var head bytes.Buffer
	for textfile.LineEnds(head.Bytes()) <= 2*headerSearch && int64(head.Len()) <= 2*limits.searchBytes() {
		_, err := io.CopyN(&head, text, int64(max(head.Len(), 1<<15)))
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	start, err := find(head.Bytes())
	if err != nil {
		return nil, err
	}
	s := start.Below()
	s.source, s.size, s.read = io.MultiReader(s.source, text), size, int64(head.Len()-len(s.start.text))
	return s, nil
}

// Headless returns the rows of a table whose first row is s.
func (s Start) Headless() *Stream {
	return &Stream{
		Header: make([]string, len(trimRight(s.Cells))), Separator: s.Separator, start: s, span: len(s.Cells),
		source: bytes.NewReader(s.text), line: s.Line, size: invalid.Limit{Max: math.MaxInt64},
	}
}

// Below returns the rows below s, with s as their header.
func (s Start) Below() *Stream {
	rows, below := s.reader(s.text), s
	rows.row() // Find has read it once
	below.text, below.Line = rows.text, rows.nextLine
	stream, data := below.Headless(), bytes.TrimLeft(below.text, "\r\n")
	stream.Header, stream.HeaderLine, stream.First = trimRight(s.Cells), s.Line, s.firstRow(data)
	if s.hasRowNames(data) {
		stream.Header = slices.Concat([]string{""}, stream.Header)
	}
	return stream
}

// hasRowNames reports whether the first rows each start with a name of their own that has no cell
// in the header, as R's write.table writes them.
func (s Start) hasRowNames(below []byte) bool {
	const rowsChecked = 20
	first := trimRight(s.firstRow(below))
	if len(first) != len(s.Cells)+1 {
		return false
	}
	// The extra cell could also be the second half of 0,45, or stand at the end of a row that starts with its date.
	quoted := below[0] == '"'
	hasPoint := slices.ContainsFunc(first[1:], func(cell string) bool { return strings.Contains(cell, ".") })
	mayBeSplit := s.Separator == ',' && !(quoted && (hasPoint || numbers.AllDigits(first[0])))
	if mayBeSplit || !quoted && dates.Looks(first[0]) {
		return false
	}
	rows, names := s.reader(below), map[string]bool{}
	for range rowsChecked {
		line, _ := cutLine(rows.text)
		cells, err := rows.row()
		if err != nil || len(line) == 0 || rows.unterminated {
			break
		}
		if len(cells) < len(first) || names[string(cells[0])] {
			return false
		}
		names[string(cells[0])] = true
	}
	return true
}

// A Block is some whole lines of a stream. It can serve for one after another.
type Block struct {
	// End is the length of the file's text up to the block's end.
	End int64

	buffer bytes.Buffer
	// whole is the reader before its first row, and rows is where Split stopped.
	whole, rows reader
	readErr     error
	findings
}

// findings are what Split learns of a block.
type findings struct {
	problems []error
	// stopped is set if the last problem ends the reading.
	stopped bool
	skipped int64
	// ragged is set once a row has left out its empty last cells.
	ragged bool
}

const blockBytes = 1 << 18

// Cut fills b with the next lines, and reports whether there were any left.
func (s *Stream) Cut(b *Block) bool {
	if s.source == nil {
		return false
	}
	b.buffer.Reset()
	b.buffer.Write(s.tail)
	n, err := io.CopyN(&b.buffer, s.source, int64(max(blockBytes, len(s.tail))))
	s.read += n
	if s.read > s.size.Max {
		err = s.size.Exceeded(0, "the file holds more than %d bytes of text")
	}
	text := b.buffer.Bytes()
	// A CR at the very end may be half a line end.
	end := bytes.LastIndexAny(bytes.TrimSuffix(text, []byte("\r")), "\r\n") + 1
	if err != nil || int64(len(text)-end-1) > s.start.limits.LineBytes.Max {
		end, s.source = len(text), nil
	}
	b.End, b.readErr, b.whole = s.read, err, s.start.reader(text[:end])
	b.whole.nextLine, b.whole.more, b.ragged = s.line, err != io.EOF, false
	s.tail = append(s.tail[:0], text[end:]...)
	s.line += textfile.LineEnds(text[:end])
	return true
}

// Split passes add each row of b with its line. There is a trimmed cell for each column, until add returns.
func (s *Stream) Split(b *Block, add func(cells [][]byte, line int)) {
	b.rows, b.findings = b.whole, findings{ragged: b.ragged}
	for {
		text := b.rows.text
		cells, err := b.rows.row()
		switch {
		case err == errUnfinished, err == io.EOF:
			b.rows.text = text
			return
		case err != nil:
			b.problems, b.stopped = append(b.problems, err), true
			return
		case s.skips(trimRight(cells)):
			b.skipped++
			b.rows.unterminated = false
		case len(cells) == len(s.Header):
			add(cells, b.rows.line)
		default:
			if err := s.checkWidth(b, cells); err != nil {
				b.problems = append(b.problems, err)
				continue
			}
			cells = append(cells, make([][]byte, max(0, len(s.Header)-len(cells)))...)
			add(cells[:len(s.Header)], b.rows.line)
		}
	}
}

// Join returns the problems of b, and whether the reading can go on. If the blocks before it show that
// b starts inside a row, or that its short last row is as usual, it calls split to have b split again.
func (s *Stream) Join(b *Block, split func()) (problems []error, ok bool) {
	const spreadsheetRows = 1 << 20 // which may all be saved, though empty
	if len(s.open) > 0 || s.ragged && b.rows.unterminated {
		b.whole.text, b.ragged = append(s.open, b.whole.text...), s.ragged
		b.whole.nextLine = s.openLine
		split()
	}
	s.open, s.openLine = slices.Clone(b.rows.text), b.rows.line
	s.Unterminated, s.ragged = b.rows.unterminated, s.ragged || b.ragged
	s.skipped += b.skipped
	switch rowLimit := s.start.limits.Rows; {
	case b.stopped:
		return b.problems, false
	case s.skipped > max(rowLimit.Max, spreadsheetRows):
		return append(b.problems, rowLimit.Exceeded(b.rows.line, "the table has more than %d rows")), false
	case b.readErr != nil && b.readErr != io.EOF:
		return append(b.problems, b.readErr), false
	}
	return b.problems, true
}

// skips reports whether a row is blank, a comment, the end of a Markdown code
// block, or the header again, as in files that were joined.
func (s *Stream) skips(cells [][]byte) bool {
	if len(cells) > 1 {
		return slices.EqualFunc(cells, s.Header, func(cell []byte, name string) bool { return string(cell) == name })
	}
	if len(cells) == 0 {
		return true
	}
	only := string(cells[0])
	isComment := strings.HasPrefix(only, "#") && !strings.HasPrefix(only, "#N/A") // a spreadsheet's #N/A is a value
	return strings.HasPrefix(only, "```") || isComment && len(s.Header) > 1
}

func (s *Stream) checkWidth(b *Block, cells [][]byte) error {
	width, used := len(s.Header), len(trimRight(cells))
	if len(cells) < width && b.rows.unterminated && !b.ragged {
		cause := fmt.Sprintf("the last row has %d of %d cells and no line end, so the file looks cut short", len(cells), width)
		return invalid.At(b.rows.line, cause, "export or copy it again, or complete the row")
	}
	b.ragged = b.ragged || len(cells) < width
	if used <= width {
		return nil
	}
	// A note beside the table is harmless. Digits may be the second half of 0,45.
	splitNumber := s.Separator == ',' && numbers.AllDigits(strings.TrimSuffix(string(cells[width]), "%"))
	if used <= s.span && !splitNumber {
		return nil
	}
	remedy := "name every column, and put quotes around a cell that holds the separator"
	if splitNumber {
		remedy = "if a number has a decimal comma or a thousands separator, put it in quotes or save with semicolons; else name every column"
	}
	return invalid.At(b.rows.line, fmt.Sprintf("the row has %d cells for %d columns", used, width), remedy)
}

func trimRight[Cell string | []byte](cells []Cell) []Cell {
	for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}
