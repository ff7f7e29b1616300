package delimited

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"strings"
	"unicode"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

const tooLong = "the row is longer than %d bytes"

// A reader reads rows with encoding/csv. It hands that one line at a time, and so
// knows how each row was written and can bound its length.
type reader struct {
	csv       *csv.Reader
	lines     *bufio.Scanner
	lineBytes invalid.Limit
	padding   *regexp.Regexp

	// line is where the last row starts, and nextLine where the next does.
	line, nextLine int
	size           int64
	// unterminated is set once a line has had no line end.
	unterminated bool
	// written is the row so far, of which encoding/csv has had the first fed bytes.
	written   []byte
	fed       int
	hasQuotes bool
}

func newReader(text io.Reader, line int, separator byte, lineBytes invalid.Limit) *reader {
	r := &reader{lines: bufio.NewScanner(text), lineBytes: lineBytes, nextLine: line}
	r.lines.Split(splitLine)
	r.lines.Buffer(nil, int(min(lineBytes.Max, math.MaxInt32/2))+len("\r\n"))
	r.csv = csv.NewReader(r)
	r.csv.Comma = rune(separator)
	r.csv.FieldsPerRecord = -1
	r.csv.LazyQuotes = true // for 5" of rain
	r.csv.ReuseRecord = true
	return r
}

// splitLine is a [bufio.SplitFunc] for lines that end in LF, CRLF or CR, which it keeps.
func splitLine(text []byte, atEOF bool) (int, []byte, error) {
	end := cmp.Or(bytes.IndexByte(text, '\n')+1, len(text))
	if cr := bytes.IndexByte(text[:end], '\r'); cr >= 0 && cr+1 < end && text[cr+1] != '\n' {
		return cr + 1, text[:cr+1], nil
	}
	if end == 0 || text[end-1] != '\n' && !atEOF {
		return 0, nil, nil
	}
	return end, text[:end], nil
}

func trimLineEnd(line []byte) []byte {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line
}

// scan adds a line to the row.
func (r *reader) scan() error {
	more := r.lines.Scan()
	line := r.lines.Bytes()
	r.written = append(r.written, r.unpadQuotes(line)...)
	ending := len(line) - len(trimLineEnd(line))
	err := r.lines.Err()
	if err == bufio.ErrTooLong || int64(len(r.written)-ending) > r.lineBytes.Max {
		if r.nextLine > r.line {
			return r.lineBytes.Exceeded(r.line, "a quote opens here and does not close within %d bytes")
		}
		return r.lineBytes.Exceeded(r.line, tooLong)
	}
	if err != nil || !more {
		return cmp.Or(err, io.EOF)
	}
	r.nextLine++
	r.size += int64(len(line))
	if ending == 0 {
		r.unterminated = true
		r.written = append(r.written, '\n')
	}
	return nil
}

// Read gives encoding/csv the row with each CR as LF, so that a lone CR ends it.
func (r *reader) Read(p []byte) (int, error) {
	if r.fed == len(r.written) {
		if err := r.scan(); err != nil {
			return 0, err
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

// row returns the next row's trimmed cells, which the next call overwrites. An empty line has none.
func (r *reader) row() ([]string, error) {
	r.line, r.written, r.fed, r.hasQuotes = r.nextLine, r.written[:0], 0, false
	if err := r.scan(); err != nil {
		return nil, err
	}
	if len(trimLineEnd(r.written)) == 0 {
		return nil, nil
	}
	// Trimming is slow there, and needed only before a quote.
	r.csv.TrimLeadingSpace = r.hasQuotes && !unicode.IsSpace(r.csv.Comma)
	cells, err := r.csv.Read()
	if err != nil {
		return nil, err
	}
	if r.hasQuotes {
		if err := r.checkQuotes(cells); err != nil {
			return nil, err
		}
	}
	for i, cell := range cells {
		cells[i] = wording.Trim(cell)
	}
	return cells, nil
}

// unpadQuotes drops the spaces around quoted cells, which encoding/csv would take as part of them.
func (r *reader) unpadQuotes(line []byte) []byte {
	r.hasQuotes = r.hasQuotes || bytes.IndexByte(line, '"') >= 0
	if !r.hasQuotes || !bytes.Contains(line, []byte(`" `)) && !bytes.Contains(line, []byte("\t ")) {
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
