package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestQuickstartRunsInAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	var printed strings.Builder
	if err := run(t.Context(), &printed, "reports"); err != nil {
		t.Fatal(err)
	}
	got := printed.String()
	for _, want := range []string{"numbers: gold", "numbers: none", "verdict: pass", "verdict: fail", "Synthetic data proves nothing"} {
		if !strings.Contains(got, want) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}
	reports := regexp.MustCompile(`\S+report\.html`).FindAllString(got, -1)
	if len(reports) != 3 {
		t.Errorf("it names the reports %q, want three", reports)
	}
	for _, path := range reports {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}
