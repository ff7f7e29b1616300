package report

import (
	"bytes"
	"io"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/safefile"
)

// These are the shapes of casefmt's Chart, Table and Column, which lie above this package.
type (
	image = struct {
		Name, Title, Description string
		SVG                      []byte
	}
	table[C ~column] = struct {
		Name    string
		Columns []C
	}
	column = struct {
		Name    string
		Text    []string
		Numbers []float64
	}
)

// ChartPath returns where a chart lies in a report's folder.
func ChartPath(name string) string { return "charts/" + name + ".svg" }

// Charts draws every figure of the document as an image of its own.
func Charts[Chart ~image](d Document) []Chart {
	var charts []Chart
	for _, f := range d.figures(func(Gallery) bool { return true }) {
		charts = append(charts, Chart{Name: f.Name, Title: f.Title, Description: f.Description, SVG: f.SVG()})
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

// Files returns a report's part of an output folder: report.md, report.html,
// charts/ and tables/. A large gallery is not written out as files as well.
func Files[T interface {
	~table[C]
	WriteCSV(io.Writer) error
}, C ~column](d Document, tables []T) ([]safefile.File, error) {
	files := []safefile.File{{Name: "report.md", Data: d.markdown()}, {Name: "report.html", Data: d.html()}}
	for _, f := range d.figures(func(g Gallery) bool { return len(g) <= fineGallery }) {
		files = append(files, safefile.File{Name: ChartPath(f.Name), Data: f.SVG()})
	}
	for _, t := range tables {
		csv := new(bytes.Buffer)
		if err := t.WriteCSV(csv); err != nil {
			return nil, err
		}
		files = append(files, safefile.File{Name: "tables/" + table[C](t).Name + ".csv", Data: csv.Bytes()})
	}
	return files, nil
}

// A Tidy builds a table cell by cell, so that each column's name
// stands beside its value in the code.
type Tidy struct {
	columns []column
	rows    int
	next    int
}

// NewTidy returns the table of rows, each written by cells. With no rows,
// cells is called on the zero value to learn the columns.
func NewTidy[T ~table[C], C ~column, Row any](name string, rows []Row, cells func(*Tidy, Row)) T {
	t := &Tidy{rows: len(rows)}
	for _, row := range rows {
		t.next = 0
		cells(t, row)
	}
	if len(rows) == 0 {
		var zero Row
		cells(t, zero)
		for i, c := range t.columns {
			t.columns[i] = column{Name: c.Name}
		}
	}
	columns := make([]C, len(t.columns))
	for i, c := range t.columns {
		columns[i] = C(c)
	}
	return T{Name: name, Columns: columns}
}

func (t *Tidy) column(name string) *column {
	if t.next == len(t.columns) {
		t.columns = append(t.columns, column{Name: name})
	}
	t.next++
	return &t.columns[t.next-1]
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
