package chart

import (
	"math"
	"slices"
	"strconv"
)

// A Grid is a table of coloured cells.
type Grid struct {
	Kinds []CellKind
	Rows  []GridRow
	// Columns are labels. Without them the grid is square, and rows and columns are numbered alike, from 1.
	Columns []string
}

// A GridRow holds an index in Kinds for each column, or −1 for a blank.
type GridRow struct {
	Name  string
	Cells []int
	// Note is a few characters after the cells.
	Note string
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
	columns := g.Columns
	names := make([]string, len(g.Rows))
	var left, right, labelWidth float64
	for i, row := range g.Rows {
		names[i] = fit(row.Name, layout.Width*0.33)
		if g.Columns == nil {
			columns = append(columns, strconv.Itoa(i+1))
			names[i] += " " + columns[i]
		}
		left = max(left, margin+textWidth(names[i])+6)
		right = max(right, textWidth(row.Note))
	}
	for _, label := range columns {
		labelWidth = max(labelWidth, textWidth(label)+4)
	}
	width := min((layout.Width-left-right-2*margin)/float64(len(columns)), 30)
	height, gap := max(min(width, 20), 15), min(1, width/8)
	if len(g.Rows) <= 12 {
		height = 26
	}
	top += 24
	for j := 0; j < len(columns); j += int(math.Ceil(1.15 * labelWidth / width)) {
		if centre := left + (float64(j)+0.5)*width; centre > labelWidth/2 && centre < layout.Width-labelWidth/2 {
			c.text(centre, top-5, anchorMiddle, columns[j])
		}
	}
	for i, row := range g.Rows {
		y := top + (float64(i)+0.5)*height + 4
		c.text(left-6, y, anchorEnd, names[i])
		if row.Note != "" {
			c.text(left+float64(len(columns))*width+6, y, "", row.Note)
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
		each(k, func(x, y float64) { c.box(x, y, x+width-gap, y+height-1) })
		c.fill(kind.Color, kind.Opacity)
		if kind.Shape != "" && width >= 13 {
			each(k, func(x, y float64) { c.marker(kind.Shape, x+(width-1)/2, y+(height-1)/2) })
			c.fill("#fff", "1")
		}
	}
	return top + float64(len(g.Rows))*height + 2
}
