package casefmt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// The file here has a title, semicolons, decimal commas and the newest row first.
func ExampleReadCases() {
	ctx := context.Background()
	cases, warnings, err := casefmt.ReadCases(ctx, "testdata/cases", casefmt.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cases[0].ID, cases[0].Values, cases[0].Columns)
	fmt.Println(warnings[0])
	// Output:
	// riverside [0.35 0.38 0.41] [{volume [1100 980 1250]}]
	// Rows were not in date order and were sorted (riverside).
}

func ExampleReadTable_points() {
	backtest, _, err := casefmt.ReadTable(context.Background(), "../testdata/backtest.csv", casefmt.TableOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := forecast.CompareTable(context.Background(), backtest, forecast.SquaredError{}, forecast.CompareOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Shared, "rows in", result.Series, "series; first:", result.Models[0].Name)
	// Output: 360 rows in 3 series; first: weekday_mean_6
}

func ExampleDecodeForecasts() {
	const records = `{
		"participant_id": 17, "forecast_time": "2026-03-02 08:00", "horizon": "1d", "task": "commute",
		"answer_space": ["bike", "bus", "none"], "probabilities": {"bike": 0.7, "bus": 0.3},
		"model": "habit", "evidence_tier": "L1", "protocol_version": "PWM-0.1"
	}`
	opts := casefmt.Options{Zone: time.UTC}
	_, err := casefmt.DecodeForecasts(context.Background(), strings.NewReader(records), "forecasts.json", opts, func(f forecast.Forecast) error {
		fmt.Println(f.Ref(), f.Horizon, f.Probabilities)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 17-2026-03-02T08:00:00Z-commute 24h0m0s [0.7 0.3 0]
}

func ExampleWriteOutcomes() {
	morning := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)
	err := casefmt.WriteOutcomes(os.Stdout, []forecast.Outcome{{
		ParticipantID: "17", Task: "commute", ForecastTime: morning, Answers: []string{"bike", "bus"},
		Resolved: true, Answer: "bus", ResolutionTime: morning.Add(10 * time.Hour), ResolutionMethod: "diary", Adjudication: "self",
	}})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"participant_id":"17","forecast_ref":"17-2026-03-02T08:00:00Z-commute","task":"commute","resolution_time":"2026-03-02T18:00:00Z","resolved":true,"outcome":"bus","answer_space":["bike","bus"],"resolution_method":"diary","adjudication":"self","protocol_version":"PWM-0.1"}
}

func ExampleInputError() {
	_, err := casefmt.UnmarshalForecast([]byte(`{
		"participant_id": "17", "forecast_time": "2026-03-02T08:00:00Z", "horizon": 24, "task": "commute",
		"answer_space": ["bike", "bus"], "probabilities": {"bike": 0.7, "Bus": 0.3}, "model": "habit"
	}`))
	if refusal, ok := errors.AsType[*casefmt.InputError](err); ok {
		for _, p := range refusal.Problems {
			fmt.Printf("%s %q: %s\n", p.Field, p.Value, p.Cause)
		}
	}
	// Output:
	// horizon "24": the duration has no unit
	// probabilities "Bus": it differs only by letter case from the answer "bus"
}
