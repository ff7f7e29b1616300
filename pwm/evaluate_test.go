package pwm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/testkit"
)

// drawRecords makes a ragged panel: two tasks, several horizons, offsets and
// answer lists, late and missing outcomes, and outcomes that no one forecast.
func drawRecords(t *rapid.T) recordSet {
	random := rng.New(rapid.Uint64().Draw(t, "seed"))
	lists := [][]string{{"a", "b", "c"}, {"c", "a", "b"}, {"x", "y"}, {"d", "b", "a", "c"}}[:rapid.IntRange(1, 4).Draw(t, "lists")]
	attendance := rapid.SampledFrom([]float64{0.3, 0.8, 1}).Draw(t, "attendance")
	people, days := rapid.IntRange(1, 7).Draw(t, "people"), rapid.IntRange(1, 7).Draw(t, "days")
	var records recordSet
	for n := range people * days * 3 {
		person, day, turn := n%people, n/people/3, n/people%3
		if n > 0 && random.Float64() > attendance {
			continue
		}
		at := dayZero.Add(time.Duration(24*day+turn) * time.Hour).In(time.FixedZone("", 3600*(person/5)*5))
		answers := lists[random.IntN(len(lists))]
		o := forecast.Outcome{
			ParticipantID: fmt.Sprint("p", person), Task: []string{"u", "u", "v"}[turn], ForecastTime: at,
			ResolutionTime: at.Add(time.Duration(1+random.IntN(3)*23) * time.Hour), Answers: answers,
		}
		if o.Resolved = random.IntN(10) > 0; o.Resolved {
			o.Answer = answers[min(random.IntN(len(answers)), random.IntN(len(answers)))]
		}
		records.outcomes = append(records.outcomes, o)
		if n > 0 && random.IntN(12) == 0 {
			continue
		}
		f := forecast.Forecast{
			ParticipantID: o.ParticipantID, Task: o.Task, Time: at, Horizon: time.Duration(1+random.IntN(8)/7) * time.Hour,
			Answers: slices.Clone(answers), Probabilities: make([]float64, len(answers)), Model: "m",
		}
		f.Question = []string{"", "Now?", "Later?"}[random.IntN(3)]
		slices.Reverse(f.Answers)
		for range 10 {
			f.Probabilities[random.IntN(len(answers))] += 0.1
		}
		records.forecasts = append(records.forecasts, f)
	}
	return records
}

func (r recordSet) shuffled(seed uint64) recordSet {
	random, s := rng.New(seed), recordSet{slices.Clone(r.forecasts), slices.Clone(r.outcomes)}
	random.Shuffle(len(s.forecasts), func(a, b int) { s.forecasts[a], s.forecasts[b] = s.forecasts[b], s.forecasts[a] })
	random.Shuffle(len(s.outcomes), func(a, b int) { s.outcomes[a], s.outcomes[b] = s.outcomes[b], s.outcomes[a] })
	return s
}

func TestResultIsTheSameForAnyWorkersAndOrder(t *testing.T) {
	same := func(t fataler, records recordSet, opts Options) {
		var texts []string
		for _, workers := range []int{1, 8} {
			opts.Workers = workers
			result, err := records.shuffled(uint64(workers)).join(t).Evaluate(context.Background(), opts)
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, metricsText(t, result))
		}
		if diff := cmp.Diff(texts[0], texts[1]); diff != "" {
			t.Fatal(diff)
		}
	}
	grouped := DefaultOptions()
	grouped.MaxGroupPeople = 12
	same(t, syntheticRecords(t, SyntheticOptions{People: 30, Days: 30, StaggerDays: 9, PrivateLabels: true}), grouped)
	testkit.Check(t, func(t *rapid.T) { same(t, drawRecords(t), noWarmUp()) })
}

