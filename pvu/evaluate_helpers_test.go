package pvu

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/testkit"
)

// dailyCase starts on the given day of the year 2000.
func dailyCase(id string, firstDay int, values ...float64) forecast.Case {
	c := forecast.Case{ID: id, Series: forecast.Series{Values: values}}
	for i := range values {
		c.Dates = append(c.Dates, time.Date(2000, 1, firstDay+i, 0, 0, 0, 0, time.UTC))
	}
	return c
}

func generated(t testing.TB, opts SyntheticOptions) []forecast.Case {
	t.Helper()
	cases, err := SyntheticCases(opts)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func polarizationCases(t testing.TB) []forecast.Case {
	t.Helper()
	cases, _, err := casefmt.ReadCases(t.Context(), testkit.RealData(t, "polarization"), casefmt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

// configWith is the default configuration after some changes.
func configWith(changes ...func(*Config)) Config {
	cfg := DefaultConfig()
	for _, change := range changes {
		change(&cfg)
	}
	return cfg
}

func walking(h int) func(*Config) { return func(c *Config) { c.WalkForward = h } }

func mustEvaluate(t testing.TB, cases []forecast.Case, model forecast.SeriesForecaster, changes ...func(*Config)) *Result {
	t.Helper()
	r, err := Evaluate(t.Context(), cases, model, configWith(changes...))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// scripted answers a single origin with the forecasts listed for the case.
func scripted(forecasts map[string][]float64) forecast.SeriesForecaster {
	return forecast.Func("scripted", func(_ context.Context, q forecast.SeriesQuery) ([]float64, error) {
		return slices.Clone(forecasts[q.CaseID]), nil
	})
}

func resultJSON(t testing.TB, r *Result) string {
	t.Helper()
	out, err := strictjson.Marshal([]any{r.caseRecords(), r})
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func warned(r *Result, code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w forecast.Warning) bool { return w.Code == code })
}

func errorMentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
