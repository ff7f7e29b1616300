package forecast

import "time"

// A Target names one thing that was forecast: a row of a backtest.
type Target struct {
	// Series tells the series apart. It may be empty when there is only one.
	Series string
	// Time is the date that was forecast. If no target has one, the targets of
	// each series are taken to be in time order, and all series to start together.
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
}