// The public baselines learn online, and the scorer's from all the records at once.
func TestPublicBaselinesAreTheScorersOwn(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		opts := noWarmUp()
		opts.ExtraBaselines = []forecast.ChoiceForecaster{baselines.Population(), baselines.Routine()}
		result, err := drawRecords(t).join(t).Evaluate(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		skill := result.Systems[0].Skill
		testkit.Close(t, "skill against R1", skill.Added[0].Bits, skill.R1.Bits, 1e-12)
		testkit.Close(t, "skill against R2", skill.Added[1].Bits, skill.R2.Bits, 1e-12)
	})
}

// walked returns a model's forecasts of every instance, under the texts of the records' own forecasts.
func (r recordSet) walked(t fataler, model forecast.ChoiceForecaster) []forecast.Forecast {
	texts := map[string]string{}
	for _, f := range r.forecasts {
		texts[f.Ref()] = f.Question
	}
	timeline := Timeline{Outcomes: r.outcomes}
	for _, o := range r.outcomes {
		timeline.Questions = append(timeline.Questions, forecast.Question{
			ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime, Horizon: time.Hour, Text: texts[o.Ref()], Answers: o.Answers,
		})
	}
	forecasts, err := WalkForward(context.Background(), timeline, model, WalkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return forecasts
}

func TestThePublicHabitBaselineIsTheScorersOwn(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		records.forecasts = records.walked(t, baselines.Habit())
		result, err := records.join(t).Evaluate(t.Context(), noWarmUp())
		if err != nil {
			t.Fatal(err)
		}
		if s := result.Systems[0]; s.Scored > 0 {
			testkit.Close(t, "skill against habit", s.Skill.Habit.Bits, 0, 1e-12)
		}
	})
}

func TestScoresByHand(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.8)
	records.add(0, "bo", "tea", 0)
	records.forecasts[0].Probabilities = []float64{0.808, 0.202} // the sum is divided out
	s := records.evaluate(t, noWarmUp()).Systems[0]
	losses := []float64{-math.Log2(0.9999*0.8 + 0.00005), -math.Log2(0.00005)}
	testkit.Close(t, "log score", s.LogScoreBits, (losses[0]+losses[1])/2, 1e-12)
	testkit.Close(t, "Brier", s.Brier, (0.08+2)/2, 1e-12)
	// On the first day both baselines are uniform, and cost one bit.
	testkit.Close(t, "skill against R1", s.Skill.R1.Bits, 1-s.LogScoreBits, 1e-12)
	testkit.Close(t, "R2's log score", s.Skill.R2.BaselineLogScoreBits, 1, 1e-12)
	if s.ZeroProbability != 1 || !warns(s.Warnings, "zero_probability") {
		t.Errorf("%d zero probabilities, warnings %v", s.ZeroProbability, s.Warnings)
	}
}

