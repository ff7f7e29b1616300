package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func comparisonOf(t *testing.T, args ...string) (c forecast.Comparison, byName map[string]forecast.Standing) {
	t.Helper()
	got := cli.Capture(t.Context(), run, "", append(args, "--json")...)
	if err := json.Unmarshal([]byte(got.Stdout), &c); err != nil || got.Code != 0 {
		t.Fatalf("%q: %v, %s", args, err, got.Stderr)
	}
	byName = map[string]forecast.Standing{}
	for _, model := range c.Models {
		byName[model.Name] = model
	}
	return c, byName
}

// wantExpected holds every model to the figures of an independent implementation.
func wantExpected(t *testing.T, file string, models map[string]forecast.Standing) {
	t.Helper()
	var expected map[string]map[string]float64
	data, err := os.ReadFile(testkit.RealData(t, "expected", file))
	if err != nil || json.Unmarshal(data, &expected) != nil || len(expected) != len(models) {
		t.Fatalf("%s has %d models, and the result %d; error %v", file, len(expected), len(models), err)
	}
	for name, figures := range expected {
		s := models[name]
		got := map[string]float64{"wis": s.MeanLoss, "targets": float64(s.Targets), "relative_loss": s.RelativeLoss, "skill": s.Skill, "win_rate": s.WinRate, "missing": float64(s.Missing)}
		if q := s.Quantiles; q != nil {
			got["dispersion"], got["overprediction"], got["underprediction"] = q.Dispersion, q.Overprediction, q.Underprediction
			got["median_absolute_error"], got["coverage_50"], got["coverage_95"] = q.MedianAbsoluteError, q.Coverage50, q.Coverage95
		}
		for figure, want := range figures {
			testkit.Close(t, name+" "+figure, got[figure], want, 1e-9*math.Abs(want))
		}
	}
}

func TestFluSightIsReproduced(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 1.9 million rows")
	}
	c, models := comparisonOf(t, testkit.RealData(t, "benchmarks", "flusight-2022.csv.gz"), "--pairwise", "--baseline", "Flusight-baseline")
	wantExpected(t, "flusight-2022.json", models)
	// Mathis and others (2024)
	testkit.Close(t, "WIS", models["CMU-TimeSeries"].MeanLoss, 12.54, 0.005)
	testkit.Close(t, "relative WIS", models["CMU-TimeSeries"].RelativeLoss, 0.74, 0.005)
	testkit.Close(t, "95% coverage", models["CMU-TimeSeries"].Quantiles.Coverage95, 0.896902, 5e-7)
	testkit.Close(t, "relative WIS", models["SGroup-RandomForest"].RelativeLoss, 0.91, 0.005)
	var text strings.Builder
	if err := c.WriteText(&text); err != nil || strings.Count(text.String(), "\n") > 40 {
		t.Errorf("23 models take over 40 lines, or fail with %v:\n%s", err, &text)
	}
}

func TestAHubIsReproduced(t *testing.T) {
	_, models := comparisonOf(t, testkit.RealData(t, "benchmarks", "flu-hub"), "--pairwise", "--baseline", "FluSight-baseline",
		"--where", "target=wk inc flu hosp", "--where", "output_type=quantile", "--where", "horizon=0,1,2,3")
	wantExpected(t, "flu-hub.json", models)
}

func TestFevIsReproduced(t *testing.T) {
	args := []string{testkit.RealData(t, "benchmarks", "fev-tasks.csv"), "--relative", "--score", "MASE", "--baseline", "seasonal_naive"}
	_, models := comparisonOf(t, args...)
	wantExpected(t, "fev-tasks.json", models)
	// fev's tutorial
	_, models = comparisonOf(t, append(args, "--only", "chronos_bolt_base", "--only", "auto_arima", "--only", "seasonal_naive")...)
	for name, want := range map[string][2]float64{"chronos_bolt_base": {0.204508, 0.722222}, "auto_arima": {0.130551, 0.648148}} {
		testkit.Close(t, name+" skill", models[name].Skill, want[0], 5e-7)
		testkit.Close(t, name+" win rate", models[name].WinRate, want[1], 5e-7)
	}
}

func TestVerdictsThatWereWrong(t *testing.T) {
	if c, _ := comparisonOf(t, "testdata/outage.csv", "--horizon", "1"); c.Winner != "a" {
		t.Errorf("an outage: %s", c.Summary)
	}
	if c, _ := comparisonOf(t, "testdata/zero-benchmark.csv"); !strings.Contains(c.Summary, "how far ahead") || !strings.Contains(c.Summary, "--horizon") {
		t.Errorf("a constant benchmark: %s", c.Summary)
	}
	if _, models := comparisonOf(t, "testdata/drifting-model.csv", "--horizon", "1"); models["broken"].Behind == 0 || models["good"].Behind > 0 {
		t.Errorf("a drifting model: %+v", models)
	}
	explosion := []string{"testdata/one-explosion.csv", "--loss", "absolute", "--independent-series"}
	if got := cli.Capture(t.Context(), run, "", explosion...); !strings.Contains(got.Stdout, `* fragile: series "s`) || !strings.Contains(got.Stdout, "--relative") {
		t.Errorf("one explosion: %+v", got)
	}
	if c, _ := comparisonOf(t, append(explosion, "--relative")...); c.Best != "good" {
		t.Errorf("one explosion, relative: %s", c.Summary)
	}
	if c, _ := comparisonOf(t, "testdata/conflicting-actuals.csv"); c.Calibrated || strings.Count(c.Summary, "conflicting-actuals.csv:") != 2 || !strings.Contains(c.Summary, "--revised") {
		t.Errorf("two actual values: %s", c.Summary)
	}
	got := cli.Capture(t.Context(), run, "", "testdata/row-not-line.csv")
	if got.Code != 1 || slices.ContainsFunc([]string{".csv:6", ".csv:7", "clocks go back"}, func(part string) bool { return !strings.Contains(got.Stderr, part) }) {
		t.Errorf("a repeated hour: %+v", got)
	}
}

