package casefmt

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A sheet is the rows of a CSV file, or of several, whose cells are being read as ids, dates and numbers.
type sheet struct {
	*inputFile
	*frame.Frame
	// idColumns hold no numbers, whatever their cells look like.
	idColumns []*frame.Column
	// mark is the decimal mark that the other columns prove, once that has been asked.
	mark *byte
}

// findSheet reads the table whose header has the required columns. It returns nil
// if there is nothing to read.
func (s *inputFile) findSheet(text []byte, required ...columnNames) *sheet {
	start, found, err := delimited.Find(text, s.table, func(cells []string) bool {
		return missingColumns(cells, required) == nil
	})
	switch {
	case err != nil:
		s.report(err)
	case !found:
		s.report(noHeader(text, start, required))
	case isData(start.Above(), start.Cells, required):
		s.report(dataAbove(start.Line))
	default:
		// P is quicker to read as numbers, which lose a percent sign.
		isText := func(name string) bool {
			return slices.Concat(required...).matches(name) && (s.percent || !valueColumn.matches(name))
		}
		return s.readSheet(start.Below(), isText)
	}
	return nil
}

// readSheet returns nil if there are no rows. The first column keeps its spelling, as do those that isText names.
func (s *inputFile) readSheet(rows *delimited.Stream, isText func(name string) bool) *sheet {
	file := &frame.File{Text: rows, Header: rows.Header, HeaderLine: rows.HeaderLine, Path: s.path}
	r := s.frameReader()
	r.Workers = 1 // such files are small, and many are read at once
	for i, name := range rows.Header {
		file.Sources = append(file.Sources, i)
		r.Columns = append(r.Columns, &frame.Column{Name: name, IsText: i == 0 || isText(name)})
	}
	if !r.Read(context.Background(), file) {
		return nil
	}
	f := r.Frame()
	if f.Rows > 0 {
		return &sheet{inputFile: s, Frame: f}
	}
	if !s.failed() {
		s.report(noRows(f.HeaderLine))
	}
	return nil
}

func (s *inputFile) frameReader() *frame.Reader {
	report := func(path string, err error) bool { return s.failIn(path, 0, "", "", err) }
	return &frame.Reader{Rows: s.table.Rows, Cells: s.table.Cells, Memory: s.memoryBytes, Workers: s.workers, Report: report}
}

// column returns the column with one of the names, or nil. Two of one name are a problem.
func (t *sheet) column(names columnNames) *frame.Column {
	found := names.in(namesOf(t.Columns))
	if len(found) == 0 {
		return nil
	}
	if len(found) > 1 {
		t.fail(t.HeaderLine, t.Columns[found[0]].Name, "", sameName(found[0], found[1]))
	}
	return t.Columns[found[0]]
}

func (t *sheet) place(row int) forecast.Position {
	path, line := t.Places.At(row)
	return forecast.Position{File: path, Line: line}
}

func (t *sheet) failCell(row int, c *frame.Column, err error) bool {
	if t.problems.full() {
		return false
	}
	path, line := t.Places.At(row)
	return t.failIn(path, line, cmp.Or(c.Name, "column "+strconv.Itoa(slices.Index(t.Columns, c)+1)), c.Cell(row), err)
}

// failGroup is failCell for the first row of a group.
func (t *sheet) failGroup(groups frame.Groups, group int, c *frame.Column, err error) bool {
	return !t.problems.full() && t.failCell(slices.Index(groups.Codes, int32(group)), c, err)
}

// labels groups the rows by a column of labels, none of which may be empty.
func (t *sheet) labels(c *frame.Column) ([]string, frame.Groups) {
	cells, groups := c.Labels()
	labels, merged := frame.Merge(groups, mapped(cells, label))
	if empty := slices.Index(labels, ""); empty >= 0 {
		t.failGroup(merged, empty, c, errNoValue)
	}
	return labels, merged
}

// ids is labels for a column that says nothing about the decimal mark.
func (t *sheet) ids(c *frame.Column) ([]string, frame.Groups) {
	t.idColumns, t.mark = append(t.idColumns, c), nil
	return t.labels(c)
}

var summaryLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|mean|average):?$`)

// refuseSummaryRow catches a row of totals by its label in a column, where it would pass for data.
func (t *sheet) refuseSummaryRow(c *frame.Column) {
	last := t.Rows - 1
	if summaryLabel.MatchString(c.Cell(last)) && int(slices.Max(c.Groups().Firsts())) == last {
		t.failCell(last, c, invalid.New("the last row looks like a row of totals", "delete it"))
	}
}

// dates reads the column of dates, which may be the unnamed first one. Rows
// belong to one series unless series is given.
func (t *sheet) dates(series []string) (*frame.Column, []time.Time) {
	c := cmp.Or(t.column(dateColumn), t.Columns[0])
	if isUnnamed(c.Name) && !dates.Looks(c.Cell(0)) {
		t.report(invalid.At(t.HeaderLine, "no column is named date, and the unnamed first column holds no dates",
			"name the column of dates date"))
		return c, make([]time.Time, t.Rows)
	}
	return c, t.times(c.Cells(), series, func(row int, err error) bool { return t.failCell(row, c, err) })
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

// numbers reads a column in which each bad cell is a problem. A gap is NaN, as is a cell that is one of gaps.
func (t *sheet) numbers(c *frame.Column, gaps ...string) []float64 {
	t.checkLastCell(c)
	ambiguous := false
	return c.Numbers(t.decimalMark, func(row int, err error) {
		if slices.Contains(gaps, c.Cell(row)) {
			return
		}
		if err != numbers.ErrAmbiguous || !ambiguous {
			t.failCell(row, c, err)
		}
		ambiguous = ambiguous || err == numbers.ErrAmbiguous
	})
}

// decimalMark settles a cell such as 1,234 by its column, or else by the table.
func (t *sheet) decimalMark(c *frame.Column, cell string) byte {
	mark := t.decimal
	if mark == numbers.Unknown {
		mark = c.Mark()
	}
	if mark == numbers.Mixed {
		return numbers.Unknown
	}
	if mark != numbers.Unknown {
		return mark
	}
	if t.mark == nil {
		t.mark = new(byte)
		for _, other := range t.Columns {
			if !slices.Contains(t.idColumns, other) {
				*t.mark = numbers.Join(*t.mark, other.Mark())
			}
		}
	}
	switch {
	case *t.mark == numbers.Point, *t.mark == numbers.Comma:
		return *t.mark
	case t.Separator != ';' && strings.Contains(cell, "."):
		return numbers.Point // programs that group thousands with points separate cells with semicolons
	}
	return numbers.Unknown
}

// checkLastCell looks for the one trace that a cut inside the last number leaves.
func (t *sheet) checkLastCell(c *frame.Column) {
	const leastRows = 4
	last, usual := t.Rows-1, c.Decimals(0)
	endsFile := t.Unterminated && c == t.Columns[len(t.Columns)-1]
	if !endsFile || t.Rows < leastRows || c.Decimals(last) >= usual {
		return
	}
	for row := range last {
		if c.Decimals(row) != usual {
			return
		}
	}
	t.warn(maybeCutShort, fmt.Sprintf("line %d", t.place(last).Line))
}

var errGap = invalid.New("the value is missing", "fill it in, or drop such rows with Options.DropMissing")

// requiredNumbers reads a column that may have gaps only under DropMissing.
func (t *sheet) requiredNumbers(c *frame.Column) []float64 {
	if !t.dropMissing {
		t.refuseGaps(c, errGap)
	}
	return t.numbers(c)
}

func (t *sheet) refuseGaps(c *frame.Column, err error) {
	for row := range t.Rows {
		if c.IsGap(row) && !t.failCell(row, c, err) {
			return
		}
	}
}

// complete returns the rows that have a value in each column, and counts the others.
func (t *sheet) complete(columns ...[]float64) []int {
	rows := make([]int, 0, t.Rows)
	for row := range t.Rows {
		if !slices.ContainsFunc(columns, func(values []float64) bool { return math.IsNaN(values[row]) }) {
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 && !t.failed() {
		t.report(invalid.New("every row has a missing value", "check that the right column holds the data"))
	} else if dropped := t.Rows - len(rows); dropped > 0 {
		t.warn(droppedRows, wording.Count(dropped, "row"))
	}
	return rows
}
