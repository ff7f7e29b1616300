package delimited

import (
	"bytes"
	"io"
	"slices"
	"sync/atomic"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/textfile"
)

// A Stream reads a table in chunks of whole rows, which may be split side by side.
type Stream struct {
	// Header has "" for an unnamed column. First is the row below it, if there is one.
	Header, First []string
	HeaderLine    int
	Separator     byte
	// Unterminated is set at the end, if the last row has no line end.
	Unterminated bool

	text      io.Reader
	size      invalid.Limit
	read      int64
	ended     bool
	lineBytes invalid.Limit
	// span is the header's width with its empty last cells.
	span int
	// rest is what has been read past the last chunk.
	rest position

	ragged   atomic.Bool
	cutShort error
}

// A Chunk is some whole rows of a [Stream].
type Chunk struct {
	Text []byte
	line int
	// unterminated is set if the last line end is not the file's.
	unterminated bool
}

// NewStream reads the first lines of text, in which find must find the header.
func NewStream(text io.Reader, size invalid.Limit, limits Limits, find func(head []byte) (Start, error)) (*Stream, error) {
	const step = 1 << 16
	s := &Stream{text: text, size: size, lineBytes: limits.LineBytes}
	var head []byte
	for !s.ended && textfile.LineEnds(head) <= headerSearch+1 && int64(len(head)/2) <= max(limits.LineBytes.Max, step) {
		var err error
		if head, err = s.fill(head, max(step, len(head))); err != nil {
			return nil, err
		}
	}
	end := lastLineEnd(head)
	if s.ended || end == 0 || int64(len(head)-end) > limits.LineBytes.Max {
		end = len(head)
	}
	start, err := find(head[:end])
	if err != nil {
		return nil, err
	}
	s.Header, s.HeaderLine, s.Separator, s.span = start.header(), start.Line, start.Separator, len(start.Cells)
	s.First, _ = start.reader(start.after).row()
	s.rest = start.after
	if start.unterminated {
		s.rest.text = bytes.TrimSuffix(s.rest.text, []byte("\n"))
	}
	s.rest.text = slices.Concat(s.rest.text, head[end:])
	return s, nil
}

// fill appends up to n bytes of the file to text.
func (s *Stream) fill(text []byte, n int) ([]byte, error) {
	text = slices.Grow(text, n)
	for end := len(text) + n; len(text) < end && !s.ended; {
		got, err := s.text.Read(text[len(text):end])
		text = text[:len(text)+got]
		s.read += int64(got)
		s.ended = err == io.EOF
		if err != nil && !s.ended {
			return nil, err
		}
	}
	if s.read > s.size.Max {
		return nil, s.size.Exceeded(0, "the file holds more than %d bytes of text")
	}
	return text, nil
}

// Next returns a chunk of about size bytes in the memory of buffer, or io.EOF.
func (s *Stream) Next(buffer []byte, size int) (Chunk, error) {
	text := append(buffer[:0], s.rest.text...)
	end := 0
	for ; end == 0; size *= 2 {
		var err error
		if text, err = s.fill(text, max(0, size-len(text))); err != nil {
			return Chunk{}, err
		}
		if s.ended && len(text) == 0 {
			return Chunk{}, io.EOF
		}
		end = s.lastRowEnd(text[:min(size, len(text))])
		// A row that is too long is passed on, to be refused where rows are split.
		if s.ended && len(text) <= size || end == 0 && int64(min(size, len(text))/2) > s.lineBytes.Max+1<<12 {
			end = len(text)
		}
	}
	c := Chunk{Text: text[:end], line: s.rest.line}
	s.rest = position{append(s.rest.text[:0], text[end:]...), c.line + textfile.LineEnds(c.Text)}
	if last := text[end-1]; last != '\n' && last != '\r' {
		c.Text, c.unterminated, s.Unterminated = append(c.Text, '\n'), true, true
	}
	return c, nil
}

// lastLineEnd returns the length of the whole lines of text. A last CR may be half of a CRLF.
func lastLineEnd(text []byte) int {
	return bytes.LastIndexAny(bytes.TrimSuffix(text, []byte("\r")), "\r\n") + 1
}

