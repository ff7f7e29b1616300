package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pvu"
)

// archiveSamples writes cases, and the archive of a run on them, into a new current folder.
func archiveSamples(t *testing.T) {
	t.Chdir(t.TempDir())
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 3})
	if err == nil {
		err = casefmt.WriteCases("cases", cases)
	}
	if err == nil {
		_, err = pvu.Run(t.Context(), cases, pvu.SyntheticModel(), pvu.DefaultConfig(), pvu.RunOptions{Out: "run"})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestExitCodes(t *testing.T) {
	archiveSamples(t)
	for _, tc := range []struct {
		args string
		code int
		want string
	}{
		{"--cases cases run", 0, "Verified"},
		{"run --cases cases --json", 0, `"differences": []`},
		{"--cases cases run --require bronze", 3, "the level is none"},
		{"--cases cases cases", 1, "is not an archive"},
		{"--cases cases", 2, "argument is missing"},
	} {
		out := cli.Capture(t.Context(), run, "", strings.Fields(tc.args)...)
		if out.Code != tc.code || !strings.Contains(out.Stdout+out.Stderr, tc.want) {
			t.Errorf("%s: %+v, want exit %d with %q", tc.args, out, tc.code, tc.want)
		}
	}
}

func TestOneEditIsNamed(t *testing.T) {
	for _, tc := range []struct{ file, pattern, replacement, want string }{
		{"run/forecasts.csv", `(sample_case_002,[-\d]+),[^,]+`, "$1,0.123", "metrics.json [sample_case_002].model.mae"},
		{"run/metrics.json", `"mae": [^,]+`, `"mae": 0.001`, "metrics.json [sample_case_001].model.mae: archived 0.001, recomputed 0.0"},
		{"cases/sample_case_003/timeseries.csv", `(?m)^([-\d]+),[\d.]+`, "$1,0.123", "case sample_case_003: its training part has changed"},
	} {
		archiveSamples(t)
		data, err := os.ReadFile(tc.file)
		if err != nil {
			t.Fatal(err)
		}
		pattern := regexp.MustCompile(tc.pattern)
		first := pattern.FindString(string(data))
		edited := strings.Replace(string(data), first, pattern.ReplaceAllString(first, tc.replacement), 1)
		if err := os.WriteFile(tc.file, []byte(edited), 0o644); err != nil {
			t.Fatal(err)
		}
		if out := cli.Capture(t.Context(), run, "", "--cases", "cases", "run"); out.Code != 1 || !strings.Contains(out.Stdout, tc.want) {
			t.Errorf("after an edit of %s: %+v, want %q", tc.file, out, tc.want)
		}
	}
}
