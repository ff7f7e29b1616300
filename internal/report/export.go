package report

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/safefile"
)

// ChartPath returns where a chart lies in a report's folder.
func ChartPath(name string) string { return "charts/" + name + ".svg" }

// Charts draws every figure of the document as an image of its own.
func (d Document) Charts() []casefmt.Chart {
	var charts []casefmt.Chart
	for _, f := range d.figures(func(Gallery) bool { return true }) {
		charts = append(charts, casefmt.Chart{Name: f.Name, Title: f.Title, Description: f.Description, SVG: f.SVG()})
	}
	return charts
}

func (d Document) figures(include func(Gallery) bool) []Figure {
	var figures []Figure
	for _, section := range d.Sections {
		for _, block := range section.Blocks {
			switch b := block.(type) {
			case Figures:
				figures = append(figures, b...)
			case Gallery:
				if include(b) {
					figures = append(figures, b...)
				}
			}
		}
	}
	for i, f := range figures {
		if f.Subject != "" {
			figures[i].Title += ": " + f.Subject
		}
	}
	return figures
}

// size guesses the length of a rendering, since growing a buffer to megabytes
// would take a third of the time.
func (d Document) size(perCell, perChart int) int {
	n := 32 << 10
	for _, section := range d.Sections {
		for _, block := range section.Blocks {
			switch b := block.(type) {
			case Table:
				n += len(b.Rows) * len(b.Header) * (perCell + 4)
			case Gallery:
				n += min(len(b)*perChart, galleryBytes)
			}
		}
	}
	return n
}

// Files returns a report's part of an output folder: report.md, report.html,
// charts/ and tables/. A large gallery is not written out as files as well.
func (d Document) Files(tables []casefmt.Table) ([]safefile.File, error) {
	var html []byte
	var slowest sync.WaitGroup
	slowest.Go(func() { html = d.html() })
	defer slowest.Wait()

	files := []safefile.File{{Name: "report.md", Data: d.markdown()}, {Name: "report.html"}}
	for _, f := range d.figures(func(g Gallery) bool { return len(g) <= fineGallery }) {
		files = append(files, safefile.File{Name: ChartPath(f.Name), Data: f.SVG()})
	}
	for _, table := range tables {
		csv := bytes.NewBuffer(make([]byte, 0, (table.Len()+1)*len(table.Columns)*18))
		if err := table.WriteCSV(csv); err != nil {
			return nil, err
		}
		files = append(files, safefile.File{Name: "tables/" + table.Name + ".csv", Data: csv.Bytes()})
	}
	slowest.Wait()
	files[1].Data = html
	return files, nil
}

// A Tidy builds a [casefmt.Table] cell by cell, so that each column's name
// stands beside its value in the code.
type Tidy struct {
	table casefmt.Table
	rows  int
	next  int
}

// NewTidy returns the table of rows, each written by cells. With no rows,
// cells is called on the zero value to learn the columns.
func NewTidy[Row any](name string, rows []Row, cells func(*Tidy, Row)) casefmt.Table {
	t := &Tidy{table: casefmt.Table{Name: name}, rows: len(rows)}
	for _, row := range rows {
		t.next = 0
		cells(t, row)
	}
	if len(rows) == 0 {
		var zero Row
		cells(t, zero)
		for i, c := range t.table.Columns {
			t.table.Columns[i] = casefmt.Column{Name: c.Name}
		}
	}
	return t.table
}

func (t *Tidy) column(name string) *casefmt.Column {
	if t.next == len(t.table.Columns) {
		t.table.Columns = append(t.table.Columns, casefmt.Column{Name: name})
	}
	t.next++
	return &t.table.Columns[t.next-1]
}

// Text writes the next cell of the row.
func (t *Tidy) Text(name, value string) {
	c := t.column(name)
	c.Text = append(slices.Grow(c.Text, t.rows-len(c.Text)), value)
}

// Number writes the next cell of the row.
func (t *Tidy) Number(name string, value float64) {
	c := t.column(name)
	c.Numbers = append(slices.Grow(c.Numbers, t.rows-len(c.Numbers)), value)
}

// Int writes the next cell of the row.
func (t *Tidy) Int(name string, value int) { t.Number(name, float64(value)) }

// Bool writes the next cell of the row, as true or false.
func (t *Tidy) Bool(name string, value bool) { t.Text(name, strconv.FormatBool(value)) }
