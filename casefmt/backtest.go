package casefmt

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
)

var (
	actualColumns = columnNames{"y", "actual", "actuals", "observed"}
	seriesColumn  = columnNames{"unique_id"}
	targetColumn  = columnNames{"ds", "date", "datetime", "timestamp", "time"}
	originColumn  = columnNames{"cutoff"}

	intervalName  = regexp.MustCompile(`(?i)(-(lo|hi|q|ql)-?[\d.]+|_(lower|upper))$`)
	calendarNames = slices.Concat(targetColumn, []string{"year", "quarter", "month", "week", "day", "period", "step", "horizon", "fold"})
	summaryLabel  = regexp.MustCompile(`(?i)^((grand )?totals?|sum|mean|average):?$`)
)

// ReadBacktest reads a table with a column of actual values and a column for
// each model, in the file's order. If actualColumn is empty, that column is
// named y, actual or observed. The columns unique_id, ds (or date) and cutoff,
// where present, give each row's series, time and origin; a step number n is
// read as n seconds after the Unix epoch. A gap is NaN.
//
// Columns of text, interval bounds and the like are left out with a warning.
func ReadBacktest(path, actualColumn string, opts Options) (forecast.Backtest, []forecast.Warning, error) {
	actual := actualColumns
	if actualColumn != "" {
		actual = columnNames{actualColumn}
	}
	return readFile(path, opts, func(s *inputFile, text []byte) forecast.Backtest { return parseBacktest(s, text, actual) })
}

func parseBacktest(s *inputFile, text []byte, actualColumn columnNames) forecast.Backtest {
	t := s.findTable(text, actualColumn)
	if t == nil || len(t.Lines) == 0 {
		return forecast.Backtest{}
	}
	actual, series, target, origin := t.column(actualColumn), t.column(seriesColumn), t.column(targetColumn), t.column(originColumn)
	if target < 0 && isUnnamed(t.Header[0]) && !numbers.AllDigits(t.Columns[0][0]) && dates.Looks(t.Columns[0][0]) {
		target = 0
	}
	for column := range t.Header {
		if column != series {
			t.refuseSummaryRow(column)
		}
	}
	backtest := forecast.Backtest{Targets: t.targets(series, target, origin), Actual: t.strictNumbers(actual)}
	named := map[string]int{}
	for column := range t.Header {
		if !slices.Contains([]int{actual, series, target, origin}, column) && !t.isRowIndex(column) {
			if model, ok := t.model(column); ok {
				if first, taken := named[model.Name]; taken {
					t.fail(t.HeaderLine, model.Name, "", sameName(first, column))
				}
				backtest.Models, named[model.Name] = append(backtest.Models, model), column
			}
		}
	}
	return backtest
}

func (t *tableReader) targets(series, target, origin int) []forecast.Target {
	ids := make([]string, len(t.Lines))
	if series >= 0 {
		ids = t.texts(series)
	}
	// Times and origins are read as one column, so that they get one date order and one clock.
	columns := slices.DeleteFunc([]int{target, origin}, func(column int) bool { return column < 0 })
	var cells []string
	for _, column := range columns {
		cells = append(cells, t.Columns[column]...)
	}
	times, ok := stepTimes(cells)
	if ok && times[0].Unix() >= 10000 {
		t.warn(stepNumbers, t.Header[columns[0]])
	} else if !ok {
		times = t.inputFile.times(cells, nil, func(i int, err error) bool { return t.failCell(i%len(ids), columns[i/len(ids)], err) })
	}
	targets := make([]forecast.Target, len(ids))
	for row, id := range ids {
		targets[row].Series = id
		if target >= 0 {
			targets[row].Time = times[row]
		}
		if origin >= 0 {
			targets[row].Origin = times[len(times)-len(ids)+row]
		}
	}
	return targets
}

// stepTimes reads cells that are all whole numbers, unless they are all dates such as 20230131.
func stepTimes(cells []string) ([]time.Time, bool) {
	var times []time.Time
	allDates := true
	for _, cell := range cells {
		step, err := strconv.ParseInt(numbers.WholeText(cell), 10, 40)
		if err != nil {
			return nil, false
		}
		// Steps may well run from 1500 to 1600, and as years they keep their order.
		allDates = allDates && dates.Looks(cell)
		times = append(times, time.Unix(step, 0).UTC())
	}
	return times, !allDates
}

// model reads a column as a model's forecasts, unless it is plainly something else.
func (t *tableReader) model(column int) (forecast.Column, bool) {
	name := strings.Clone(normalize(plaintext.Uncell(t.Header[column])))
	found := t.scanColumn(column)
	var instead string
	switch {
	case intervalName.MatchString(name):
		instead = "a bound of an interval"
	case found.isText() && nameKey(name) == "model":
		instead = "text: if it names each row's model, pivot the table to a column for each model"
	case found.isText():
		instead = "text"
	case found.good+found.bad == 0:
		instead = "no values"
	case slices.Contains(calendarNames, nameKey(name)):
		instead = "a time or a count, to judge by its name"
	case found.bad > 0:
		t.strictNumbers(column)
	default:
		t.checkLastCell(column)
	}
	if instead != "" {
		t.warn(skippedColumn, fmt.Sprintf("%q holds %s", shorten(name), instead))
	}
	return forecast.Column{Name: name, Values: found.values}, instead == ""
}

// refuseSummaryRow catches a row of totals by its label in a column, where it would pass for data.
func (t *tableReader) refuseSummaryRow(column int) {
	cells := t.Columns[column]
	if last := len(cells) - 1; summaryLabel.MatchString(cells[last]) && slices.Index(cells, cells[last]) == last {
		t.failCell(last, column, invalid.New("the last row looks like a row of totals", "delete it"))
	}
}
