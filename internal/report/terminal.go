package report

import (
	"bufio"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/holdout/holdout/internal/wording"
)

const terminalWidth = 100

type terminal struct{ *bufio.Writer }

// WriteText writes the verdict and the summarized blocks for a terminal. The
// first line is the whole headline.
func (d Document) WriteText(w io.Writer) error {
	t := &terminal{bufio.NewWriter(w)}
	t.WriteString(wording.Terminal(d.Verdict.Headline) + "\n")
	for _, detail := range d.Verdict.Details {
		t.wrap("", detail)
	}
	for _, section := range d.Sections {
		gap := "\n" + wording.Terminal(section.Title) + "\n"
		for _, block := range section.Blocks {
			if s, ok := block.(summarized); ok {
				t.WriteString(gap)
				s.text(t)
				gap = "\n"
				if _, ok := s.Block.(Heading); ok {
					gap = ""
				}
			}
		}
	}
	return t.Flush()
}

// wrap writes s after lead, and indents its later lines to match.
func (t *terminal) wrap(lead, s string) {
	t.WriteString(lead)
	indent := columns(lead)
	used := indent
	for i, word := range strings.Fields(wording.Terminal(s)) {
		size := columns(word)
		if i > 0 && used+1+size > terminalWidth {
			t.WriteString("\n" + spaces(indent))
			used = indent
		} else if i > 0 {
			t.WriteByte(' ')
			used++
		}
		t.WriteString(word)
		used += size
	}
	t.WriteByte('\n')
}

// columns is the room that s takes in a terminal.
func columns(s string) int {
	n := 0
	for _, r := range wording.Terminal(s) {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func padded(s string, size int) string {
	return wording.Terminal(s) + spaces(size-columns(s))
}

func (h Heading) text(t *terminal)   { t.wrap("  ", string(h)) }
func (p Paragraph) text(t *terminal) { t.wrap("  ", string(p)) }
func (Figures) text(*terminal)       {}
func (Gallery) text(*terminal)       {}

func (c Caveats) text(t *terminal) {
	for _, caveat := range c {
		t.wrap("  Note: ", caveat)
	}
}

func (l List) text(t *terminal) {
	for _, item := range l {
		t.wrap("  - ", item)
	}
}

func (f Facts) text(t *terminal) {
	size := 0
	for _, fact := range f {
		size = max(size, columns(fact.Name))
	}
	for _, fact := range f {
		t.wrap("  "+padded(fact.Name, size+2), fact.Value)
	}
}

func (c Checks) text(t *terminal) {
	size := 0
	for _, check := range c {
		size = max(size, columns(check.Word)+2)
	}
	indent := spaces(2 + size)
	for _, check := range c {
		lead := "  " + padded(check.Word, size)
		oneLine := check.Name + ": " + check.Found + " (needed: " + check.Needed + ")"
		if check.Status == Met || columns(lead+oneLine) <= terminalWidth {
			t.wrap(lead, oneLine)
		} else {
			t.wrap(lead, check.Name)
			t.wrap(indent+"needed: ", check.Needed)
			t.wrap(indent+"found:  ", check.Found)
		}
		if check.Remedy != "" {
			t.wrap(indent+"to do:  ", check.Remedy)
		}
	}
}

func (table Tabular) text(t *terminal) {
	rows := append([][]string{table.Header}, table.Rows...)
	sizes := make([]int, len(table.Header))
	for _, row := range rows {
		for i, cell := range row {
			sizes[i] = max(sizes[i], columns(cell))
		}
	}
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			if i >= table.Labels {
				cell = spaces(sizes[i]-columns(cell)) + cell
			}
			line += "  " + padded(cell, sizes[i])
		}
		t.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	for _, note := range table.Notes {
		t.wrap("  ", note)
	}
}
