package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/cli"
)

func TestQuickstartRunsInAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	got := cli.Capture(t.Context(), run, "")
	if got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	for _, want := range []string{"numbers: gold", "numbers: none", "verdict: pass", "verdict: fail", "Synthetic data proves nothing"} {
		if !strings.Contains(got.Stdout, want) {
			t.Errorf("the output lacks %q:\n%s", want, got.Stdout)
		}
	}
	reports := regexp.MustCompile(`\S+report\.html`).FindAllString(got.Stdout, -1)
	if len(reports) != 3 {
		t.Errorf("it names the reports %q, want three", reports)
	}
	for _, path := range reports {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
