package casefmt

import (
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// WriteTable writes the result of [forecast.RollingOrigin] as CSV that [ReadTable]
// reads, with a line for each model, target and quantile. A gap is an empty cell.
func WriteTable(w io.Writer, t *forecast.Table) error {
	if err := t.Validate(); err != nil {
		return err
	}
	header := []string{"unique_id", "ds", "cutoff", "observed", "model", "predicted"}
	if t.Kind == forecast.Quantiles {
		header = append(header, "quantile_level")
	}
	knownKind := t.Kind == "" || t.Kind == forecast.Points || t.Kind == forecast.Quantiles
	dated := len(t.Time.Codes) == t.Len() && len(t.Origin.Codes) == t.Len()
	if !knownKind || !dated {
		return invalid.Errorf("the table cannot be written: give points or quantiles, with a time and an origin in each row")
	}
	formatTime := func(when time.Time) string { return wording.Date(when.UTC()) }
	if t.Steps != "" {
		formatTime = func(when time.Time) string { return strconv.FormatInt(when.Unix(), 10) }
	}
	firstColumn := 0
	if !slices.ContainsFunc(t.Series.Values, func(id string) bool { return id != "" }) {
		firstColumn = 1
	}
	text := wording.AppendCSV(nil, header[firstColumn:]...)
	for row, actual := range t.Actual {
		target := t.Target(row)
		place := []string{wording.Cell(target.Series), formatTime(target.Time), formatTime(target.Origin), formatNumber(actual)}
		for m, model := range t.Models {
			for i, value := range t.Forecast(m, row) {
				cells := append(place[firstColumn:], wording.Cell(model.Name), formatNumber(value))
				if t.Kind == forecast.Quantiles {
					cells = append(cells, formatNumber(t.Levels[i]))
				}
				text = wording.AppendCSV(text, cells...)
			}
		}
	}
	_, err := w.Write(text)
	return err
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
