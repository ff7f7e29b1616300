package report

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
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
	for _, f := range d.figures(math.MaxInt) {
		charts = append(charts, Chart{Name: f.Name, Title: f.Title, Description: f.Description, SVG: f.SVG()})
	}
	return charts
}

func (d Document) figures(largestGallery int) []Figure {
	var figures []Figure
	for _, section := range d.Sections {
		for _, block := range section.Blocks {
			switch b := block.(type) {
			case Figures:
				figures = append(figures, b...)
			case Gallery:
				if len(b) <= largestGallery {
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
func Files[T ~table[C], C ~column](d Document, tables []T) ([]safefile.File, error) {
	files := []safefile.File{{Name: "report.md", Data: d.markdown()}, {Name: "report.html", Data: d.html()}}
	for _, f := range d.figures(fineGallery) {
		files = append(files, safefile.File{Name: ChartPath(f.Name), Data: f.SVG()})
	}
	for _, t := range tables {
		csv := new(bytes.Buffer)
		if err := WriteCSV(csv, t); err != nil {
			return nil, err
		}
		files = append(files, safefile.File{Name: "tables/" + table[C](t).Name + ".csv", Data: csv.Bytes()})
	}
	return files, nil
}

// WriteCSV is casefmt.TidyTable.WriteCSV.
func WriteCSV[T ~table[C], C ~column](w io.Writer, tidy T) error {
	t, rows := table[C](tidy), 0
	columns := make([]column, len(t.Columns))
	cells := make([]string, len(t.Columns))
	for i := range t.Columns {
		c := column(t.Columns[i])
		columns[i] = c
		size := len(c.Text) + len(c.Numbers)
		if i == 0 {
			rows = size
		}
		if len(c.Text) > 0 && len(c.Numbers) > 0 {
			return invalid.Errorf("table %q: column %q has both Text and Numbers; set only one", t.Name, c.Name)
		}
		if size != rows {
			return invalid.Errorf("table %q: column %q has %d rows, but the first has %d", t.Name, c.Name, size, rows)
		}
		cells[i] = textCell(c.Name)
	}
	out := bufio.NewWriter(w)
	out.Write(wording.AppendCSV(nil, cells...))
	for row := range rows {
		for i, c := range columns {
			if len(c.Text) > 0 {
				cells[i] = textCell(c.Text[row])
			} else {
				cells[i] = numberCell(c.Numbers[row])
			}
		}
		out.Write(wording.AppendCSV(out.AvailableBuffer(), cells...))
	}
	return out.Flush()
}

func textCell(s string) string { return wording.Cell(wording.Terminal(s)) }

func numberCell(x float64) string {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return ""
	case x == math.Trunc(x) && math.Abs(x) < 1<<53:
		return strconv.FormatInt(int64(x), 10) // a count of a million is not 1e+06
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

// A TidyTable is for a package that lies below casefmt.
type TidyTable = table[column]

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
