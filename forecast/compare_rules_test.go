package forecast_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestThereIsNoVerdictWithoutAHorizon(t *testing.T) {
	targets, losses := handicapped(layout{series: 6, origins: 200, hideOrigins: true}, 9, 1)
	for _, opts := range []options{{}, {Pairwise: true}, {Sequential: true, Baseline: "a"}} {
		c := must(forecast.Compare(t.Context(), targets, losses, opts))
		if c.Calibrated || c.Best != "" || c.Models[0].Name != "b" || !math.IsNaN(c.Pairs[0].P) || !strings.Contains(c.Summary, "CompareOptions.Horizon") {
			t.Errorf("%+v: %s", opts, c.Summary)
		}
	}
	for _, opts := range []options{{Horizon: 1}, independent} {
		if c := must(forecast.Compare(t.Context(), targets, losses, opts)); c.Best != "b" {
			t.Errorf("%+v: %s", opts, c.Summary)
		}
	}
}

func TestLossesWithOnlyOriginsTakeEachAsAPeriod(t *testing.T) {
	targets, losses := handicapped(layout{series: 2, origins: 60}, 3, 1)
	want := compare(t, targets, losses, options{})
	for i := range targets {
		targets[i] = forecast.Target{Series: targets[i].Series, Origin: targets[i].Origin}
	}
	got := compare(t, targets, losses, options{Horizon: 1})
	if got.Pairs[0] != want.Pairs[0] || !slices.Equal(got.Periods, want.Periods) || must(forecast.Compare(t.Context(), targets, losses, options{})).Calibrated {
		t.Errorf("got %+v, want %+v, and no verdict without a horizon", got.Pairs, want.Pairs)
	}
}

func TestTheBaselineIsKnownByItsName(t *testing.T) {
	for names, want := range map[string]string{
		"price ets": "", "seasonal_naive Naive": "Naive", "Naive naive": "naive", "ets Hub-Baseline": "Hub-Baseline", "benchmark snaive": "",
	} {
		losses := twoModels([]float64{1, 2, 3}, []float64{2, 2, 5})
		losses[0].Name, losses[1].Name, _ = strings.Cut(names, " ")
		if c := must(forecast.Compare(t.Context(), nil, losses, options{})); c.Baseline != want {
			t.Errorf("among %s the baseline is %q, want %q", names, c.Baseline, want)
		}
	}
}

func TestAComparisonWithoutABaseline(t *testing.T) {
	targets, losses := handicapped(layout{origins: 200}, 1, 3, 9)
	for _, pairwise := range []bool{false, true} {
		dir, c := t.TempDir(), must(forecast.Compare(t.Context(), targets, losses, options{Pairwise: pairwise}))
		if !strings.HasPrefix(c.Summary, "a is the best of 3 models: ") || len(c.BeatsBaseline) > 0 || !math.IsNaN(c.Models[1].Skill) {
			t.Errorf("%s %+v", c.Summary, c.Models[1])
		}
		theta := c.Models[0].MeanLoss / math.Cbrt(c.Models[0].MeanLoss*c.Models[1].MeanLoss*c.Models[2].MeanLoss)
		if pairwise {
			testkit.Close(t, "θ", c.Models[0].RelativeLoss, theta, 1e-12)
		}
		if err := c.WriteDir(dir); err != nil {
			t.Fatal(err)
		}
		text := testkit.Written(t, c.WriteText)
		for _, chart := range []string{"ranking.svg", "running.svg"} {
			text += string(must(os.ReadFile(filepath.Join(dir, "charts", chart))))
		}
		if strings.Contains(text, "baseline") || strings.Contains(text, "skill") || !strings.Contains(text, "minus that of a") {
			t.Errorf("the report speaks of a baseline, or lacks the leader:\n%s", text)
		}
	}
}

func TestAModelWithNothingToScoreIsLeftOut(t *testing.T) {
	targets, losses := handicapped(layout{origins: 100}, 3, 1, math.NaN())
	for _, opts := range []options{{}, {Pairwise: true}, {Relative: true}, {Sequential: true}} {
		got, want := compare(t, targets, losses, opts), compare(t, targets, losses[:2], opts)
		wantWarning(t, got, "unscored_models", ": c")
		got.Warnings = got.Warnings[1:]
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(forecast.Comparison{}), cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	}
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), targets, losses, options{Baseline: "c"})), `the baseline "c" has no forecast`)
}

