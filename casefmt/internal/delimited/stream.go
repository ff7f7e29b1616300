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
)

// A Stream reads the rows of data below a header.
type Stream struct {
	// Header has "" for an unnamed column. First is the row below it, if there is one.
	Header, First []string
	HeaderLine    int
	Separator     byte
	// Unterminated is set at the end, if the last row has no line end.
	Unterminated bool

	rows           *reader
	size, rowLimit invalid.Limit
	// span is the header's width with its empty last cells.
	span    int
	skipped int64
	// ragged is set once a row has left out its empty last cells.
	ragged bool
}

// NewStream reads the first lines of text, in which find must find the header.
func NewStream(text io.Reader, size invalid.Limit, limits Limits, find func(head []byte) (Start, error)) (*Stream, error) {
	var head bytes.Buffer
	for bytes.Count(head.Bytes(), []byte("\n")) <= 2*headerSearch && int64(head.Len()) <= 2*limits.searchBytes() {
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
	start.rest = text
	s := start.Below()
	s.size = size
	s.rows.size += int64(head.Len() - len(start.text))
	return s, nil
}

// Headless returns the rows of a table whose first row is s.
func (s Start) Headless() *Stream {
	var text io.Reader = bytes.NewReader(s.text)
	if s.rest != nil {
		text = io.MultiReader(text, s.rest)
	}
	return &Stream{
		Header: make([]string, len(trimRight(s.Cells))), Separator: s.Separator, span: len(s.Cells),
		rows: s.reader(text), size: invalid.Limit{Max: math.MaxInt64}, rowLimit: s.limits.Rows,
	}
}

// Below returns the rows below s, with s as their header.
func (s Start) Below() *Stream {
	stream := s.Headless()
	stream.Header, stream.HeaderLine = trimRight(s.Cells), s.Line
	stream.rows.row() // Find has read it once
	below := bytes.TrimLeft(s.text[stream.rows.size:], "\r\n")
	stream.First = s.firstRow(below)
	if s.hasRowNames(below) {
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
	rows, names := s.reader(bytes.NewReader(below)), map[string]bool{}
	for range rowsChecked {
		cells, err := rows.row()
		if err != nil || len(cells) == 0 || rows.unterminated {
			break
		}
		if len(cells) < len(first) || names[cells[0]] {
			return false
		}
		names[cells[0]] = true
	}
	return true
}

// BytesRead returns the length of the text so far.
func (s *Stream) BytesRead() int64 { return s.rows.size }

// Next returns the next row and its line, or no cells at the end. There is a
// trimmed cell for each column, until the next call. A row that cannot be read
// is passed to report, which returns false to stop.
func (s *Stream) Next(report func(error) bool) (cells []string, line int) {
	for {
		cells, err := s.dataRow()
		if err != nil {
			if err != io.EOF {
				report(err)
			}
			return nil, 0
		}
		s.Unterminated = s.rows.unterminated
		if err = s.checkWidth(cells); err == nil {
			cells = append(cells, make([]string, max(0, len(s.Header)-len(cells)))...)
			return cells[:len(s.Header)], s.rows.line
		}
		if !report(err) {
			return nil, 0
		}
	}
}

func (s *Stream) dataRow() ([]string, error) {
	const spreadsheetRows = 1 << 20 // which may all be saved, though empty
	for ; s.skipped <= max(s.rowLimit.Max, spreadsheetRows); s.skipped++ {
		cells, err := s.rows.row()
		if s.rows.size > s.size.Max {
			return nil, s.size.Exceeded(0, "the file holds more than %d bytes of text")
		}
		if err != nil || !s.skips(cells) {
			return cells, err
		}
	}
	return nil, s.rowLimit.Exceeded(s.rows.line, "the table has more than %d rows")
}

// skips reports whether a row is blank, a comment, the end of a Markdown code
// block, or the header again, as in files that were joined.
func (s *Stream) skips(cells []string) bool {
	cells = trimRight(cells)
	if len(cells) == 0 || len(cells) == 1 && strings.HasPrefix(cells[0], "```") {
		return true
	}
	// A spreadsheet's #N/A is a value.
	isComment := len(cells) == 1 && strings.HasPrefix(cells[0], "#") && !strings.HasPrefix(cells[0], "#N/A")
	return len(s.Header) > 1 && (isComment || slices.Equal(cells, s.Header))
}

func (s *Stream) checkWidth(cells []string) error {
	width, used := len(s.Header), len(trimRight(cells))
	if len(cells) < width && s.Unterminated && !s.ragged {
		cause := fmt.Sprintf("the last row has %d of %d cells and no line end, so the file looks cut short", len(cells), width)
		return invalid.At(s.rows.line, cause, "export or copy it again, or complete the row")
	}
	s.ragged = s.ragged || len(cells) < width
	if used <= width {
		return nil
	}
	// A note beside the table is harmless. Digits may be the second half of 0,45.
	splitNumber := s.Separator == ',' && numbers.AllDigits(strings.TrimSuffix(cells[width], "%"))
	if used <= s.span && !splitNumber {
		return nil
	}
	remedy := "name every column, and put quotes around a cell that holds the separator"
	if splitNumber {
		remedy = "if a number has a decimal comma or a thousands separator, put it in quotes or save with semicolons; else name every column"
	}
	return invalid.At(s.rows.line, fmt.Sprintf("the row has %d cells for %d columns", used, width), remedy)
}

func trimRight(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
