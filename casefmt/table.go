package casefmt

import (
	"bufio"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/nulljson"
	"github.com/holdout/holdout/internal/plaintext"
)

// A Table holds figures of a result in tidy form: a column for each variable,
// a row for each observation, and numbers unrounded.
type Table struct {
	// Name is unique within a result, and safe as a file name. A report's
	// folder holds the table as tables/NAME.csv.
	Name    string
	Columns []Column
}

// A Column is one variable of a [Table]. It holds either Text or Numbers.
type Column struct {
	Name string
	Text []string
	// Numbers has NaN where a figure is undefined or withheld.
	Numbers []float64
}

func (c Column) len() int { return len(c.Text) + len(c.Numbers) }

// Len returns the number of rows.
func (t Table) Len() int {
	if len(t.Columns) == 0 {
		return 0
	}
	return t.Columns[0].len()
}

// Column returns the column of that name, and whether there is one.
func (t Table) Column(name string) (Column, bool) {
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
func (t Table) WriteCSV(w io.Writer) error {
	rows := t.Len()
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		if len(c.Text) > 0 && len(c.Numbers) > 0 {
			return invalid.Errorf("table %q: column %q has both Text and Numbers; set only one", t.Name, c.Name)
		}
		if c.len() != rows {
			return invalid.Errorf("table %q: column %q has %d rows, but the first has %d", t.Name, c.Name, c.len(), rows)
		}
		names[i] = tidyText(c.Name)
	}
	out := bufio.NewWriter(w)
	out.WriteString(strings.Join(names, ",") + "\n")
	var line []byte
	for row := range rows {
		line = t.appendRow(line[:0], row)
		out.Write(line)
	}
	return out.Flush()
}

func (t Table) appendRow(line []byte, row int) []byte {
	for i, c := range t.Columns {
		if i > 0 {
			line = append(line, ',')
		}
		if len(c.Text) > 0 {
			line = append(line, tidyText(c.Text[row])...)
		} else {
			line = appendTidyNumber(line, c.Numbers[row])
		}
	}
	if len(line) == 0 {
		line = append(line, `""`...) // readers skip a blank line
	}
	return append(line, '\n')
}

func appendTidyNumber(line []byte, x float64) []byte {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return line
	case x == math.Trunc(x) && math.Abs(x) < 1<<53:
		return strconv.AppendInt(line, int64(x), 10) // a count of a million is not 1e+06
	}
	return strconv.AppendFloat(line, x, 'g', -1, 64)
}

func tidyText(s string) string {
	s = plaintext.Cell(plaintext.Terminal(s))
	// Where the decimal mark is a comma, a spreadsheet starts a new cell at a semicolon.
	if strings.ContainsAny(s, `",;`) {
		return `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	return s
}

// MarshalJSON writes undefined numbers as null.
func (c Column) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *Column) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }
