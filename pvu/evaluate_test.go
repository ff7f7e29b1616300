package pvu

import (
	"context"
	"errors"
	"fmt"
	"math"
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
)

func TestSplitIsExactAndShortCasesAreListed(t *testing.T) {
	tests := []struct {
		n, nTrain, nTest int
		skipped          bool
		change           func(*Config)
	}{
		{90, 63, 27, false, walking(0)},
		{7, 4, 3, false, walking(0)},
		{6, 4, 2, true, walking(0)},
		{5, 3, 2, true, walking(0)},
		{13, 9, 4, true, walking(4)},
		{14, 9, 5, false, walking(4)},
		{13, 9, 4, true, func(c *Config) { c.Statistics.DMHorizon = 4 }},
		{12, 3, 9, true, func(c *Config) { c.TrainRatio = 0.25 }},
		{100, 29, 71, false, func(c *Config) { c.TrainRatio = 0.29 }},
		{129, 63, 27, false, func(c *Config) { c.Rehearsal = true }},
		{100, 63, 7, false, func(c *Config) { c.Rehearsal, c.ValRatio = true, 0.1 }},
		{100, 70, 30, false, func(c *Config) { c.ValRatio = 0.1 }},
	}
	for _, test := range tests {
		cases := append(generated(t, SyntheticOptions{Cases: 1}), dailyCase("a", 1, make([]float64, test.n)...))
		r := mustEvaluate(t, cases, baselines.Drift(), test.change)
		c := r.Cases[0]
		if c.NTrain != test.nTrain || c.NTest != test.nTest || c.Skipped != test.skipped || (c.Reason != "") != test.skipped || warned(r, warnSkipped) != test.skipped {
			t.Errorf("%+v: got %d/%d, skipped %v (%s)", test, c.NTrain, c.NTest, c.Skipped, c.Reason)
		}
		if len(r.Units) != r.ScoredCases || r.ScoredCases+r.SkippedCases != 2 {
			t.Errorf("%+v: %d units of %d scored and %d skipped cases", test, len(r.Units), r.ScoredCases, r.SkippedCases)
		}
	}
}

func TestRehearsalDoesNotDependOnTheTestPart(t *testing.T) {
	rehearse := func(c *Config) { c.Rehearsal = true }
	cases := generated(t, SyntheticOptions{Cases: 9, Length: 100, SharedDates: true})
	before := resultJSON(t, mustEvaluate(t, cases, SyntheticModel(), rehearse, walking(2)))
	for i, c := range cases {
		clear(c.Values[70:])
		cases[i].Interventions = append(c.Interventions, forecast.Intervention{Date: c.Dates[99], Label: "late"})
	}
	after := mustEvaluate(t, cases, SyntheticModel(), rehearse, walking(2))
	if before != resultJSON(t, after) {
		t.Error("changing the test part changed the rehearsal")
	}
	for _, c := range after.Cases {
		late := slices.ContainsFunc(c.Series.Interventions, func(e forecast.Intervention) bool { return e.Label == "late" })
		if len(c.Series.Values) != 70 || late {
			t.Errorf("%s keeps %d points; a late intervention: %v", c.ID, len(c.Series.Values), late)
		}
	}
}

// The model reads all the memory that it can reach, and then overwrites it.
func TestAFutureValueChangesNoEarlierForecast(t *testing.T) {
	greedy := forecast.SeriesFunc("greedy", func(history []float64, steps int) []float64 {
		all := history[:cap(history)]
		defer clear(all)
		return slices.Repeat([]float64{mean(all)}, steps)
	})
	testkit.Check(t, func(rt *rapid.T) {
		h, at := rapid.IntRange(0, 3).Draw(rt, "h"), rapid.IntRange(28, 39).Draw(rt, "at")
		cases := generated(t, SyntheticOptions{Cases: 1, Length: 40, Seed: rapid.Uint64().Draw(rt, "seed")})
		before := mustEvaluate(t, cases, greedy, walking(h)).Cases[0]
		cases[0].Values[at] = 0.99
		after := mustEvaluate(t, cases, greedy, walking(h)).Cases[0]
		unaffected := 12
		if h > 0 {
			unaffected = min(12, at+h-28)
		}
		before.BaselineForecasts["model"], after.BaselineForecasts["model"] = before.Forecast, after.Forecast
		for name, values := range before.BaselineForecasts {
			if !cmp.Equal(values[:unaffected], after.BaselineForecasts[name][:unaffected], cmpopts.EquateApprox(0, negligible)) {
				rt.Fatalf("%s changed", name)
			}
		}
	})
}

