package delimited

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"io"
	"math/bits"
	"regexp"
	"strings"
	"unicode"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

const tooLong = "the row is longer than %d bytes"

var errUnfinished = errors.New("the row goes on after the text")

// A reader reads the rows of some text. A row without quotes is only cut at its separators. Any other goes to
// encoding/csv a line at a time, so that it is known how the row was written, and its length is bounded.
type reader struct {
	// text is what is still to be read, and starts on nextLine. With more, the file goes on after it.
	text      []byte
	nextLine  int
	more      bool
	separator byte
	lineBytes invalid.Limit

	// line is where the last row starts, and unterminated says that it has no line end.
	line         int
	unterminated bool
	cells        [][]byte

	csv     *csv.Reader
	padding *regexp.Regexp
	// written is the row so far, of which encoding/csv has had the first fed bytes.
	written []byte
	fed     int
}

// cutLine cuts text after its first LF, CRLF or CR, and returns the line without that.
func cutLine(text []byte) (line, rest []byte) {
	for i, b := range text {
		if b == '\r' && i+1 < len(text) && text[i+1] == '\n' {
			return text[:i], text[i+2:]
		}
		if b == '\r' || b == '\n' {
			return text[:i], text[i+1:]
		}
	}
	return text, nil
}

// row returns the next row's trimmed cells, which the next call overwrites.
func (r *reader) row() ([][]byte, error) {
	text, separator, cells := r.text, r.separator, r.cells[:0]
	r.line = r.nextLine
	start, end, mayBePadded := 0, len(text), false
	for word := 0; word < end; word += 8 {
		for marks := notable(text[word:], separator); marks != 0; marks &= marks - 1 {
			i := word + bits.TrailingZeros64(marks)/8
			if i >= end {
				break
			}
			switch text[i] {
			case separator:
				cells, start = append(cells, text[start:i]), i+1
			case '\n', '\r':
				end = i
			case '"':
				return r.quotedRow()
			default:
				mayBePadded = true
			}
		}
	}
	r.cells = append(cells, text[start:end])
	if mayBePadded {
		r.trimCells()
	}
	_, rest := cutLine(text[end:])
	return r.cells, r.advance(end, rest)
}

// notable sets the top bit of each of the first 8 bytes that is the separator, comes before # or is not ASCII,
// and perhaps of some others. It works on all 8 at once: a byte that is too small wraps round when it is lowered.
func notable(text []byte, separator byte) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	if len(text) < 8 {
		return tops
	}
	word := binary.LittleEndian.Uint64(text)
	return (((word ^ ones*uint64(separator)) - ones) | (word - ones*'#') | word) & tops
}

// advance moves past a line that brings the row to some length.
func (r *reader) advance(length int, rest []byte) error {
	switch {
	case int64(length) > r.lineBytes.Max && r.nextLine > r.line:
		return r.lineBytes.Exceeded(r.line, "a quote opens here and does not close within %d bytes")
	case int64(length) > r.lineBytes.Max:
		return r.lineBytes.Exceeded(r.line, tooLong)
	case rest == nil && r.more:
		return errUnfinished
	case len(r.text) == 0:
		return io.EOF
	}
	r.text, r.unterminated = rest, rest == nil
	r.nextLine++
	return nil
}

func (r *reader) trimCells() {
	visible := func(b byte) bool { return ' ' < b && b <= '~' }
	for i, cell := range r.cells {
		if len(cell) > 0 && !(visible(cell[0]) && visible(cell[len(cell)-1])) {
			r.cells[i] = []byte(wording.Trim(string(cell)))
		}
	}
}

func (r *reader) quotedRow() ([][]byte, error) {
	if r.csv == nil {
		r.csv = csv.NewReader(r)
		r.csv.Comma = rune(r.separator)
		r.csv.FieldsPerRecord = -1
		r.csv.LazyQuotes = true // for 5" of rain
		r.csv.TrimLeadingSpace = !unicode.IsSpace(r.csv.Comma)
		r.csv.ReuseRecord = true
	}
	r.written, r.fed = r.written[:0], 0
	cells, err := r.csv.Read()
	if err != nil {
		return nil, err
	}
	if err := r.checkQuotes(cells); err != nil {
		return nil, err
	}
	r.cells, r.written = r.cells[:0], r.written[:0]
	for _, cell := range cells {
		r.written = append(r.written, cell...)
		r.cells = append(r.cells, r.written[len(r.written)-len(cell):])
	}
	r.trimCells()
	return r.cells, nil
}

// Read gives encoding/csv the row with each CR as LF, so that a lone CR ends it.
func (r *reader) Read(p []byte) (int, error) {
	if r.fed == len(r.written) {
		line, rest := cutLine(r.text)
		ending := r.text[len(line) : len(r.text)-len(rest)]
		if err := r.advance(len(r.written)+len(line), rest); err != nil {
			return 0, err
		}
		r.written = append(append(r.written, r.unpadQuotes(line)...), ending...)
		if r.unterminated {
			r.written = append(r.written, '\n')
		}
	}
	n := copy(p, r.written[r.fed:])
	r.fed += n
	// Only the last two bytes of a line can be a CR.
	for i := max(0, n-2); i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	return n, nil
}

// unpadQuotes drops the spaces around quoted cells, which encoding/csv would take as part of them.
func (r *reader) unpadQuotes(line []byte) []byte {
	if !bytes.Contains(line, []byte(`" `)) && !bytes.Contains(line, []byte("\t ")) {
		return line
	}
	if r.padding == nil {
		r.padding = regexp.MustCompile(`(^|` + regexp.QuoteMeta(string(r.csv.Comma)) + `) *("(?:[^"]|"")*"?) *`)
	}
	// A row's further lines start inside a quote.
	opening := strings.Repeat(`"`, min(1, len(r.written)))
	return r.padding.ReplaceAll(append([]byte(opening), line...), []byte("$1$2"))[len(opening):]
}

// checkQuotes refuses a cell that took in a separator or a line end without
// being properly quoted, as LazyQuotes allows. It also gives cells their CRs back.
func (r *reader) checkQuotes(cells []string) error {
	var parsed string
	from := 0
	for i, cell := range cells {
		if !strings.ContainsRune(cell, r.csv.Comma) && !strings.Contains(cell, "\n") {
			continue
		}
		if parsed == "" {
			parsed = strings.ReplaceAll(string(r.written), "\r", "\n")
		}
		escaped := strings.ReplaceAll(cell, `"`, `""`)
		at := strings.Index(parsed[from:], `"`+escaped+`"`)
		switch {
		case at >= 0:
			from += at + 1 + len(escaped)
			cells[i] = strings.ReplaceAll(string(r.written[from-len(escaped):from]), `""`, `"`)
		case escaped != cell:
			return invalid.At(r.line, "a quoted cell goes on after its closing quote",
				`close the quote where the cell ends, and write a quote inside it as ""`)
		default:
			return invalid.At(r.line, "a quote opens here and never closes, so the file may be cut short",
				"close the quote, or export the file again")
		}
	}
	return nil
}
