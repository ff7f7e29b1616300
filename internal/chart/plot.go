package chart

import (
	"math"
	"slices"
)

// A Plot draws layers, the first at the back, on two numeric axes.
type Plot struct {
	X, Y Axis
	// Height is that of the area within the axes, in pixels.
	Height float64
	Layers []Layer
	// Header is a row of short labels above the area, such as counts.
	Header []Annotation
}

// An Annotation is a few characters centred on X.
type Annotation struct {
	X    float64
	Text string
}

// A Layer is one set of marks of a [Plot].
type Layer interface {
	// values are those that the axes must reach.
	values() (x, y []float64)
	paint(c *canvas, x, y scale)
	entry() legendEntry
}

func (p Plot) legend() []legendEntry {
	entries := make([]legendEntry, len(p.Layers))
	for i, layer := range p.Layers {
		entries[i] = layer.entry()
	}
	return entries
}

func (p Plot) draw(c *canvas, top float64, layout Layout) float64 {
	var xData, yData span
	for _, layer := range p.Layers {
		x, y := layer.values()
		xData.add(x...)
		yData.add(y...)
	}
	if layout.tall {
		p.Height *= 1.5
	}
	if p.Y.Label != "" {
		top += 18
		c.text(margin, top-2, "", fit(p.Y.Label, layout.Width-2*margin))
	}
	if len(p.Header) > 0 {
		top += 14
	}
	top += 10
	y := scale{p.Y.cover(yData), top + p.Height, top}
	yTicks := p.Y.ticks(y.span, int(p.Height)/36+2)
	labelWidth := 0.0
	for _, t := range yTicks {
		labelWidth = max(labelWidth, textWidth(t.label))
	}
	x := scale{p.X.cover(xData), margin + labelWidth + 6, layout.Width - margin - 4}

	c.leftAxis(x, y, yTicks)
	for _, layer := range p.Layers {
		if xs, ys := layer.values(); len(xs)+len(ys) > 0 {
			layer.paint(c, x, y)
		}
	}
	for _, a := range p.Header {
		c.text(x.at(a.X), top-8, anchorMiddle+` font-size="10"`, a.Text)
	}
	return y.from + c.bottomAxis(p.X, x, y.from, layout.Width)
}

func (c *canvas) leftAxis(x, y scale, ticks []tick) {
	c.beginPath()
	for _, t := range ticks {
		c.segment(x.from, y.at(t.value), x.to, y.at(t.value))
	}
	c.stroke(Style{Color: gridInk})
	c.raw("<g", anchorEnd, ">")
	for _, t := range ticks {
		c.text(x.from-6, y.at(t.value)+4, "", t.label)
	}
	c.raw("</g>")
}

const (
	areaOpacity = ".16"
	barOpacity  = ".6"
)

func (s Style) entry() legendEntry { return legendEntry{Style: s} }

// A Line joins points in ascending order of X, and breaks at an undefined one.
type Line struct {
	Style
	X, Y []float64
}

func (l Line) values() (x, y []float64) { return l.X, l.Y }

func (l Line) paint(c *canvas, x, y scale) {
	c.beginPath()
	run := make([]point, 0, len(l.X))
	for i := range len(l.X) + 1 {
		if i < len(l.X) && finite(l.X[i]) && finite(l.Y[i]) {
			run = append(run, point{x.at(l.X[i]), y.at(l.Y[i])})
			continue
		}
		if len(run) == 1 { // a lone point would have no length
			c.segment(run[0].x-2, run[0].y, run[0].x+2, run[0].y)
		} else if len(run) > 1 {
			c.polyline(thin(run, c.column)...)
		}
		run = run[:0]
	}
	c.stroke(l.Style)
}

