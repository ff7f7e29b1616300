package report

import (
	"html"
	"io"
	"regexp"
	"strings"

	"github.com/holdout/holdout/internal/wording"
)

type markdown struct{ buf []byte }

// WriteMarkdown writes the whole document as GitHub-flavoured Markdown. Its
// images are the files that [Files] puts beside it.
func (d Document) WriteMarkdown(w io.Writer) error {
	_, err := w.Write(d.markdown())
	return err
}

func (d Document) markdown() []byte {
	m := new(markdown)
	m.line("# ", d.Verdict.Headline, "\n")
	for _, detail := range d.Verdict.Details {
		Paragraph(detail).markdown(m)
	}
	m.line("\n*", d.Title, "*\n")
	for _, section := range d.Sections {
		if len(section.Blocks) > 0 && section.Title != "" {
			m.line("\n## ", section.Title, "\n")
		}
		for _, block := range section.Blocks {
			block.markdown(m)
		}
	}
	return m.buf
}

func (m *markdown) raw(s string) { m.buf = append(m.buf, s...) }

// blockMark matches what would start a list, a quotation or a rule.
var blockMark = regexp.MustCompile(`^(?:[-+=>]|(\d+)[.)](?: |$))`)

// line writes text that may begin a block, between two pieces of markup.
func (m *markdown) line(before, s, after string) {
	m.raw(before)
	s = strings.TrimSpace(wording.Terminal(s))
	if match := blockMark.FindStringSubmatch(s); match != nil {
		number := match[1]
		m.raw(number + `\`)
		s = s[len(number):]
	}
	m.inline(s)
	m.raw(after)
}

// inline escapes only what could act as markup, so that the file reads well unrendered.
func (m *markdown) inline(s string) {
	s = wording.Terminal(s)
	for i := range len(s) {
		inWord := i > 0 && i < len(s)-1 && isAlphanumeric(s[i-1]) && isAlphanumeric(s[i+1])
		// A bare address would become a link.
		inAddress := strings.HasPrefix(s[i:], "://") || s[i] == '.' && strings.EqualFold(s[max(0, i-3):i], "www")
		switch b := s[i]; {
		case (b == '<' || b == '&') && !strings.HasPrefix(s[i+1:], " "):
			m.raw(html.EscapeString(s[i : i+1]))
		case strings.IndexByte("\\`*[]|~$#@", b) >= 0, b == '_' && !inWord, inAddress:
			m.buf = append(m.buf, '\\', b)
		default:
			m.buf = append(m.buf, b)
		}
	}
}

func isAlphanumeric(b byte) bool {
	return b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

func (m *markdown) row(cells []string) {
	for _, cell := range cells {
		m.raw("| ")
		m.inline(cell)
		m.raw(" ")
	}
	m.raw("|\n")
}

func (h Heading) markdown(m *markdown)   { m.line("\n### ", string(h), "\n") }
func (p Paragraph) markdown(m *markdown) { m.line("\n", string(p), "\n") }

func (c Caveats) markdown(m *markdown) {
	for _, caveat := range c {
		m.line("\n> **Note.** ", caveat, "\n")
	}
}

func (l List) markdown(m *markdown) {
	m.raw("\n")
	for _, item := range l {
		m.line("- ", item, "\n")
	}
}

func (f Facts) markdown(m *markdown) {
	m.raw("\n")
	for _, fact := range f {
		m.line("- **", fact.Name, ":** ")
		m.inline(fact.Value)
		m.raw("\n")
	}
}

func (c Checks) markdown(m *markdown) {
	table := Tabular{Header: []string{"Check", "Result", "Needed", "Found", "What to do"}, Labels: 5}
	for _, check := range c {
		table.Add(check.Name, check.Word, check.Needed, check.Found, check.Remedy)
	}
	table.markdown(m)
}

func (t Tabular) markdown(m *markdown) {
	if t.Title != "" {
		m.line("\n**", t.Title, "**\n")
	}
	m.raw("\n")
	m.row(t.Header)
	m.raw(strings.Repeat("|---", t.Labels) + strings.Repeat("|--:", len(t.Header)-t.Labels) + "|\n")
	for _, row := range t.Rows {
		m.row(row)
	}
	for _, note := range t.Notes {
		Paragraph(note).markdown(m)
	}
}

func (f Figures) markdown(m *markdown) {
	for _, figure := range f {
		m.line("\n![", figure.Description, "]("+ChartPath(figure.Name)+")\n")
		if figure.Caption != "" {
			Paragraph(figure.Caption).markdown(m)
		}
	}
}

func (Gallery) markdown(m *markdown) { m.raw("\nThe charts are in report.html.\n") }
