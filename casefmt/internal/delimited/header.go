// Package delimited reads tables as spreadsheets and data frames save them.
package delimited

import (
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
	Cells []string
	Line  int

	above, from, after scanner
}

// Above returns the cells of the last line before s that is not blank.
func (s Start) Above() []string {
	s.above.separator = s.from.separator
	cells, _ := s.above.row()
	if filled(cells) == 0 {
		return nil
	}
	return cells
}

// Find returns the first line near the top that accept takes for the header,
// under any separator. If there is none, it returns false with the line where
// the table seems to begin, which has no cells if the text is blank.
func Find(text string, limits Limits, accept func(cells []string) bool) (Start, bool, error) {
	top := scanner{text: text, lineBytes: limits.LineBytes, line: 1}
	candidates := declaredSeparator(&top)
	var tops []Start
	for ; !top.done() && top.line <= headerSearch && int64(top.at) <= max(limits.LineBytes.Max, 1<<16); top.skipLine() {
		start, accepted, err := top.bestSplit(candidates, accept)
		if len(tops) > 0 {
			start.above = tops[len(tops)-1].from
		}
		if accepted || err != nil {
			return start, accepted, err
		}
		if filled(start.Cells) > 0 {
			tops = append(tops, start)
		}
	}
	return commentedOrLikeliest(tops, accept)
}

// bestSplit splits the line by each separator, and prefers a split that is
// accepted, then the one with the most cells.
func (s scanner) bestSplit(candidates string, accept func([]string) bool) (best Start, accepted bool, err error) {
	for _, s.separator = range []byte(candidates) {
		start := Start{Line: s.line, from: s, after: s}
		start.Cells, err = start.after.row()
		start.after.cells = nil
		if err != nil && int64(start.after.at-s.at) > s.lineBytes.Max {
			return Start{}, false, err
		}
		if filled(start.Cells) == 0 {
			continue // blank, or a title with a stray quote
		}
		if ok := accept(start.Cells); ok && !accepted || ok == accepted && filled(start.Cells) > filled(best.Cells) {
			best, accepted = start, ok
		}
	}
	return best, accepted, nil
}

// declaredSeparator reads the sep= line that Excel understands.
func declaredSeparator(top *scanner) string {
	head := strings.TrimPrefix(top.text[:min(len(top.text), 6)], `"`)
	if len(head) < 5 || !strings.EqualFold(head[:4], "sep=") || strings.ContainsAny(head[4:5], "\"\r\n") || head[4] >= 0x80 {
		return separators
	}
	top.skipLine()
	return head[4:5]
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
		if widths[width]++; widths[width] >= widths[commonest] {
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
