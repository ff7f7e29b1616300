package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

const (
	questions = "../../testdata/panel/questions.jsonl"
	outcomes  = "../../testdata/panel/outcomes.jsonl"
	evidence  = "../../testdata/panel/evidence.jsonl"
)

func runModel(t *testing.T, command string, args ...string) cli.Output {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	return cli.Capture(t.Context(), run, "", append(args, "--questions", questions, "--outcomes", outcomes, "--evidence", evidence, "--model-cmd", command)...)
}

// frequency is the Go twin of model.py.
func frequency(q forecast.ChoiceQuery) []float64 {
	p := make([]float64, len(q.Answers))
	for k, answer := range q.Answers {
		count := 1.0
		for _, past := range q.Past {
			if past.Answer == answer {
				count++
			}
		}
		p[k] = count / float64(len(q.Past)+len(q.Answers))
	}
	return p
}

func TestThePythonModelForecastsAsItsGoTwin(t *testing.T) {
	dir := t.TempDir()
	records := filepath.Join(dir, "new", "forecasts.jsonl")
	if got := runModel(t, "python3 model.py", "--records", records, "--out", dir); got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	if _, err := os.Stat(filepath.Join(dir, "metrics.json")); err != nil {
		t.Error(err)
	}
	timeline, _, err := pwm.ReadTimeline(t.Context(), pwm.TimelineFiles{Questions: []string{questions}, Outcomes: []string{outcomes}})
	if err != nil {
		t.Fatal(err)
	}
	want, err := pwm.WalkForward(t.Context(), timeline, forecast.ChoiceFunc("twin", frequency), pwm.WalkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	n := 0
	_, err = casefmt.ReadForecasts(t.Context(), records, casefmt.Options{}, func(got forecast.Forecast) error {
		for k, p := range got.Probabilities {
			testkit.Close(t, got.Ref(), p, want[n].Probabilities[k], 1e-15)
		}
		n++
		return nil
	})
	if err != nil || n != len(want) {
		t.Errorf("read %d of %d records, error %v", n, len(want), err)
	}
}

func TestACommandIsSentNothingLaterOrAboveItsTier(t *testing.T) {
	// The times are all in UTC, so they compare as text.
	const spy = `python3 -c 'import json, sys
tiers = set()
for line in sys.stdin:
    q = json.loads(line)
    times = [o["resolution_time"] for o in q["new_outcomes"]] + [e["time"] for e in q["new_evidence"]]
    tiers |= {e["evidence_tier"] for e in q["new_evidence"]}
    assert all(o["question"] == q["question"] != "" for o in q["new_outcomes"])
    assert all(t <= q["forecast_time"] for t in times) and tiers == {"L0", "L1"}, tiers
    print(json.dumps({"probabilities": {q["answer_space"][0]: 1}}), flush=True)'`
	records := filepath.Join(t.TempDir(), "forecasts.jsonl")
	if got := runModel(t, spy, "--tier", "L1", "--records", records); got.Code != 0 {
		t.Errorf("at its tier: %+v", got)
	}
	if got := runModel(t, spy, "--tier", "L2", "--records", records); got.Code != 1 || !strings.Contains(got.Stderr, "AssertionError") {
		t.Errorf("the spy should notice the evidence of a higher tier: %+v", got)
	}
}

func TestABadReplyNamesTheInstanceAndWritesNothing(t *testing.T) {
	for reply, want := range map[string]string{
		`{\"probabilities\": {\"nonsense\": 1}}`: `"nonsense", which is not one of the answers`,
		`{\"p\": [1]}`:                           "has no probabilities",
		`hello`:                                  `replied "hello"`,
	} {
		dir := filepath.Join(t.TempDir(), "out")
		got := runModel(t, `python3 -c 'input(); print("`+reply+`")'`, "--out", dir)
		if got.Code != 1 || !strings.Contains(got.Stderr, want) || !strings.Contains(got.Stderr, "2026-01-05T00:00:00Z") {
			t.Errorf("%s: %+v", reply, got)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: a report was written", reply)
		}
	}
}

func TestATimelinePastTheLimitIsRefusedOnceBeforeTheModelRuns(t *testing.T) {
	out := runModel(t, "no-such-program", "--max-memory-bytes", "200000")
	if out.Code != 1 || strings.Count(out.Stderr, "raise --max-memory-bytes") != 1 || strings.Contains(out.Stderr, "no-such-program") {
		t.Errorf("got %+v", out)
	}
}

func TestALedgerGivesTheHistoryThatItsFilesWould(t *testing.T) {
	dir := t.TempDir()
	ledgerDir, fromFiles, fromLedger := filepath.Join(dir, "ledger"), filepath.Join(dir, "a.jsonl"), filepath.Join(dir, "b.jsonl")
	if out := runModel(t, "python3 model.py", "--records", fromFiles); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	timeline, _, err := pwm.ReadTimeline(t.Context(), pwm.TimelineFiles{Outcomes: []string{outcomes}})
	if err != nil {
		t.Fatal(err)
	}
	later := func() time.Time { return time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC) }
	ledger, err := pwm.CreateLedger(t.Context(), ledgerDir, pwm.Study{Private: true}, pwm.LedgerOptions{Now: later})
	if err == nil {
		_, err = ledger.Resolve(t.Context(), timeline.Outcomes)
	}
	if err != nil {
		t.Fatal(err)
	}
	out := cli.Capture(t.Context(), run, "", "--questions", questions, "--ledger", ledgerDir, "--model-cmd", "python3 model.py", "--records", fromLedger)
	want, _ := os.ReadFile(fromFiles)
	got, _ := os.ReadFile(fromLedger)
	if out.Code != 0 || len(want) == 0 || !bytes.Equal(got, want) {
		t.Errorf("%+v: the ledger gave %d bytes of forecasts, and the files %d", out, len(got), len(want))
	}
}
