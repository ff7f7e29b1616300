package delimited

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"
	"unicode"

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
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, nil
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
