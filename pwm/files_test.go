package pwm

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/testkit"
)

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
	if err := os.WriteFile(filepath.Join(dir, "secret.csv"), []byte("a,b\n"), 0o644); err != nil {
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
	for model, verdict := range map[string]Verdict{"personal-logit": Inconclusive, "crowd-recent": Fail} {
		got, want := systemNamed(t, result, model), expected.Systems[model]
		if got.Verdict != verdict || got.Skill.Verdict != verdict || got.Calibration.Verdict != want.Calibration.Verdict {
			t.Errorf("%s: %s", model, got.Reason)
		}
		for name, pair := range map[string][2]float64{
			"resolved": {float64(got.Resolved), float64(want.Resolved)}, "scored": {float64(got.Scored), float64(want.Scored)},
			"days": {float64(got.Days), float64(want.Days)}, "log score": {got.LogScoreBits, want.LogScoreBits}, "Brier": {got.Brier, want.Brier},
			"R1's log score":    {got.Skill.R1.BaselineLogScoreBits, expected.Baselines["r1"]},
			"R2's log score":    {got.Skill.R2.BaselineLogScoreBits, expected.Baselines["r2"]},
			"calibration error": {got.Calibration.Error, want.Calibration.Error}, "debiased error": {got.Calibration.Debiased, want.Calibration.Debiased},
			"calibration low": {got.Calibration.Low, want.Calibration.Low}, "calibration high": {got.Calibration.High, want.Calibration.High},
			"statistic": {got.Permutation.Statistic, want.Permutation.Statistic}, "matched": {got.Permutation.MatchedShare, want.Permutation.MatchedShare},
			"wrong person": {got.Permutation.WrongPersonBits, want.Permutation.WrongPersonBits},
			"p":            {got.Permutation.P, want.Permutation.P}, // both lie at an end of the range, whatever the seed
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
