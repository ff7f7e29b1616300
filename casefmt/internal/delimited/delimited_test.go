package delimited

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/internal/wording"
)

func TestQuotedRowsAndTheirLinesSurviveAnySeparatorAndLineEnd(t *testing.T) {
	cell := rapid.Map(rapid.StringOf(rapid.SampledFrom([]rune("a1é ,;\t|\"\r\n#"))), wording.Trim)
	roomy := invalid.Limit{Max: 1 << 20}
	testkit.Check(t, func(t *rapid.T) {
		separator := string(rapid.SampledFrom([]rune(separators)).Draw(t, "separator"))
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(t, "line end")
		padding := rapid.SampledFrom([]string{"", " "}).Draw(t, "padding")
		cells := rapid.SliceOfN(cell, 1, 5).Draw(t, "cells")
		text := "id" + separator + "text"
		var lines []int
		for _, cell := range cells {
			text += lineEnd
			lines = append(lines, len(regexp.MustCompile("\r\n|\r|\n").Split(text, -1)))
			text += `5"` + separator + padding + `"` + strings.ReplaceAll(cell, `"`, `""`) + `"` + padding
		}
		start, found, err := Find([]byte(text), Limits{roomy, roomy, roomy}, func(cells []string) bool { return cells[0] == "id" })
		if !found {
			t.Fatalf("%q has no header: %v", text, err)
		}
		var got []string
		var gotLines []int
		rows, report := start.Below(), func(err error) bool { t.Fatalf("%q: %v", text, err); return false }
		for row, line := rows.Next(report); row != nil; row, line = rows.Next(report) {
			got, gotLines = append(got, row[1]), append(gotLines, line)
		}
		if !slices.Equal(got, cells) || !slices.Equal(gotLines, lines) {
			t.Fatalf("%q gives %q on lines %v", text, got, gotLines)
		}
	})
}

func TestALongRowIsRefusedBeforeItIsSplit(t *testing.T) {
	for _, row := range []string{",,", `",`, "\"\n"} {
		text := strings.NewReader(row[:1] + strings.Repeat(row[1:], 1<<20) + "\n")
		_, err := newReader(text, 7, ',', invalid.Limit{Max: 100}).row()
		if read := text.Size() - int64(text.Len()); err == nil || !strings.Contains(err.Error(), "100 bytes") || read > 1<<13 {
			t.Errorf("after %d bytes: %v", read, err)
		}
	}
}

func TestEmptyLinesCountTowardsTheLimitOnRows(t *testing.T) {
	limit := invalid.Limit{Max: 1 << 20}
	text := "a,b" + strings.Repeat("\n", 1<<21) + "1,2\n"
	start, _, err := Find([]byte(text), Limits{limit, limit, limit}, func([]string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	row, _ := start.Below().Next(func(problem error) bool { err = problem; return true })
	if row != nil || err == nil || !strings.Contains(err.Error(), "more than 1048576 rows") {
		t.Errorf("got %q and %v", row, err)
	}
}
