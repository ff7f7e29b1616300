package delimited

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/textfile"
)

const tooLong = "the row is longer than %d bytes"

// A position is a place in a file: the text from there on, which ends in a
// line end, and its first line's number.
type position struct {
	text []byte
	line int
}

func (p position) advance(n int) position {
	return position{p.text[n:], p.line + textfile.LineEnds(p.text[:n])}
}

// skipEmptyLines moves past any line ends.
func (p position) skipEmptyLines() position {
	return p.advance(len(p.text) - len(bytes.TrimLeft(p.text, "\r\n")))
}

// A reader reads rows with encoding/csv.
type reader struct {
	// position is the start of the next row.
	position
	csv       *csv.Reader
	input     *input
	lineBytes invalid.Limit
}

// An input gives encoding/csv its text with each CR as LF, so that a lone CR
// ends a row. It stops early past limit, which bounds the memory of one row.
type input struct {
	text  []byte
	read  int
	limit int64
}

func (in *input) Read(p []byte) (int, error) {
	if in.read == len(in.text) || int64(in.read) > in.limit {
		return 0, io.EOF
	}
	n := copy(p, in.text[in.read:])
	in.read += n
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return n, nil
		}
		rest[i], rest = '\n', rest[i+1:]
	}
}

func newReader(from position, separator byte, lineBytes invalid.Limit) *reader {
	r := &reader{position: from.skipEmptyLines(), input: &input{text: from.text}, lineBytes: lineBytes}
	r.csv = csv.NewReader(r.input)
	r.csv.Comma = rune(separator)
	r.csv.FieldsPerRecord = -1
	r.csv.LazyQuotes = true // for 5" of rain
	r.csv.TrimLeadingSpace = !unicode.IsSpace(r.csv.Comma)
	r.csv.ReuseRecord = true
	return r
}

// row returns the next row's trimmed cells, which the next call overwrites.
func (r *reader) row() ([]string, error) {
	start := len(r.input.text) - len(r.text)
	r.input.limit = int64(start) + min(r.lineBytes.Max, int64(len(r.text)))
	cells, err := r.csv.Read()
	if err != nil {
		return nil, err
	}
	written := bytes.TrimSuffix(r.text[:int(r.csv.InputOffset())-start], []byte("\n"))
	written = bytes.TrimSuffix(written, []byte("\r"))
	if bytes.IndexByte(written, '"') >= 0 {
		if err := r.checkQuotes(cells, string(written)); err != nil {
			return nil, err
		}
	}
	if int64(len(written)) > r.lineBytes.Max {
		return nil, r.lineBytes.Exceeded(r.line, tooLong)
	}
	for i, cell := range cells {
		cells[i] = plaintext.Trim(cell)
	}
	r.position = r.advance(len(r.text) - len(bytes.TrimLeft(r.text[len(written):], "\r\n")))
	return cells, nil
}

// checkQuotes refuses a cell that took in a separator or a line end without
// being properly quoted, as LazyQuotes allows. It also gives cells their CRs back.
func (r *reader) checkQuotes(cells []string, written string) error {
	parsed := strings.ReplaceAll(written, "\r", "\n")
	from := 0
	for i, cell := range cells {
		if !strings.ContainsRune(cell, r.csv.Comma) && !strings.Contains(cell, "\n") {
			continue
		}
		escaped := strings.ReplaceAll(cell, `"`, `""`)
		at := strings.Index(parsed[from:], `"`+escaped+`"`)
		switch {
		case at >= 0:
			from += at + 1 + len(escaped)
			cells[i] = strings.ReplaceAll(written[from-len(escaped):from], `""`, `"`)
		case escaped != cell:
			return invalid.At(r.line, "a quoted cell goes on after its closing quote", `close the quote where the cell ends, and write a quote inside it as ""`)
		case r.input.read < len(r.input.text):
			return r.lineBytes.Exceeded(r.line, "a quote opens here and does not close within %d bytes")
		default:
			return invalid.At(r.line, "a quote opens here and never closes, so the file may be cut short", "close the quote, or export the file again")
		}
	}
	return nil
}

// A Table holds trimmed cells by column. The cells of a row share their
// memory, so clone those that are kept.
type Table struct {
	// Header has "" for an unnamed column.
	Header     []string
	HeaderLine int
	Columns    [][]string
	// Lines has the line on which each row starts.
	Lines     []int
	Separator byte
	// Unterminated is set when the last row has no line end.
	Unterminated bool

	// ragged is set once a row has left out its empty last cells.
	ragged bool
}

