package casefmt

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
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

// A tableReader is a delimited table that is being read.
type tableReader struct {
	*inputFile
	*delimited.Table
	// tableEvidence is of the decimal mark in all cells, once that has been asked.
	tableEvidence *numbers.Evidence
	// idColumn holds no numbers, whatever its cells look like. It is -1 if there is none.
	idColumn int
}

// columnNames are the names that a column may have. The first is the one to recommend.
type columnNames []string

var dateColumn = columnNames{"date"}

// in returns the columns of header that have the most preferred name present.
// A name spelt exactly wins, so that P and p can be two columns.
func (w columnNames) in(header []string) (columns []int) {
	keys := make([]string, len(header))
	for i, cell := range header {
		keys[i] = nameKey(cell)
	}
	for _, name := range w {
		columns = indices(header, name)
		if columns == nil {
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

// missingColumns returns the columns that header lacks. An unnamed first column may be
// the date, as when pandas writes a date index.
func missingColumns(header []string, required []columnNames) (names []string) {
	for _, w := range required {
		if w.in(header) == nil && !(w[0] == dateColumn[0] && len(header) > 0 && isUnnamed(header[0])) {
			names = append(names, strings.Join(w, " or "))
		}
	}
	return names
}

var placeholderName = regexp.MustCompile(`^(|Unnamed: \d+(\.\d+)?|\.\.\.\d+)$`)

// isUnnamed also matches the names that pandas and readr give an unnamed column.
func isUnnamed(name string) bool { return placeholderName.MatchString(name) }

// findTable finds the table whose header has the required columns. It returns nil
// if there is nothing to read.
func (s *inputFile) findTable(text []byte, required ...columnNames) *tableReader {
	start, found, err := delimited.Find(text, s.table, func(cells []string) bool { return missingColumns(cells, required) == nil })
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
func isData(row, header []string, required []columnNames) bool {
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

func (s *inputFile) rows(table *delimited.Table, err error) *tableReader {
	if err == nil && len(table.Lines) == 0 && !s.failed() {
		err = invalid.At(table.HeaderLine, "the table has a header but no rows", "add the data, or export the file again")
	}
	if err != nil {
		s.report(err)
		return nil
	}
	return &tableReader{inputFile: s, Table: table, idColumn: -1}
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

func noHeader(text []byte, start delimited.Start, required []columnNames) error {
	cause := "no column is named " + strings.Join(missingColumns(start.Cells, required), ", nor ")
	if len(start.Cells) < 2 || isMarkup(text) {
		return notTable(text, cause)
	}
	var found []string
	for _, cell := range start.Cells {
		found = append(found, strconv.Quote(shorten(cell)))
	}
	cause += ", among " + wording.List(found, ", ", 20)
	if len(required) == 1 && required[0][0] == actualNames[0] {
		return invalid.At(start.Line, cause, nameActual)
	}
	return invalid.At(start.Line, cause, layOutTable)
}

// column returns the index of a column, or -1. Two of one name are a problem.
func (t *tableReader) column(w columnNames) int {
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
func (t *tableReader) dateIndex() int {
	column := t.column(dateColumn)
	if column < 0 && len(t.Lines) > 0 && !dates.Looks(t.Columns[0][0]) {
		t.report(invalid.At(t.HeaderLine, "no column is named date, and the unnamed first column holds no dates", "name the column of dates date"))
		return -1
	}
	return max(column, 0)
}

func (t *tableReader) failCell(row, column int, err error) bool {
	name := cmp.Or(t.Header[column], "column "+strconv.Itoa(column+1))
	return t.fail(t.Lines[row], name, t.Columns[column][row], err)
}

// texts returns a column of ids. Equal ones share their memory, but not the file's.
func (t *tableReader) texts(column int) []string {
	t.idColumn = column
	seen := map[string]string{}
	texts := make([]string, len(t.Lines))
	for row, cell := range t.Columns[column] {
		text, ok := seen[cell]
		if !ok {
			text = strings.Clone(normalize(plaintext.Uncell(cell)))
			seen[cell] = text
		}
		texts[row] = text
		if text == "" {
			t.failCell(row, column, errNoValue)
		}
	}
	return texts
}

// times reads a column of dates. Rows belong to one series unless series is given.
func (t *tableReader) times(column int, series []string) []time.Time {
	if column < 0 {
		return make([]time.Time, len(t.Lines))
	}
	return t.inputFile.times(t.Columns[column], series, func(row int, err error) bool { return t.failCell(row, column, err) })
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
		times[row] = day
		if !whole {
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

// numbers reads a column. A cell that is missing, or that is passed to fail, is NaN.
func (t *tableReader) numbers(column int, fail func(row int, err error)) []float64 {
	values := make([]float64, len(t.Lines))
	mark, settled := t.decimal, t.decimal != numbers.Unknown
	for row, cell := range t.Columns[column] {
		if plain, ok := numbers.ParsePlain([]byte(cell)); ok && !plain.Open && plain.Mark != numbers.Comma && !t.problems.full() {
			values[row] = plain.Value
			continue
		}
		if numbers.Missing(cell) {
			values[row] = math.NaN()
			continue
		}
		value, _, err := numbers.Parse(cell, mark)
		if err == numbers.ErrAmbiguous && !settled {
			mark, settled = t.decimalMark(column, cell), true
			value, _, err = numbers.Parse(cell, mark)
		}
		if err != nil {
			value = math.NaN()
			fail(row, err)
		}
		values[row] = value
		if t.problems.full() {
			break
		}
	}
	return values
}

// strictNumbers reads a column in which each bad cell is a problem.
func (t *tableReader) strictNumbers(column int) []float64 {
	reportedAmbiguous := false
	values := t.numbers(column, func(row int, err error) {
		if err != numbers.ErrAmbiguous || !reportedAmbiguous {
			t.failCell(row, column, err)
		}
		reportedAmbiguous = reportedAmbiguous || err == numbers.ErrAmbiguous
	})
	t.checkLastCell(column)
	return values
}

// decimalMark settles a cell such as 1,234 by its column, or else by the table.
func (t *tableReader) decimalMark(column int, cell string) byte {
	return t.settleMark(evidenceOf(t.Columns[column:column+1]), t.Separator, cell, func() numbers.Evidence {
		if t.tableEvidence == nil {
			columns := slices.Clone(t.Columns)
			if t.idColumn >= 0 {
				columns[t.idColumn] = nil
			}
			t.tableEvidence = new(evidenceOf(columns))
		}
		return *t.tableEvidence
	})
}

func (s *settings) settleMark(column numbers.Evidence, separator byte, cell string, table func() numbers.Evidence) byte {
	if s.decimal != numbers.Unknown {
		return s.decimal
	}
	if mark, mixed := column.Mark(); mark != numbers.Unknown || mixed {
		return mark
	}
	mark, _ := table().Mark()
	// Programs that group thousands with points separate cells with semicolons.
	if mark == numbers.Unknown && separator != ';' && strings.Contains(cell, ".") {
		return numbers.Point
	}
	return mark
}

func evidenceOf(columns [][]string) (evidence numbers.Evidence) {
	for _, cells := range columns {
		for _, cell := range cells {
			evidence.Add(cell)
		}
	}
	return evidence
}

var errGap = invalid.New("the value is missing", "fill it in, or drop such rows with Options.DropMissing")

// requiredNumbers reads a column that may have gaps only under DropMissing.
func (t *tableReader) requiredNumbers(column int) []float64 {
	if !t.dropMissing {
		t.refuseGaps(column, errGap)
	}
	return t.strictNumbers(column)
}

func (t *tableReader) refuseGaps(column int, err error) {
	for row, cell := range t.Columns[column] {
		if numbers.Missing(cell) && !t.failCell(row, column, err) {
			return
		}
	}
}

// complete returns the rows that have a value in each column, and counts the others.
func (t *tableReader) complete(columns ...[]float64) []int {
	rows := make([]int, 0, len(t.Lines))
next:
	for row := range t.Lines {
		for _, values := range columns {
			if math.IsNaN(values[row]) {
				continue next
			}
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 && !t.failed() {
		t.report(invalid.New("every row has a missing value", "check that the right column holds the data"))
	} else if dropped := len(t.Lines) - len(rows); dropped > 0 {
		t.warn(droppedRows, wording.Count(dropped, "row"))
	}
	return rows
}

// checkLastCell looks for the one trace that a cut inside the last number leaves.
func (t *tableReader) checkLastCell(column int) {
	cells := t.Columns[column]
	last := len(cells) - 1
	if !t.Unterminated || column != len(t.Columns)-1 || last < 3 {
		return
	}
	decimals := func(cell string) int {
		if i := strings.LastIndexAny(cell, ".,"); i >= 0 {
			return len(cell) - i - 1
		}
		return 0
	}
	for _, cell := range cells[:last] {
		if decimals(cell) != decimals(cells[0]) || decimals(cell) <= decimals(cells[last]) {
			return
		}
	}
	t.warn(maybeCutShort, fmt.Sprintf("line %d", t.Lines[last]))
}

// A columnScan says how a column that need not be numeric reads as numbers.
type columnScan struct {
	values    []float64
	good, bad int
	firstBad  int
	err       error
}

func (t *tableReader) scanColumn(column int) columnScan {
	var s columnScan
	s.values = t.numbers(column, func(row int, err error) {
		s.bad++
		if s.err == nil {
			s.firstBad, s.err = row, err
		}
	})
	for _, v := range s.values {
		if !math.IsNaN(v) {
			s.good++
		}
	}
	return s
}

// isText reports whether the column has cells, none of which is like a number.
func (s columnScan) isText() bool { return s.good == 0 && s.bad > 0 && s.err != numbers.ErrAmbiguous }

// isRowIndex reports whether a column only numbers the rows.
func (t *tableReader) isRowIndex(column int) bool {
	name := t.Header[column]
	if isUnnamed(name) {
		return true
	}
	if column > 1 || name != "X" && nameKey(name) != "index" && nameKey(name) != "level0" {
		return false
	}
	for _, cell := range t.Columns[column] {
		if !numbers.AllDigits(cell) {
			return false
		}
	}
	return name != "X" || len(t.Lines) > 0 && t.Columns[column][0] == "1" && t.Columns[column][len(t.Lines)-1] == strconv.Itoa(len(t.Lines))
}

// formatNumber writes the shortest text that reads back as x, and NaN as nothing.
func formatNumber(x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	if size := math.Abs(x); size == 0 || 1e-6 <= size && size < 1e15 {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return strconv.FormatFloat(x, 'e', -1, 64)
}
