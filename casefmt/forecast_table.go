package casefmt

import (
	"io"
	"math"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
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
	t := s.findTable(text, caseColumn, dateColumn, forecastColumn)
	if t == nil {
		return nil
	}
	date, value := t.dateIndex(), t.column(forecastColumn)
	ids := t.texts(t.column(caseColumn))
	times := t.times(date, ids)
	t.refuseGaps(value, invalid.New("the forecast is missing", "give one, or delete the row if the date is not a test date"))
	values := t.indexValues(value, t.strictNumbers)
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
			rows = append(rows, ForecastRow{id, times[row], values[row], forecast.Position{File: t.path, Line: t.Lines[row]}})
		} else if values[row] != values[first] {
			t.failCell(row, date, contradicts(t.Lines[first]))
		}
	}
	if repeats := len(ids) - len(rows); repeats > 0 {
		t.warn(repeatedRows, wording.Count(repeats, "row")+" of the forecast table")
	}
	return rows
}

// refusePercentages tells forecasts on the wrong scale, which clipping would
// turn into ones, from the odd forecast that overshoots.
func (t *tableReader) refusePercentages(column int, values []float64) {
	first, n := 0, 0
	for row, v := range values {
		if 2 < v && v <= 100 {
			n++
			if n == 1 {
				first = row
			}
		}
	}
	if 2*n > len(values) {
		t.failCell(first, column, invalid.New("P lies between 0 and 1, and most of these forecasts look like percentages", "divide them by 100, or add % signs, or set Options.Percent if the cases are in percent too"))
	}
}

// WriteForecastTable writes what [ReadForecastTable] reads.
func WriteForecastTable(w io.Writer, rows []ForecastRow) error {
	text := plaintext.AppendCSV(nil, caseColumn[0], dateColumn[0], forecastColumn[0])
	for i, row := range rows {
		if normalize(row.CaseID) == "" || math.IsNaN(row.Value) || math.IsInf(row.Value, 0) || !writable(row.Date) {
			return invalid.Errorf("forecast row %d (case %q, %s, %v) cannot be written: give it a case id, a date in the years 0 to 9999 and a finite value",
				i+1, row.CaseID, wording.Date(row.Date.UTC()), row.Value)
		}
		text = plaintext.AppendCSV(text, plaintext.Cell(normalize(row.CaseID)), wording.Date(row.Date.UTC()), formatNumber(row.Value))
	}
	_, err := w.Write(text)
	return err
}

// writable reports whether t has a year of four digits.
func writable(t time.Time) bool { return 0 <= t.UTC().Year() && t.UTC().Year() <= 9999 }
