package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// The baselines of [CompareOptions.AddBaseline].
const (
	naive         = "naive"
	seasonalNaive = "seasonal_naive"
)

const giveHistory = "give the values up to each origin with CompareOptions.Train"

// prepare returns the table as it is to be scored, with the added baselines and on the scale asked for.
// It sets the scales of MASE, if the options or the loss call for the series' histories.
func (t *Table) prepare(ctx context.Context, s *scoring, opts CompareOptions) (*Table, error) {
	prepared := *t
	wantsHistory := s.loss == "mase" || len(opts.Train) > 0 || opts.Season > 0 || len(opts.AddBaseline) > 0
	if wantsHistory && t.Len() > 0 {
		if err := prepared.lookBack(ctx, s, opts); err != nil {
			return nil, err
		}
	}
	if opts.Log {
		return &prepared, prepared.takeLogs()
	}
	return &prepared, nil
}

// lookBack adds the baselines, on the rows that some model forecast, and sets the scales.
func (t *Table) lookBack(ctx context.Context, s *scoring, opts CompareOptions) error {
	if len(opts.AddBaseline) > 0 && (t.Kind == Quantiles || t.Kind == Samples) {
		return invalid.Errorf("CompareOptions.AddBaseline makes points, which are no fair baseline for forecasts of the kind %q: "+
			"put a baseline of that kind into the table", t.Kind)
	}
	var added []Column
	for _, name := range opts.AddBaseline {
		if slices.Contains(columnNames(t.Models), name) {
			return invalid.Errorf("the table has a model named %q already: rename it, or leave it out of CompareOptions.AddBaseline", name)
		}
		added = append(added, Column{name, gaps(t.Len())})
	}
	season, wanted := max(1, opts.Season), 0
	s.scales = gaps(t.Len())
	isForecast := make([]bool, t.Len())
	for row := range isForecast {
		isForecast[row] = len(t.Models) == 0 || t.hasForecast(row)
		if isForecast[row] {
			wanted++
		}
	}
	made := make([]int, len(added))
	var untrained []string
	err := t.eachHistory(ctx, opts, func(h *history) error {
		if len(opts.Train) > 0 && math.IsInf(h.trainEnd, 1) {
			untrained = append(untrained, t.Series.At(h.rows[0]))
		}
		scales := h.scales(season, opts.Log)
		return h.eachOrigin(opts, isForecast, func(row, last, own int, stale bool) {
			s.scales[row] = scales[last]
			for b, baseline := range added {
				value := h.points[last].value
				if baseline.Name == seasonalNaive {
					value = h.seasonalNaive(season, last, own)
				}
				if !stale && !math.IsNaN(value) {
					baseline.Values[row] = value
					made[b]++
				}
			}
		})
	})
	if err != nil {
		return err
	}
	if len(untrained) > 0 {
		s.warnings = append(s.warnings, Warning{Code: "short_history",
			Message: "CompareOptions.Train lacks the series " + wording.Quoted(untrained) + ": check that their ids are spelt alike"})
	}
	for b, baseline := range added {
		lacks := fmt.Sprintf("the added baseline %s lacks the earlier value that it needs for %s of %s: %s",
			baseline.Name, wording.Int(wanted-made[b]), wording.Count(wanted, "target"), giveHistory)
		if made[b] == 0 {
			return invalid.Errorf("%s", lacks)
		} else if made[b] < wanted {
			s.warnings = append(s.warnings, Warning{Code: "short_history", Message: lacks})
		}
	}
	if position, given := t.ForecastPosition, len(t.Models); position != nil {
		t.ForecastPosition = func(model, row int) Position {
			if model >= given {
				return Position{}
			}
			return position(model, row)
		}
	}
	if len(added) > 0 {
		t.Models = slices.Concat(t.Models, added)
		t.Reading = append(slices.Clip(t.Reading), wording.Quoted(opts.AddBaseline)+": added, from the values up to each origin")
	}
	return nil
}

func (t *Table) hasForecast(row int) bool {
	for m := range t.Models {
		if slices.ContainsFunc(t.Forecast(m, row), func(value float64) bool { return !math.IsNaN(value) }) {
			return true
		}
	}
	return false
}

// takeLogs replaces the table's columns by new ones, of log(1 + x).
func (t *Table) takeLogs() error {
	switch kind := cmp.Or(t.Kind, Points); kind {
	case ComputedLosses, Probabilities, CategoryProbabilities:
		return invalid.Errorf("CompareOptions.Log transforms forecasts of amounts, and the table is of the kind %q: leave it out", kind)
	}
	// logsOf also returns the index of the first value that has no logarithm, or −1.
	logsOf := func(values []float64) ([]float64, int) {
		logs := make([]float64, len(values))
		for i, value := range values {
			if value <= -1 {
				return nil, i
			}
			logs[i] = math.Log1p(value)
		}
		return logs, -1
	}
	actual, row := logsOf(t.Actual)
	if row >= 0 {
		return fmt.Errorf("the actual value at %s: %w", t.describe(row), unusable(t.Actual[row]))
	}
	t.Actual, t.Models = actual, slices.Clone(t.Models)
	for m, model := range t.Models {
		logs, i := logsOf(model.Values)
		if i >= 0 {
			return fmt.Errorf("%s: %w", t.describeForecast(m, i/len(t.Forecast(m, 0))), unusable(model.Values[i]))
		}
		t.Models[m].Values = logs
	}
	return nil
}

// unusable is the error for a value that is infinite, or has no log(1 + x).
func unusable(value float64) error {
	if math.IsInf(value, 0) {
		return invalid.Errorf("the value is %v: give a finite one, or mark a gap with NaN", value)
	}
	return invalid.Errorf("the value is %v, and log(1 + x) needs one above -1: raise negative values to 0, or leave out CompareOptions.Log", value)
}