// Table reads the rows below s, with s as their header. A row that cannot be
// read is passed to report, which returns false to stop.
func (s Start) Table(report func(error) bool) (*Table, error) {
	return s.read(s.after, &Table{Header: s.header(), HeaderLine: s.Line}, report)
}

func (s Start) header() []string {
	if s.hasRowNames() {
		return slices.Concat([]string{""}, trimRight(s.Cells))
	}
	return trimRight(s.Cells)
}

// Headless is [Start.Table] for a table whose first row is s.
func (s Start) Headless(report func(error) bool) (*Table, error) {
	return s.read(s.from, &Table{Header: make([]string, len(trimRight(s.Cells)))}, report)
}

// hasRowNames detects R's write.table, which numbers rows in quotes and gives
// that column no cell in the header.
func (s Start) hasRowNames() bool {
	if !bytes.HasPrefix(s.after.text, []byte(`"`)) {
		return false
	}
	cells, _ := s.reader(s.after).row()
	return len(cells) == len(s.Cells)+1 && numbers.AllDigits(cells[0]) && cells[len(s.Cells)] != ""
}

func (s Start) read(from position, t *Table, report func(error) bool) (*Table, error) {
	width := len(t.Header)
	maxRows := min(s.limits.Rows.Max, s.limits.Cells.Max/int64(max(width, 1)))
	capacity := min(int64(textfile.LineEnds(from.text)), maxRows)
	t.Separator, t.Lines, t.Columns = s.Separator, make([]int, 0, capacity), make([][]string, width)
	for i := range t.Columns {
		t.Columns[i] = make([]string, 0, capacity)
	}
	var skipped int64
	for rows := s.reader(from); len(rows.text) > 0; {
		line := rows.line
		cells, err := rows.row()
		if err != nil {
			return nil, err
		}
		skip := t.skips(cells)
		switch n := int64(len(t.Lines)); {
		case skip && skipped < max(s.limits.Rows.Max, 1<<20): // a spreadsheet may be saved with all its empty rows
			skipped++
			continue
		case skip, n == s.limits.Rows.Max:
			return nil, s.limits.Rows.Exceeded(line, "the table has more than %d rows")
		case n == maxRows:
			return nil, s.limits.Cells.Exceeded(line, "the table has more than %d cells")
		}
		t.Unterminated = s.unterminated && len(rows.text) == 0
		if err := t.checkWidth(cells, len(s.Cells), line); err == nil {
			t.add(cells, line)
		} else if !report(err) {
			break
		}
	}
	return t, nil
}

// skips reports whether a row is blank, a comment, the end of a Markdown code
// block, or the header again, as in files that were joined.
func (t *Table) skips(cells []string) bool {
	if len(cells) == 1 && strings.HasPrefix(cells[0], "```") {
		return true
	}
	if len(t.Header) == 1 {
		return filled(cells) == 0
	}
	if first := cells[0]; first == "" || first[0] == '#' {
		// A spreadsheet's #N/A is a value, not a comment.
		if filled(cells[1:]) == 0 && !strings.HasPrefix(first, "#N/A") {
			return true
		}
	}
	return slices.Equal(trimRight(cells), t.Header)
}

// checkWidth checks a row's length. The span is the header's, with its empty last cells.
func (t *Table) checkWidth(cells []string, span, line int) error {
	width := len(t.Header)
	if len(cells) < width && t.Unterminated && !t.ragged {
		cause := fmt.Sprintf("the last row has %d of %d cells and no line end, so the file looks cut short", len(cells), width)
		return invalid.At(line, cause, "export or copy it again, or complete the row")
	}
	t.ragged = t.ragged || len(cells) < width
	used := len(trimRight(cells))
	if used <= width {
		return nil
	}
	// A note beside the table is harmless. Digits may be the second half of 0,45.
	splitNumber := t.Separator == ',' && numbers.AllDigits(strings.TrimSuffix(cells[width], "%"))
	if used <= span && !splitNumber {
		return nil
	}
	remedy := "name every column, and put quotes around a cell that holds the separator"
	if splitNumber {
		remedy = "if a number has a decimal comma or a thousands separator, put it in quotes or save with semicolons; else name every column"
	}
	return invalid.At(line, fmt.Sprintf("the row has %d cells for %d columns", used, width), remedy)
}

func (t *Table) add(cells []string, line int) {
	t.Lines = append(t.Lines, line)
	for i := range t.Columns {
		cell := ""
		if i < len(cells) {
			cell = cells[i]
		}
		t.Columns[i] = append(t.Columns[i], cell)
	}
}

func trimRight(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
