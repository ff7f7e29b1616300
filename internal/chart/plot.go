package chart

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
	extend(x, y *span)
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
		layer.extend(&xData, &yData)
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
		layer.paint(c, x, y)
	}
	for _, a := range p.Header {
		c.text(x.at(a.X), top-8, anchorMiddle+` font-size="10"`, a.Text)
	}
	return y.from + c.bottomAxis(p.X, x, p.X.horizontalTicks(x), y.from, layout.Width)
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
