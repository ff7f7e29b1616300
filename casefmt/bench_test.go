package casefmt_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// panelText repeats a record for 1,000 people at 100 times.
func panelText(line string) string {
	var b strings.Builder
	for step := range 100 {
		at := eightAM.Add(time.Duration(-6*step) * time.Hour).Format(time.RFC3339)
		timed := strings.Replace(line, eightAM.Format(time.RFC3339), at, 1)
		for person := range 1000 {
			b.WriteString(strings.ReplaceAll(timed, "p-1", fmt.Sprintf("p%04d", person)) + "\n")
		}
	}
	return b.String()
}

func BenchmarkDecodeForecasts(b *testing.B) {
	text := panelText(forecastLine)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := casefmt.DecodeForecasts(b.Context(), strings.NewReader(text), "", casefmt.Options{}, func(forecast.Forecast) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecodeOutcomes(b *testing.B) {
	text := panelText(outcomeLine)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := casefmt.DecodeOutcomes(b.Context(), strings.NewReader(text), "", casefmt.Options{}, func(forecast.Outcome) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUnmarshalForecast(b *testing.B) {
	data := []byte(forecastLine)
	for b.Loop() {
		if _, err := casefmt.UnmarshalForecast(data); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkReadCases reads 1,000 cases of 365 points.
func BenchmarkReadCases(b *testing.B) {
	var series forecast.Series
	for i := range 365 {
		series.Dates, series.Values = append(series.Dates, day(2023, 1, 1+i)), append(series.Values, math.Round(5e5+4e5*math.Sin(float64(i)))/1e6)
	}
	cases := make([]forecast.Case, 1000)
	for i := range cases {
		cases[i] = forecast.Case{ID: fmt.Sprint("case", i), Series: series}
	}
	dir := b.TempDir()
	if err := casefmt.WriteCases(dir, cases); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, _, err := casefmt.ReadCases(b.Context(), dir, casefmt.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
