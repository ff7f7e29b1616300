package casefmt

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

// A sheet is a delimited table in the course of being read.
type sheet struct {
	*source
	*delimited.Table
	// tableMark is the decimal mark that the table's cells prove, once that has been asked.
	tableMark *byte
	// idColumn holds no numbers, whatever its cells look like. It is -1 if there is none.
	idColumn int
}

// A wanted column has one of these names. The first is the one to recommend.
type wanted []string

var dateColumn = wanted{"date"}

// in returns the columns of header that have the most preferred name present.
// A name spelt exactly wins, so that P and p can be two columns.
func (w wanted) in(header []string) (columns []int) {
	keys := make([]string, len(header))
	for i, cell := range header {
		keys[i] = nameKey(cell)
	}
	for _, name := range w {
		if columns = indices(header, name); columns == nil {
			columns = indices(keys, nameKey(name))
		}
		if columns != nil {
			break
		}
	}
	return columns
}

func indices(names []string, name string) (found []int) {
	for i, other := range names {
		if other == name {
			found = append(found, i)
		}
	}
	return found
}

// absent returns the columns that header lacks. An unnamed first column may be
// the date, as when pandas writes a date index.
func absent(header []string, required []wanted) (names []string) {
	for _, w := range required {
		if w.in(header) == nil && !(w[0] == dateColumn[0] && len(header) > 0 && isUnnamed(header[0])) {
			names = append(names, strings.Join(w, " or "))
		}
	}
	return names
}

var placeholderName = regexp.MustCompile(`^(|Unnamed: \d+(\.\d+)?|\.\.\.\d+)$`)

// isUnnamed also knows the names that pandas and readr give an unnamed column.
func isUnnamed(name string) bool { return placeholderName.MatchString(name) }

// sheet finds the table whose header has the required columns. It returns nil
// if there is nothing to read.
func (s *source) sheet(text []byte, required ...wanted) *sheet {
	start, found, err := delimited.Find(text, s.table, func(cells []string) bool { return absent(cells, required) == nil })
	if err == nil && !found {
		err = noHeader(text, start, required)
	}
	if err == nil && isData(start.Above(), start.Cells, required) {
		err = invalid.At(start.Line, "rows of data stand above this header", "move the header to the top")
	}
	if err != nil {
		s.report(err)
		return nil
	}
	return s.rows(start.Table(s.report))
}

// isData tells a row of the table from a title or a note.
func isData(row, header []string, required []wanted) bool {
	if len(row) != len(header) || len(row) < 2 {
		return false
	}
	for _, w := range required {
		for _, column := range w.in(header) {
			if _, _, err := numbers.Parse(row[column], numbers.Point); err != nil && !dates.Looks(row[column]) && w[0] != caseColumn[0] {
				return false
			}
		}
	}
	return true
}

func (s *source) rows(table *delimited.Table, err error) *sheet {
	if err == nil && len(table.Lines) == 0 && !s.failed() {
		err = invalid.At(table.HeaderLine, "the table has a header but no rows", "add the data, or export the file again")
	}
	if err != nil {
		s.report(err)
		return nil
	}
	return &sheet{source: s, Table: table, idColumn: -1}
}

const layOutTable = "name the columns in one header row, separated by commas, semicolons or tabs"

// notTable is for text that has no columns. It quotes the start of the text,
// which shows what else the file is.
func notTable(text []byte, cause string) error {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return invalid.New("the file is empty", "export it again")
	}
	return invalid.New(fmt.Sprintf("%s, and the file does not look like a table: it begins %.40q", cause, text),
		layOutTable+", not spaces; if this is a web page, JSON or a Git LFS pointer, get the data itself as CSV")
}

// isMarkup reports whether text opens with a bracket, as HTML, XML and JSON do.
func isMarkup(text []byte) bool { return bytes.IndexAny(bytes.TrimSpace(text), "<{[") == 0 }

