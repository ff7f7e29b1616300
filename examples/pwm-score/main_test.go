package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
)

const (
	sampleForecasts = "../../testdata/panel/forecasts.jsonl"
	sampleOutcomes  = "../../testdata/panel/outcomes.jsonl"
	sampleLedger    = "../../testdata/v1/pwm/ledger"
	sampleEvidence  = "../../testdata/v2/evidence"
)

func TestExitCodes(t *testing.T) {
	files := "--forecasts " + sampleForecasts + " --outcomes " + sampleOutcomes
	for _, c := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"", 0, "personal (L2): pass", "built-in synthetic sample"},
		{"--help", 0, "--warm-up-days", ""},
		{files + " --baseline crowd", 0, "crowd (L0)", ""},
		{files + " --require-skill", 3, "retrospective", "no system can claim"},
		{"--forecasts " + sampleOutcomes + " --outcomes " + sampleOutcomes, 1, "", "outcomes.jsonl:1"},
		{"--forecasts " + sampleForecasts, 2, "", "--outcomes is required"},
		{"--ledger " + sampleLedger + " --checkpoint " + sampleLedger + "/../checkpoint.txt", 0, "Gates", ""},
		{"--ledger " + sampleLedger + " --checkpoint " + sampleLedger + "/.. --checkpoint " + sampleEvidence + " --roots " + sampleEvidence + "/root.pem", 0, "Stamped before", "passed over"},
		{"--ledger " + sampleLedger + " --checkpoint " + sampleEvidence + " --roots " + sampleEvidence + "/root.pem", 1, "", "checkpoint.tsr stamps none"},
		{"--ledger " + sampleLedger + " " + sampleLedger, 1, "", "the same ledger"},
		{"--ledger " + sampleLedger + " --seed 2", 2, "", "froze its settings"},
		{files + " --checkpoint c.txt", 2, "", "--ledger is required"},
		{files + " stray.jsonl", 2, "", "unexpected argument"},
		{"--warm-up-days -1", 2, "", "warm_up_days is -1"},
	} {
		got := cli.Capture(t.Context(), run, "", strings.Fields(c.args)...)
		if got.Code != c.code || !strings.Contains(got.Stdout, c.stdout) || !strings.Contains(got.Stderr, c.stderr) {
			t.Errorf("pwm-score %s: %+v", c.args, got)
		}
	}
}

func TestFlagsReachTheMetrics(t *testing.T) {
	out := filepath.Join(t.TempDir(), "new")
	got := cli.Capture(t.Context(), run, "", "--forecasts", sampleForecasts, "--outcomes", sampleOutcomes, "--out", out,
		"--seed", "7", "--warm-up-days", "0", "--zone", "Asia/Tokyo")
	metrics, err := os.ReadFile(filepath.Join(out, "metrics.json"))
	if got.Code != 0 || err != nil {
		t.Fatalf("%+v, %v", got, err)
	}
	for _, want := range []string{`"seed": "7"`, `"warm_up_days": 0`, `"zone": "Asia/Tokyo"`, `"sealed": false`, `"personal_skill_bits": null`} {
		if !strings.Contains(string(metrics), want) {
			t.Errorf("metrics.json lacks %s", want)
		}
	}
}
