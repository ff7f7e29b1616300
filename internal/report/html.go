package report

import (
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

type page struct{ buf []byte }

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
	for _, detail := range d.Verdict.Details {
		p.element("p", detail)
	}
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
	return p.buf
}

func (p *page) navigation(sections []Section) {
	p.raw(`<nav aria-label="Sections">`)
	for i, section := range sections {
		if len(section.Blocks) > 0 {
			p.raw(`<a href="#s`, strconv.Itoa(i), `">`)
			p.text(section.Title)
			p.raw("</a> ")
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
		p.buf = append(p.buf, s...)
	}
}

func (p *page) text(s string) { p.buf = chart.AppendEscaped(p.buf, s) }

// element writes s within a tag, which may carry attributes.
func (p *page) element(tag, s string) {
	name, _, _ := strings.Cut(tag, " ")
	p.raw("<", tag, ">")
	p.text(s)
	p.raw("</", name, ">")
}

func (s Status) class() string {
	return [...]string{Neutral: "neutral", Met: "met", Missed: "missed", Undecided: "undecided"}[s]
}

func (h Heading) html(p *page)      { p.element("h3", string(h)) }
func (text Paragraph) html(p *page) { p.element("p", string(text)) }

func (c Caveats) html(p *page) {
	for _, caveat := range c {
		p.element(`p class="caveat"`, caveat)
	}
}

func (l List) html(p *page) {
	p.raw("<ul>")
	for _, item := range l {
		p.element("li", item)
	}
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
		p.raw(`<span class="`, class, `"><small>`, label, "</small> ")
		p.text(s)
		p.raw("</span>")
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
		if short && !t.Folded {
			p.raw("<details open>")
		} else {
			p.raw("<details>")
		}
		p.element("summary", t.Title+" ("+wording.Count(len(t.Rows), "row")+")")
	}
	p.raw(`<div class="scroll" tabindex="0"><table class="`, class, `"><thead><tr>`)
	for _, name := range t.Header {
		p.element(`th scope="col"`, name)
	}
	p.raw("<tbody>")
	for _, row := range t.Rows {
		p.raw("<tr>")
		for i, cell := range row {
			if short {
				p.raw(`<td data-name="`)
				p.text(t.Header[i])
				p.raw(`">`)
			} else {
				p.raw("<td>")
			}
			p.text(cell)
		}
	}
	p.raw("</table></div>")
	for _, note := range t.Notes {
		p.element("p", note)
	}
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
		p.raw("<figure>")
		p.element("figcaption", figure.Title)
		shown := figure.Chart
		if figure.Compact != nil {
			shown.Drawing = figure.Compact
		}
		p.bothWidths(shown.AppendInline, width)
		if figure.Caption != "" {
			p.element("p", figure.Caption)
		}
		if figure.Compact != nil {
			p.raw("<details><summary>In full</summary>")
			p.bothWidths(figure.AppendInline, width)
			p.raw("</details>")
		}
		p.raw("</figure>\n")
	}
	p.raw("</div>")
}

func (p *page) bothWidths(draw func([]byte, chart.Layout) []byte, width float64) {
	p.raw(`<div class="wide">`)
	p.buf = draw(p.buf, chart.Layout{Width: width})
	p.raw(`</div><div class="narrow">`)
	p.buf = draw(p.buf, chart.Layout{Width: narrowWidth})
	p.raw("</div>")
}

func (g Gallery) html(p *page) {
	p.raw(`<div><div class="legend">`)
	p.bothWidths(g[0].AppendLegend, fullWidth)
	p.raw(`</div><div class="figures pairs gallery">`)
	layout := chart.Layout{Width: 390, NoLegend: true, Coarse: len(g) > fineGallery}
	limit := len(p.buf) + galleryBytes
	drawn := 0
	for ; drawn < len(g) && len(p.buf) < limit; drawn++ {
		p.raw("<figure>")
		p.element("figcaption", g[drawn].Title)
		p.buf = g[drawn].AppendInline(p.buf, layout)
		if g[drawn].Caption != "" {
			p.element("p", g[drawn].Caption)
		}
		p.raw("</figure>\n")
	}
	p.raw("</div></div>")
	if drawn < len(g) {
		Caveats{"To keep this page small, it shows the first " + wording.Int(drawn) + " of " + wording.Count(len(g), "chart") +
			". The library's Charts method returns them all."}.html(p)
	}
}
