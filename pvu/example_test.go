package pvu_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// A model is one function. This one repeats the last twelve values.
func Example() {
	model := forecast.SeriesFunc("last_cycle", func(history []float64, steps int) (next []float64) {
		for k := range steps {
			next = append(next, history[len(history)-12+k%12])
		}
		return next
	})
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 20})
	result, err := pvu.Evaluate(context.Background(), cases, model, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v by the numbers, %.0f%% less error than naive\n", result.LevelByNumbers, 100*result.Overall[pvu.Naive].RelativeDeltaMAE)
	// Output: silver by the numbers, 71% less error than naive
}

// A rehearsal scores the end of each training part, so it can be repeated while
// a model is tuned. Each criterion says what was needed and what was found.
func ExampleEvaluate() {
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 12, ClusterSize: 2})
	cfg := pvu.DefaultConfig()
	cfg.Rehearsal, cfg.WalkForward = true, 3
	cfg.ExtraBaselines = append(cfg.ExtraBaselines, baselines.SeasonalNaive(12))
	result, err := pvu.Evaluate(context.Background(), cases, pvu.SyntheticModel(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range result.Criteria {
		if c.Level == pvu.Bronze && !c.Met {
			fmt.Printf("%s: %s, needs %s. %s\n", c.Name, c.Found, c.Needed, c.Remedy)
		}
	}
	// Output: Units: 6, needs at least 10. Add 4 independent units. A cluster counts as one, however many cases it has.
}

func ExamplePolarizationIndex() {
	opinions, shares := []float64{-1, 0, 1}, []float64{25, 50, 25}
	p, err := pvu.PolarizationIndex(opinions, shares)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Variance, p.ExtremeShare, p.Index)
	// Output: 0.5 0.5 0.5
}

func ExampleTable() {
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1, Length: 10})
	var rows []casefmt.ForecastRow
	for _, date := range cases[0].Dates[7:9] {
		rows = append(rows, casefmt.ForecastRow{CaseID: cases[0].ID, Date: date, Value: 0.5})
	}
	_, err := pvu.Evaluate(context.Background(), cases, pvu.Table("mine", rows), pvu.DefaultConfig())
	fmt.Println(err)
	// Output:
	// "mine" failed on 1 case, and a case cannot be left out:
	// case "sample_case_001" has no forecast for 1 of its 3 dates from 2000-01-08 to 2000-01-10, the first being 2000-01-10: add those rows, or check the split. A rehearsal scores the end of the training part, and any other run the test part
}

// A model that needs more than the values, or that can fail, takes the whole query.
func Example_query() {
	model := forecast.Func("jitter", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		random := rand.New(rand.NewPCG(query.Seed, 0))
		last := query.History.Values[len(query.History.Values)-1]
		return slices.Repeat([]float64{last + 0.2*random.NormFloat64()}, len(query.Targets)), nil
	})
	cfg := pvu.DefaultConfig()
	cfg.ConsistencyCheck = true
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1})
	result, err := pvu.Evaluate(context.Background(), cases, model, cfg)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(result.Consistency.MAEs), "seeds, flagged:", result.Consistency.Flagged)
	// Output: 5 seeds, flagged: true
}

