package forecast_test

import (
	"math"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func TestErrorMetrics(t *testing.T) {
	predicted, observed := []float64{3, 1, 1, -6}, []float64{2, 4, 0, -4} // errors 1, −3, 1, −2
	training := []float64{1, 3, 2, 6}                                     // changes 2, −1, 4; over two steps 1, 3
	testkit.Close(t, "MAE", must(forecast.MAE(predicted, observed)), 7.0/4, 1e-15)
	testkit.Close(t, "RMSE", must(forecast.RMSE(predicted, observed)), math.Sqrt(15.0/4), 1e-15)
	testkit.Close(t, "MASE", must(forecast.MASE(predicted, observed, training, 1)), 0.75, 1e-15)
	testkit.Close(t, "seasonal MASE", must(forecast.MASE(predicted, observed, training, 2)), 0.875, 1e-15)
	testkit.Close(t, "RMSSE", must(forecast.RMSSE(predicted, observed, training, 1)), math.Sqrt(15.0/28), 1e-15)
	testkit.Close(t, "MASE on a constant", must(forecast.MASE(predicted, observed, []float64{1, 1}, 1)), math.NaN(), 0)
}

func TestMAPESkipsValuesNearZero(t *testing.T) {
	for _, c := range []struct {
		predicted, observed []float64
		percent             float64
		skipped             int
	}{
		{[]float64{3, 1, 1, -6}, []float64{2, 4, 0, -4}, (50 + 75 + 50) / 3.0, 1},
		{[]float64{0.002, 1}, []float64{0.001, 0.00099}, 100, 1},
		{[]float64{1}, []float64{0}, math.NaN(), 1},
	} {
		percent, skipped, err := forecast.MAPE(c.predicted, c.observed)
		testkit.Close(t, "MAPE", percent, c.percent, 1e-12)
		if err != nil || skipped != c.skipped {
			t.Errorf("skipped %d with error %v, want %d", skipped, err, c.skipped)
		}
	}
}

func TestIntervalCoverageIncludesTheEnds(t *testing.T) {
	intervals := []forecast.Interval{{Low: 0, High: 1}, {Low: 0, High: 1}, {Low: 0, High: 1}, {Low: math.Inf(-1), High: 0}}
	testkit.Close(t, "coverage", must(forecast.IntervalCoverage(intervals, []float64{0, 1, 1.5, -9})), 0.75, 0)
}

func TestDirectionalAccuracy(t *testing.T) {
	observed := []float64{0.1, 0.3, 0.3 + 1e-13, 0.2, 0.4} // up, flat, down, up
	predicted := []float64{0.5, 0.6, 0.6, 0.7, 0.8}        // up, flat, up, up
	if got, want := must(forecast.DirectionalAccuracy(predicted, observed)), (forecast.DirectionScore{Accuracy: 0.75, Commonest: 0.5, N: 4}); got != want {
		t.Errorf("single origin: got %+v, want %+v", got, want)
	}
	// From the last known values the series goes down, up, flat, down, up, and the forecast always up.
	known := []float64{0.2, 0.1, 0.3, 0.3, 0.2}
	if got, want := must(forecast.DirectionalAccuracyFrom(predicted, observed, known)), (forecast.DirectionScore{Accuracy: 0.4, Commonest: 0.4, N: 5}); got != want {
		t.Errorf("walk-forward: got %+v, want %+v", got, want)
	}
	testkit.Close(t, "one point", must(forecast.DirectionalAccuracy([]float64{1}, []float64{1})).Accuracy, math.NaN(), 0)
}

func TestMetricsRefuseBadInput(t *testing.T) {
	two, gap := []float64{1, 2}, []float64{1, math.NaN()}
	for want, err := range map[string]error{
		"1 forecasts for 2":           errorOf(forecast.MAE(two[:1], two)),
		"no forecasts":                errorOf(forecast.RMSE(nil, nil)),
		"forecast at index 1 is NaN":  errorOf(forecast.DirectionalAccuracy(gap, two)),
		"observed value at index 1":   errorOf(forecast.MAE(two, gap)),
		"1 last known values":         errorOf(forecast.DirectionalAccuracyFrom(two, two, two[:1])),
		"period is 0":                 errorOf(forecast.MASE(two, two, two, 0)),
		"2 training values":           errorOf(forecast.RMSSE(two, two, two, 2)),
		"training value at index 1":   errorOf(forecast.MASE(two, two, gap, 1)),
		"index 0: the interval is [1": errorOf(forecast.IntervalCoverage([]forecast.Interval{{Low: 1}}, two[:1])),
		"order is 0":                  errorOf(forecast.TurningPoints(two, forecast.TurningPointOptions{})),
		"min_prominence is NaN":       forecast.TurningPointOptions{Order: 1, MinProminence: math.NaN()}.Validate(),
		"tolerance is -1":             errorOf(forecast.ScoreTurningPoints(two, two, forecast.TurningPointOptions{Order: 1, Tolerance: -1})),
	} {
		wantInvalid(t, err, want)
	}
}