// thin keeps the ends of a line, and its highest and lowest point in each
// column of pixels, so that no spike is lost. It reuses the slice.
func thin(points []point, column float64) []point {
	last := points[len(points)-1]
	kept, inner := points[:1], points[1:len(points)-1]
	for len(inner) > 0 {
		low, high, n := 0, 0, 1
		for ; n < len(inner) && inner[n].x-inner[0].x < column; n++ {
			if inner[n].y < inner[low].y {
				low = n
			} else if inner[n].y > inner[high].y {
				high = n
			}
		}
		first, second := inner[min(low, high)], inner[max(low, high)]
		kept = append(kept, first)
		if low != high {
			kept = append(kept, second)
		}
		inner = inner[n:]
	}
	return append(kept, last)
}

// Points are markers.
type Points struct {
	Style
	X, Y []float64
}

func (p Points) values() (x, y []float64) { return p.X, p.Y }

func (p Points) paint(c *canvas, x, y scale) {
	c.beginPath()
	for i := range p.X {
		if finite(p.X[i]) && finite(p.Y[i]) {
			c.marker(p.Shape, x.at(p.X[i]), y.at(p.Y[i]))
		}
	}
	c.endMarkers(p.Style)
}

// Boxes are filled rectangles: the bars of a histogram, or pale bands. An
// infinite side runs to the edge of the plot.
type Boxes struct {
	Style
	Boxes []Box
	// Pale boxes lie behind other marks.
	Pale bool
}

// A Box is a rectangle in the units of the axes.
type Box struct{ Left, Right, Bottom, Top float64 }

func (b Boxes) values() (x, y []float64) {
	for _, box := range b.Boxes {
		x, y = append(x, box.Left, box.Right), append(y, box.Bottom, box.Top)
	}
	return x, y
}

func (b Boxes) paint(c *canvas, x, y scale) {
	c.beginPath()
	for _, box := range b.Boxes {
		left, right, bottom, top := x.at(box.Left), x.at(box.Right), y.at(box.Bottom), y.at(box.Top)
		if box.Left == box.Right { // all of a histogram on one value
			left, right = left-4, right+4
		}
		if !math.IsNaN(left + right + bottom + top) {
			c.box(left, bottom, max(right, left+1), top)
		}
	}
	c.fill(b.Color, b.entry().opacity)
}

func (b Boxes) entry() legendEntry {
	if b.Pale {
		return legendEntry{b.Style, areaOpacity}
	}
	return legendEntry{b.Style, barOpacity}
}

// A Band fills the area between two lines, and breaks as a [Line] does.
type Band struct {
	Style
	X, Low, High []float64
}

func (b Band) values() (x, y []float64) { return b.X, slices.Concat(b.Low, b.High) }

func (b Band) paint(c *canvas, x, y scale) {
	c.beginPath()
	var lower, upper []point
	for i := range len(b.X) + 1 {
		if i < len(b.X) && finite(b.X[i]) && finite(b.Low[i]) && finite(b.High[i]) {
			lower = append(lower, point{x.at(b.X[i]), y.at(b.Low[i])})
			upper = append(upper, point{x.at(b.X[i]), y.at(b.High[i])})
			continue
		}
		if len(lower) == 1 { // a lone point would have no width
			c.box(lower[0].x-2, lower[0].y, upper[0].x+2, upper[0].y)
		} else if len(lower) > 1 {
			slices.Reverse(upper)
			c.polyline(append(lower, upper...)...)
			c.raw("z")
		}
		lower, upper = nil, nil
	}
	c.fill(b.Color, areaOpacity)
}

func (b Band) entry() legendEntry { return legendEntry{b.Style, areaOpacity} }

// Rules are lines across the whole plot: upright at each X, level at each Y.
type Rules struct {
	Style
	X, Y []float64
}

func (r Rules) values() (x, y []float64) { return r.X, r.Y }

func (r Rules) paint(c *canvas, x, y scale) {
	c.beginPath()
	previous := math.Inf(-1)
	for _, v := range r.X {
		if at := x.at(v); finite(v) && math.Abs(at-previous) >= c.column {
			c.segment(at, y.from, at, y.to)
			previous = at
		}
	}
	for _, v := range r.Y {
		if finite(v) {
			c.segment(x.from, y.at(v), x.to, y.at(v))
		}
	}
	c.stroke(r.Style)
}
