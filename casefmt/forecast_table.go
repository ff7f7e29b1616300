package casefmt

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A ForecastRow is a forecast of one date of one case.
type ForecastRow struct {
	CaseID string
	Date   time.Time
	Value  float64
	// Position is where the row was read, for error messages.
	Position forecast.Position
}

var (
	caseColumn     = columnNames{"case_id"}
	forecastColumn = columnNames{"forecast"}
)

// ReadForecastTable reads a table with the columns case_id, date and forecast,
// in the file's order. A row that repeats another counts once, and one that
// contradicts another is an error.
func ReadForecastTable(path string, opts Options) ([]ForecastRow, []forecast.Warning, error) {
	return readFile(path, opts, parseForecastTable)
}

func parseForecastTable(s *inputFile, text []byte) []ForecastRow {
	t := s.findSheet(text, caseColumn, dateColumn, forecastColumn)
	if t == nil {
		return nil
	}
	names, cases := t.ids(t.column(caseColumn))
	ids := frame.Pick(names, cases.Codes)
	date, times := t.dates(ids)
	value := t.column(forecastColumn)
	t.refuseGaps(value, invalid.New("the forecast is missing", "give one, or delete the row if the date is not a test date"))
	values := t.asFractions(value, t.numbers(value))
	t.refusePercentages(value, values)
	if t.failed() {
		return nil
	}
	type target struct {
		id   string
		date time.Time
	}
	seen := make(map[target]int, len(ids))
	rows := make([]ForecastRow, 0, len(ids))
	for row, id := range ids {
		if first, ok := seen[target{id, times[row]}]; !ok {
			seen[target{id, times[row]}] = row
			rows = append(rows, ForecastRow{id, times[row], values[row], t.place(row)})
		} else if values[row] != values[first] {
			t.failCell(row, date, contradicts(t.place(first).Line))
		}
	}
	if repeats := len(ids) - len(rows); repeats > 0 {
		t.warn(repeatedRows, wording.Count(repeats, "row")+" of the forecast table")
	}
	return rows
}

// refusePercentages tells forecasts on the wrong scale, which clipping would
// turn into ones, from the odd forecast that overshoots.
func (t *sheet) refusePercentages(column *frame.Column, values []float64) {
	isPercentage := func(v float64) bool { return 2 < v && v <= 100 }
	if 2*floats.Count(isPercentage, values) > len(values) {
		t.failCell(slices.IndexFunc(values, isPercentage), column, errPercentages)
	}
}

var errPercentages = invalid.New("P lies between 0 and 1, and most of these forecasts look like percentages",
	"divide them by 100, or add % signs, or set Options.Percent if the cases are in percent too")
