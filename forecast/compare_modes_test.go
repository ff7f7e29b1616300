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
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestEachPairIsTestedOnItsOwnOverlap(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random := rng.New(rapid.Uint64().Draw(rt, "seed"))
		targets, losses := layout{series: 3, origins: 40, lastStep: 2, models: 4}.simulate(random)
		for m, model := range losses {
			for i := range targets {
				model.Values[i] *= 1 + float64(m)/3
				if random.Float64() < 0.2 {
					model.Values[i] = math.NaN()
				}
			}
		}
		c := compare(t, targets, losses, options{Pairwise: true})
		named := func(name string) forecast.Column { return losses[name[0]-'a'] }
		best := c.Models[0].Name
		var againstBaseline []float64
		for _, pair := range c.Pairs {
			alone := compare(t, targets, []forecast.Column{named(pair.First), named(pair.Second)}, options{})
			testkit.Close(rt, "p", pair.P, alone.Pairs[0].P, 1e-9)
			testkit.Close(rt, "charged p", pair.ChargedP, alone.Pairs[0].ChargedP, 1e-9)
			testkit.Close(rt, "difference", pair.Difference, standing(alone, pair.First).MeanLoss-standing(alone, pair.Second).MeanLoss, 1e-9)
			if pair.First == best && !(pair.ChargedP < 0.05 && pair.Difference < 0) {
				best = ""
			}
			if pair.First == "a" || pair.Second == "a" {
				againstBaseline = append(againstBaseline, pair.ChargedP)
			}
			if (pair.P < 0.05) != (pair.High < 0 || pair.Low > 0) {
				rt.Errorf("the interval disagrees with p: %+v", pair)
			}
		}
		if c.Best != best {
			rt.Errorf("best is %q, want %q", c.Best, best)
		}
		others := slices.DeleteFunc(slices.Clone(c.Models), func(s forecast.Standing) bool { return s.Name == "a" })
		for i, want := range must(stats.Holm(againstBaseline)) {
			testkit.Close(rt, "Holm over the baseline's pairs", others[i].BaselineP, want, 0)
		}
	})
}

// alternating returns level ± 1, with the sign changing every period.
func alternating(n int, level float64, period int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = level + float64(i/period%2*2-1) + math.Sin(float64(i*i))
	}
	return values
}

func TestAPairCanGoAgainstTheRanking(t *testing.T) {
	gap := slices.Repeat([]float64{math.NaN()}, 100)
	// Each two share one stretch: b beats a a little, a beats c by far, and c beats b a little.
	c := compare(t, nil, []forecast.Column{
		{Name: "a", Values: slices.Concat(alternating(100, 11, 1), alternating(100, 5, 1), gap)},
		{Name: "b", Values: slices.Concat(alternating(100, 9, 2), gap, alternating(100, 11, 1))},
		{Name: "c", Values: slices.Concat(gap, alternating(100, 50, 2), alternating(100, 9, 2))},
	}, options{Pairwise: true, Baseline: "b"})
	if top := c.Pairs[0]; top.First != "a" || top.Significant || !top.Reversed || c.Best != "" || c.Winner != "" || !slices.Equal(c.BeatsBaseline, []string{"c"}) {
		t.Errorf("%q: best %q, %q beat the baseline, %+v", c.Summary, c.Best, c.BeatsBaseline, top)
	}
	wantWarning(t, c, "baseline_gaps", "100 targets")
}

func TestTooLittleOverlapBlocksTheBestOrIsRefused(t *testing.T) {
	gap := slices.Repeat([]float64{math.NaN()}, 100)
	models := []forecast.Column{
		{Name: "a", Values: slices.Concat(alternating(100, 5, 1), gap)},
		{Name: "b", Values: alternating(200, 20, 2)},
		{Name: "c", Values: slices.Concat(gap, alternating(100, 30, 1))},
	}
	c := compare(t, nil, models, options{Pairwise: true, Baseline: "b"})
	if wantWarning(t, c, "little_overlap", "a against c"); c.Best != "" || !math.IsNaN(c.Pairs[0].Low) || c.Pairs[0].Targets != 0 {
		t.Errorf("best %q, %+v", c.Best, c.Pairs[0])
	}
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), nil, models, options{})), "0 of 200 rows", "CompareOptions.Pairwise")
	models[1].Values = models[0].Values
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), nil, models, options{Pairwise: true})), `"c" has 100 scored targets, and shares none`)
}