func TestWorkersAndInputOrderChangeNothing(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 27, Length: 60, ClusterSize: 3, SharedDates: true})
	for i := range cases {
		cases[i].Shocks, cases[i].Nodes = []string{fmt.Sprint(i % 13)}, []string{fmt.Sprint(i % 11)}
	}
	for _, h := range []int{0, 3} {
		run := func(workers int) string {
			return resultJSON(t, mustEvaluate(t, cases, baselines.RandomRegime(), walking(h), func(c *Config) { c.Workers, c.ConsistencyCheck = workers, true }))
		}
		serial := run(1)
		if serial != run(8) {
			t.Errorf("h = %d: 1 and 8 workers differ", h)
		}
		rng.New(1).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		if serial != run(8) {
			t.Errorf("h = %d: the order of the cases matters", h)
		}
	}
}

func TestAddingACaseChangesNoOtherForecast(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 3})
	few, all := mustEvaluate(t, cases[2:], baselines.RandomRegime()).Cases[0], mustEvaluate(t, cases, baselines.RandomRegime()).Cases[2]
	if !cmp.Equal(few.Forecast, all.Forecast) || !cmp.Equal(few.BaselineForecasts, all.BaselineForecasts) {
		t.Error("the forecasts of a case depend on the other cases")
	}
	if cmp.Equal(all.Forecast, all.BaselineForecasts[RandomRegime]) {
		t.Error("the model and the baseline share a random stream")
	}
}

