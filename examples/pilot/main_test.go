package main

import (
	"go/build"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyTheInformedEntrantEarnsAClaim(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the whole pilot")
	}
	t.Chdir(t.TempDir())
	var printed strings.Builder
	if err := run(t.Context(), &printed, "reports", 0); err != nil {
		t.Fatal(err)
	}
	got := printed.String()
	for _, want := range []string{
		`informed \(L2\): pass, with Personal Skill of \d`,
		`counter \(L0\): (fail|inconclusive), with no claim`,
		`informed \(L2\): 320 of 320 scored`, // 5 people × 16 days after the warm-up × 4
		`5 ledgers grew from the 600 published`,
		`The people are synthetic`,
	} {
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}
	report, err := os.ReadFile(regexp.MustCompile(`\S+report\.html`).FindString(got))
	if err != nil || !strings.Contains(string(report), "Synthetic data, which proves nothing") {
		t.Errorf("the report does not say that it is synthetic (%v)", err)
	}
}

func TestItImportsOnlyPublicPackages(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	if imports := strings.Join(pkg.Imports, " "); strings.Contains(imports, "/internal") {
		t.Errorf("it imports %s", imports)
	}
}
