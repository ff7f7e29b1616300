package forecast_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func sampleForecast() forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: "p-1", Task: "place", Time: firstDay.In(time.FixedZone("", -7*3600)), Horizon: time.Hour, Model: "m",
		Answers: []string{"work", "home"}, Probabilities: []float64{0.8, 0.18}, Position: forecast.Position{File: "f.jsonl", Line: 7},
	}
}

func sampleOutcome() forecast.Outcome {
	f := sampleForecast()
	return forecast.Outcome{
		ParticipantID: f.ParticipantID, Task: f.Task, ForecastTime: f.Time, ResolutionTime: day(1),
		Resolved: true, Answer: "home", Answers: f.Answers, Position: forecast.Position{Line: 3},
	}
}

func TestForecastValidate(t *testing.T) {
	for want, spoil := range map[string]func(*forecast.Forecast){
		"participant id is empty": func(f *forecast.Forecast) { f.ParticipantID = "" },
		"task is empty":           func(f *forecast.Forecast) { f.Task = "" },
		"time is missing":         func(f *forecast.Forecast) { f.Time = time.Time{} },
		"horizon is 0s":           func(f *forecast.Forecast) { f.Horizon = 0 },
		"model is empty":          func(f *forecast.Forecast) { f.Model = "" },
		"at least 2 answers":      func(f *forecast.Forecast) { f.Answers = f.Answers[:1] },
		"an answer is empty":      func(f *forecast.Forecast) { f.Answers[1] = "" },
		`"work" is listed twice`:  func(f *forecast.Forecast) { f.Answers[1] = "work" },
		`"5" is listed twice`:     func(f *forecast.Forecast) { f.Answers = append(manyAnswers(200), "5") },
		"1 probabilities for 2":   func(f *forecast.Forecast) { f.Probabilities = []float64{1} },
		`of "home" is NaN`:        func(f *forecast.Forecast) { f.Probabilities[1] = math.NaN() },
		`of "home" is -0.1`:       func(f *forecast.Forecast) { f.Probabilities = []float64{1.1, -0.1} },
		"sum to 0.979":            func(f *forecast.Forecast) { f.Probabilities[1] = 0.179 },
		"look like percentages":   func(f *forecast.Forecast) { f.Probabilities = []float64{80, 20} },
	} {
		f := sampleForecast()
		spoil(&f)
		wantInvalid(t, f.Validate(), "f.jsonl:7: ", want)
	}
}

func TestOutcomeValidate(t *testing.T) {
	for want, spoil := range map[string]func(*forecast.Outcome){
		"resolution time is missing": func(o *forecast.Outcome) { o.ResolutionTime = time.Time{} },
		"must be after":              func(o *forecast.Outcome) { o.ResolutionTime = firstDay },
		"unresolved but has":         func(o *forecast.Outcome) { o.Resolved = false },
		"has no outcome":             func(o *forecast.Outcome) { o.Answer = "" },
		`"gym" is not one of`:        func(o *forecast.Outcome) { o.Answer = "gym" },
		"only by case":               func(o *forecast.Outcome) { o.Answer = "Home" },
		"at least 2 answers":         func(o *forecast.Outcome) { o.Answers = nil },
	} {
		o := sampleOutcome()
		spoil(&o)
		wantInvalid(t, o.Validate(), "line 3: ", want)
	}
}

func manyAnswers(n int) (answers []string) {
	for i := range n {
		answers = append(answers, strconv.Itoa(i))
	}
	return answers
}

func TestValidInputPassesWithoutAllocating(t *testing.T) {
	wide, open := sampleOutcome(), sampleOutcome()
	wide.Answers, wide.Answer = manyAnswers(100), "42"
	open.Resolved, open.Answer, open.ResolutionTime = false, "", time.Time{}
	for i, validate := range []func() error{sampleForecast().Validate, sampleOutcome().Validate, wide.Validate, open.Validate, dailyCase(0, 0.5, 1).Validate} {
		var err error
		if allocations := testing.AllocsPerRun(10, func() { err = validate() }); err != nil || allocations > 0 {
			t.Errorf("input %d: error %v, %v allocations", i, err, allocations)
		}
	}
}

func TestCaseValidate(t *testing.T) {
	for want, spoil := range map[string]func(*forecast.Case){
		"no id":                        func(c *forecast.Case) { c.ID = "" },
		`"daily": 2 dates for 3`:       func(c *forecast.Case) { c.Dates = c.Dates[:2] },
		"on 2024-01-02 is NaN":         func(c *forecast.Case) { c.Values[1] = math.NaN() },
		"on 2024-01-03 is 35":          func(c *forecast.Case) { c.Values[2] = 35 },
		"index 2 is not after":         func(c *forecast.Case) { c.Dates[2] = c.Dates[1] },
		`column "volume" has 0 values`: func(c *forecast.Case) { c.Columns = []forecast.Column{{Name: "volume"}} },
		"ends outside the network":     func(c *forecast.Case) { c.Nodes, c.Edges = []string{"a"}, []forecast.Edge{{Source: "a", Target: "b"}} },
		"has the weight NaN":           func(c *forecast.Case) { c.Nodes, c.Edges = []string{""}, []forecast.Edge{{Weight: math.NaN()}} },
		"follows a later one":          func(c *forecast.Case) { c.Interventions = []forecast.Intervention{{Date: day(2)}, {Date: day(1)}} },
	} {
		c := dailyCase(0.1, 0.2, 0.3)
		spoil(&c)
		wantInvalid(t, c.Validate(), want)
	}
}

func TestRefKeepsTheOffset(t *testing.T) {
	const want = "p-1-2023-12-31T17:00:00-07:00-place"
	if f, o := sampleForecast().Ref(), sampleOutcome().Ref(); f != want || o != want {
		t.Errorf("got %q and %q, want %q", f, o, want)
	}
}

func TestDistributionIsScaledAndImmutable(t *testing.T) {
	f := sampleForecast()
	d := must(f.Distribution())
	f.Answers[0], f.Probabilities[0], d.Answers()[0], d.Probabilities()[0] = "x", 0, "y", 0
	p, listed := d.Probability("work")
	testkit.Close(t, "probability", p, 0.8/0.98, 1e-15)
	if _, stray := d.Probability("x"); !listed || stray {
		t.Errorf("the answers became %q", d.Answers())
	}
}

func TestChoiceFuncChecksItsProbabilities(t *testing.T) {
	query := forecast.ChoiceQuery{Question: forecast.Question{Answers: []string{"a", "b"}}}
	model := forecast.ChoiceFunc("m", func(forecast.ChoiceQuery) []float64 { return []float64{0.2, 0.2} })
	wantInvalid(t, errorOf(model.Predict(t.Context(), query)), "sum to 0.4")
}
