package forecast

import (
	"context"
	"fmt"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A Target names one thing that was forecast: a row of a backtest.
type Target struct {
	// Series tells the series apart. It may be empty when there is only one.
	Series string
	// Time is the date that was forecast. If no target has one, the targets of
	// each series are taken to be in time order, and all series to start together.
	// For a step number n, use time.Unix(n, 0).
	Time time.Time
	// Origin is the last date that the forecasters had seen, also called the
	// cutoff. It is zero in every target when that is not known.
	Origin time.Time
}

// A Backtest holds several forecasters' point forecasts beside what happened.
type Backtest struct {
	// Targets has one entry for each actual value. It may be nil for one
	// series in time order.
	Targets []Target
	// Actual is NaN where the outcome is not known.
	Actual []float64
	// Models has a column for each forecaster, with NaN where it gave no forecast.
	Models []Column
	// Unclear is as in a [Table]: if it is not empty, there is no verdict.
	Unclear string
}

// CompareBacktest is [CompareTable] for the point forecasts of a backtest.
func CompareBacktest(ctx context.Context, b Backtest, scorer Scorer[float64, float64], opts CompareOptions) (*Comparison, error) {
	if b.Targets != nil && len(b.Targets) != len(b.Actual) {
		return nil, invalid.Errorf("%d targets for %d actual values: give one for each", len(b.Targets), len(b.Actual))
	}
	t := tableOf(b.Targets)
	t.Actual, t.Models, t.Unclear = b.Actual, b.Models, b.Unclear
	return CompareTable(ctx, t, scorer, opts)
}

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

// format writes the target's time or origin. Step numbers are held as seconds
// after the Unix epoch, so the epoch's first day is shown as steps.
func (t Target) format(when time.Time) string {
	const day = 24 * 60 * 60
	if n, step := t.Time.Unix(), when.Unix(); n != 0 && max(n, -n, step, -step) < day {
		return fmt.Sprintf("step %d", step)
	}
	return wording.Date(when)
}
