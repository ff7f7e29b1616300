package forecast_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func TestMetricsHoldAtEveryMagnitude(t *testing.T) {
	for _, unit := range []float64{1e-305, 1e-200, 1e-160, 1, 1e160, 1e200, 4e307} {
		// The errors are 3, −4, 0 and 0, and the training steps 2 and −6.
		predicted, observed := []float64{2 * unit, -unit, unit, 0}, []float64{-unit, 3 * unit, unit, 0}
		training := []float64{unit, 3 * unit, -3 * unit}
		check := func(name string, want float64) func(float64, error) {
			return func(got float64, err error) {
				if err != nil {
					t.Fatal(err)
				}
				testkit.Close(t, fmt.Sprint(name, " in units of ", unit), got/want, 1, 1e-14)
			}
		}
		check("MAE", 1.75*unit)(forecast.MAE(predicted, observed))
		check("RMSE", 2.5*unit)(forecast.RMSE(predicted, observed))
		check("MASE", 1.75/4)(forecast.MASE(predicted, observed, training, 1))
		check("RMSSE", 2.5/math.Sqrt(20))(forecast.RMSSE(predicted, observed, training, 1))
		check("RMSE beside a large exact forecast", unit/math.Sqrt2)(forecast.RMSE([]float64{1e300, unit}, []float64{1e300, 0}))
	}
}
