package baselines_test

import (
	"errors"
	"math"
	"testing"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// lastWindow forecasts two steps after the history.
func lastWindow(t *testing.T, model forecast.SeriesForecaster, levels []float64, history ...float64) ([]float64, error) {
	series := []forecast.Case{{Series: forecast.Series{Values: append(history, 0, 0)}}}
	table, err := forecast.RollingOrigin(t.Context(), series, []forecast.SeriesForecaster{model}, forecast.RollingOptions{Horizon: 2, Windows: 1, Levels: levels})
	if err != nil {
		return nil, err
	}
	return table.Models[0].Values, nil
}

// NumPy's quantiles of the changes with both signs are −4.2, 0, 1.75 over one step of 10, 12, 11, 15, 14, 20, and −3.6, 0, 3 over two.
func TestQuantilesComeFromPastErrors(t *testing.T) {
	levels, history, nan := []float64{0.1, 0.5, 0.75}, []float64{10, 12, 11, 15, 14, 20}, math.NaN()
	for name, c := range map[string]struct {
		model                 forecast.SeriesForecaster
		levels, history, want []float64
	}{
		"naive":    {baselines.QuantileNaive(), levels, history, []float64{15.8, 20, 21.75, 16.4, 20, 23}},
		"seasonal": {baselines.QuantileSeasonalNaive(2), levels, history, []float64{10.4, 14, 17, 16.4, 20, 23}},
		"points":   {baselines.QuantileNaive(), nil, history, []float64{20, 20}},
		// The targets lie 2 and 3 steps after the last value. The errors there are ±2, ±2 and ±3.
		"naive after a gap": {baselines.QuantileNaive(), levels, []float64{1, 2, 3, 4, nan}, []float64{2, 4, 6, 1.6, 4, 5.5}},
		"drift over gaps":   {baselines.Drift(), nil, []float64{nan, 10, nan, nan, 16, nan}, []float64{20, 22}},
	} {
		got, err := lastWindow(t, c.model, c.levels, c.history...)
		if err != nil || len(got) != len(c.want) {
			t.Fatalf("%s: %v, %v", name, got, err)
		}
		for i, want := range c.want {
			testkit.Close(t, name, got[i], want, 1e-12)
		}
	}
	if _, err := lastWindow(t, baselines.QuantileNaive(), levels, 1, 2); !errors.Is(err, forecast.ErrInvalid) {
		t.Errorf("with no error two steps ahead: %v", err)
	}
}
