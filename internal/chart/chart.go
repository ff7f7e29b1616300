// Package chart draws the charts of the reports as SVG. A [Plot] has two
// numeric axes and a [Ranking] has a labelled row for each estimate. Values
// that are not finite are left out, and all text is escaped.
package chart

import "fmt"

// A Chart is a drawing with its words.
type Chart struct {
	Title string
	// Description is the text alternative: what a reader should take from the drawing.
	Description string
	Drawing     Drawing
}

// A Drawing is a [Plot], a [Ranking] or a [Grid].
type Drawing interface {
	// draw paints below top, and returns where it ended.
	draw(c *canvas, top float64, layout Layout) float64
	legend() []legendEntry
}

// Later is a drawing that is built only when it is drawn, so that a thousand
// charts do not all hold their coordinates at once.
type Later func() Drawing

func (l Later) draw(c *canvas, top float64, layout Layout) float64 { return l().draw(c, top, layout) }
func (l Later) legend() []legendEntry                              { return l().legend() }

// A Layout fits a chart to its place.
type Layout struct {
	// Width is in pixels. Text has one size, so a narrow chart has fewer ticks.
	Width float64
	// NoLegend suits one of many charts that share a [Chart.Legend].
	NoLegend bool
	// Coarse rounds to whole pixels and thins lines further, to halve the bytes.
	Coarse bool
	// tall gives a plot that stands alone half as much height again.
	tall bool
}

const margin = 8

// Inline returns an svg element for an HTML page, which shows the title itself.
func (ch Chart) Inline(layout Layout) string {
	c := canvas{step: 1, column: 1}
	if layout.Coarse {
		c.step, c.column = 10, 4
	}
	height := ch.body(&c, 0, layout)
	return c.svg(layout.Width, height, ` role="img" aria-label="`+Escape(ch.Description)+`">`)
}

// Legend returns an svg element that holds only the legend.
func (ch Chart) Legend(layout Layout) string {
	c := canvas{step: 1, column: 1}
	height := c.legend(ch.Drawing.legend(), 0, layout.Width) + 2
	return c.svg(layout.Width, height, ` aria-hidden="true">`)
}

// SVG returns the chart as a document of its own, with its title and a white ground.
func (ch Chart) SVG() []byte {
	const width = 680
	const titleScale = 1.35 // larger, and bold
	c := canvas{step: 1, column: 1}
	c.raw("<title>", Escape(ch.Title), "</title><desc>", Escape(ch.Description), "</desc>")
	c.raw(`<rect width="100%" height="100%" fill="#fff"/>`)
	c.text(margin, 22, ` font-size="14"`+bold, fit(ch.Title, (width-2*margin)/titleScale))
	height := ch.body(&c, 30, Layout{Width: width, tall: true}) + 4
	attrs := fmt.Sprintf(` width="%d" xmlns="http://www.w3.org/2000/svg" role="img" font-family="%s">`, width, FontFamily)
	return []byte(c.svg(width, height, attrs) + "\n")
}

// FontFamily is the font that a page should give its inline charts.
const FontFamily = "Helvetica,Arial,sans-serif"

func (ch Chart) body(c *canvas, top float64, layout Layout) float64 {
	if !layout.NoLegend {
		top = c.legend(ch.Drawing.legend(), top, layout.Width)
	}
	return ch.Drawing.draw(c, top, layout)
}

// svg wraps what was drawn in an element, whose tag ends with attrs.
func (c *canvas) svg(width, height float64, attrs string) string {
	return fmt.Sprintf(`<svg viewBox="0 0 %g %g" font-size="12" fill="%s" stroke-linejoin="round"%s%s</svg>`,
		float64(c.snap(width))/10, float64(c.snap(height))/10, muted, attrs, c.buf)
}

type legendEntry struct {
	Style
	// opacity is set for an area, and empty for a line or a marker.
	opacity string
}

// legend flows the entries into rows below top, and returns where they end.
func (c *canvas) legend(entries []legendEntry, top, width float64) float64 {
	const rowHeight, sample, gap = 18, 24, 12
	x, rows := width, 0.0
	for _, e := range entries {
		if e.Label == "" {
			continue
		}
		label := fit(e.Label, width-2*margin-sample)
		size := sample + textWidth(label)
		if x+size > width-margin {
			x, rows = margin, rows+1
		}
		y := top + rows*rowHeight - 8
		c.beginPath()
		switch {
		case e.opacity != "":
			c.box(x, y-5, x+19, y+5)
			c.fill(e.Color, e.opacity)
		case e.Shape != "":
			c.marker(e.Shape, x+13, y)
			c.endMarkers(e.Style)
		default:
			c.segment(x, y, x+19, y)
			c.stroke(e.Style)
		}
		c.text(x+sample, y+4, "", label)
		x += size + gap
	}
	return top + rows*rowHeight
}
