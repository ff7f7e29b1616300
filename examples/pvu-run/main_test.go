package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// asProgram makes the test binary behave as pvu-run, so that a test can kill it.
const asProgram = "HOLDOUT_TEST_AS_PVU_RUN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// writeCases writes generated cases that pass for real ones.
func writeCases(t testing.TB, dir string, opts pvu.SyntheticOptions) []forecast.Case {
	t.Helper()
	cases, err := pvu.SyntheticCases(opts)
	for i := range cases {
		cases[i].ID, cases[i].Source, cases[i].Synthetic = fmt.Sprintf("case_%04d", i), "a test", false
	}
	if err == nil {
		err = casefmt.WriteCases(dir, cases)
	}
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func invoke(t *testing.T, code int, args ...string) cli.Output {
	t.Helper()
	out := cli.Capture(t.Context(), run, "", args...)
	if out.Code != code {
		t.Fatalf("pvu-run %q: exit %d, want %d\n%s", args, out.Code, code, out.Stderr)
	}
	return out
}

func readJSON[T any](t *testing.T, path string) T {
	t.Helper()
	var value T
	data, err := os.ReadFile(path)
	if err == nil {
		err = strictjson.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWithoutFlagsTheSamplesAreRun(t *testing.T) {
	t.Chdir(t.TempDir())
	out := invoke(t, 3, "--require", "Bronze")
	got := readJSON[pvu.Result](t, "reports/validation/latest/summary.json")
	if !strings.Contains(out.Stderr, "built-in synthetic samples") || got.Level != pvu.NoLevel || got.LevelByNumbers != pvu.Gold {
		t.Errorf("level %v, by the numbers %v\n%s", got.Level, got.LevelByNumbers, out.Stderr)
	}
}

func TestTheProtocolsCommandLineRehearsesRealCases(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCases(t, "datasets/pvu_cases", pvu.SyntheticOptions{Cases: 3})
	out := invoke(t, 0, strings.Fields("--cases datasets/pvu_cases --offline --out reports/validation/ci --seed 42")...)
	first, _, _ := strings.Cut(out.Stdout, "\n")
	for _, word := range []string{"Rehearsal", "--registration", "--open-test"} {
		if !strings.Contains(first, word) {
			t.Errorf("the first line lacks %q: %s", word, first)
		}
	}
	if got := readJSON[pvu.Result](t, "reports/validation/ci/summary.json"); got.RunID != "ci" || got.Model.Name != "damped_trend" {
		t.Errorf("run %q of model %q", got.RunID, got.Model.Name)
	}
}

func TestEveryWarningIsShownOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	cases := writeCases(t, "cases", pvu.SyntheticOptions{Cases: 3})
	for i := range cases {
		cases[i].Platform = "one forum"
	}
	if err := casefmt.WriteCases("linked", cases); err != nil {
		t.Fatal(err)
	}
	flat := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }
	for _, args := range []string{"--open-test", "--open-test --walk-forward 5"} {
		out := invoke(t, 0, strings.Fields("--cases linked --offline --out out "+args)...)
		warnings := readJSON[pvu.Result](t, "out/summary.json").Warnings
		if len(warnings) < 2 {
			t.Fatalf("%s: only the warnings %v", args, warnings)
		}
		for _, warning := range warnings {
			if n := strings.Count(flat(out.Stdout+out.Stderr), flat(warning.Message)); n != 1 {
				t.Errorf("%s: %s is shown %d times", args, warning.Code, n)
			}
		}
	}
}

func TestFlagsWinOverTheConfiguration(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCases(t, "cases", pvu.SyntheticOptions{Cases: 2})
	yaml := "cases_dir: cases\noutput_dir: from-file\nseed: 7\nwalk_forward: 2\nrehearsal: true\nstatistics:\n  alpha: 0.01\n"
	if err := os.WriteFile("pvu.yaml", []byte(yaml), 0o644); err != nil {
		t.Fatal(err)
	}
	invoke(t, 0, "--config", "pvu.yaml", "--seed", "0", "--open-test")
	got := readJSON[pvu.Result](t, "from-file/summary.json")
	if c := got.Config; c.Seed != 0 || c.WalkForward != 2 || c.Statistics.Alpha != 0.01 || got.RunKind != pvu.RunExploratory {
		t.Errorf("a %s run with %+v", got.RunKind, c)
	}
}

func TestARegisteredRunAndItsReproduction(t *testing.T) {
	repo := testkit.NewRepo(t)
	t.Chdir(repo.Dir)
	cases := writeCases(t, "cases", pvu.SyntheticOptions{Cases: 10})
	var rows []casefmt.ForecastRow
	for _, c := range cases {
		values, err := forecast.SingleOrigin(t.Context(), c, pvu.SyntheticModel(), forecast.OriginOptions{Train: 84})
		if err != nil {
			t.Fatal(err)
		}
		for k, value := range values {
			rows = append(rows, casefmt.ForecastRow{CaseID: c.ID, Date: c.Dates[84+k], Value: value})
		}
	}
	table := "case_id,date,forecast\n"
	for _, row := range rows {
		table += fmt.Sprintf("%s,%s,%v\n", row.CaseID, row.Date.Format(time.DateOnly), row.Value)
	}
	repo.Write("forecasts.csv", table)
	cfg := pvu.DefaultConfig()
	cfg.Seed, cfg.ExtraBaselines = 9, []forecast.SeriesForecaster{baselines.Drift()}
	if _, err := pvu.Register(t.Context(), cases, pvu.Table("forecast table", rows), cfg, pvu.RegisterOptions{Out: "plan.json"}); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields("--cases cases --registration plan.json --forecasts forecasts.csv --out final --require bronze")
	if out := invoke(t, 1, args...); !strings.Contains(out.Stderr, "not committed") {
		t.Error(out.Stderr)
	}
	repo.Commit()
	if out := invoke(t, 1, append(args, "--seed", "42")...); !strings.Contains(out.Stderr, "seed: registered 9, now 42") {
		t.Error(out.Stderr)
	}
	if out := invoke(t, 2, "--registration", "plan.json"); !strings.Contains(out.Stderr, "needs --cases") {
		t.Error(out.Stderr)
	}
	if out := invoke(t, 1, args[:4]...); !strings.Contains(out.Stderr, "No model given") || !strings.Contains(out.Stderr, `now "damped_trend" (Go code)`) {
		t.Error(out.Stderr)
	}
	invoke(t, 0, args...)
	if got := readJSON[pvu.Result](t, "final/summary.json"); got.Baselines[4] != "drift" {
		t.Errorf("the registered baseline is not among %v", got.Baselines)
	}
	invoke(t, 3, append(args, "--require", "silver")...)

	repo.Commit()
	t.Chdir(repo.Clone("core.autocrlf=true").Dir)
	if out := invoke(t, 0, args...); !strings.Contains(out.Stdout, "This is a reproduction") {
		t.Error(out.Stdout)
	}
}

func TestATableInPercentIsRehearsedAgainstNamedBaselines(t *testing.T) {
	repo := testkit.NewRepo(t)
	t.Chdir(repo.Dir)
	series, table := "date,P\n", "case_id,date,forecast\n"
	for year := 2001; year <= 2020; year++ {
		series += fmt.Sprintf("%d,%d\n", year, year-1970)
		if 2010 <= year && year <= 2014 {
			table += fmt.Sprintf("a,%d,%d\n", year, year-1968)
		}
	}
	repo.Write("cases/a/timeseries.csv", series)
	repo.Write("table.csv", table)
	args := strings.Fields("--cases cases --forecasts table.csv --baseline drift --baseline seasonal_naive_2 --out out --rehearse --percent")
	if out := invoke(t, 1, args[:len(args)-1]...); !strings.Contains(out.Stderr, "--percent") {
		t.Error(out.Stderr)
	}
	invoke(t, 0, args...)
	got := readJSON[pvu.Result](t, "out/summary.json")
	testkit.Close(t, "the table's MAE", got.Metrics.MAE, 0.02, 1e-12)
	if got.RunKind != pvu.RunRehearsal || strings.Join(got.Baselines[4:], " ") != "drift seasonal_naive_2" {
		t.Errorf("a %s run against %v", got.RunKind, got.Baselines)
	}
}

func TestTrainingPartsAreExportedButNeverOverTheCases(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCases(t, "cases", pvu.SyntheticOptions{Cases: 2, Length: 40})
	invoke(t, 0, "--cases", "cases", "--export-training", "training")
	invoke(t, 1, "--cases", "cases", "--export-training", "cases")
	invoke(t, 2, "--cases", "cases", "--export-training", "other", "--open-test")
	for dir, points := range map[string]int{"cases": 40, "training": 28} {
		cases, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
		if err != nil || len(cases) != 2 || len(cases[1].Values) != points {
			t.Errorf("%s holds %v, error %v", dir, cases, err)
		}
	}
}

func TestBadCalls(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPENROUTER_API_KEY", "")
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("OPENAI_BASE_URL", "")
	for _, tc := range []struct {
		args string
		code int
		want string
	}{
		{"--rehearse --open-test", 2, "cannot be used together"},
		{"--offline --model-cmd x", 2, "cannot be used together"},
		{"--llm", 2, "--llm needs --llm-model"},
		{"--llm-model x", 2, "--llm-model needs --llm"},
		{"--model-file x", 2, "needs --model-cmd"},
		{"--timeout 3s", 2, "needs --model-cmd or --llm"},
		{"--baseline prophet", 2, "seasonal_naive_N"},
		{"--environment-cmd x", 2, "needs --model-cmd"},
		{"--model-cmd=", 2, "is empty"},
		{"--cases=", 2, "is empty"},
		{"--registration=", 2, "is empty"},
		{"--replication x", 2, "--registration is required"},
		{"--require platinum", 2, "not a level"},
		{"--walk-forward -1", 2, "negative"},
		{"cases", 2, "unexpected argument"},
		{"--cases nowhere", 1, "nowhere"},
		{"--forecasts nothing.csv", 1, "nothing.csv"},
		{"--registration nothing.json", 1, "nothing.json"},
		{"--llm --llm-model x", 1, "OPENROUTER_API_KEY"},
	} {
		if out := invoke(t, tc.code, strings.Fields(tc.args)...); !strings.Contains(out.Stderr, tc.want) || out.Stdout != "" {
			t.Errorf("%s: %q, want %q", tc.args, out.Stderr, tc.want)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) > 0 {
		t.Errorf("the bad calls left %v", entries)
	}
}

func TestTooManyPointsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	// Each case takes 500 × (350 + 35) bytes, for its points and its one column.
	writeCases(t, "cases", pvu.SyntheticOptions{Cases: 4, Length: 500})
	for limit, want := range map[string]int{"769999": 1, "770000": 0} {
		out := cli.Capture(t.Context(), run, "", "--cases", "cases", "--out", "out", "--max-memory-bytes", limit)
		if out.Code != want || strings.Contains(out.Stderr, "raise --max-memory-bytes") != (want == 1) {
			t.Errorf("--max-memory-bytes %s: exit code %d, %s", limit, out.Code, out.Stderr)
		}
	}
}