func TestAFailingModelNamesEveryCase(t *testing.T) {
	broken := errors.New("no convergence")
	model := forecast.Func("picky", func(_ context.Context, q forecast.SeriesQuery) ([]float64, error) {
		switch q.CaseID {
		case "sample_case_001":
			return make([]float64, len(q.Targets)), nil
		case "sample_case_002":
			panic("index out of range")
		case "sample_case_003":
			return slices.Repeat([]float64{math.NaN()}, len(q.Targets)), nil
		}
		return nil, broken
	})
	_, err := Evaluate(t.Context(), generated(t, SyntheticOptions{Cases: 6}), model, DefaultConfig())
	errorMentions(t, err, "failed on 5 cases", "_002", "_003", "_004", "_005", "_006", "index out of range")
	if !errors.Is(err, broken) || strings.Count(err.Error(), broken.Error()) != 1 {
		t.Errorf("the model's own error is lost or repeated in %v", err)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	good := dailyCase("a", 1, make([]float64, 20)...)
	clustered := dailyCase("b", 1, make([]float64, 20)...)
	clustered.ClusterID = "a"
	extra := func(b forecast.SeriesForecaster) Config {
		return configWith(func(c *Config) { c.ExtraBaselines = append(c.ExtraBaselines, b) })
	}
	tests := map[string]struct {
		cases []forecast.Case
		cfg   Config
	}{
		"no cases":                {nil, DefaultConfig()},
		"DefaultConfig":           {[]forecast.Case{good}, Config{}},
		"statistics.alpha is NaN": {[]forecast.Case{good}, configWith(func(c *Config) { c.Statistics.Alpha = math.NaN() })},
		"two cases have the id":   {[]forecast.Case{good, good}, DefaultConfig()},
		"id of a cluster and":     {[]forecast.Case{good, clustered}, DefaultConfig()},
		"no case is long enough":  {[]forecast.Case{dailyCase("a", 1, 0, 0)}, DefaultConfig()},
		"35":                      {[]forecast.Case{dailyCase("a", 1, 0, 35)}, DefaultConfig()},
		`named "naive"`:           {[]forecast.Case{good}, extra(baselines.Naive())},
		"baseline 1 is nil":       {[]forecast.Case{good}, extra(nil)},
	}
	for want, test := range tests {
		_, err := Evaluate(t.Context(), test.cases, SyntheticModel(), test.cfg)
		if errorMentions(t, err, want); !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
	_, err := Evaluate(t.Context(), []forecast.Case{good}, nil, DefaultConfig())
	errorMentions(t, err, "model is nil")
}

func TestEvaluationReportsProgressAndCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reached := map[string]int{}
	cfg := configWith(func(c *Config) { c.Progress = func(stage string, done, _ int) { reached[stage] = done } })
	cases := generated(t, SyntheticOptions{Cases: 6, ClusterSize: 2})
	if _, err := Evaluate(ctx, cases, SyntheticModel(), cfg); err != nil || !cmp.Equal(reached, map[string]int{"forecasting": 6, "scoring": 3}) {
		t.Errorf("reached %v, error %v", reached, err)
	}
	cfg.Progress = func(string, int, int) { cancel() }
	if _, err := Evaluate(ctx, cases, SyntheticModel(), cfg); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	for _, size := range [][2]int{{10, 100}, {1000, 365}, {10000, 365}, {100, 3650}, {100, 36500}} {
		for _, h := range []int{0, 1} {
			b.Run(fmt.Sprintf("cases=%d/points=%d/h=%d", size[0], size[1], h), func(b *testing.B) {
				cases := generated(b, SyntheticOptions{Cases: size[0], Length: size[1], SharedDates: true})
				b.ReportAllocs()
				for b.Loop() {
					mustEvaluate(b, cases, baselines.Drift(), walking(h))
				}
			})
		}
	}
}

func TestArchivedForecastsKeepAnyCaseID(t *testing.T) {
	for id, cell := range map[string]string{"a;=1": `"a;=1"`, "a,b;c": `"a,b;c"`, "=1": "'=1", "a\n\"b\"": "\"a\n\"\"b\"\"\"", " a": `" a"`} {
		p, err := newPlan(t.Context(), []forecast.Case{dailyCase(id, 1, slices.Repeat([]float64{1. / 3}, 10)...)}, DefaultConfig())
		if err != nil {
			t.Fatal(err)
		}
		f, err := p.forecast(t.Context(), baselines.Naive(), new(watch))
		if err != nil {
			t.Fatal(err)
		}
		data := encodeForecasts(p, f)
		if back, err := decodeForecasts(p, data); err != nil || back.ofModel[0][0][0] != 1./3 || !strings.Contains(string(data), "\n"+cell+",2000-") {
			t.Errorf("%q: %v\n%s", id, err, data)
		}
	}
}

func TestTheSearchesOfTheCasesEndWithTheContext(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2})
	cases[1].Values, cases[0].Nodes, cases[1].Nodes = cases[0].Values, []string{"a"}, []string{"a"}
	p := mustPlan(t, cases)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, want := range map[context.Context]int{t.Context(): 1, ended: 0} {
		if copies, networks := p.findCopies(ctx).groups, p.overlappingNetworks(ctx); len(copies) != want || len(networks) != want {
			t.Errorf("with %v: copies %v and networks %v", ctx.Err(), copies, networks)
		}
	}
	// A search that was cut short must give no result.
	late, cancel := context.WithCancel(t.Context())
	cfg := configWith(func(c *Config) { c.Workers, c.Statistics.BootstrapDraws = 1, 0 })
	cfg.Progress = func(stage string, done, total int) {
		if stage == "scoring" && done == total {
			cancel()
		}
	}
	if r, err := Evaluate(late, cases, SyntheticModel(), cfg); r != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got a result, or the error %v", err)
	}
}