// The server here stands in for a language model. Its five replies, one for
// each seed, are kept in ReplyDir.
func ExampleLLM() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"message": {"content": "{\"forecast\": [0.4, 0.4, 0.5]}"}}]}`)
	}))
	defer server.Close()
	dir, _ := os.MkdirTemp("", "replies")
	defer os.RemoveAll(dir)

	model, err := pvu.LLM(pvu.LLMOptions{Model: "tiny", URL: server.URL, ReplyDir: dir})
	if err != nil {
		log.Fatal(err)
	}
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1, Length: 10})
	result, err := pvu.Evaluate(context.Background(), cases, model, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	replies, _ := os.ReadDir(dir)
	fmt.Println(result.Cases[0].Forecast, len(replies))
	// Output: [0.4 0.4 0.5] 5
}

// The model is a Python script that answers each line of JSON with a line of its own.
func ExampleCommand() {
	model, err := pvu.Command("python3 ../testdata/models/reverting.py", pvu.CommandOptions{Name: "reverting"})
	if err != nil {
		log.Fatal(err)
	}
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 10})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pvu.Evaluate(context.Background(), cases, model, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	if err := result.WriteText(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func ExampleResult_Charts() {
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 2})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pvu.Evaluate(context.Background(), cases, pvu.SyntheticModel(), pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	for _, chart := range result.Charts() {
		fmt.Printf("%s.svg begins %s\n", chart.Name, chart.SVG[:4])
	}
	// Output:
	// gains.svg begins <svg
	// case-sample_case_001.svg begins <svg
	// case-sample_case_002.svg begins <svg
}

// Raw opinions become a case folder. Real cases are then rehearsed until the
// run is registered. A rehearsal needs no git, and its archive can be verified too.
func ExampleRun() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "study")
	defer os.RemoveAll(dir)
	var opinions []casefmt.OpinionRow // or casefmt.ReadOpinions
	for week := range 100 {
		date, spread := time.Date(2024, 1, 1+7*week, 0, 0, 0, 0, time.UTC), 0.5+0.1*math.Sin(float64(week)/2)
		opinions = append(opinions, casefmt.OpinionRow{Date: date, Opinion: -spread, Weight: 1}, casefmt.OpinionRow{Date: date, Opinion: spread, Weight: 1})
	}

	series, err := pvu.PolarizationSeries(opinions)
	if err != nil {
		log.Fatal(err)
	}
	cases := []forecast.Case{{ID: "town", Series: series, Domain: "local_politics", Source: "weekly panel", License: "CC0"}}
	if err := casefmt.WriteCases(filepath.Join(dir, "cases"), cases); err != nil {
		log.Fatal(err)
	}

	opts := pvu.RunOptions{Out: filepath.Join(dir, "try"), Dir: dir}
	result, err := pvu.Run(ctx, cases, pvu.SyntheticModel(), pvu.DefaultConfig(), opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.RunKind, "on", result.Cases[0].NTotal, "of 100 points, level", result.Level)
	// Output: rehearsal on 70 of 100 points, level none
}

func ExampleVerify() {
	ctx := context.Background()
	archive, _ := os.MkdirTemp("", "archive")
	defer os.RemoveAll(archive)
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 3})
	if _, err := pvu.Run(ctx, cases, pvu.SyntheticModel(), pvu.DefaultConfig(), pvu.RunOptions{Out: archive}); err != nil {
		log.Fatal(err)
	}

	cases[1].Values[100] += 0.01
	verification, err := pvu.Verify(ctx, cases, archive, pvu.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verification.OK(), verification.Differences[0])
	// Output: false case sample_case_002: its test part has changed
}

// This is run at the top of a git work tree whose folder "model" holds the model's code.
func ExampleRegister() {
	ctx, cfg, model := context.Background(), pvu.DefaultConfig(), pvu.SyntheticModel()
	cases, _, err := casefmt.ReadCases(ctx, "cases", casefmt.Options{})
	if err != nil {
		log.Fatal(err)
	}
	registration, err := pvu.Register(ctx, cases, model, cfg, pvu.RegisterOptions{Out: "registration.json", Sources: []string{"model"}})
	if err != nil {
		log.Fatal(err)
	}
	if registration.Attainable < pvu.Bronze {
		log.Fatal("not worth a test set: ", registration.Blockers)
	}

	for _, args := range [][]string{{"add", "registration.json", "model"}, {"commit", "--message", "Register the model"}} {
		if out, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			log.Fatalf("%v: %s", err, out)
		}
	}

	result, err := pvu.Run(ctx, cases, model, cfg, pvu.RunOptions{Registration: "registration.json", Out: "reports/final"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println("level:", result.Level, "leaks:", result.Leaks)
}

// isolate makes the work tree the current folder, and lets git commit there whatever the user's settings.
func isolate(t *testing.T, repo *testkit.Repo) {
	t.Chdir(repo.Dir)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			t.Setenv(name, "") // so that it is restored
			os.Unsetenv(name)
		}
	}
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	repo.Git("config", "user.name", "test")
	repo.Git("config", "user.email", "test@example.invalid")
}

// ExampleRegister needs git, which an Example cannot skip without.
func TestExampleRegister(t *testing.T) {
	repo := testkit.NewRepo(t)
	isolate(t, repo)
	repo.Write("model/model.go", "package model\n")
	cases := studyCases("ours", 10, 120)
	if err := casefmt.WriteCases("cases", cases); err != nil {
		t.Fatal(err)
	}
	ExampleRegister()
	v, err := pvu.Verify(t.Context(), cases, "reports/final", pvu.VerifyOptions{})
	if err != nil || !v.OK() || v.RunKind != pvu.RunRegistered || len(v.Leaks) > 0 {
		t.Errorf("%+v, %v", v, err)
	}
}

// A scorer of your own is reported beside the protocol's scores, and decides nothing.
func Example_scorer() {
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 10})
	cfg := pvu.DefaultConfig()
	cfg.Scorers = append(cfg.Scorers, forecast.ScorerFunc("big_miss", func(predicted, observed float64) (float64, error) {
		if math.Abs(predicted-observed) > 0.05 {
			return 1, nil
		}
		return 0, nil
	}))
	result, err := pvu.Evaluate(context.Background(), cases, pvu.SyntheticModel(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	score := result.Scores[0]
	fmt.Printf("%s: model %.2f, naive %.2f\n", score.Scorer, score.Model, score.Baselines[pvu.Naive])
	// Output: big_miss: model 0.01, naive 0.54
}

// renamed gives any model another name.
type renamed struct {
	forecast.SeriesForecaster
	name string
}

func (r renamed) Name() string                      { return r.name }
func (r renamed) Unwrap() forecast.SeriesForecaster { return r.SeriesForecaster }

func ExampleWrapper() {
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1, Length: 10})
	var rows []casefmt.ForecastRow
	for _, date := range cases[0].Dates[7:] {
		rows = append(rows, casefmt.ForecastRow{CaseID: cases[0].ID, Date: date, Value: 0.5})
	}
	result, err := pvu.Evaluate(context.Background(), cases, renamed{pvu.Table("mine", rows), "march"}, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Model.Name, result.Model.Kind)
	// Output: march table
}