func TestRelativeLetsEverySeriesCountAlike(t *testing.T) {
	targets, losses := handicapped(layout{series: 30, origins: 10}, 1, 0.3, 0.9)
	for i := range 10 {
		losses[1].Values[i] *= 1e6
	}
	plain := compare(t, targets, losses, options{})
	if b := standing(plain, "b"); b.Rank != 3 || !strings.Contains(b.Note, `series "0" holds 100%`) || !strings.Contains(b.Note, "Relative") {
		t.Errorf("by the mean loss: %+v", b)
	}
	if c := compare(t, targets, losses, options{Relative: true}); c.Models[0].Name != "b" || c.Calibrated || !strings.Contains(c.Summary, "IndependentSeries") {
		t.Errorf("undeclared series gave %q", c.Summary)
	}
	c := compare(t, targets, losses, options{Relative: true, IndependentSeries: true})
	logs := make([]float64, 30)
	for s := range logs {
		var own, baseline float64
		for i := 10 * s; i < 10*s+10; i++ {
			own, baseline = own+losses[1].Values[i], baseline+losses[0].Values[i]
		}
		logs[s] = math.Log(min(own/baseline, 100))
	}
	test := must(stats.TTest(logs, stats.TTestOptions{}))
	testkit.Close(t, "skill", c.Models[0].Skill, 1-math.Exp(test.Mean), 1e-12)
	pair := c.Pairs[slices.IndexFunc(c.Pairs, func(p forecast.PairTest) bool { return p.First == "b" && p.Second == "a" })]
	testkit.Close(t, "plain p", pair.PlainP, test.P, 1e-12)

	for i := range 10 {
		losses[0].Values[i] = math.NaN()
	}
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), targets, losses, options{Relative: true, Baseline: "a"})), `no loss on the series "0"`, "CompareOptions.Baseline")
	wantWarning(t, compare(t, targets, losses, options{Relative: true, Baseline: "c"}), "missing_series", "a (1)")
}

func TestAnOutageIsNoHorizon(t *testing.T) {
	var targets []forecast.Target
	for n := range 200 {
		if date := n % 100; n < 100 || date < 40 || date >= 60 {
			targets = append(targets, forecast.Target{Series: "ab"[n/100:][:1], Time: day(date)})
		}
	}
	for _, horizon := range []int{1, 3} {
		if c := compare(t, targets, twoModels(alternating(180, 5, 1), alternating(180, 9, 2)), options{Horizon: horizon}); c.Horizon != horizon || c.Best != "a" {
			t.Errorf("at horizon %d the overlap is %d: %s", horizon, c.Horizon, c.Summary)
		}
	}
}

func TestRowsThatAreNotKnownGetNoVerdict(t *testing.T) {
	table := new(forecast.Table)
	for n := range 200 {
		target, actual := forecast.Target{Time: day(n/2 + n%2 + 1), Origin: day(n / 2)}, float64(n%2)
		for m, miss := range []float64{5 + math.Sin(float64(n*n)), math.Cos(float64(n * n))} {
			if err := table.Add("ab"[m:][:1], target, actual, actual+miss); err != nil {
				t.Fatal(err)
			}
		}
	}
	c := must(compareTable(t, table, "", options{}))
	if c.Calibrated || !math.IsNaN(c.Pairs[0].P) || !strings.Contains(c.Summary, "1 at row 2 and 0 at row 3 (2024-01-03)") || !strings.Contains(c.Summary, "CompareOptions.Revised") {
		t.Errorf("two actual values gave %q", c.Summary)
	}
	if c := must(compareTable(t, table, "", options{Revised: true})); c.Best != "b" {
		t.Errorf("revised values gave %q", c.Summary)
	}
	table.Unclear = "it is unclear"
	if c := must(compareTable(t, table, "", options{Revised: true})); c.Best != "" || len(c.BeatsBaseline) > 0 || !strings.HasSuffix(c.Summary, "as it is unclear.") {
		t.Errorf("an unclear table gave %q", c.Summary)
	}
	twice := forecast.Target{Time: time.Date(2023, 10, 29, 2, 0, 0, 0, time.UTC)}
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), []forecast.Target{twice, twice}, twoModels([]float64{1, 2}, []float64{1, 2}), options{})), "clocks go back")
}

func TestEventsOfOneDayAllCountAndShareAPeriod(t *testing.T) {
	table := &forecast.Table{Kind: forecast.Probabilities, Events: true}
	for n := range 60 {
		if err := table.Add("ab"[n%2:][:1], forecast.Target{Time: day(n / 6)}, 1, 0.5+0.2*float64(n%2)); err != nil {
			t.Fatal(err)
		}
	}
	if c := must(compareTable(t, table, "", options{})); c.Shared != 30 || c.Repeated != 0 || c.Units != 10 || c.Horizon != 1 {
		t.Errorf("%d events, %d repeats, %d periods at horizon %d", c.Shared, c.Repeated, c.Units, c.Horizon)
	}
}

