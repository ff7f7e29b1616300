// Package delimited reads tables as spreadsheets and data frames save them.
package delimited

import (
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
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
	// text is the file from this line on, and above from the last line before it that is not blank.
	text, above []byte
}

func (s Start) reader(text []byte) reader {
	return reader{text: text, nextLine: s.Line, separator: s.Separator, lineBytes: s.limits.LineBytes}
}

// firstRow returns no cells if text does not start with a row.
func (s Start) firstRow(text []byte) (cells []string) {
	rows := s.reader(text)
	row, err := rows.row()
	if err != nil || len(trimRight(row)) == 0 {
		return nil
	}
	for _, cell := range row {
		cells = append(cells, string(cell))
	}
	return cells
}

// Above returns the cells of the last line before s that is not blank.
func (s Start) Above() []string { return s.firstRow(s.above) }

// searchBytes is how far from the top the header may start.
func (l Limits) searchBytes() int64 { return min(max(l.LineBytes.Max, 1<<16), 1<<40) }

// Find returns the first line near the top that accept takes for the header,
// under any separator. If there is none, it returns false with the line where
// the table seems to begin, which has no cells if no line splits into any.
// The first lines of a file are enough to find its header.
func Find(text []byte, limits Limits, accept func(cells []string) bool) (Start, bool, error) {
	next := Start{Line: 1, limits: limits, text: text}
	candidates := separators
	if m := separatorLine.FindSubmatch(text); m != nil {
		candidates = string(m[1])
		next.text = text[len(m[0]):]
	}
	var tops []Start
	for ; next.Line <= headerSearch && int64(len(text)-len(next.text)) <= limits.searchBytes(); next.Line++ {
		line, rest := cutLine(next.text)
		if int64(len(line)) > limits.LineBytes.Max {
			return Start{}, false, limits.LineBytes.Exceeded(next.Line, tooLong)
		}
		start, accepted := next.bestSplit(candidates, accept)
		if accepted {
			return start, true, nil
		}
		if start.Cells != nil {
			tops = append(tops, start)
			next.above = next.text
		}
		next.text = rest
	}
	return commentedOrLikeliest(tops, accept)
}

// separatorLine matches the sep= line that Excel understands.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([\t !#-~])[^\r\n]*`)

// bestSplit splits the line by each separator, and prefers a split that is
// accepted, then the one with the most cells.
func (s Start) bestSplit(candidates string, accept func([]string) bool) (best Start, accepted bool) {
	for _, s.Separator = range []byte(candidates) {
		if s.Cells = s.firstRow(s.text); s.Cells == nil {
			continue // blank, or a title with a stray quote
		}
		ok, wider := accept(s.Cells), filled(s.Cells) > filled(best.Cells)
		if ok && !accepted || ok == accepted && wider {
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
			start.Cells = slices.Concat([]string{wording.Trim(name)}, start.Cells[1:])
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
		width := filled(start.Cells)
		wideEnough := width >= commonest || width > 1 && len(start.Cells) >= commonest
		if wideEnough && !strings.HasPrefix(start.Cells[0], "#") {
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
