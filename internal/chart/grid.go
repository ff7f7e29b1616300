package chart

import (
	"math"
	"slices"
	"strconv"
)

// A Grid is a square table of coloured cells. Its rows are numbered from 1, and
// its columns by the same numbers.
type Grid struct {
	Kinds []CellKind
	Rows  []GridRow
}

// A GridRow holds an index in Kinds for each column, or −1 for a blank.
type GridRow struct {
	Name  string
	Cells []int
}

// A CellKind is how some cells are filled. Where there is room they also get the
// shape, so that colour is not their only mark.
type CellKind struct {
	Label   string
	Color   Color
	Opacity string
	Shape   Shape
}

func (g Grid) legend() (entries []legendEntry) {
	for k, kind := range g.Kinds {
		if slices.ContainsFunc(g.Rows, func(row GridRow) bool { return slices.Contains(row.Cells, k) }) {
			entries = append(entries, legendEntry{Style{Label: kind.Label, Color: kind.Color}, kind.Opacity})
		}
	}
	return entries
}

func (g Grid) draw(c *canvas, top float64, layout Layout) float64 {
	n := float64(len(g.Rows))
	names, left := make([]string, len(g.Rows)), 0.0
	for i, row := range g.Rows {
		names[i] = fit(row.Name, layout.Width*0.36) + " " + strconv.Itoa(i+1)
		left = max(left, margin+textWidth(names[i])+6)
	}
	width := min((layout.Width-left-2*margin)/n, 30)
	height := max(width, 15)
	top += 24
	every := int(math.Ceil((textWidth(strconv.Itoa(len(g.Rows))) + 4) / width))
	for i, name := range names {
		c.text(left-6, top+(float64(i)+0.5)*height+4, anchorEnd, name)
		if i%every == 0 {
			c.text(left+(float64(i)+0.5)*width, top-5, anchorMiddle, strconv.Itoa(i+1))
		}
	}
	each := func(k int, paint func(x, y float64)) {
		c.beginPath()
		for i, row := range g.Rows {
			for j, cell := range row.Cells {
				if cell == k {
					paint(left+float64(j)*width, top+float64(i)*height)
				}
			}
		}
	}
	for k, kind := range g.Kinds {
		each(k, func(x, y float64) { c.box(x, y, x+width-1, y+height-1) })
		c.fill(kind.Color, kind.Opacity)
		if kind.Shape != "" && width >= 11 {
			each(k, func(x, y float64) { c.marker(Style{Shape: kind.Shape}, x+(width-1)/2, y+(height-1)/2) })
			c.fill("#fff", "1")
		}
	}
	return top + n*height + 2
}