func noHeader(text []byte, start delimited.Start, required []wanted) error {
	cause := "no column is named " + strings.Join(absent(start.Cells, required), ", nor ")
	if len(start.Cells) < 2 || isMarkup(text) {
		return notTable(text, cause)
	}
	var found []string
	for _, cell := range start.Cells {
		found = append(found, strconv.Quote(shorten(cell)))
	}
	cause += ", among " + wording.List(found, ", ", 20)
	if len(required) == 1 && slices.Equal(required[0], usualActual) {
		return invalid.At(start.Line, cause, "say which column holds the actual values with --actual, or name it y")
	}
	return invalid.At(start.Line, cause, layOutTable)
}

// column returns the index of a column, or -1. Two of one name are a problem.
func (t *sheet) column(w wanted) int {
	columns := w.in(t.Header)
	if len(columns) == 0 {
		return -1
	}
	if len(columns) > 1 {
		t.fail(t.HeaderLine, t.Header[columns[0]], "", sameName(columns[0], columns[1]))
	}
	return columns[0]
}

func sameName(first, second int) error {
	return invalid.New(fmt.Sprintf("columns %d and %d both have this name", first+1, second+1), "rename or delete one")
}

// dateIndex is column for the dates, which may be the unnamed first column.
func (t *sheet) dateIndex() int {
	column := t.column(dateColumn)
	if column < 0 && len(t.Lines) > 0 && !dates.Looks(t.Columns[0][0]) {
		t.report(invalid.At(t.HeaderLine, "no column is named date, and the unnamed first column holds no dates", "name the column of dates date"))
		return -1
	}
	return max(column, 0)
}

func (t *sheet) failCell(row, column int, err error) bool {
	name := cmp.Or(t.Header[column], "column "+strconv.Itoa(column+1))
	return t.fail(t.Lines[row], name, t.Columns[column][row], err)
}

// texts returns a column of ids. Equal ones share their memory, but not the file's.
func (t *sheet) texts(column int) []string {
	t.idColumn = column
	seen := map[string]string{}
	texts := make([]string, len(t.Lines))
	for row, cell := range t.Columns[column] {
		text, ok := seen[cell]
		if !ok {
			text = strings.Clone(tidy(plaintext.Uncell(cell)))
			seen[cell] = text
		}
		if texts[row] = text; text == "" {
			t.failCell(row, column, errNoValue)
		}
	}
	return texts
}

// times reads a column of dates. Rows belong to one series unless series is given.
func (t *sheet) times(column int, series []string) []time.Time {
	if column < 0 {
		return make([]time.Time, len(t.Lines))
	}
	return t.source.times(t.Columns[column], series, func(row int, err error) bool { return t.failCell(row, column, err) })
}

// times reads dates as instants in UTC. A series with no time of day other
// than midnight is one of calendar days, in whatever zone it was saved.
func (s *settings) times(cells, series []string, fail func(row int, err error) bool) []time.Time {
	times := make([]time.Time, len(cells))
	timed := map[string]bool{}
	seriesOf := func(row int) string {
		if series == nil {
			return ""
		}
		return series[row]
	}
	dates.Column(cells, s.order, func(row int, stamp dates.Stamp, err error) bool {
		if err != nil {
			return fail(row, err)
		}
		day, whole := stamp.Day()
		if times[row] = day; !whole {
			timed[seriesOf(row)] = true
		}
		return true
	})
	if len(timed) == 0 {
		return times
	}
	dates.Column(cells, s.order, func(row int, stamp dates.Stamp, err error) bool {
		if err != nil || !timed[seriesOf(row)] {
			return true
		}
		instant, err := stamp.In(cmp.Or(s.zone, time.UTC))
		times[row] = instant.UTC()
		return err == nil || fail(row, err)
	})
	return times
}

// pick returns the values at the given rows.
func pick[T any](values []T, rows []int) []T {
	if len(rows) == len(values) && slices.IsSorted(rows) {
		return values
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}
