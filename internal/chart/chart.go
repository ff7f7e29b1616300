// Package chart draws the charts of the reports as SVG. A [Plot] has two
// numeric axes and a [Ranking] has a labelled row for each estimate. Values
// that are not finite are left out, and all text is escaped.
package chart

import "slices"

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
	// NoLegend suits one of many charts that share a [Chart.AppendLegend].
	NoLegend bool
	// Coarse rounds to whole pixels and thins lines further, to halve the bytes.
	Coarse bool
	// tall gives a plot that stands alone half as much height again.
	tall bool
}

const margin = 8

// AppendInline appends an svg element for an HTML page, which shows the title itself.
func (ch Chart) AppendInline(buf []byte, layout Layout) []byte {
	return frame(buf, layout, func(c *canvas) {
		c.raw(` role="img" aria-label="`)
		c.buf = AppendEscaped(c.buf, ch.Description)
		c.raw(`">`)
	}, func(c *canvas) float64 { return ch.body(c, 0, layout) })
}

// AppendLegend appends an svg element that holds only the legend.
func (ch Chart) AppendLegend(buf []byte, layout Layout) []byte {
	return frame(buf, layout, func(c *canvas) { c.raw(` aria-hidden="true">`) },
		func(c *canvas) float64 { return c.legend(ch.Drawing.legend(), 0, layout.Width) + 2 })
}

// SVG returns the chart as a document of its own, with its title and a white ground.
func (ch Chart) SVG() []byte {
	layout := Layout{Width: 680, tall: true}
	svg := frame(make([]byte, 0, 8<<10), layout, func(c *canvas) {
		c.attr("width", layout.Width)
		c.raw(` xmlns="http://www.w3.org/2000/svg" role="img" font-family="`, FontFamily, `"><title>`)
		c.buf = AppendEscaped(c.buf, ch.Title)
		c.raw("</title><desc>")
		c.buf = AppendEscaped(c.buf, ch.Description)
		c.raw(`</desc><rect width="100%" height="100%" fill="#fff"/>`)
	}, func(c *canvas) float64 {
		const titleScale = 1.35 // larger, and bold
		c.text(margin, 22, ` font-size="14"`+bold, fit(ch.Title, (layout.Width-2*margin)/titleScale))
		return ch.body(c, 30, layout) + 4
	})
	return append(svg, '\n')
}

// FontFamily is the font that a page should give its inline charts.
const FontFamily = "Helvetica,Arial,sans-serif"

func (ch Chart) body(c *canvas, top float64, layout Layout) float64 {
	if !layout.NoLegend {
		top = c.legend(ch.Drawing.legend(), top, layout.Width)
	}
	return ch.Drawing.draw(c, top, layout)
}

// frame wraps what body draws in an svg element, whose tag is ended by head.
// The height is known only afterwards, so the body is drawn first.
func frame(buf []byte, layout Layout, head func(*canvas), body func(*canvas) float64) []byte {
	c := canvas{buf: buf, step: 1}
	if layout.Coarse {
		c.step = 10
	}
	height := body(&c)
	c.raw("</svg>")
	drawn := c.buf
	c.buf = append(make([]byte, 0, 256), `<svg viewBox="0 0`...)
	c.coordinate(c.snap(layout.Width))
	c.coordinate(c.snap(height))
	c.raw(`" font-size="12" fill="`, muted, `" stroke-linejoin="round"`)
	head(&c)
	return slices.Insert(drawn, len(buf), c.buf...)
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
			c.marker(e.Style, x+13, y)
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
