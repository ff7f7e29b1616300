package report

import (
	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/wording"
)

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
		p.bothWidths(figure.AppendInline, width)
		if figure.Caption != "" {
			p.element("p", figure.Caption)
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
