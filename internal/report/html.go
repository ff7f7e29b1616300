package report

import (
	"bytes"
	_ "embed"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/wording"
)

//go:embed page.css
var styleSheet string

// The policy forbids every script and request, should escaping ever fail.
const pageHead = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
`

type page struct{ bytes.Buffer }

// WriteHTML writes the whole document as one page that needs no other file.
func (d Document) WriteHTML(w io.Writer) error {
	_, err := w.Write(d.html())
	return err
}

func (d Document) html() []byte {
	p := new(page)
	p.raw(pageHead)
	p.element("title", d.Title)
	p.raw("\n<style>\n", styleSheet, "svg { font-family: ", chart.FontFamily, "; }\n</style>\n</head>\n<body>\n<header>")
	p.element("p", d.Title)
	p.raw(`<div id="verdict" class="`, d.Verdict.Status.class(), `">`)
	p.element("h1", d.Verdict.Headline)
	p.elements("p", d.Verdict.Details)
	p.raw("</div></header>\n")
	// Folded sections are their own table of contents.
	if !slices.ContainsFunc(d.Sections, func(s Section) bool { return s.Folded }) {
		p.navigation(d.Sections)
	}
	p.raw("<main>\n")
	for i, section := range d.Sections {
		p.section(i, section)
	}
	p.raw("</main>\n</body>\n</html>\n")
	return p.Bytes()
}

func (p *page) navigation(sections []Section) {
	p.raw(`<nav aria-label="Sections">`)
	for i, section := range sections {
		if len(section.Blocks) > 0 {
			p.raw(`<a href="#s`, strconv.Itoa(i), `">`, chart.Escape(section.Title), "</a> ")
		}
	}
	p.raw("</nav>\n")
}

func (p *page) section(i int, s Section) {
	if len(s.Blocks) == 0 {
		return
	}
	p.raw(`<section id="s`, strconv.Itoa(i), `">`)
	if s.Folded {
		p.raw("<details><summary>")
		p.element("h2", s.Title)
		p.raw("</summary>")
	} else if s.Title != "" {
		p.element("h2", s.Title)
	}
	for _, block := range s.Blocks {
		p.raw("\n")
		block.html(p)
	}
	if s.Folded {
		p.raw("</details>")
	}
	p.raw("</section>\n")
}

func (p *page) raw(parts ...string) {
	for _, s := range parts {
		p.WriteString(s)
	}
}

// element writes s within a tag, which may carry attributes.
func (p *page) element(tag, s string) {
	name, _, _ := strings.Cut(tag, " ")
	p.raw("<", tag, ">", chart.Escape(s), "</", name, ">")
}

func (p *page) elements(tag string, texts []string) {
	for _, s := range texts {
		p.element(tag, s)
	}
}

func (s Status) class() string {
	return [...]string{Neutral: "neutral", Met: "met", Missed: "missed", Undecided: "undecided"}[s]
}

func (h Heading) html(p *page)      { p.element("h3", string(h)) }
func (text Paragraph) html(p *page) { p.element("p", string(text)) }
func (c Caveats) html(p *page)      { p.elements(`p class="caveat"`, c) }

func (l List) html(p *page) {
	p.raw("<ul>")
	p.elements("li", l)
	p.raw("</ul>")
}

func (f Facts) html(p *page) {
	p.raw("<dl>")
	for _, fact := range f {
		p.element("dt", fact.Name)
		p.element("dd", fact.Value)
	}
	p.raw("</dl>")
}

func (c Checks) html(p *page) {
	p.raw(`<ul class="checks">`)
	for _, check := range c {
		p.raw(`<li class="`, check.Status.class(), `">`)
		p.element(`span class="status"`, check.Word)
		p.element("b", check.Name)
		p.labelled("needed", "Needed", check.Needed)
		p.labelled("found", "Found", check.Found)
		p.labelled("remedy", "What to do", check.Remedy)
		p.raw("</li>\n")
	}
	p.raw("</ul>")
}

func (p *page) labelled(class, label, s string) {
	if s != "" {
		p.raw(`<span class="`, class, `"><small>`, label, "</small> ", chart.Escape(s), "</span>")
	}
}

// A table of more rows than this starts folded, if it has a title, and scrolls
// sideways on a phone. A shorter one has its rows stacked there.
const shortTable = 12

// Rows and cells have no end tags, which HTML allows and which halves a long table.
func (t Tabular) html(p *page) {
	short, class := len(t.Rows) <= shortTable, "labels"+strconv.Itoa(t.Labels)
	if short {
		class += " short"
	}
	if t.Title != "" {
		tag := "<details>"
		if short && !t.Folded {
			tag = "<details open>"
		}
		p.raw(tag)
		p.element("summary", t.Title+" ("+wording.Count(len(t.Rows), "row")+")")
	}
	p.raw(`<div class="scroll" tabindex="0"><table class="`, class, `"><thead><tr>`)
	p.elements(`th scope="col"`, t.Header)
	p.raw("<tbody>")
	for _, row := range t.Rows {
		p.raw("<tr>")
		for i, cell := range row {
			if short {
				p.raw(`<td data-name="`, chart.Escape(t.Header[i]), `">`, chart.Escape(cell))
			} else {
				p.raw("<td>", chart.Escape(cell))
			}
		}
	}
	p.raw("</table></div>")
	p.elements("p", t.Notes)
	if t.Title != "" {
		p.raw("</details>")
	}
}

// Scaling one drawing down to a phone would leave its text too small to read,
// so a figure is drawn twice and the style sheet shows the one that fits.
const (
	fullWidth   = 860
	halfWidth   = 440
	narrowWidth = 350
)

const (
	// A gallery of more charts than this is drawn coarsely.
	fineGallery = 200
	// galleryBytes keeps a page of any number of cases small enough to open and to mail.
	galleryBytes = 3_400_000
)

func (f Figures) html(p *page) {
	class, width := "figures", float64(fullWidth)
	if len(f) > 1 {
		class, width = "figures pairs", halfWidth
	}
	p.raw(`<div class="`, class, `">`)
	for _, figure := range f {
		drawing, folded := bothWidths(figure.Inline, width), ""
		if figure.Compact != nil {
			folded = "<details><summary>In full</summary>" + drawing + "</details>"
			figure.Drawing = figure.Compact
			drawing = bothWidths(figure.Inline, width)
		}
		p.figure(figure, drawing, folded)
	}
	p.raw("</div>")
}

// figure writes the title and the caption of f around a drawing, and then more markup.
func (p *page) figure(f Figure, drawing, more string) {
	p.raw("<figure><figcaption>", chart.Escape(f.Title), "</figcaption>", drawing)
	if f.Caption != "" {
		p.element("p", f.Caption)
	}
	p.raw(more, "</figure>\n")
}

func bothWidths(draw func(chart.Layout) string, width float64) string {
	wide, narrow := draw(chart.Layout{Width: width}), draw(chart.Layout{Width: narrowWidth})
	return `<div class="wide">` + wide + `</div><div class="narrow">` + narrow + "</div>"
}

func (g Gallery) html(p *page) {
	p.raw(`<div><div class="legend">`, bothWidths(g[0].Legend, fullWidth), `</div><div class="figures pairs gallery">`)
	layout := chart.Layout{Width: 390, NoLegend: true, Coarse: len(g) > fineGallery}
	drawn, limit := 0, p.Len()+galleryBytes
	for ; drawn < len(g) && p.Len() < limit; drawn++ {
		p.figure(g[drawn], g[drawn].Inline(layout), "")
	}
	p.raw("</div></div>")
	if drawn < len(g) {
		Caveats{"To keep this page small, it shows the first " + wording.Int(drawn) + " of " + wording.Count(len(g), "chart") +
			". The library's Charts method returns them all."}.html(p)
	}
}
