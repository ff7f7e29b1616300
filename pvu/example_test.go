package pvu_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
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
	// case "sample_case_001" has no forecast for 1 of its 3 dates from 2000-01-08 to 2000-01-10, the first being 2000-01-10: add those rows, or check the split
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