func TestRequireSetsTheExitCode(t *testing.T) {
	for want, args := range map[int][]string{
		0: {"--require", "weekday_mean_6", "--require", "seasonal_naive"},
		2: {"--require", "nobody"},
		3: {"--require", "weekday_mean_6", "--baseline", "weekday_mean_4"},
	} {
		if got := cli.Capture(t.Context(), run, "", append(args, sample)...); got.Code != want {
			t.Errorf("%q exits %d, want %d: %s", args, got.Code, want, got.Stderr)
		}
	}
}

func TestASequentialComparisonOfBaseball(t *testing.T) {
	path := testkit.RealData(t, "benchmarks", "baseball.csv")
	c, _ := comparisonOf(t, path, "--sequential", "--horizon", "1", "--only", "vegas", "--only", "fivethirtyeight", "--baseline", "fivethirtyeight", "--require", "vegas")
	table, _, err := casefmt.ReadTable(t.Context(), path, casefmt.TableOptions{Only: []string{"vegas", "fivethirtyeight"}})
	if err != nil {
		t.Fatal(err)
	}
	totals := map[int64]float64{}
	for row, y := range table.Actual {
		totals[table.Time.At(row).Unix()] += math.Pow(table.Models[0].Values[row]-y, 2) - math.Pow(table.Models[1].Values[row]-y, 2)
	}
	var twin stats.Monitor
	for _, day := range slices.Sorted(maps.Keys(totals)) {
		if err := twin.Update(totals[day]); err != nil {
			t.Fatal(err)
		}
	}
	if want := twin.Result().DecidedAt; c.Best != "vegas" || c.DecidedAt == nil || *c.DecidedAt != want {
		t.Errorf("want vegas on day %d: %s", want, c.Summary)
	}
	if testing.Short() {
		return
	}
	table.Kind = forecast.Points // which spares a calibration curve in each run
	const runs = 200
	winners, random := 0, rng.New(1)
	for range runs {
		// Swapping the two forecasts of a day flips the sign of its difference.
		swapped := make([]bool, len(table.Time.Values))
		for day := range swapped {
			swapped[day] = random.IntN(2) == 1
		}
		a, b := table.Models[0].Values, table.Models[1].Values
		for row, day := range table.Time.Codes {
			if swapped[day] {
				a[row], b[row] = b[row], a[row]
			}
		}
		c, err := forecast.CompareTable(t.Context(), table, forecast.SquaredError{}, forecast.CompareOptions{Sequential: true, Horizon: 1, Baseline: "fivethirtyeight"})
		if err != nil {
			t.Fatal(err)
		}
		if c.DecidedAt != nil {
			winners++
		}
	}
	t.Logf("%d of %d runs with flipped days name a winner", winners, runs)
	if winners > runs/20 {
		t.Error("that is over 5%")
	}
}

func TestWhoIsAheadInRealHubs(t *testing.T) {
	if testing.Short() {
		t.Skip("it compares 41 models pair by pair")
	}
	data, err := os.ReadFile(testkit.RealData(t, "expected", "ahead.json"))
	if err != nil {
		t.Fatal(err)
	}
	var hubs map[string][]struct {
		Loss, First, Second string
		Overlap             int
		Periods             [2]int  `json:"periods_won"`
		Series              [2]int  `json:"series_won"`
		P                   float64 `json:"ahead_p"`
	}
	if err := json.Unmarshal(data, &hubs); err != nil || len(hubs) == 0 {
		t.Fatal("no expected figures: ", err)
	}
	for hub, pairs := range hubs {
		for _, want := range pairs {
			args := []string{testkit.RealData(t, "benchmarks", hub+".csv.gz"), "--score", want.Loss}
			whole, _ := comparisonOf(t, args...)
			alone, models := comparisonOf(t, append(args, "--only", want.First, "--only", want.Second)...)
			k := slices.IndexFunc(whole.Pairs, func(p forecast.PairTest) bool { return p.First == want.First && p.Second == want.Second })
			for _, got := range []forecast.PairTest{whole.Pairs[k], alone.Pairs[0]} {
				testkit.Close(t, hub+": ahead_p", got.AheadP, want.P, 1e-9)
				if [2]int{got.PeriodsWon, got.Periods} != want.Periods || [2]int{got.SeriesWon, got.Series} != want.Series {
					t.Errorf("%s: got %+v, want %+v", hub, got, want)
				}
			}
			weeks := fmt.Sprintf("lower in %d of %d weeks", want.Periods[0], want.Periods[1])
			if alone.Horizon != want.Overlap || models[want.First].AgainstBaseline != forecast.VerdictAhead || !strings.Contains(alone.Summary, weeks) {
				t.Errorf("%s, overlap %d: %s", hub, alone.Horizon, alone.Summary)
			}
			if got := cli.Capture(t.Context(), run, "", append(args, "--baseline", want.Second, "--require", want.First)...); got.Code != 3 {
				t.Errorf("%s: being ahead passed the gate, with exit code %d", hub, got.Code)
			}
		}
	}
}