// lastRowEnd is lastLineEnd for line ends that are not within a quoted cell.
func (s *Stream) lastRowEnd(text []byte) int {
	text = text[:lastLineEnd(text)]
	endsCell := func(b byte) bool { return b == s.Separator || b == '\n' || b == '\r' }
	// rowStart is that of the row in which the open quote stands.
	rowStart, closed, quoted := 0, 0, false
	for at := 0; ; at++ {
		next := bytes.IndexByte(text[at:], '"')
		switch {
		case next < 0 && quoted:
			return rowStart
		case next < 0:
			return len(text)
		}
		at += next
		if !quoted {
			before := bytes.TrimRight(text[:at], " ")
			quoted = len(before) == 0 || endsCell(before[len(before)-1])
			for i := at - 1; quoted && i >= closed && rowStart <= closed; i-- {
				if text[i] == '\n' || text[i] == '\r' {
					rowStart = i + 1
				}
			}
		} else if text[at+1] == '"' {
			at++
		} else if endsCell(bytes.TrimLeft(text[at+1:], " ")[0]) {
			quoted, closed = false, at
		}
	}
}

// Rows passes each row of a chunk to add, as one trimmed cell for each column.
// The cells last until add returns. A row that cannot be read is passed to
// report. Either returns false to stop.
func (s *Stream) Rows(c Chunk, add func(cells [][]byte, line int) bool, report func(error) bool) {
	t := Table{Header: s.Header, Separator: s.Separator}
	at := position{c.Text, c.line}
	cells := make([][]byte, 0, s.span+1)
	// check applies all the rules of a Table to a row.
	check := func(row []string, line int, last bool) bool {
		if t.skips(row) {
			return true
		}
		t.Unterminated, t.ragged = last && c.unterminated, false
		switch err := t.checkWidth(row, s.span, line); {
		case err != nil && len(row) < len(s.Header):
			s.cutShort = err
		case err != nil:
			return report(err)
		case t.ragged:
			s.ragged.Store(true)
		}
		cells = cells[:0]
		for _, cell := range row[:min(len(row), len(s.Header))] {
			cells = append(cells, []byte(cell))
		}
		return add(append(cells, make([][]byte, len(s.Header)-len(cells))...), line)
	}
	for len(at.text) > 0 {
		end := bytes.IndexByte(at.text, '\n')
		if end < 0 || int64(end) > s.lineBytes.Max {
			break
		}
		var ok bool
		if cells, ok = s.split(cells[:0], bytes.TrimSuffix(at.text[:end], []byte("\r"))); !ok {
			break
		}
		if s.isOrdinary(cells) {
			ok = add(cells, at.line)
		} else {
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = string(cell)
			}
			ok = check(row, at.line, end+1 == len(at.text))
		}
		if !ok {
			return
		}
		at = position{at.text[end+1:], at.line + 1}
	}
	at.text = unpadQuotes(at.text)
	for rows := newReader(at, s.Separator, s.lineBytes); len(rows.text) > 0; {
		line := rows.line
		row, err := rows.row()
		if err != nil {
			report(err)
			return
		}
		if !check(row, line, len(rows.text) == 0) {
			return
		}
	}
}

// isOrdinary reports whether a row is plainly one of data, with a cell for each column.
func (s *Stream) isOrdinary(cells [][]byte) bool {
	first := cells[0]
	return len(cells) == len(s.Header) && len(first) > 0 && first[0] != '#' && first[0] != '`' && string(first) != s.Header[0]
}

// split cuts a line into trimmed cells without copying them. It leaves a line
// to encoding/csv if it has a CR, or quotes other than around a whole cell.
func (s *Stream) split(cells [][]byte, line []byte) ([][]byte, bool) {
	if bytes.IndexByte(line, '\r') >= 0 {
		return cells, false
	}
	hasQuotes, separator := bytes.IndexByte(line, '"') >= 0, s.Separator
	for {
		end := 0
		var cell []byte
		if hasQuotes && len(line) > 0 && line[0] == '"' {
			end = bytes.IndexByte(line[1:], '"') + 2
			if end == 1 || end < len(line) && line[end] != separator {
				return cells, false
			}
			cell = line[1 : end-1]
		} else {
			if end = bytes.IndexByte(line, separator); end < 0 {
				end = len(line)
			}
			if cell = line[:end]; hasQuotes && bytes.IndexByte(cell, '"') >= 0 {
				return cells, false
			}
		}
		if len(cell) > 0 && !(isGraphic(cell[0]) && isGraphic(cell[len(cell)-1])) {
			if trimmed := plaintext.Trim(string(cell)); len(trimmed) < len(cell) {
				cell = []byte(trimmed)
			}
		}
		cells = append(cells, cell)
		if end == len(line) {
			return cells, true
		}
		line = line[end+1:]
	}
}

func isGraphic(b byte) bool { return '!' <= b && b <= '~' }

// CutShort returns an error, once all rows are read, if the last alone lacks cells and a line end.
func (s *Stream) CutShort() error {
	if s.ragged.Load() {
		return nil
	}
	return s.cutShort
}
