package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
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

// CompareBacktest scores the point forecasts of a backtest, and calls [Compare].
//
// If neither the targets nor the options say where the origins are, and some
// model's forecast never changes within a series, all forecasts are taken to
// come from one origin. Set Horizon to say that they do not.
func CompareBacktest(ctx context.Context, b Backtest, scorer Scorer[float64, float64], opts CompareOptions) (*Comparison, error) {
	if scorer == nil {
		return nil, errNoScorer
	}
	if b.Targets == nil {
		b.Targets = make([]Target, len(b.Actual))
	}
	if len(b.Targets) != len(b.Actual) {
		return nil, invalid.Errorf("%d targets for %d actual values: give one for each", len(b.Targets), len(b.Actual))
	}
	losses := make([]Column, len(b.Models))
	for m, model := range b.Models {
		values, err := b.losses(model.Values, scorer)
		if err != nil {
			return nil, fmt.Errorf("model %q: %w", model.Name, err)
		}
		losses[m] = Column{model.Name, values}
	}
	var warnings []Warning
	if opts.Horizon == 0 && !opts.SingleOrigin && len(b.Targets) > 0 && b.Targets[0].Origin.IsZero() {
		if name, found := b.flatModel(); found {
			opts.SingleOrigin = true
			warnings = []Warning{{Code: "flat_forecast", Message: fmt.Sprintf(
				"the forecast of %q never changes within a series, so all forecasts were taken to come from one origin: if they do not, give the cutoffs or the horizon (CompareOptions.Horizon)", name)}}
		}
	}
	opts.Loss = cmp.Or(opts.Loss, scorer.Name())
	c, err := Compare(ctx, b.Targets, losses, opts)
	if err != nil {
		return nil, err
	}
	c.Warnings = append(warnings, c.Warnings...)
	return c, nil
}

func (b Backtest) losses(predicted []float64, scorer Scorer[float64, float64]) ([]float64, error) {
	if len(predicted) != len(b.Actual) {
		return nil, invalid.Errorf("%d forecasts for %d actual values: mark each gap with NaN", len(predicted), len(b.Actual))
	}
	losses := make([]float64, len(predicted))
	for i, actual := range b.Actual {
		if math.IsNaN(actual) || math.IsNaN(predicted[i]) {
			losses[i] = math.NaN()
			continue
		}
		var err error
		if losses[i], err = scorer.Score(predicted[i], actual); err != nil {
			return nil, fmt.Errorf("%s: %w", describeTarget(b.Targets, i), err)
		}
	}
	return losses, nil
}

// flatModel finds a model that repeats one value throughout each series, as
// naive does from a single origin.
func (b Backtest) flatModel() (name string, found bool) {
	for _, model := range b.Models {
		if b.isFlat(model.Values) {
			return model.Name, true
		}
	}
	return "", false
}

func (b Backtest) isFlat(values []float64) bool {
	levels := make(map[string]float64)
	repeats := false
	for i, value := range values {
		if math.IsNaN(value) {
			continue
		}
		level, seen := levels[b.Targets[i].Series]
		if seen && level != value {
			return false
		}
		levels[b.Targets[i].Series], repeats = value, repeats || seen
	}
	return repeats
}

// describeTarget counts rows from 1, as the reader of a file does.
func describeTarget(targets []Target, i int) string {
	t := targets[i]
	var parts []string
	if t.Series != "" {
		parts = append(parts, fmt.Sprintf("series %q", t.Series))
	}
	if !t.Time.IsZero() {
		parts = append(parts, t.format(t.Time))
	}
	if len(parts) == 0 {
		return fmt.Sprintf("row %d", i+1)
	}
	return fmt.Sprintf("row %d (%s)", i+1, strings.Join(parts, ", "))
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