func TestWarmUpHistoryAndCoverageByHand(t *testing.T) {
	var records recordSet
	for day := range 24 {
		records.add(day, "ann", "tea", 0.8)
	}
	records.outcomes[0], records.outcomes[20] = outcomeOn(0, "ann", ""), outcomeOn(20, "ann", "")
	records.forecasts = slices.Delete(records.forecasts, 22, 23)
	// Ann's first resolved day is 1, which leaves days 15 to 23 without day 20. Day 22 was skipped.
	s := records.evaluate(t, Options{}).Systems[0]
	if s.Resolved != 21 || s.Scored != 7 || s.Coverage != 7.0/8 || s.CoverageGate.Verdict != Inconclusive {
		t.Errorf("%d resolved, %d scored, coverage %v: %+v", s.Resolved, s.Scored, s.Coverage, s.CoverageGate)
	}
	if got := s.CoverageGate.More.Forecasts; got != 12 { // (7 + 12)/(8 + 12) = 0.95
		t.Errorf("coverage needs %d more forecasts, want 12", got)
	}

	// Bo enters on day 20 with 20 days of history, of which days 14 to 19 are warmed up.
	records.add(20, "bo", "tea", 0.8)
	for add, coverage := range map[string]float64{"AddHistory": 8.0 / 9, "AddOutcome": 8.0 / 15} {
		j := records.join(t)
		for day := range 20 {
			if err := j.addOutcome(new(outcomeOn(day, "bo", "tea")), add == "AddHistory"); err != nil {
				t.Fatal(err)
			}
		}
		result, err := j.Evaluate(t.Context(), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if s := result.Systems[0]; s.Scored != 8 || s.Coverage != coverage {
			t.Errorf("after %s: %d scored and coverage %v, want 8 and %v", add, s.Scored, s.Coverage, coverage)
		}
	}
}

func TestCoverageIsOfTheSystemsOwnTasksAndDays(t *testing.T) {
	var records recordSet
	for day := range 6 {
		records.add(day, "ann", "tea", 0.8)
		other := outcomeOn(day, "ann", "tea")
		other.Task = "another"
		records.outcomes = append(records.outcomes, other)
	}
	records.forecasts = records.forecasts[3:]
	if s := records.evaluate(t, noWarmUp()).Systems[0]; s.Coverage != 1 || s.CoverageGate.Verdict != Pass {
		t.Errorf("coverage = %v: %+v", s.Coverage, s.CoverageGate)
	}
}

func TestIntervalForPeopleInGeneralByHand(t *testing.T) {
	// Against a coin, the three people gain 1, 0 and −1 bits each day, so se = 0. Leaving one
	// out gives −1/2, 0 and 1/2, for a variance of (2/3)·(1/2) = 1/3. R has qt(0.975, 2).
	var records recordSet
	for day := range 4 {
		for i, q := range []float64{1, 0.5, 0.25} {
			records.add(day, fmt.Sprint(i), "tea", q)
		}
	}
	opts := noWarmUp()
	opts.Floor = 1e-15
	opts.ExtraBaselines = []forecast.ChoiceForecaster{forecast.ChoiceFunc("coin", func(forecast.ChoiceQuery) []float64 { return []float64{0.5, 0.5} })}
	gain := records.evaluate(t, opts).Systems[0].Skill.Added[0]
	testkit.Close(t, "low", gain.GeneralLow, -4.302652729749464/math.Sqrt(3), 1e-9)
	testkit.Close(t, "high", gain.GeneralHigh, 4.302652729749464/math.Sqrt(3), 1e-9)
}

func TestEachLabelWarmsUpAndSetsTheMarginByHand(t *testing.T) {
	var records recordSet
	for day := range 36 {
		records.add(day, "ann", "coffee", 0.8)
		if day >= 16 && day != 31 {
			records.forecasts[day].Answers[0], records.outcomes[day].Answers[0] = "chai", "chai"
		}
	}
	// Tea is scored on days 14, 15 and 31, and chai on day 30 and from day 32. Each had been on offer this often.
	var margin float64
	for _, n := range []float64{14, 15, 16, 14, 15, 16, 17, 18} {
		margin += 1 / (2 * math.Ln2 * n) / 8
	}
	s := records.evaluate(t, Options{}).Systems[0]
	if s.Scored != 8 || s.Coverage != 1 {
		t.Errorf("%d scored, coverage %v", s.Scored, s.Coverage)
	}
	testkit.Close(t, "margin", s.Skill.MarginBits, margin, 1e-15)
}

func TestNothingScoredIsInconclusiveAndNull(t *testing.T) {
	opts := Options{ExtraBaselines: []forecast.ChoiceForecaster{baselines.Routine()}}
	result := recordSet{forecasts: []forecast.Forecast{forecastOn(0, "ann", "m", 0.5, 0.5)}}.evaluate(t, opts)
	s, text := result.Systems[0], metricsText(t, result)
	if s.Verdict != Inconclusive || !warns(s.Warnings, "no_outcomes") || !strings.Contains(text, `"log_score_bits": null`) || strings.Contains(text, "NaN") {
		t.Errorf("metrics.json:\n%s", text)
	}
}

func TestUnusableOptionsAreRefusedByName(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.8)
	for want, change := range map[string]func(*Options){
		"alpha is NaN":       func(o *Options) { o.Alpha = math.NaN() },
		"DefaultOptions":     func(o *Options) { o.Settings = Settings{Seed: 1} },
		"warm_up_days is -1": func(o *Options) { o.WarmUpDays = -1 },
		`"Mars/Olympus"`:     func(o *Options) { o.Zone = "Mars/Olympus" },
		`"Local"`:            func(o *Options) { o.Zone = "Local" },
		`the model "typo"`:   func(o *Options) { o.BaselineModels = []string{"typo"} },
		"a system to test":   func(o *Options) { o.BaselineModels = []string{"m"} },
		"the model is nil":   func(o *Options) { o.ExtraBaselines = []forecast.ChoiceForecaster{nil} },
	} {
		opts := DefaultOptions()
		change(&opts)
		if _, err := Evaluate(t.Context(), records.forecasts, records.outcomes, opts); !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %s", err, want)
		}
	}
}

func TestEvaluateStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	records := syntheticRecords(t, SyntheticOptions{People: 2, Days: 2})
	if _, err := Evaluate(ctx, records.forecasts, records.outcomes, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	for _, size := range []SyntheticOptions{{People: 20, Days: 44, PerDay: 1}, {People: 1000, Days: 25, PerDay: 4}, {People: 1000, Days: 250, PerDay: 4}} {
		b.Run(fmt.Sprint(size.People*size.Days*size.PerDay), func(b *testing.B) {
			records := syntheticRecords(b, size)
			personal := slices.DeleteFunc(records.forecasts, func(f forecast.Forecast) bool { return f.Model != "personal" })
			for b.Loop() {
				if _, err := Evaluate(b.Context(), personal, records.outcomes, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func fileWith(t *testing.T, name, text string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func evaluateFiles(t *testing.T, files Files, opts Options) *Result {
	t.Helper()
	result, err := EvaluateFiles(t.Context(), files, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestFilesGiveTheResultOfTheirRecords(t *testing.T) {
	outcomes := strings.SplitAfterN(textOf(t, sampleDir, "outcomes.jsonl"), "\n", 3)
	files := Files{
		Forecasts: []string{filepath.Join(sampleDir, "forecasts.jsonl")},
		Outcomes:  append(fileWith(t, "rest.jsonl", outcomes[2]), fileWith(t, "second.jsonl", outcomes[1])...),
		History:   fileWith(t, "first.jsonl", outcomes[0]),
	}
	got, want := evaluateFiles(t, files, Options{}), syntheticRecords(t, sampleOptions).evaluate(t, Options{})
	if metricsText(t, got) != metricsText(t, want) {
		t.Errorf("from files: %+v\nin memory: %+v", got.Counts, want.Counts)
	}
}

func TestProblemsOfAllFilesAreListedTogether(t *testing.T) {
	first, _, _ := strings.Cut(textOf(t, sampleDir, "forecasts.jsonl"), "\n")
	revised := regexp.MustCompile(`"probabilities":\{.*?\}`).ReplaceAllString(first, `"probabilities":{"work":1}`)
	files := Files{Forecasts: fileWith(t, "f.jsonl", first+"\n\n"+revised+"\n"), Outcomes: []string{"absent.jsonl"}}
	_, err := EvaluateFiles(t.Context(), files, Options{})
	want := regexp.MustCompile(`f\.jsonl:3: .* conflicts with .*f\.jsonl:1: .*revised.*\nabsent\.jsonl: no such file`)
	if !errors.Is(err, forecast.ErrInvalid) || !want.MatchString(err.Error()) {
		t.Errorf("error = %v", err)
	}
}

func TestInputWarningsReachTheResultAndNameNothing(t *testing.T) {
	odd := strings.Replace(textOf(t, sampleDir, "outcomes.jsonl"), `"protocol_version"`, `"secret field"`, 1)
	dir := filepath.Dir(fileWith(t, "secret.jsonl", odd)[0])
	if err := os.WriteFile(filepath.Join(dir, "secret.md"), []byte("Notes\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	result := evaluateFiles(t, Files{Forecasts: []string{filepath.Join(sampleDir, "forecasts.jsonl")}, Outcomes: []string{dir}}, Options{})
	text := metricsText(t, result)
	if strings.Count(text, `"code": "input_`) != 3 || strings.Contains(text, "secret") || strings.Contains(text, "P00") {
		t.Errorf("the result has the warnings %v", result.Warnings)
	}
}

func TestTheProtocolsPrintedRecords(t *testing.T) {
	records := regexp.MustCompile(`(?s)\{\s*"participant_id".*?"PWM-0\.1"\s*\}`).FindAllString(textOf(t, testkit.RealData(t, "..", "protocols", "pwm-0.1.txt")), -1)
	if len(records) != 2 {
		t.Fatalf("found %d records in the protocol, want 2", len(records))
	}
	files := Files{Forecasts: fileWith(t, "forecast.json", records[0]), Outcomes: fileWith(t, "outcome.json", records[1])}
	s := evaluateFiles(t, files, Options{}).Systems[0]
	testkit.Close(t, "Brier", s.Brier, 0.80, 1e-12)
	testkit.Close(t, "log score", s.LogScoreBits, -math.Log2(0.9999*0.25+0.0001/5), 1e-12)
	unfloored := DefaultOptions()
	unfloored.Floor = 1e-15
	testkit.Close(t, "log score before the floor", evaluateFiles(t, files, unfloored).Systems[0].LogScoreBits, 2, 1e-12)
}

func TestTimeUsePanelMatchesTheIndependentImplementation(t *testing.T) {
	var expected struct {
		Baselines map[string]float64 `json:"baseline_log_score_bits"`
		Systems   map[string]System  `json:"systems"`
	}
	if err := strictjson.Unmarshal([]byte(textOf(t, testkit.RealData(t, "expected", "pwm.json"))), &expected); err != nil {
		t.Fatal(err)
	}
	result := evaluateFiles(t, Files{
		Forecasts: []string{testkit.RealData(t, "time-use", "forecasts.jsonl")}, Outcomes: []string{testkit.RealData(t, "time-use", "outcomes.jsonl")},
	}, Options{})
	for _, model := range []string{"personal-logit", "crowd-recent"} {
		got, want := systemNamed(t, result, model), expected.Systems[model]
		if got.Verdict == Pass || got.Calibration.Verdict != want.Calibration.Verdict {
			t.Errorf("%s: %s", model, got.Reason)
		}
		for name, pair := range map[string][2]float64{
			"resolved": {float64(got.Resolved), float64(want.Resolved)}, "scored": {float64(got.Scored), float64(want.Scored)},
			"days": {float64(got.Days), float64(want.Days)}, "log score": {got.LogScoreBits, want.LogScoreBits}, "Brier": {got.Brier, want.Brier},
			"R1's log score":    {got.Skill.R1.BaselineLogScoreBits, expected.Baselines["r1"]},
			"R2's log score":    {got.Skill.R2.BaselineLogScoreBits, expected.Baselines["r2"]},
			"calibration error": {got.Calibration.Error, want.Calibration.Error}, "debiased error": {got.Calibration.Debiased, want.Calibration.Debiased},
			"calibration low":    {got.Calibration.Low, want.Calibration.Low},
			"calibration margin": {got.Calibration.High - got.Calibration.Debiased, want.Calibration.High - want.Calibration.Error},
			"statistic":          {got.Permutation.Statistic, want.Permutation.Statistic}, "matched": {got.Permutation.MatchedShare, want.Permutation.MatchedShare},
			"p": {got.Permutation.P, want.Permutation.P}, // both lie at an end of the range, whatever the seed
		} {
			testkit.Close(t, model+": "+name, pair[0], pair[1], 1e-9)
		}
		for _, pair := range [][2]Gain{{got.Skill.R1, want.Skill.R1}, {got.Skill.R2, want.Skill.R2}} {
			got, want := pair[0], pair[1]
			name := model + " against " + got.Baseline
			testkit.Close(t, name+": bits", got.Bits, want.Bits, 1e-9)
			testkit.Close(t, name+": se", got.StdErr, want.StdErr, 1e-9)
			testkit.Close(t, name+": low", got.Low, want.Low, 0.3*want.StdErr)
			testkit.Close(t, name+": high", got.High, want.High, 0.3*want.StdErr)
		}
	}
}
