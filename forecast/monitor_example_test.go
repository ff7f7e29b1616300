package forecast_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/stats"
)

func ExampleRollingOrigin() {
	ctx := context.Background()
	shops := []forecast.Case{{ID: "north", Series: forecast.Series{
		Values:  []float64{10, 10, 30, 10, 10, 10, 30, 10},
		Columns: []forecast.Column{{Name: "holiday", Values: []float64{0, 0, 1, 0, 0, 0, 1, 0}}},
	}}}
	model := forecast.Func("holidays", func(_ context.Context, q forecast.SeriesQuery) (next []float64, _ error) {
		for _, holiday := range q.Known[0].Values {
			next = append(next, q.History.Values[0]+20*holiday)
		}
		return next, nil
	})
	table, err := forecast.RollingOrigin(ctx, shops, []forecast.SeriesForecaster{baselines.Naive(), model},
		forecast.RollingOptions{Horizon: 2, Windows: 3, Known: []string{"holiday"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.Actual, table.Models)
	// Output: [10 10 10 30 30 10] [{naive [10 10 10 10 10 10]} {holidays [10 10 10 30 30 10]}]
}

func ExampleMonitor() {
	var saved []byte
	today, sold := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), []float64{12, 30}

	monitor, err := forecast.NewMonitor(forecast.AbsoluteError{}, "old", []string{"new"}, stats.MonitorOptions{})
	if err == nil && saved != nil {
		err = monitor.UnmarshalJSON(saved)
	}
	if err == nil {
		_, err = monitor.Observe(today, sold, map[string][]float64{"old": {10, 25}, "new": {11, 31}})
	}
	if err == nil {
		saved, err = json.Marshal(monitor)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(monitor.Status().Summary)
	fmt.Println(len(saved) < 1000)
	// Output:
	// After 1 period, there is no verdict yet on new against old, as a verdict needs at least 20 steps.
	// true
}