func TestTheChargeAgreesWithFillingTheGapsByHand(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random := rng.New(rapid.Uint64().Draw(rt, "seed"))
		_, losses := layout{origins: 200, noiseIsLoss: true}.simulate(random)
		rival, own := losses[0].Values, losses[1].Values
		var gaps []int
		var observed []float64
		for i := range own {
			own[i] -= 1.5
			if i < 10 || i > 10 && random.Float64() < 0.1 { // a late start is no gap
				own[i] = math.NaN()
				gaps = append(gaps, i)
			} else {
				observed = append(observed, own[i]-rival[i])
			}
		}
		gaps = gaps[10:]
		bar := slices.Sorted(slices.Values(observed))[len(observed)-len(gaps)]
		filled := slices.Clone(own)
		for k, worst := range slices.DeleteFunc(observed, func(d float64) bool { return d < bar }) {
			filled[gaps[k]] = rival[gaps[k]] + worst
		}
		got := compare(t, nil, losses, options{}).Pairs[0]
		twin := compare(t, nil, twoModels(rival[10:], filled[10:]), options{}).Pairs[0]
		testkit.Close(rt, "charged p", got.ChargedP, max(got.P, twin.P), 1e-6*twin.P)
		testkit.Close(rt, "skipped", float64(got.Skipped), float64(len(gaps)), 0)
	})
}

func TestASkipperWinsInNoMode(t *testing.T) {
	modes := []options{{}, {Pairwise: true}, {Relative: true, IndependentSeries: true}, {Sequential: true}}
	// A gain of 0 leaves only what skipping brings.
	for gain, want := range map[float64]string{0: "alone costs a win: b skipped", 2: "survives the charge for gaps: b skipped"} {
		targets, losses := handicapped(layout{series: 20, origins: 200, noiseIsLoss: true}, 1, 1)
		random, skipped := rng.New(2), 0
		for i, loss := range losses[1].Values {
			losses[1].Values[i] -= gain
			if loss > 10.84 && random.Float64() < 0.5 && targets[i].Origin.After(day(0)) && targets[i].Origin.Before(day(199)) {
				losses[1].Values[i] = math.NaN()
				skipped++
			}
		}
		for _, opts := range modes {
			for _, opts.Baseline = range []string{"a", "b"} {
				c := compare(t, targets, losses, opts)
				wantWarning(t, c, "gaps", fmt.Sprint(want, " ", skipped, " targets"))
				if (c.Best == "b") != (gain > 0) || gain == 0 && standing(c, "b").AheadOf > 0 {
					t.Errorf("gain %v, %+v: %s", gain, opts, c.Summary)
				}
			}
		}
	}
}

func TestNoFigureChangesWithTheOrderOfRowsOrModels(t *testing.T) {
	modes := []options{{}, {Pairwise: true}, independent, {Relative: true, IndependentSeries: true, Baseline: "b"}, {Sequential: true, Baseline: "b"}}
	testkit.Check(t, func(rt *rapid.T) {
		random, opts := rng.New(rapid.Uint64().Draw(rt, "seed")), rapid.SampledFrom(modes).Draw(rt, "mode")
		kind := rapid.SampledFrom([]forecast.Kind{forecast.Points, forecast.Samples, forecast.ComputedLosses}).Draw(rt, "kind")
		opts.By = []string{"horizon"}
		type entry struct {
			model  string
			target forecast.Target
			values []float64
		}
		var entries []entry
		targets, losses := layout{series: 5, origins: 45, lastStep: 2, models: 3}.simulate(random)
		for m, model := range losses {
			for i, loss := range model.Values {
				values := []float64{math.Round(loss*float64(1+2*m)) / 3} // with ties
				if kind == forecast.Samples {
					values = append(values, []float64{1, 2, 3}[:m+1]...)
				}
				if random.Float64() > 0.03 {
					entries = append(entries, entry{model.Name, targets[i], values})
				}
			}
		}
		var results [2]string
		for k := range results {
			random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
			table := &forecast.Table{Kind: kind}
			for _, e := range entries {
				if err := table.Add(e.model, e.target, 0, e.values...); err != nil {
					rt.Fatal(err)
				}
			}
			opts.Workers = 1 + 7*k
			results[k] = string(must(json.Marshal(must(compareTable(t, table, "", opts)))))
		}
		if results[0] != results[1] {
			rt.Error(cmp.Diff(results[0], results[1]))
		}
	})
}

