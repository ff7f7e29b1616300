package forecast_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

var firstDay = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func day(n int) time.Time { return firstDay.Add(time.Duration(n) * 24 * time.Hour) }

func dailyCase(values ...float64) forecast.Case {
	c := forecast.Case{ID: "daily", Series: forecast.Series{Values: values}}
	for i := range values {
		c.Dates = append(c.Dates, day(i))
	}
	return c
}

// must returns the result of a call that the test gave valid input.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func wantInvalid(t testkit.Reporter, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, forecast.ErrInvalid) {
		t.Errorf("error = %v, want ErrInvalid with %q", err, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

// compare takes the first model as the baseline, and forecasts as one step ahead, unless the options say otherwise.
func compare(t *testing.T, targets []forecast.Target, losses []forecast.Column, opts forecast.CompareOptions) *forecast.Comparison {
	t.Helper()
	opts.Baseline, opts.Horizon = cmp.Or(opts.Baseline, losses[0].Name), max(opts.Horizon, 1)
	c, err := forecast.Compare(t.Context(), targets, losses, opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func standing(c *forecast.Comparison, name string) forecast.Standing {
	return c.Models[slices.IndexFunc(c.Models, func(s forecast.Standing) bool { return s.Name == name })]
}

func plainTest(first, second []float64, horizon int) stats.DMResult {
	return must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: horizon}))
}
