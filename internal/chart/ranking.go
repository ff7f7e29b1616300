package chart

import (
	"math"
	"slices"
)

// A Ranking sets estimates beside zero, one to a row.
type Ranking struct {
	// Label says what is estimated.
	Label string
	Rows  []Row
}

// A Row is an estimate with its interval. An end that is NaN leaves the
// interval out, and an infinite one runs to the edge.
type Row struct {
	Name             string
	Value, Low, High float64
	Style            Style
	// Overall sets the row in bold, and shades its interval behind all the rows.
	Overall bool
}

func (r Row) hasInterval() bool { return !math.IsNaN(r.Low) && !math.IsNaN(r.High) }

func (r Ranking) legend() []legendEntry {
	var entries []legendEntry
	for _, row := range r.Rows {
		if e := row.Style.entry(); !slices.Contains(entries, e) {
			entries = append(entries, e)
		}
	}
	return entries
}

func (r Ranking) draw(c *canvas, top float64, layout Layout) float64 {
	const boldScale = 1.15
	rowHeight := 17.0
	if len(r.Rows) <= 12 {
		rowHeight = 26
	}
	var data span
	names := make([]string, len(r.Rows))
	nameWidth := 0.0
	for i, row := range r.Rows {
		data.add(row.Value, row.Low, row.High)
		weight := 1.0
		if row.Overall {
			weight = boldScale
		}
		names[i] = fit(row.Name, layout.Width*0.42/weight)
		nameWidth = max(nameWidth, textWidth(names[i])*weight)
	}
	axis := Axis{Label: r.Label, Include: []float64{0}}
	top += 8
	x := scale{axis.cover(data), margin + nameWidth + 8, layout.Width - margin - 4}
	y := scale{span{-0.7, float64(len(r.Rows)) - 0.3, true}, top, top + (float64(len(r.Rows))+0.4)*rowHeight}

	r.backdrop(c, x, y)
	for i, row := range r.Rows {
		attrs := anchorEnd
		if row.Overall {
			attrs += bold
		}
		c.text(x.from-8, y.at(float64(i))+4, attrs, names[i])
		row.paint(c, x, y.at(float64(i)))
	}
	return y.to + c.bottomAxis(axis, x, axis.horizontalTicks(x), y.to, layout.Width)
}

func (r Ranking) backdrop(c *canvas, x, y scale) {
	guides := Rules{Style: Style{Color: gridInk}}
	for i, row := range r.Rows {
		if finite(row.Value) {
			guides.Y = append(guides.Y, float64(i))
		}
	}
	guides.paint(c, x, y)
	for _, row := range r.Rows {
		if row.Overall && row.hasInterval() {
			Boxes{Style{Color: Grey}, []Box{{row.Low, row.High, y.low, y.high}}, true}.paint(c, x, y)
		}
	}
	Rules{Style: Style{Color: Grey}, X: []float64{0}}.paint(c, x, y)
}

func (r Row) paint(c *canvas, x scale, y float64) {
	if !finite(r.Value) {
		c.text(x.from+2, y+4, ` font-style="italic"`, "undefined")
		return
	}
	if r.hasInterval() {
		c.beginPath()
		c.segment(x.at(r.Low), y, x.at(r.High), y)
		for _, end := range [...]float64{r.Low, r.High} {
			if finite(end) {
				c.segment(x.at(end), y-4, x.at(end), y+4)
			}
		}
		c.stroke(Style{Color: r.Style.Color, Width: 1.5})
	}
	c.beginPath()
	c.marker(r.Style, x.at(r.Value), y)
	c.endMarkers(r.Style)
}
