package pvu

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

const runnerConfig = `# As kept by users of the protocol's runner.
cases_dir: datasets/pvu_cases
output_dir: "reports/é"
seed: 7
train_ratio: 0.8
val_ratio: null
turning_points: {order: 3, min_prominence: 5e-2, tolerance: 0}
statistics:
  alpha: .01   # stricter
  dm_horizon: 2
pvu_levels:
  bronze: {min_cases: 1}
`

func readConfigText(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pvu.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadConfig(path)
}

func TestConfigIsReadAsPeopleSaveIt(t *testing.T) {
	want := configWith(func(c *Config) {
		c.CasesDir, c.OutputDir, c.Seed, c.TrainRatio = "datasets/pvu_cases", "reports/é", 7, 0.8
		c.TurningPoints = forecast.TurningPointOptions{Order: 3, MinProminence: 0.05}
		c.Statistics.Alpha, c.Statistics.DMHorizon = 0.01, 2
	})
	utf16 := []byte{0xff, 0xfe}
	for _, r := range runnerConfig {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"plain":        runnerConfig,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(runnerConfig, "\n", "\r\n"),
		"UTF-16":       string(utf16),
		"YAML 1.2":     "# Saved by a tool.\r\n%YAML 1.2\r\n---\r\n" + runnerConfig,
		"dotted key":   strings.ReplaceAll(runnerConfig, "  dm_horizon", "statistics.dm_horizon"),
		"alias":        strings.NewReplacer("order: 3", "order: &o 3", "min_cases: 1", "a: *o, a: 2").Replace(runnerConfig),
		"markers":      "---\n" + runnerConfig + "---\n",
		"words":        runnerConfig + "rehearsal: 'No'\nconsistency_check: off\nwalk_forward: +0\nformat_version: 1\n",
		"quoted":       strings.ReplaceAll(runnerConfig, "seed: 7", `"seed": '7'`),
	} {
		if got, err := readConfigText(t, text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(want, got))
		}
	}
	if got, err := ReadConfig("../testdata/pvu.yaml"); err != nil || !cmp.Equal(got, DefaultConfig()) {
		t.Errorf("the sample of the defaults: got %+v, %v", got, err)
	}
	if got, err := readConfigText(t, "# nothing is set\n"); err != nil || !cmp.Equal(got, DefaultConfig()) {
		t.Errorf("only a comment: got %+v, %v", got, err)
	}
}

func TestConfigProblemsNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"seed: 1.5":                     `pvu.yaml:1: seed is "1.5": it must be a whole number`,
		"\n":                            "the file is empty",
		"seed:\u00a01\nwalk_forward: 1": "line 1 has a no-break space",
		"seed: -1":                      "whole number of 0 or more",
		"seed: 010":                     "no leading zero",
		"seed: 99999999999999999999":    "a smaller number",
		"seed:":                         "seed has no value",
		"seed: [1]":                     "a single value",
		"seed: 1\nseed: 2":              "pvu.yaml:2: seed is also set on line 1: keep one",
		"statistics.alpha: 0.01\nstatistics:\n  alpha: 0.02": "pvu.yaml:3: statistics.alpha is also set on line 1",
		strings.Repeat("a:\n", 1<<12):                        `pvu.yaml:1: unknown key "a"`,
		"\ntrain_ratio: 70":                                  "pvu.yaml:2: train_ratio is 70: it must be above 0 and below 1",
		"train_ratio: 0,7":                                   "decimal point",
		"train_ratio: nan":                                   `train_ratio is "nan"`,
		"rehearsal: maybe":                                   "true or false",
		"sede: 1\nrehearsal: 2":                              "the keys are cases_dir, output_dir, seed",
		"sede: 1\nwalk_forward: x":                           "pvu.yaml:2: walk_forward",
		"alpha: 0.01":                                        "statistics.alpha, ",
		"statistics:\n  seed: 1":                             `pvu.yaml:2: unknown key "statistics.seed": the keys are cases_dir, output_dir, seed`,
		"statistics:\n  alfa: 0.01":                          `pvu.yaml:2: unknown key "statistics.alfa"`,
		"statistics: 0.05":                                   "pvu.yaml:1: statistics is a block",
		"statistics: &a {statistics: *a}":                    "unknown key",
		"- seed":                                             `line 1 is no setting: write each setting as "key: value"`,
		"statistics:\n\talpha: 0.01":                         "indent with spaces",
		"seed: 1\n---\nseed: 2":                              "second YAML document",
		"new_key: 1\nformat_version: 2":                      "format version 2",
		strings.Repeat("# padding\n", 1<<17):                 "pvu.yaml",
	} {
		_, err := readConfigText(t, text)
		if errorMentions(t, err, want); !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%.40q: %v does not match ErrInvalid", text, err)
		}
	}
	if _, err := ReadConfig(filepath.Join(t.TempDir(), "absent.yaml")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}

func checkConfigRoundTrip(t testkit.Reporter, cfg Config) {
	text := cfg.stored().yaml()
	cfg.CasesDir, cfg.OutputDir = "", "" // an archive has no paths
	if got, err := DecodeConfig(text, "pvu.yaml"); err != nil || !cmp.Equal(got, cfg) {
		t.Errorf("%v\n%s\n%s", err, text, cmp.Diff(cfg, got))
	}
}

func TestAWrittenConfigReadsBack(t *testing.T) {
	share, steps := rapid.Float64Range(1e-9, 0.999), rapid.IntRange(1, maxSteps)
	testkit.Check(t, func(rt *rapid.T) {
		checkConfigRoundTrip(rt, Config{
			IndependenceStatement: rapid.String().Draw(rt, "statement"), Seed: rapid.Uint64().Draw(rt, "seed"),
			TrainRatio: share.Draw(rt, "train"), ValRatio: share.Draw(rt, "val"), WalkForward: steps.Draw(rt, "h"),
			Rehearsal: rapid.Bool().Draw(rt, "rehearsal"), ConsistencyCheck: rapid.Bool().Draw(rt, "check"),
			TurningPoints: forecast.TurningPointOptions{Order: steps.Draw(rt, "order"), MinProminence: share.Draw(rt, "range"), Tolerance: steps.Draw(rt, "tolerance")},
			Statistics: StatisticsConfig{
				Alpha: share.Draw(rt, "alpha"), DMHorizon: steps.Draw(rt, "dm"),
				WinShare: share.Draw(rt, "wins"), BootstrapDraws: 100 + steps.Draw(rt, "draws"),
			},
		})
	})
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{runnerConfig, "seed: &a 3\nwalk_forward: *a", "independence_statement: |\n  two\n  lines", `{"seed": 1}`, "? [a]\n: b", "pvu_levels: &a [*a]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := DecodeConfig(text, "pvu.yaml")
		if err == nil {
			checkConfigRoundTrip(t, cfg)
		} else if !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	})
}

// The digests are those in the samples' run logs.
func TestStoredSettingsKeepTheirBytes(t *testing.T) {
	for _, study := range []string{"../testdata/v1/pvu/", "../testdata/v2/pvu/", "testdata/command-v1/"} {
		cfg, err := ReadConfig(study + "archive/pvu.yaml")
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{"pvu-runs.jsonl": cfg.stored().digest(), "archive/pvu.yaml": string(cfg.stored().yaml())} {
			data, err := os.ReadFile(study + name)
			if err != nil || !strings.Contains(strings.ReplaceAll(string(data), "\r", ""), want) {
				t.Errorf("%s%s lacks %s: %v", study, name, want, err)
			}
		}
	}
}
