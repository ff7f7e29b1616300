package casefmt_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func ExampleTidyTable_WriteCSV() {
	table := casefmt.TidyTable{Name: "gains", Columns: []casefmt.Column{
		{Name: "unit", Text: []string{"north, coast", "=1+1", "east"}},
		{Name: "gain", Numbers: []float64{-0.25, math.NaN(), 2e6}},
	}}
	if err := table.WriteCSV(os.Stdout); err != nil {
		panic(err)
	}
	// Output:
	// unit,gain
	// "north, coast",-0.25
	// '=1+1,
	// east,2000000
}

func TestTableReadsBackWithExactNumbersAndNoFormula(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("=+-@\t\r\n\x1b\",; 'aé"))), 1, 5).Draw(t, "text")
		numbers := rapid.SliceOfN(rapid.Float64(), len(text), len(text)).Draw(t, "numbers")
		var out bytes.Buffer
		table := casefmt.TidyTable{Columns: []casefmt.Column{{Name: "id", Text: text}, {Name: "x", Numbers: numbers}}}
		if err := table.WriteCSV(&out); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(&out).ReadAll()
		if err != nil || len(rows) != len(text)+1 {
			t.Fatalf("read %d rows of %d: %v", len(rows), len(text)+1, err)
		}
		for i, row := range rows[1:] {
			if strings.IndexAny(strings.TrimLeft(row[0], " "), "=+-@") == 0 || strings.ContainsAny(row[0], "\t\r\n\x1b") {
				t.Errorf("cell %q is not inert", row[0])
			}
			if x, err := strconv.ParseFloat(row[1], 64); err != nil || x != numbers[i] {
				t.Errorf("%v came back as %q", numbers[i], row[1])
			}
		}
	})
}

func TestTableKeepsARowWithOneEmptyCell(t *testing.T) {
	var out strings.Builder
	table := casefmt.TidyTable{Columns: []casefmt.Column{{Name: "x", Numbers: []float64{math.Inf(1), 1}}}}
	if err := table.WriteCSV(&out); err != nil || out.String() != "x\n\"\"\n1\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestMalformedTableIsRefused(t *testing.T) {
	for name, columns := range map[string][]casefmt.Column{
		"ragged": {{Name: "a", Text: []string{"x"}}, {Name: "b"}},
		"mixed":  {{Name: "b", Text: []string{"x"}, Numbers: []float64{1}}},
	} {
		var out bytes.Buffer
		err := casefmt.TidyTable{Columns: columns}.WriteCSV(&out)
		if !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), `"b"`) || out.Len() > 0 {
			t.Errorf("%s: wrote %q, error %v", name, out.String(), err)
		}
	}
}

func TestTextWithASemicolonIsQuoted(t *testing.T) {
	var out strings.Builder
	err := casefmt.TidyTable{Columns: []casefmt.Column{{Name: "a;b", Text: []string{"x;=1+1"}}}}.WriteCSV(&out)
	wantSame(t, out.String(), "\"a;b\"\n\"x;=1+1\"\n", err)
}
