// Package delimited reads tables as spreadsheets and data frames save them.
package delimited

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
)

const (
	separators = ",;\t|"
	// headerSearch is how many lines from the top the header may be.
	headerSearch = 200
)

// Limits bound a table.
type Limits struct{ LineBytes, Rows, Cells invalid.Limit }

// A Start is a line near the top of a file, split by one separator.
type Start struct {
	Cells     []string
	Line      int
	Separator byte

	limits Limits
	// above is the last line before this that is not blank, and after is the first row below.
	above, from, after position
	// unterminated is set when the file has no last line end.
	unterminated bool
}

func (s Start) reader(from position) *reader { return newReader(from, s.Separator, s.limits.LineBytes) }

// Above returns the cells of the last line before s that is not blank.
func (s Start) Above() []string {
	cells, _ := s.reader(s.above).row()
	if filled(cells) == 0 {
		return nil
	}
	return cells
}

// quotedCell matches a quoted cell with the spaces around it, which encoding/csv
// would take as part of the cell.
var quotedCell = regexp.MustCompile(`(^|[,;\t|\r\n]) *("(?:[^"]|"")*") *`)

func unpadQuotes(text []byte) []byte {
	if bytes.Contains(text, []byte(`" `)) || bytes.Contains(text, []byte("\t ")) {
		return quotedCell.ReplaceAll(text, []byte("$1$2"))
	}
	return text
}

// Find returns the first line near the top that accept takes for the header,
// under any separator. If there is none, it returns false with the line where
// the table seems to begin, which has no cells if no line splits into any.
// The first lines of a file are enough to find its header.
func Find(text []byte, limits Limits, accept func(cells []string) bool) (Start, bool, error) {
	next := Start{limits: limits}
	if !bytes.HasSuffix(text, []byte("\n")) && !bytes.HasSuffix(text, []byte("\r")) {
		next.unterminated = true
		text = append(slices.Clip(text), '\n')
	}
	text = unpadQuotes(text)
	candidates := separators
	top := position{text, 1}
	if m := separatorLine.FindSubmatch(text); m != nil {
		candidates = string(m[1])
		top = top.advance(len(m[0]))
	}
	var tops []Start
	for {
		top = top.skipEmptyLines()
		length := bytes.IndexAny(top.text, "\r\n")
		if length < 0 || top.line > headerSearch || int64(len(text)-len(top.text)) > max(limits.LineBytes.Max, 1<<16) {
			return commentedOrLikeliest(tops, accept)
		}
		if int64(length) > limits.LineBytes.Max {
			return Start{}, false, limits.LineBytes.Exceeded(top.line, tooLong)
		}
		next.Line, next.from = top.line, top
		start, accepted := next.bestSplit(candidates, accept)
		if accepted {
			return start, true, nil
		}
		if start.Cells != nil {
			tops = append(tops, start)
			next.above = top
		}
		top = top.advance(length)
	}
}

// separatorLine matches the sep= line that Excel understands.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([\t !#-~])[^\r\n]*`)

// bestSplit splits the line by each separator, and prefers a split that is
// accepted, then the one with the most cells.
func (s Start) bestSplit(candidates string, accept func([]string) bool) (best Start, accepted bool) {
	for _, s.Separator = range []byte(candidates) {
		rows := s.reader(s.from)
		s.Cells, _ = rows.row()
		s.after = rows.position
		if filled(s.Cells) == 0 {
			continue // blank, or a title with a stray quote
		}
		if ok := accept(s.Cells); ok && !accepted || ok == accepted && filled(s.Cells) > filled(best.Cells) {
			best, accepted = s, ok
		}
	}
	return best, accepted
}

// commentedOrLikeliest tries for a header behind a #, as NumPy writes it, and
// else returns the first line that is as wide as most.
func commentedOrLikeliest(tops []Start, accept func([]string) bool) (Start, bool, error) {
	widths := map[int]int{}
	commonest := 0
	for _, start := range tops {
		if name, ok := strings.CutPrefix(start.Cells[0], "#"); ok {
			start.Cells = slices.Concat([]string{plaintext.Trim(name)}, start.Cells[1:])
			if accept(start.Cells) {
				return start, true, nil
			}
			continue
		}
		width := filled(start.Cells)
		widths[width]++
		if widths[width] >= widths[commonest] {
			commonest = width
		}
	}
	for _, start := range tops {
		if width := filled(start.Cells); !strings.HasPrefix(start.Cells[0], "#") && (width >= commonest || width > 1 && len(start.Cells) >= commonest) {
			return start, false, nil
		}
	}
	return Start{}, false, nil
}

// filled counts the cells that are not empty.
func filled(cells []string) int {
	n := 0
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}
