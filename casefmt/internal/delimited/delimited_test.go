package delimited

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/internal/wording"
)

// lastCells reads a stream to its end, and returns the last cell and the line of each row.
func lastCells(s *Stream) (cells []string, lines []int, problems []error) {
	var b Block
	for ok := true; ok && s.Cut(&b); {
		before := len(cells)
		split := func() {
			cells, lines = cells[:before], lines[:before]
			s.Split(&b, func(row [][]byte, line int) {
				cells, lines = append(cells, string(row[len(row)-1])), append(lines, line)
			})
		}
		split()
		var found []error
		found, ok = s.Join(&b, split)
		problems = append(problems, found...)
	}
	return cells, lines, problems
}

func stream(t *testing.T, text io.Reader, lineBytes int64) *Stream {
	t.Helper()
	roomy := invalid.Limit{Max: 1 << 20}
	limits := Limits{invalid.Limit{Max: lineBytes}, roomy, roomy}
	s, err := NewStream(text, invalid.Limit{Max: 1 << 30}, limits, func(head []byte) (Start, error) {
		start, _, err := Find(head, limits, func([]string) bool { return true })
		return start, err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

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
		got, gotLines, problems := lastCells(start.Below())
		if problems != nil {
			t.Fatalf("%q: %v", text, problems)
		}
		if !slices.Equal(got, cells) || !slices.Equal(gotLines, lines) {
			t.Fatalf("%q gives %q on lines %v", text, got, gotLines)
		}
	})
}

func TestALongRowIsRefusedBeforeAllOfItIsRead(t *testing.T) {
	for _, row := range []string{",,", `",`, "\"\n"} {
		text := strings.NewReader("a,b\n" + row[:1] + strings.Repeat(row[1:], 8*blockBytes) + "\n")
		_, _, problems := lastCells(stream(t, text, 100))
		read := text.Size() - int64(text.Len())
		if len(problems) != 1 || !strings.Contains(problems[0].Error(), "100 bytes") || read > 2*blockBytes {
			t.Errorf("after %d bytes: %v", read, problems)
		}
	}
}

func TestEmptyLinesCountTowardsTheLimitOnRows(t *testing.T) {
	cells, _, problems := lastCells(stream(t, strings.NewReader("a,b"+strings.Repeat("\n", 1<<21)+"1,2\n"), 100))
	if cells != nil || len(problems) != 1 || !strings.Contains(problems[0].Error(), "more than 1048576 rows") {
		t.Errorf("got %q and %v", cells, problems)
	}
}

func TestABlockMayEndAtAnyByte(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		quoted := "x" + end + "y,z" + end + end + `"`
		rows := `1,"` + strings.ReplaceAll(quoted, `"`, `""`) + `"` + end + "2,é" + end + "3"
		for before := range len(rows) + 4 {
			// The short first row excuses the short last one.
			long := strings.Repeat("0", blockBytes-before)
			cells, lines, problems := lastCells(stream(t, strings.NewReader("a,b"+end+long+end+rows), 1<<20))
			if !slices.Equal(cells, []string{"", quoted, "é", ""}) || !slices.Equal(lines, []int{2, 3, 7, 8}) || problems != nil {
				t.Fatalf("%q, %d bytes before the cut: %q on lines %v, %v", end, before, cells, lines, problems)
			}
		}
	}
}

func TestARowMaySpanSeveralBlocks(t *testing.T) {
	for _, part := range []string{"xxxxxxxx", "xxxxxxx\n"} {
		long := strings.Repeat(part, 3*blockBytes/len(part)) + "x"
		cells, _, problems := lastCells(stream(t, strings.NewReader("a,b\n1,\""+long+"\"\n2,y\n"), 1<<20))
		if !slices.Equal(cells, []string{long, "y"}) || problems != nil {
			t.Errorf("%q: %d rows, %v", part, len(cells), problems)
		}
	}
}

func TestARowOfEmptyCellsIsNoSignOfRowNames(t *testing.T) {
	if s := stream(t, strings.NewReader("a;b\nx;1;2\n;\ny;3\n"), 100); len(s.Header) != 2 {
		t.Errorf("the header is %q", s.Header)
	}
}
