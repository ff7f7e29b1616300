package casefmt

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

var valueColumn = columnNames{"P"}

func parseTimeseries(s *inputFile, text []byte) forecast.Series {
	t := s.findTable(text, dateColumn, valueColumn)
	if t == nil {
		return forecast.Series{}
	}
	date, value := t.dateIndex(), t.column(valueColumn)
	series := forecast.Series{Dates: t.times(date, nil), Values: t.indexValues(value, t.requiredNumbers)}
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
	series.Dates, series.Values = pick(series.Dates, rows), pick(series.Values, rows)
	for i, column := range series.Columns {
		series.Columns[i].Values = pick(column.Values, rows)
	}
	if !evenlySpaced(series.Dates) {
		t.warn(irregularSpacing, "")
	}
	return series
}

// indexValues reads a column of P with read, and applies Options.Percent to the cells without a percent sign.
func (t *tableReader) indexValues(column int, read func(column int) []float64) []float64 {
	values, scaled := read(column), false
	for row, p := range values {
		if t.percent && !math.IsNaN(p) && !strings.ContainsAny(t.Columns[column][row], "%％") {
			// Moving the decimal point gives 35.1 the bits of 0.351, where dividing would round twice.
			values[row], _ = strconv.ParseFloat(strconv.FormatFloat(p, 'f', -1, 64)+"e-2", 64)
			scaled = true
		}
	}
	first := slices.IndexFunc(values, func(p float64) bool { return p > 0 })
	if scaled && first >= 0 && !slices.ContainsFunc(values, func(p float64) bool { return p > 0.01 }) {
		t.failCell(first, column, invalid.New("Options.Percent is set, and no value here is above 1", "multiply them by 100 or, if they are percentages already, add % signs"))
	}
	return values
}

func (t *tableReader) outOfRange(p float64) error {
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
func (t *tableReader) extraColumns(date, value int) []forecast.Column {
	var columns []forecast.Column
	for i, name := range t.Header {
		if i == date || i == value || t.isRowIndex(i) {
			continue
		}
		name = strings.Clone(normalize(plaintext.Uncell(name)))
		if nameKey(name) == "volume" {
			name = "volume"
		}
		switch found := t.scanColumn(i); {
		case found.bad == 0 && found.good > 0:
			columns = append(columns, forecast.Column{Name: name, Values: found.values})
		case found.bad > 0 && (!found.isText() || name == "volume"):
			// The cell is not quoted, since warnings are published.
			t.warn(skippedColumn, fmt.Sprintf("%q, line %d: %v", shorten(name), t.Lines[found.firstBad], found.err))
		}
	}
	return columns
}

func (t *tableReader) inDateOrder(times []time.Time, rows []int) []int {
	byDate := func(a, b int) int { return times[a].Compare(times[b]) }
	if !slices.IsSortedFunc(rows, byDate) {
		slices.SortStableFunc(rows, byDate)
		t.warn(unsortedRows, "")
	}
	return rows
}

// dropRepeats drops the sorted rows that repeat the one before, and refuses those
// that contradict it.
func (t *tableReader) dropRepeats(series forecast.Series, rows []int, date int) []int {
	kept := rows[:1]
	for _, row := range rows[1:] {
		first := kept[len(kept)-1]
		if !series.Dates[row].Equal(series.Dates[first]) {
			kept = append(kept, row)
			continue
		}
		differs := func(c forecast.Column) bool {
			return c.Values[row] != c.Values[first] && !(math.IsNaN(c.Values[row]) && math.IsNaN(c.Values[first]))
		}
		if series.Values[row] != series.Values[first] || slices.ContainsFunc(series.Columns, differs) {
			t.failCell(row, date, contradicts(t.Lines[first]))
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
	steady := func(step func(from, to time.Time) (int64, bool)) bool {
		var first int64
		for i := 1; i < len(times); i++ {
			n, ok := step(times[i-1], times[i])
			if i == 1 {
				first = n
			}
			if !ok || n != first {
				return false
			}
		}
		return true
	}
	return steady(func(from, to time.Time) (int64, bool) { return to.UnixMicro() - from.UnixMicro(), true }) || steady(monthsBetween)
}

func monthsBetween(from, to time.Time) (int64, bool) {
	endsMonth := func(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 }
	months := 12*(to.Year()-from.Year()) + int(to.Month()-from.Month())
	return int64(months), from.Day() == to.Day() || endsMonth(from) && endsMonth(to)
}

func formatTimeseries(series forecast.Series) []byte {
	cells := []string{dateColumn[0], valueColumn[0]}
	for _, column := range series.Columns {
		cells = append(cells, plaintext.Cell(column.Name))
	}
	text := plaintext.AppendCSV(nil, cells...)
	for row, date := range series.Dates {
		cells = append(cells[:0], wording.Date(date.UTC()), formatNumber(series.Values[row]))
		for _, column := range series.Columns {
			cells = append(cells, formatNumber(column.Values[row]))
		}
		text = plaintext.AppendCSV(text, cells...)
	}
	return text
}
