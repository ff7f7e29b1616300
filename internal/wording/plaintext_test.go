package wording

import (
	"bytes"
	"encoding/csv"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func TestTerminal(t *testing.T) {
	for in, want := range map[string]string{
		"Växjö | <b>":      "Växjö | <b>",
		"a\x1b[31mb\nc\td": `a\x1b[31mb\nc\td`,
		"a\u202eb\u009b":   `a\u202eb\u009b`,
		"a\x9bb":           "a\ufffdb",
	} {
		if got := Terminal(in); got != want {
			t.Errorf("Terminal(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestCellIsNeverAFormulaAndCanBeUndone(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("'=+-@ \ta1"))).Draw(t, "text")
		cell := Cell(text)
		if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t") == 0 || Uncell(cell) != text {
			t.Fatalf("Cell(%q) = %q, undone as %q", text, cell, Uncell(cell))
		}
	})
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	if got := FileName("case_01"); got != "case_01" {
		t.Errorf("a safe id became %q", got)
	}
	seen := map[string]bool{}
	for _, id := range []string{"", ".", "..", "../a", `..\a`, "/a", "a", "A", "a\n", "nul", "-a", "é", strings.Repeat("a", 300)} {
		name := FileName(id)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, "./\\\n") || name[0] == '-' || name == "nul" || len(name) > 100 || seen[strings.ToLower(name)] {
			t.Errorf("FileName(%q) = %q", id, name)
		}
		seen[strings.ToLower(name)] = true
	}
}

func TestEncodingCSVReadsWhatAppendCSVWrites(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		row := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a1é ,;\t|\"\n#"))), 1, 3).Draw(t, "row")
		if got, err := csv.NewReader(bytes.NewReader(AppendCSV(nil, row...))).Read(); err != nil || !slices.Equal(got, row) {
			t.Fatalf("read %q, %v; want %q", got, err, row)
		}
	})
}
