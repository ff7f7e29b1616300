package baselines_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
)

func Example_series() {
	c := forecast.Case{ID: "visits", Series: forecast.Series{Values: []float64{10, 14, 12, 16, 14, 18}}}
	for _, model := range []forecast.SeriesForecaster{baselines.Naive(), baselines.SeasonalNaive(2), baselines.Drift()} {
		path, err := forecast.SingleOrigin(context.Background(), c, model, forecast.OriginOptions{Train: 4})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(model.Name(), path)
	}
	// Output:
	// naive [16 16]
	// seasonal_naive_2 [12 16]
	// drift [18 20]
}
