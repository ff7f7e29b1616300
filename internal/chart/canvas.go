package chart

import (
	"math"
	"strconv"
)

// A canvas appends SVG to a buffer. Everything is styled by attributes, so a
// chart looks the same in any page and in programs that ignore CSS.
type canvas struct {
	buf []byte
	// step is the precision of coordinates, in tenths of a pixel.
	step int
	// penX and penY are the current point of a path, in tenths of a pixel.
	penX, penY int
}

const (
	fontSize = 12
	ink      = "#1f2933"
	muted    = "#52606d"
	gridInk  = "#e4e7eb"
)

func (c *canvas) raw(parts ...string) {
	for _, s := range parts {
		c.buf = append(c.buf, s...)
	}
}

func (c *canvas) snap(px float64) int {
	return int(math.Floor(px*10/float64(c.step)+0.5)) * c.step
}

func (c *canvas) tenths(n int) {
	if n < 0 {
		c.buf = append(c.buf, '-')
		n = -n
	}
	if n < 100 {
		c.buf = append(c.buf, byte('0'+n/10))
	} else {
		c.buf = strconv.AppendInt(c.buf, int64(n/10), 10)
	}
	if n%10 != 0 {
		c.buf = append(c.buf, '.', byte('0'+n%10))
	}
}

func (c *canvas) attr(name string, px float64) {
	c.raw(" ", name, `="`)
	c.tenths(c.snap(px))
	c.raw(`"`)
}

// coordinate writes a number of a path, after a space only where one is needed.
func (c *canvas) coordinate(n int) {
	if last := c.buf[len(c.buf)-1]; n >= 0 && last >= '0' && last <= '9' {
		c.buf = append(c.buf, ' ')
	}
	c.tenths(n)
}

func (c *canvas) beginPath() { c.raw(`<path d="`) }

func (c *canvas) moveTo(x, y float64) {
	c.penX, c.penY = c.snap(x), c.snap(y)
	c.buf = append(c.buf, 'M')
	c.coordinate(c.penX)
	c.coordinate(c.penY)
}

// polyline writes relative steps between rounded points, which is short and
// does not let rounding errors add up.
func (c *canvas) polyline(points ...point) {
	c.moveTo(points[0].x, points[0].y)
	c.buf = append(c.buf, 'l')
	for _, p := range points[min(1, len(points)-1):] {
		x, y := c.snap(p.x), c.snap(p.y)
		c.coordinate(x - c.penX)
		c.coordinate(y - c.penY)
		c.penX, c.penY = x, y
	}
}

func (c *canvas) segment(x0, y0, x1, y1 float64) { c.polyline(point{x0, y0}, point{x1, y1}) }

func (c *canvas) box(x0, y0, x1, y1 float64) {
	c.polyline(point{x0, y0}, point{x1, y0}, point{x1, y1}, point{x0, y1})
	c.raw("z")
}

func (c *canvas) stroke(s Style) {
	c.raw(`" fill="none" stroke="`, string(s.Color), `"`)
	if s.Width != 0 {
		c.raw(` stroke-width="`, strconv.FormatFloat(s.Width, 'g', -1, 64), `"`)
	}
	if s.Dash != Solid {
		c.raw(` stroke-dasharray="`, string(s.Dash), `"`)
	}
	c.raw("/>")
}

func (c *canvas) fill(color Color, opacity string) {
	c.raw(`" fill="`, string(color), `" opacity="`, opacity, `"/>`)
}

func (c *canvas) marker(s Style, x, y float64) {
	c.moveTo(x, y)
	c.raw(string(s.Shape))
}

func (c *canvas) endMarkers(s Style) {
	if s.Hollow {
		c.raw(`" fill="#fff" stroke="`, string(s.Color), `" stroke-width="1.3"/>`)
	} else {
		c.raw(`" fill="`, string(s.Color), `"/>`)
	}
}

// text writes s with its baseline at y. attrs is trusted markup.
func (c *canvas) text(x, y float64, attrs, s string) {
	c.raw("<text")
	c.attr("x", x)
	c.attr("y", y)
	c.raw(attrs, ">")
	c.buf = AppendEscaped(c.buf, s)
	c.raw("</text>")
}

const (
	anchorMiddle = ` text-anchor="middle"`
	anchorEnd    = ` text-anchor="end"`
	bold         = ` font-weight="bold" fill="` + ink + `"`
)

type point struct{ x, y float64 }

func finite(x float64) bool { return x-x == 0 }