func TestBreakdownsAndRunningTotalsByHand(t *testing.T) {
	var targets []forecast.Target
	for n := range 6 {
		targets = append(targets, forecast.Target{Time: day(n/2 + n%2 + 1), Origin: day(n / 2)})
	}
	c := compare(t, targets, twoModels([]float64{2, 4, 2, 4, 2, 4}, []float64{1, 1, 1, 2, 1, 6}), options{By: []string{"horizon"}})
	want := []forecast.BreakdownCell{
		{Value: "1", Model: "b", Targets: 3, MeanLoss: 1, RelativeLoss: 0.5}, {Value: "1", Model: "a", Targets: 3, MeanLoss: 2, RelativeLoss: 1},
		{Value: "2", Model: "b", Targets: 3, MeanLoss: 3, RelativeLoss: 0.75}, {Value: "2", Model: "a", Targets: 3, MeanLoss: 4, RelativeLoss: 1},
	}
	if diff := cmp.Diff(want, c.Breakdowns[0].Cells, cmpopts.EquateApprox(1e-15, 0)); diff != "" {
		t.Error(diff)
	}
	if got := c.Models[0].Running; !slices.Equal(got, []float64{-4, -7, -6}) || !c.Periods[2].Equal(day(2)) {
		t.Errorf("running totals %v at %v", got, c.Periods)
	}
}

func TestTheReportFolderReplacesOnlyItself(t *testing.T) {
	targets, losses := handicapped(layout{origins: 100, lastStep: 2}, 3, 1, 2)
	dir, c := t.TempDir(), compare(t, targets, losses, options{By: []string{"horizon"}})
	if err := c.WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	var back forecast.Comparison
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "comparison.json"))), &back); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(c, &back, cmpopts.IgnoreUnexported(back), cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if err := compare(t, targets, losses[:2], options{}).WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*", "*"))) {
		names = append(names, filepath.Base(path))
	}
	if want := strings.Fields("periods.svg ranking.svg running.svg models.csv pairs.csv periods.csv running.csv series.csv"); !slices.Equal(names, want) {
		t.Errorf("the folder holds %q, want %q", names, want)
	}
}

func TestAStoredComparisonOpens(t *testing.T) {
	var c forecast.Comparison
	var text strings.Builder
	if err := json.Unmarshal(must(os.ReadFile("../testdata/v2/forecast/comparison.json")), &c); err != nil {
		t.Fatal(err)
	}
	if err := c.WriteText(&text); err != nil || c.Best != "weekday_mean_6" || !math.IsNaN(c.Models[1].SkillLow) || !strings.Contains(text.String(), "by horizon") {
		t.Errorf("best %q, error %v:\n%s", c.Best, err, &text)
	}
	for _, pair := range c.Pairs {
		if !math.IsNaN(pair.AheadP) || pair.Significant != (pair.Verdict == forecast.VerdictBetter) {
			t.Errorf("a stored pair has no test of who is ahead, and keeps its verdict: %+v", pair)
		}
	}
}

func TestStepsAreNeverShownAsDates(t *testing.T) {
	for _, first := range []int64{0, 100_000, 5e11} {
		table := &forecast.Table{Kind: forecast.ComputedLosses, Steps: forecast.SharedSteps, Models: twoModels(alternating(6, 5, 1), alternating(6, 9, 2))}
		var steps []int64
		for n := range int32(6) {
			steps = append(steps, first+int64(n))
			table.Time.Values = append(table.Time.Values, forecast.Step(steps[n]))
			table.Time.Codes = append(table.Time.Codes, n)
		}
		c := must(forecast.CompareTable[float64](t.Context(), table, nil, options{Horizon: 1, By: []string{"time"}}))
		text := string(must(json.Marshal(c)))
		if !slices.Equal(c.Steps, steps) || strings.Contains(text, "1970") || !strings.Contains(text, fmt.Sprintf(`"step %d"`, first)) {
			t.Errorf("steps from %d: %s", first, text)
		}
	}
}

func TestBeatingTheBaselineNeedsHolmsP(t *testing.T) {
	// Over 40 series b gains 0.4 ± 1, so t = 0.4·√39 = 2.498, and SciPy's 2*t.sf(2.498, 39) is 0.0168.
	// Four more models only waver around the baseline, which makes Holm's p 5 × 0.0168.
	var targets []forecast.Target
	losses := []forecast.Column{{Name: "naive"}, {Name: "b"}, {Name: "c"}, {Name: "d"}, {Name: "e"}, {Name: "f"}}
	for i := range 40 {
		targets = append(targets, forecast.Target{Series: fmt.Sprint(i)})
		swing := float64(i%2*2 - 1)
		for m, loss := range []float64{10, 9.6 + swing, 10 + 2*swing, 10 + 3*swing, 10 + 4*swing, 10 + 5*swing} {
			losses[m].Values = append(losses[m].Values, loss)
		}
	}
	alone := standing(compare(t, targets, losses[:2], independent), "b")
	amongFive := standing(compare(t, targets, losses, independent), "b")
	testkit.Close(t, "p", alone.BaselineP, 0.0168, 5e-5)
	testkit.Close(t, "Holm's p", amongFive.BaselineP, 5*0.0168, 3e-4)
	if !alone.BeatsBaseline || amongFive.BeatsBaseline {
		t.Errorf("b beats the baseline alone: %v, and as one of five: %v", alone.BeatsBaseline, amongFive.BeatsBaseline)
	}
}
