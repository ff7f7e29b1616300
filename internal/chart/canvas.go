package chart

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/holdout/holdout/internal/wording"
)

// A canvas appends SVG to a buffer. Everything is styled by attributes, so a
// chart looks the same in any page and in programs that ignore CSS.
type canvas struct {
	buf []byte
	// step is the precision of coordinates, in tenths of a pixel.
	step int
	// column is the width, in pixels, within which lines are thinned.
	column float64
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

// coordinate writes a number of tenths, after a space only where one is needed.
func (c *canvas) coordinate(n int) {
	if last := c.buf[len(c.buf)-1]; n < 0 {
		c.buf, n = append(c.buf, '-'), -n
	} else if last >= '0' && last <= '9' {
		c.buf = append(c.buf, ' ')
	}
	c.buf = strconv.AppendInt(c.buf, int64(n/10), 10)
	if n%10 != 0 {
		c.buf = append(c.buf, '.', byte('0'+n%10))
	}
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
	if s.Dash != "" {
		c.raw(` stroke-dasharray="`, string(s.Dash), `"`)
	}
	c.raw("/>")
}

func (c *canvas) fill(color Color, opacity string) {
	c.raw(`" fill="`, string(color), `" opacity="`, opacity, `"/>`)
}

func (c *canvas) marker(shape Shape, x, y float64) {
	c.moveTo(x, y)
	c.raw(string(shape))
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
	c.raw(`<text x="`)
	c.coordinate(c.snap(x))
	c.raw(`" y="`)
	c.coordinate(c.snap(y))
	c.raw(`"`, attrs, ">", Escape(s), "</text>")
}

const (
	anchorMiddle = ` text-anchor="middle"`
	anchorEnd    = ` text-anchor="end"`
	bold         = ` font-weight="bold" fill="` + ink + `"`
)

type point struct{ x, y float64 }

func finite(x float64) bool { return x-x == 0 }

// A Color is one of the Okabe–Ito colours, which stay apart under the common
// kinds of colour blindness, or a grey.
type Color string

// The palette.
const (
	Black  Color = ink
	Grey   Color = "#7b8794"
	Blue   Color = "#0072b2"
	Red    Color = "#d55e00"
	Green  Color = "#009e73"
	Orange Color = "#e69f00"
	Purple Color = "#cc79a7"
)

// A Dash is the pattern of a line. Without one it is solid.
type Dash string

// The line patterns.
const (
	Dashed Dash = "5 3"
	Dotted Dash = "2 2"
)

// A Shape is the outline of a marker, as path steps from its centre.
type Shape string

// The markers.
const (
	Circle   Shape = "m-3 0a3 3 0 106 0a3 3 0 10-6 0"
	Square   Shape = "m-3-3h6v6h-6z"
	Diamond  Shape = "m0-5l5 5-5 5-5-5z"
	Triangle Shape = "m0-4l4 7h-8z"
	Nabla    Shape = "m0 4l4-7h-8z"
)

// A Style is how a layer is drawn. Layers of one chart should differ in dash
// or shape as well as in colour.
type Style struct {
	// Label names the layer in the legend. Without one it is left out.
	Label string
	Color Color
	// Width is that of a line in pixels; 0 is 1.
	Width  float64
	Dash   Dash
	Shape  Shape
	Hollow bool
}

// Escape returns s as text that is inert in HTML and in XML, between tags or within double quotes.
func Escape(s string) string { return escaper.Replace(wording.Terminal(s)) }

// XML forbids U+FFFE and U+FFFF, even as references.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "\ufffe", `\ufffe`, "\uffff", `\uffff`)

// textWidth estimates the width of s in pixels. The reader's font is unknown,
// so the figures are those of a wide one.
func textWidth(s string) float64 {
	var em float64
	for _, r := range s {
		em += runeWidth(r)
	}
	return em * fontSize
}

func runeWidth(r rune) float64 {
	switch {
	case r >= '0' && r <= '9':
		return 0.64
	case strings.ContainsRune(" .,:;'|ijlI/", r):
		return 0.33
	case strings.ContainsRune("ftr()[]-!", r):
		return 0.41
	case strings.ContainsRune("mwMW@%…", r):
		return 1
	case r >= 'a' && r <= 'z' || r == '_':
		return 0.62
	case r < 0x250 || r == '−':
		return 0.82
	case unicode.Is(unicode.Mn, r):
		return 0
	case r < 0x1100:
		return 0.9
	}
	return 1.3
}

// fit shortens s to width by cutting its middle, since ids that share a
// beginning tend to differ at the end.
func fit(s string, width float64) string {
	s = wording.Terminal(s)
	if textWidth(s) <= width {
		return s
	}
	runes, room := []rune(s), width-textWidth("…")
	for kept := 0; ; kept++ {
		// Runes are kept from each end in turn.
		head, tail := (kept+1)/2, len(runes)-kept/2
		next := [2]rune{runes[head], runes[tail-1]}[kept%2]
		room -= runeWidth(next) * fontSize
		if room < 0 {
			return string(runes[:head]) + "…" + string(runes[tail:])
		}
	}
}
