package forecast_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func compareTable(t *testing.T, table *forecast.Table, loss string, opts options) (*forecast.Comparison, error) {
	scorer, err := table.Scorer(loss)
	if err != nil {
		return nil, err
	}
	return forecast.CompareTable(t.Context(), table, scorer, opts)
}

// repeated fills a table with one forecast on three days, by the models a and b.
func repeated(table forecast.Table, actual float64, values ...float64) *forecast.Table {
	for n := range 6 {
		if err := table.Add("ab"[n%2:][:1], forecast.Target{Time: day(n / 2)}, actual, values...); err != nil {
			panic(err)
		}
	}
	return &table
}

func TestTablesOfEachKindAgreeWithScoringrules(t *testing.T) {
	type example struct {
		Predicted, Levels           []float64
		Observed, Want, Brier, Bits float64
	}
	var reference struct {
		CRPS, Choice []example
		Weighted     []example `json:"weighted_interval"`
	}
	if err := json.Unmarshal(must(os.ReadFile("../testdata/reference/forecast_scores.json")), &reference); err != nil || len(reference.Choice) == 0 {
		t.Fatal(err)
	}
	check := func(table forecast.Table, e example, loss string, want float64) {
		c := must(compareTable(t, repeated(table, e.Observed, e.Predicted...), loss, options{}))
		testkit.Close(t, c.Loss, c.Models[0].MeanLoss, want, 1e-10)
	}
	for _, e := range reference.Weighted {
		check(forecast.Table{Kind: forecast.Quantiles, Levels: e.Levels}, e, "", e.Want)
	}
	for _, e := range reference.CRPS {
		check(forecast.Table{Kind: forecast.Samples}, e, "", e.Want)
		e.Predicted = append(e.Predicted, math.NaN())
		check(forecast.Table{Kind: forecast.Samples}, e, "crps", e.Want)
	}
	for _, e := range reference.Choice {
		table := forecast.Table{Kind: forecast.CategoryProbabilities, Categories: numbered(e.Predicted).Answers()}
		check(table, e, "rps", e.Want)
		check(table, e, "brier", e.Brier)
		check(table, e, "log", e.Bits*math.Ln2)
	}
}

func TestCompanionsByHand(t *testing.T) {
	// The 50% interval [2, 4] and the median 3 lie below 6, and the 95% interval [0, 10] holds it.
	levels := []float64{0.025, 0.25, 0.5, 0.75, 0.975}
	s := must(compareTable(t, repeated(forecast.Table{Kind: forecast.Quantiles, Levels: levels}, 6, 0, 2, 3, 4, 10), "", options{})).Models[0]
	q := s.Quantiles
	got := append([]float64{s.MeanLoss, q.Dispersion, q.Overprediction, q.Underprediction, q.MedianAbsoluteError, q.Coverage50, q.Coverage95, s.Bias}, q.Below...)
	for i, want := range []float64{1.7, (0.25 + 0.5) / 2.5, 0, (2 + 1.5) / 2.5, 3, 0, 1, 1 - 2*0.975, 0, 0, 0, 0, 1} {
		testkit.Close(t, "figure "+string(rune('a'+i)), got[i], want, 1e-12)
	}
	for y, want := range map[float64]float64{-1: 1, 0: 0.95, 2.5: 0.5, 3: 0, 3.5: -0.5, 4: -0.5, 11: -1} {
		testkit.Close(t, "quantile bias", must(forecast.QuantileBias{Levels: levels}.Score([]float64{0, 2, 3, 4, 10}, y)), want, 1e-15)
	}
	p, y := []float64{0.8, 0.4}, []float64{1, 0}
	testkit.Close(t, "Brier", must(forecast.BrierScore(p, y)), (0.04+0.16)/2, 1e-15)
	testkit.Close(t, "log loss", must(forecast.LogLoss(p, y)), -math.Log(0.8*0.6)/2, 1e-15)
	testkit.Close(t, "bias", must(forecast.Bias(p, y)), 0.1, 1e-15)
	testkit.Close(t, "sMAPE", must(forecast.SMAPE([]float64{110, 0, 0}, []float64{90, 0, 5})), (20+0+200)/3.0, 1e-12)
	wantInvalid(t, errorOf(forecast.BrierScore([]float64{1.2}, []float64{1})), "from 0 to 1")
	event := must(compareTable(t, repeated(forecast.Table{Kind: forecast.Probabilities}, 1, 0.8), "", options{})).Models[0]
	testkit.Close(t, "miscalibration", event.CORP.Miscalibration, 0.04, 1e-15)
}