func TestUndatedSeriesOfUnequalLength(t *testing.T) {
	var targets, dated []forecast.Target
	for series, length := range []int{100, 60} {
		for i := range length {
			targets = append(targets, forecast.Target{Series: fmt.Sprint(series)})
			dated = append(dated, forecast.Target{Series: fmt.Sprint(series), Time: day(100 - length + i)})
		}
	}
	losses := twoModels(alternating(160, 5, 1), alternating(160, 6, 2))
	if c := compare(t, targets, losses, options{}); c.Calibrated || !strings.Contains(c.Summary, "CompareOptions.Steps") {
		t.Errorf("undeclared steps: %s", c.Summary)
	}
	own, shared := compare(t, targets, losses, options{Steps: forecast.OwnSteps}), compare(t, targets, losses, options{Steps: forecast.SharedSteps})
	if want := compare(t, dated, losses, options{}).Pairs[0]; own.Pairs[0] != want || shared.Pairs[0] == want || !shared.Calibrated {
		t.Errorf("own steps give %+v and shared ones %+v; series that end together give %+v", own.Pairs[0], shared.Pairs[0], want)
	}
	cases := []forecast.Case{
		{ID: "long", Series: forecast.Series{Values: alternating(100, 5, 1)}},
		{ID: "short", Series: forecast.Series{Values: alternating(60, 5, 1)}},
	}
	models := []forecast.SeriesForecaster{baselines.Naive(), baselines.Drift()}
	counted := must(compareTable(t, must(forecast.RollingOrigin(t.Context(), cases, models, forecast.RollingOptions{Windows: 30})), "", options{}))
	grown := must(compareTable(t, must(forecast.RollingOrigin(t.Context(), cases, models, forecast.RollingOptions{Train: 30})), "", options{}))
	if !counted.Calibrated || counted.Units != 30 || grown.Calibrated {
		t.Errorf("30 windows make %d periods; with Train: %s", counted.Units, grown.Summary)
	}
}

func TestUnequalSampleCounts(t *testing.T) {
	table := &forecast.Table{Kind: forecast.Samples, Actual: []float64{2, 2, 2},
		Models: twoModels(slices.Repeat([]float64{1, 5}, 3), slices.Repeat([]float64{4, 5, 6}, 3))}
	for _, scorer := range []forecast.Scorer[[]float64, float64]{forecast.CRPS{}, &forecast.CRPS{}, must(table.Scorer(""))} {
		c := must(forecast.CompareTable(t.Context(), table, scorer, options{}))
		wantWarning(t, c, "fair_crps", "fair CRPS")
		testkit.Close(t, c.Loss, standing(c, "b").MeanLoss, 3-8.0/12, 1e-15)
	}
	if c := must(compareTable(t, table, "squared", options{Horizon: 1})); !strings.Contains(c.Summary, "different numbers of samples") {
		t.Errorf("the mean of the samples: %s", c.Summary)
	}
}

func TestAScorerMustFitTheTable(t *testing.T) {
	quantiles := repeated(forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.1, 0.5, 0.9}}, 2, 1, 2, 3)
	samples, wis := repeated(forecast.Table{Kind: forecast.Samples}, 2, 1, 2, 3), forecast.WeightedIntervalScore{Levels: []float64{0.25, 0.5, 0.75}}
	upper, medians := repeated(forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.9}}, 2, 1), repeated(forecast.Table{Kind: forecast.Medians}, 2, 1)
	unordered := repeated(forecast.Table{Kind: forecast.CategoryProbabilities, Categories: []string{"x", "y"}}, 0, 0.5, 0.5)
	rps := must(unordered.Scorer("rps"))
	unordered.Unordered = true
	for _, err := range []error{
		errorOf(forecast.CompareTable(t.Context(), quantiles, wis, options{})),
		errorOf(forecast.CompareTable(t.Context(), quantiles, forecast.CRPS{}, options{})),
		errorOf(forecast.CompareTable(t.Context(), samples, wis, options{})),
		errorOf(forecast.CompareTable(t.Context(), upper, forecast.Pinball{Level: 0.1}, options{})),
		errorOf(forecast.CompareTable(t.Context(), medians, forecast.SquaredError{}, options{})),
		errorOf(forecast.CompareTable(t.Context(), repeated(forecast.Table{Kind: forecast.ComputedLosses}, 2, 1), forecast.SquaredError{}, options{})),
	} {
		wantInvalid(t, err, "does not fit", "Table.Scorer")
	}
	wantInvalid(t, errorOf(forecast.CompareTable(t.Context(), medians, forecast.QuantileBias{Levels: []float64{0.5}}, options{})), "no loss")
	wantInvalid(t, errorOf(forecast.CompareTable(t.Context(), samples, must(quantiles.Scorer("")), options{})), "choose crps")
	wantInvalid(t, errorOf(forecast.CompareTable(t.Context(), unordered, rps, options{})), "TableOptions.Order")
	testkit.Close(t, "pinball", must(forecast.CompareTable(t.Context(), upper, forecast.Pinball{Level: 0.9}, options{})).Models[0].MeanLoss, 0.9, 1e-15)
}

