package pvu

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/testkit"
)

// resultToReport evaluates the synthetic model, after edit has changed the cases or settings.
func resultToReport(t testing.TB, opts SyntheticOptions, edit func([]forecast.Case, *Config)) *Result {
	t.Helper()
	cases, err := SyntheticCases(opts)
	if err != nil {
		t.Fatal(err)
	}
	cfg := DefaultConfig()
	if edit != nil {
		edit(cases, &cfg)
	}
	r, err := Evaluate(t.Context(), cases, forecast.Func("cycle", SyntheticModel().Predict), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func everyReportFile(t testing.TB, r *Result) map[string]string {
	return testkit.Outputs(t, r.WriteText, func() ([]safefile.File, error) { return report.Files(r.document(), r.Tables()) })
}

func TestReportOpensWithWhatMayBeClaimed(t *testing.T) {
	gold := resultToReport(t, SyntheticOptions{}, nil)
	unreplicated := []Criterion{{Name: "External replication"}}
	for name, c := range map[string]struct {
		edit            func(*Result)
		headline, later string
	}{
		"synthetic":   {func(r *Result) { r.SyntheticCases = 1 }, "Synthetic data, which proves nothing: cycle reaches Gold by the numbers", "1 of 30"},
		"rehearsal":   {func(r *Result) { r.Config.Rehearsal = true }, "Rehearsal .*--registration.*--open-test", "No test value was read"},
		"in memory":   {func(*Result) {}, "No level can be claimed, although cycle reaches Gold", "not registered"},
		"exploratory": {func(r *Result) { r.RunKind = RunExploratory }, "No level can be claimed", "exploratory"},
		"too weak":    {func(r *Result) { r.LevelByNumbers, r.Criteria[0].Met = NoLevel, false }, "No level: cycle does not reach Bronze", "Bronze: Units."},
		"leaked": {func(r *Result) {
			r.RunKind, r.Leaks = RunRegistered, []Leak{{Rule: 4, Message: "it ran twice"}}
		}, "No level can be claimed", "It ran twice."},
		"earned": {func(r *Result) {
			r.RunKind, r.Level, r.ClaimCriteria = RunRegistered, Silver, unreplicated
		}, "cycle earns Silver", "by the numbers: External replication"},
	} {
		r := *gold
		r.SyntheticCases, r.Criteria = 0, slices.Clone(r.Criteria)
		c.edit(&r)
		for _, text := range []string{testkit.Written(t, r.WriteText), testkit.Written(t, r.WriteMarkdown)} {
			first, rest, _ := strings.Cut(text, "\n")
			if !regexp.MustCompile("^(# )?"+c.headline).MatchString(first) || !strings.Contains(strings.Join(strings.Fields(rest), " "), c.later) {
				t.Errorf("%s: want %q, then %q, in\n%.900s", name, c.headline, c.later, text)
			}
		}
	}
}

func TestReportShowsEachStatementOnce(t *testing.T) {
	r := resultToReport(t, SyntheticOptions{Cases: 4, SharedDates: true}, func(cases []forecast.Case, cfg *Config) {
		cfg.IndependenceStatement, cfg.ConsistencyCheck = "Separate islands", true
		cases[0].Dates, cases[0].Values, cases[0].Columns = cases[0].Dates[:4], cases[0].Values[:4], nil
	})
	r.Claim = Claim{RunKind: RunRegistered, RegistrationID: "abc123", RegisteredBy: "Lab One", UnfinishedAttempts: 2,
		Leaks: []Leak{{Rule: 1, Message: "Looked early"}}, Amendments: []string{"A note was mended"}, Deviations: []string{"Ran late"},
		Replication: &Replication{By: "Lab Two", Problems: []string{"Same cases"}}}
	want := []string{"Separate islands", "abc123", "Lab One", "2 earlier runs", "Looked early", "A note was mended", "Ran late",
		"Lab Two", "Same cases", "rests on their word", "not recomputed", "Variation over five seeds", "Early-warning", "for naive",
		"If more than half had to win", "Left out as too short"}
	for _, code := range []string{warnSingleOrigin, warnSerialLoss, warnShortTest, warnClipped, warnInconsistent,
		warnLLMWalkForward, warnTableWalkForward, warnUnusedForecasts, "from_a_reader"} {
		r.Warnings = append(r.Warnings, forecast.Warning{Code: code, Message: "Caveat " + code})
		want = append(want, "Caveat "+code)
	}
	files := everyReportFile(t, r)
	for _, name := range []string{"report.md", "report.html"} {
		for _, text := range want {
			if n := strings.Count(files[name], text); n != 1 {
				t.Errorf("%s has %q %d times", name, text, n)
			}
		}
	}
}

func TestReportKeepsHostileNamesAsText(t *testing.T) {
	const hostile = testkit.Hostile
	r := resultToReport(t, SyntheticOptions{Cases: 4, ClusterSize: 2, SharedDates: true}, func(cases []forecast.Case, cfg *Config) {
		cases[0].ID, cases[0].ClusterID, cases[1].ClusterID = hostile, hostile+"1", hostile+"1"
		cases[0].Interventions[0].Label, cases[0].Platform, cases[2].Platform = hostile, hostile, hostile
		cfg.ExtraBaselines = []forecast.SeriesForecaster{forecast.Func(hostile+"2", SyntheticModel().Predict)}
		cfg.IndependenceStatement = hostile
	})
	r.Model = Identity{Name: hostile, Version: hostile, Prompt: hostile, Settings: []Setting{{hostile, hostile}}}
	r.RegisteredBy, r.Deviations, r.Leaks = hostile, []string{hostile}, []Leak{{Message: hostile}}
	files := everyReportFile(t, r)
	for name, data := range files {
		testkit.Inert(t, name, []byte(data))
	}
	for _, name := range []string{"terminal.txt", "report.md", "report.html", "charts/gains.svg", "tables/cases.csv"} {
		if !strings.Contains(files[name], "=evil") {
			t.Errorf("%s does not show the name", name)
		}
	}
}

func TestReportOfAConstantCaseHasNoRawNaN(t *testing.T) {
	r := resultToReport(t, SyntheticOptions{Cases: 1}, func(cases []forecast.Case, _ *Config) { clear(cases[0].Values) })
	for name, data := range everyReportFile(t, r) {
		if found := regexp.MustCompile(`.{0,30}(NaN|\bInf\b|%!)`).FindString(data); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
}

func TestReportIsTheSameBytesForAnyWorkersAndFolder(t *testing.T) {
	run := func(workers int) map[string]string {
		r := resultToReport(t, SyntheticOptions{Cases: 6, ClusterSize: 2}, func(_ []forecast.Case, cfg *Config) { cfg.Workers = workers })
		r.RunID = fmt.Sprint("folder", workers)
		files := everyReportFile(t, r)
		for _, c := range r.Charts() {
			if files["charts/"+c.Name+".svg"] != string(c.SVG) {
				t.Errorf("the chart %s differs from its file", c.Name)
			}
		}
		if files["report.html"] != testkit.Written(t, r.WriteHTML) {
			t.Error("WriteHTML differs from report.html")
		}
		return files
	}
	if diff := cmp.Diff(run(1), run(8)); diff != "" {
		t.Error(diff)
	}
}

func TestReportTablesHoldAWorkedExample(t *testing.T) {
	// Training ends at 0.5, the test part is 0.6, 0.7, 0.8, and the model says 0.65:
	// naive's MAE is 0.2 and the model's 0.25/3. The mean training step is 0.1.
	cases, err := SyntheticCases(SyntheticOptions{Cases: 1, Length: 10})
	if err != nil {
		t.Fatal(err)
	}
	cases[0].Values = []float64{.5, .4, .5, .4, .5, .4, .5, .6, .7, .8}
	flat := forecast.SeriesFunc("flat", func(_ []float64, steps int) []float64 { return slices.Repeat([]float64{0.65}, steps) })
	r, err := Evaluate(t.Context(), cases, flat, DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	first := map[string]float64{}
	for _, table := range r.Tables() {
		for _, c := range table.Columns {
			if len(c.Numbers) > 0 {
				first[table.Name+"."+c.Name] = c.Numbers[0]
			}
		}
	}
	for name, want := range map[string]float64{
		"overall.relative_delta_mae": 1 - 0.25/3/0.2, "overall.p": math.NaN(), "units.mae": 0.25 / 3, "unit_tests.delta_mae": 0.35 / 3,
		"unit_tests.gain": 3.5 / 3, "cases.n_train": 7, "cases.scale": 0.1, "case_metrics.rmse": math.Sqrt(0.0275 / 3),
	} {
		testkit.Close(t, name, first[name], want, 1e-12)
	}
	if text := testkit.Written(t, r.WriteText); !strings.Contains(text, "58.3% below") {
		t.Errorf("the summary is\n%s", text)
	}
}

var thousandCases = SyntheticOptions{Cases: 1000, Length: 365}

func TestReportOfAThousandCasesDrawsThemAllInUnder5MB(t *testing.T) {
	if testing.Short() {
		t.Skip("a thousand cases")
	}
	page := testkit.Written(t, resultToReport(t, thousandCases, nil).WriteHTML)
	if figures := strings.Count(page, "<figure>"); len(page) >= 5e6 || figures != 1001 {
		t.Errorf("%d bytes and %d figures", len(page), figures)
	}
	t.Logf("%d bytes", len(page))
}

func BenchmarkReportFiles(b *testing.B) {
	r := resultToReport(b, thousandCases, nil)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := report.Files(r.document(), r.Tables()); err != nil {
			b.Fatal(err)
		}
	}
}

func TestEachWarningIsInTheSummaryOrUnshown(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 3, Length: 12, SharedDates: true})
	r := mustEvaluate(t, cases, opaque{baselines.Drift(), 2})
	var codes []string
	for _, w := range r.UnshownWarnings() {
		codes = append(codes, w.Code)
	}
	if !slices.Equal(codes, []string{warnClipped, warnDependent}) || !warned(r, warnSingleOrigin) || !warned(r, warnSynthetic) {
		t.Errorf("unshown %q of %v", codes, r.Warnings)
	}
}
