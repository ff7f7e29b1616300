package forecast

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/wording"
)

// A Target names one thing that was forecast: a row of a [Table].
type Target struct {
	// Series tells the series apart. It may be empty when there is only one.
	Series string
	// Time is the date or the [Step] that was forecast. If no target has one, the targets
	// of each series are taken to be in time order: see [CompareOptions.Steps].
	Time time.Time
	// Origin is the last date that the forecasters had seen, also called the
	// cutoff. It is zero in every target when that is not known.
	Origin time.Time
}

// Step returns the time that stands for step n where [Table.Steps] or
// [CompareOptions.Steps] is set. Its Unix method gives n back.
func Step(n int64) time.Time { return time.Unix(n, 0).UTC() }

// tableOf returns a table with the targets and nothing else.
func tableOf(targets []Target) *Table {
	t := new(Table)
	series, times, origins := map[string]int32{}, map[time.Time]int32{}, map[time.Time]int32{}
	for _, target := range targets {
		t.Series.add(target.Series, series)
		t.Time.add(target.Time, times)
		t.Origin.add(target.Origin, origins)
	}
	return t
}

// timeName writes one of the table's times or origins.
func (t *Table) timeName(when time.Time) string {
	if t.Steps != "" {
		return "step " + strconv.FormatInt(when.Unix(), 10)
	}
	return wording.Date(when)
}

func (t *Table) targetName(target Target) string {
	var parts []string
	if target.Series != "" {
		parts = append(parts, fmt.Sprintf("series %q", target.Series))
	}
	if !target.Time.IsZero() {
		parts = append(parts, t.timeName(target.Time))
	}
	return cmp.Or(strings.Join(parts, ", "), "an undated target")
}

// place names a row by its line, or else counts rows from 1.
func (t *Table) place(row int) string {
	if t.Position != nil {
		if position := t.Position(row); position.Line > 0 {
			return position.String()
		}
	}
	return fmt.Sprintf("row %d", row+1)
}

// describe names a row by its place and its target.
func (t *Table) describe(row int) string { return t.withTarget(t.place(row), row) }

// describeForecast names a model and its forecast for a row.
func (t *Table) describeForecast(model, row int) string {
	// A row's place is its target's first, which may be another model's line or file.
	place := t.place(row)
	if t.Position != nil {
		place = "for the target of " + place
	}
	if t.ForecastPosition != nil {
		if position := t.ForecastPosition(model, row); position.Line > 0 {
			place = position.String()
		}
	}
	return fmt.Sprintf("model %q, %s", t.Models[model].Name, t.withTarget(place, row))
}

func (t *Table) withTarget(place string, row int) string {
	target := t.Target(row)
	if target.Series == "" && target.Time.IsZero() {
		return place
	}
	return place + " (" + t.targetName(target) + ")"
}