func TestAFloorKeepsALogScoreFinite(t *testing.T) {
	event := repeated(forecast.Table{Kind: forecast.Probabilities}, 1, 0)
	category := repeated(forecast.Table{Kind: forecast.CategoryProbabilities, Categories: []string{"x", "y"}}, 1, 1, 0)
	for _, table := range []*forecast.Table{event, category} {
		table.ForecastPosition = func(model, row int) forecast.Position { return forecast.Position{File: "a.csv", Line: 7 + row} }
		wantInvalid(t, errorOf(compareTable(t, table, "log", options{Workers: 1})), `model "a", a.csv:7`, "+Inf", "CompareOptions.Floor")
		c := must(compareTable(t, table, "log", options{Floor: 0.01}))
		testkit.Close(t, "log loss", c.Models[0].MeanLoss, -math.Log(0.005), 1e-12)
		if text := testkit.Written(t, c.WriteText); !strings.Contains(text, "floor: 0.01") {
			t.Errorf("the floor is not stated:\n%s", text)
		}
	}
}

func TestADrawIsHalfAnEvent(t *testing.T) {
	p, y := []float64{0.2, 0.2, 0.8, 0.8}, []float64{0, 0.5, 0.5, 1}
	table := &forecast.Table{Kind: forecast.Probabilities, Actual: y, Models: twoModels(p, p)}
	// The curve is 0.25 and 0.75, and the base rate 0.5.
	s := must(compareTable(t, table, "brier", options{})).Models[0]
	got := []float64{s.MeanLoss, s.CORP.Brier, s.CORP.Miscalibration, s.CORP.Discrimination, s.CORP.Uncertainty, must(forecast.EventLogLoss{}.Score(0.2, 0.5))}
	if diff := cmp.Diff([]float64{0.065, 0.065, 0.0025, 0.0625, 0.125, -math.Log(0.4)}, got, cmpopts.EquateApprox(0, 1e-15)); diff != "" {
		t.Error(diff)
	}
}

func TestPeriodsWeighByTheirTargets(t *testing.T) {
	// The challenger gains about 2 on each day with one target, and loses as much on each of the 40 of every tenth.
	table := &forecast.Table{Events: true}
	monitor := must(forecast.NewMonitor(forecast.AbsoluteError{}, "naive", []string{"new"}, stats.MonitorOptions{}))
	var total float64
	for n, noise := range alternating(400, 0, 1) {
		size, miss := 1, 3+noise
		if n%10 == 8 {
			size, miss = 40, 7+noise
		}
		forecasts := map[string][]float64{"naive": slices.Repeat([]float64{5}, size), "new": slices.Repeat([]float64{miss}, size)}
		for name, values := range forecasts {
			for _, value := range values {
				if err := table.Add(name, forecast.Target{Time: day(n)}, 0, value); err != nil {
					t.Fatal(err)
				}
			}
		}
		if n < 399 { // a replay waits with the last day
			must(monitor.Observe(day(n), make([]float64, size), forecasts))
			total += float64(size) * (5 - miss)
		}
		if err := json.Unmarshal(must(json.Marshal(monitor)), monitor); err != nil {
			t.Fatal(err)
		}
	}
	for _, status := range []forecast.MonitorStatus{monitor.Status(), *must(compareTable(t, table, "absolute", options{Sequential: true, Horizon: 1})).Monitor} {
		testkit.Close(t, "mean", status.Challengers[0].Result.Mean, total/399, 1e-12)
		if status.Promote != "" {
			t.Error(status.Summary)
		}
	}
}
