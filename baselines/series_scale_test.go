package baselines_test

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// Multiplying by a power of two is exact, so the forecasts must agree to the bit.
func TestForecastsFollowTheUnitOfTheSeries(t *testing.T) {
	ctx := t.Context()
	models := []forecast.SeriesForecaster{
		baselines.Naive(), baselines.MovingAverage(4), baselines.SeasonalNaive(2), baselines.Drift(),
		baselines.HistoricalMean(), baselines.AR1(), baselines.DampedTrend(), baselines.RandomRegime(),
	}
	testkit.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.IntRange(-1000, 1000), 3, 40).Draw(t, "values")
		exponent := rapid.SampledFrom([]int{-900, -665, -305, 295, 665, 1014}).Draw(t, "exponent")
		for _, model := range models {
			predict := func(exponent int) []float64 {
				query := forecast.SeriesQuery{Targets: make([]time.Time, 2), Seed: 1}
				for _, value := range values {
					query.History.Values = append(query.History.Values, math.Ldexp(float64(value), exponent))
				}
				path, err := model.Predict(ctx, query)
				if err != nil {
					t.Fatal(err)
				}
				return path
			}
			got := predict(exponent)
			for i, plain := range predict(0) {
				// Next to the largest number, some sums are taken in another order.
				want, slack := math.Ldexp(plain, exponent), 0.0
				if exponent > 1000 {
					slack = math.Ldexp(1e-12, exponent)
				}
				if !math.IsInf(want, 0) && !(math.Abs(got[i]-want) <= slack) {
					t.Fatalf("%s, step %d: got %v, want %v", model.Name(), i+1, got[i], want)
				}
			}
		}
	})
}
