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
	// Lowest, unless it is 0, ends the axis, so that one far value does not squeeze the rest.
	Lowest float64
}

// A Row is an estimate with its interval. An end that is NaN leaves the
// interval out, and whatever lies beyond the axis is an arrow at its edge.
type Row struct {
	Name             string
	Value, Low, High float64
	Style            Style
	// Overall sets the row in bold, and shades its interval behind all the rows.
	Overall bool
	// Others are further estimates on the row.
	Others []Mark
}

// A Mark is an estimate without an interval.
type Mark struct {
	Value float64
	Style Style
}

func (r Row) marks() []Mark { return append([]Mark{{r.Value, r.Style}}, r.Others...) }

func (r Row) hasInterval() bool { return !math.IsNaN(r.Low) && !math.IsNaN(r.High) }

func (r Ranking) legend() []legendEntry {
	var entries []legendEntry
	for _, row := range r.Rows {
		for _, mark := range row.marks() {
			if e := mark.Style.entry(); !slices.Contains(entries, e) {
				entries = append(entries, e)
			}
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
		data.add(row.Low, row.High)
		for _, mark := range row.marks() {
			data.add(mark.Value)
		}
		weight := 1.0
		if row.Overall {
			weight = boldScale
		}
		names[i] = fit(row.Name, layout.Width*0.42/weight)
		nameWidth = max(nameWidth, textWidth(names[i])*weight)
	}
	if r.Lowest != 0 {
		data.low = max(data.low, r.Lowest)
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
	return y.to + c.bottomAxis(axis, x, y.to, layout.Width)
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
	marks := slices.DeleteFunc(r.marks(), func(mark Mark) bool { return !finite(mark.Value) })
	if len(marks) == 0 {
		c.text(x.from+2, y+4, ` font-style="italic"`, "undefined")
		return
	}
	if r.hasInterval() {
		c.beginPath()
		c.segment(x.at(r.Low), y, x.at(r.High), y)
		c.end(x, r.Low, y)
		c.end(x, r.High, y)
		line := Style{Color: r.Style.Color, Width: 1.5}
		if !finite(r.Low) && !finite(r.High) { // it says nothing, so it must not hide the estimate
			line.Width = 0.5
		}
		c.stroke(line)
	}
	for _, mark := range slices.Backward(marks) {
		c.beginPath()
		if mark.Value < x.low {
			c.end(x, mark.Value, y)
			c.stroke(Style{Color: mark.Style.Color, Width: 1.5})
			continue
		}
		c.marker(mark.Style.Shape, x.at(mark.Value), y)
		c.endMarkers(mark.Style)
	}
}

// end adds a bar at a value, or the head of an arrow if it is beyond the axis.
func (c *canvas) end(x scale, value, y float64) {
	at, back := x.at(value), 0.0
	if value < x.low {
		back = 7
	} else if value > x.high {
		back = -7
	}
	c.polyline(point{at + back, y - 4}, point{at, y}, point{at + back, y + 4})
}
