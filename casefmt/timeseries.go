package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

var valueColumn = columnNames{"P"}

func parseTimeseries(s *inputFile, text []byte) forecast.Series {
	t := s.findSheet(text, dateColumn, valueColumn)
	if t == nil {
		return forecast.Series{}
	}
	date, times := t.dates(nil)
	value := t.column(valueColumn)
	series := forecast.Series{Dates: times, Values: t.asFractions(value, t.requiredNumbers(value))}
	for row, p := range series.Values {
		if (p < 0 || p > 1) && !t.failCell(row, value, t.outOfRange(p)) {
			break
		}
	}
	rows := t.complete(series.Values)
	if t.failed() {
		return forecast.Series{}
	}
	series.Columns = t.extraColumns(date, value)
	rows = t.dropRepeats(series, t.inDateOrder(series.Dates, rows), date)
	series.Dates, series.Values = frame.Pick(series.Dates, rows), frame.Pick(series.Values, rows)
	for i, column := range series.Columns {
		series.Columns[i].Values = frame.Pick(column.Values, rows)
	}
	if !evenlySpaced(series.Dates) {
		t.warn(irregularSpacing, "")
	}
	return series
}

// asFractions applies Options.Percent to the values of P whose cells have no percent sign.
func (t *sheet) asFractions(column *frame.Column, values []float64) []float64 {
	scaled := false
	for row, p := range values {
		if t.percent && !math.IsNaN(p) && !strings.ContainsAny(column.Cell(row), "%％") {
			// Moving the decimal point gives 35.1 the bits of 0.351, where dividing would round twice.
			values[row], _ = strconv.ParseFloat(strconv.FormatFloat(p, 'f', -1, 64)+"e-2", 64)
			scaled = true
		}
	}
	first := slices.IndexFunc(values, func(p float64) bool { return p > 0 })
	if scaled && first >= 0 && !slices.ContainsFunc(values, func(p float64) bool { return p > 0.01 }) {
		t.failCell(first, column, invalid.New("Options.Percent is set, and no value here is above 1",
			"multiply them by 100 or, if they are percentages already, add % signs"))
	}
	return values
}

func (t *sheet) outOfRange(p float64) error {
	const cause = "P must lie between 0 and 1"
	switch {
	case t.percent:
		return invalid.New("P in percent must lie between 0 and 100", "rescale the series, and leave a missing value empty")
	case 1 < p && p <= 2:
		return invalid.New(cause, "if this is variance plus the share at the extremes, halve it; if it is a percentage, add a % sign")
	case 2 < p && p <= 100:
		return invalid.New(cause+", and this looks like a percentage", fmt.Sprintf("write %g%% or %.6g, or set Options.Percent", p, p/100))
	}
	return invalid.New(cause, "rescale the series, and leave a missing value empty")
}

// extraColumns returns the further columns that hold numbers.
func (t *sheet) extraColumns(date, value *frame.Column) []forecast.Column {
	var columns []forecast.Column
	for i, c := range t.Columns {
		if c == date || c == value || isRowIndex(c, i) {
			continue
		}
		name := label(c.Name)
		if nameKey(name) == "volume" {
			name = "volume"
		}
		var firstBad string
		values := c.Numbers(t.decimalMark, func(row int, err error) {
			if firstBad == "" {
				// The cell is not quoted, since warnings are published.
				firstBad = fmt.Sprintf("%q, line %d: %v", shorten(name), t.place(row).Line, err)
			}
		})
		switch good, _ := c.Count(); {
		case firstBad == "" && good > 0:
			columns = append(columns, forecast.Column{Name: name, Values: values})
		case firstBad != "" && (good > 0 || name == "volume"):
			t.warn(skippedColumn, firstBad)
		}
	}
	return columns
}

// isRowIndex reports whether column i only numbers the rows, as pandas and R do.
func isRowIndex(c *frame.Column, i int) bool {
	if isUnnamed(c.Name) {
		return true
	}
	countsFromOne := c.Cell(0) == "1" && c.Cell(c.Len()-1) == strconv.Itoa(c.Len())
	namedSo := columnNames{"index", "level_0"}.matches(c.Name) || c.Name == "X" && countsFromOne
	return i <= 1 && namedSo && c.IsWhole()
}

func (t *sheet) inDateOrder(times []time.Time, rows []int) []int {
	byDate := func(a, b int) int { return times[a].Compare(times[b]) }
	if !slices.IsSortedFunc(rows, byDate) {
		slices.SortStableFunc(rows, byDate)
		t.warn(unsortedRows, "")
	}
	return rows
}

// dropRepeats drops the sorted rows that repeat the one before, and refuses those
// that contradict it.
func (t *sheet) dropRepeats(series forecast.Series, rows []int, date *frame.Column) []int {
	kept := rows[:1]
	for _, row := range rows[1:] {
		first := kept[len(kept)-1]
		if !series.Dates[row].Equal(series.Dates[first]) {
			kept = append(kept, row)
			continue
		}
		differs := func(c forecast.Column) bool {
			return cmp.Compare(c.Values[row], c.Values[first]) != 0
		}
		if series.Values[row] != series.Values[first] || slices.ContainsFunc(series.Columns, differs) {
			t.failCell(row, date, contradicts(t.place(first).Line))
		}
	}
	if repeats := len(rows) - len(kept); repeats > 0 {
		t.warn(repeatedRows, wording.Count(repeats, "row"))
	}
	return kept
}

func contradicts(line int) error {
	return invalid.New(fmt.Sprintf("the date is also on line %d, with different values", line), "keep one row for each date")
}

// evenlySpaced reports whether the steps are one length of time, or one number of months.
func evenlySpaced(times []time.Time) bool {
	sameLength, sameMonths := true, true
	for i := 1; i < len(times); i++ {
		length := times[i].UnixMicro() - times[i-1].UnixMicro()
		sameLength = sameLength && length == times[1].UnixMicro()-times[0].UnixMicro()
		sameMonths = sameMonths && sameDayOfMonth(times[i-1], times[i]) &&
			monthsBetween(times[i-1], times[i]) == monthsBetween(times[0], times[1])
	}
	return sameLength || sameMonths
}

func monthsBetween(from, to time.Time) int {
	return 12*(to.Year()-from.Year()) + int(to.Month()-from.Month())
}

func sameDayOfMonth(a, b time.Time) bool {
	endsMonth := func(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 }
	return a.Day() == b.Day() || endsMonth(a) && endsMonth(b)
}

func formatTimeseries(series forecast.Series) []byte {
	cells := []string{dateColumn[0], valueColumn[0]}
	for _, column := range series.Columns {
		cells = append(cells, wording.Cell(column.Name))
	}
	text := wording.AppendCSV(nil, cells...)
	for row, date := range series.Dates {
		cells = append(cells[:0], wording.Date(date.UTC()), formatNumber(series.Values[row]))
		for _, column := range series.Columns {
			cells = append(cells, formatNumber(column.Values[row]))
		}
		text = wording.AppendCSV(text, cells...)
	}
	return text
}