func TestThePartsOfWISAddUp(t *testing.T) {
	wis := forecast.WeightedIntervalScore{Levels: []float64{0.1, 0.3, 0.5, 0.7, 0.9}}
	testkit.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(-10, 10), 6, 6).Draw(t, "values")
		quantiles := slices.Sorted(slices.Values(values[1:]))
		parts := must(wis.Parts(quantiles, values[0]))
		total := parts.Dispersion + parts.Overprediction + parts.Underprediction
		testkit.Close(t, "sum of the parts", total, must(wis.Score(quantiles, values[0])), 1e-12)
	})
}

func TestAnInvalidForecastIsNamedOrCounted(t *testing.T) {
	for want, bad := range map[string][]float64{"level 0.5 is missing": {1, math.NaN(), 3}, "quantiles that cross": {1, 4, 3}} {
		table := repeated(forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.1, 0.5, 0.9}}, 2, 1, 2, 3)
		if err := table.Add("b", forecast.Target{Time: day(9)}, 2, bad...); err != nil {
			t.Fatal(err)
		}
		table.Position = func(row int) forecast.Position { return forecast.Position{File: "f.csv", Line: 10 * row} }
		for _, loss := range []string{"wis", "absolute"} {
			wantInvalid(t, errorOf(compareTable(t, table, loss, options{})), want, `model "b", for the target of f.csv:30 (2024-01-10)`, "CompareOptions.DropInvalid")
		}
		wantWarning(t, must(compareTable(t, table, "", options{DropInvalid: true})), "invalid_forecasts", `1 of "b"`)
	}
}

func TestATableThatDoesNotFitIsRefused(t *testing.T) {
	points := func(edit func(*forecast.Table)) error {
		table := repeated(forecast.Table{}, 1, 2)
		edit(table)
		return errorOf(forecast.CompareTable(t.Context(), table, forecast.SquaredError{}, options{}))
	}
	quantiles := repeated(forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.1, 0.5, 0.9}}, 2, 1, 2, 3)
	for want, err := range map[string]error{
		"the index of its value":            points(func(t *forecast.Table) { t.Time.Codes[0] = 7 }),
		"needs its Levels":                  points(func(t *forecast.Table) { t.Kind = forecast.Quantiles }),
		`kind is "x"`:                       points(func(t *forecast.Table) { t.Kind = "x" }),
		"2 forecasts for 3":                 points(func(t *forecast.Table) { t.Models[1].Values = t.Models[1].Values[:2] }),
		"scores single numbers":             errorOf(forecast.CompareTable(t.Context(), quantiles, forecast.SquaredError{}, options{})),
		"choose wis or pinball or absolute": errorOf(quantiles.Scorer("brier")),
		"has 1 number, and needs 3":         quantiles.Add("a", forecast.Target{}, 1, 1),
		"was 2 for another model":           quantiles.Add("c", forecast.Target{Time: day(0)}, 5, 1, 2, 3),
		"one of the 2 categories":           errorOf(compareTable(t, repeated(forecast.Table{Kind: forecast.CategoryProbabilities, Categories: []string{"x", "y"}}, 2, 0.5, 0.5), "", options{})),
		"the table is nil":                  errorOf(forecast.CompareTable(t.Context(), nil, forecast.SquaredError{}, options{})),
		"over the limit of 1,":              errorOf(compareTable(t, quantiles, "", options{MaxModels: 1})),
		`no column "colour"`:                errorOf(compareTable(t, quantiles, "", options{By: []string{"colour"}})),
		"the comparison is not whole":       new(forecast.Comparison).WriteText(t.Output()),
	} {
		wantInvalid(t, err, want)
	}
}
