package casefmt

import (
	"io"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/strictjson"
)

// A TidyTable holds figures of a result in tidy form: a column for each variable,
// a row for each observation, and numbers unrounded.
type TidyTable struct {
	// Name is unique within a result, and safe as a file name. A report's
	// folder holds the table as tables/NAME.csv.
	Name    string
	Columns []Column
}

// A Column is one variable of a [TidyTable]. It holds either Text or Numbers.
type Column struct {
	Name string
	Text []string
	// Numbers has NaN where a figure is undefined or withheld.
	Numbers []float64
}

func (c Column) len() int { return len(c.Text) + len(c.Numbers) }

// Len returns the number of rows.
func (t TidyTable) Len() int {
	if len(t.Columns) == 0 {
		return 0
	}
	return t.Columns[0].len()
}

// Column returns the column of that name, and whether there is one.
func (t TidyTable) Column(name string) (Column, bool) {
	for _, c := range t.Columns {
		if c.Name == name {
			return c, true
		}
	}
	return Column{}, false
}

// WriteCSV writes the table as UTF-8 CSV with a header row. Numbers read back
// exactly, and one that is not finite is an empty cell. Text that a spreadsheet
// would run as a formula gets an apostrophe before it, and control characters
// are written as escapes such as \n.
func (t TidyTable) WriteCSV(w io.Writer) error { return report.WriteCSV(w, t) }

// MarshalJSON writes undefined numbers as null.
func (c Column) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *Column) UnmarshalJSON(data []byte) error { return strictjson.UnmarshalFields(data, c) }

// A Chart is one figure of a report, as an image that stands alone.
type Chart struct {
	// Name is unique within a result, and safe as a file name. A report's
	// folder holds the chart as charts/NAME.svg.
	Name  string
	Title string
	// Description says in words what the chart shows, for use as its text alternative.
	Description string
	// SVG is a whole SVG document. It holds no script and refers to no other file.
	SVG []byte
}
