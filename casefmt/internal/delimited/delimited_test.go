package delimited

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/testkit"
)

// encoding/csv is the twin for rows that keep to RFC 4180, in both directions.
func TestRowsAgreeWithEncodingCSV(t *testing.T) {
	cell := rapid.Map(rapid.StringOf(rapid.SampledFrom([]rune("a1é ,;\t|\"\n#"))), plaintext.Trim)
	testkit.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(cell, 3, 3), 1, 5).Draw(t, "rows")
		var theirs strings.Builder
		w := csv.NewWriter(&theirs)
		w.Comma = rapid.SampledFrom([]rune(separators)).Draw(t, "separator")
		if err := w.WriteAll(want); err != nil {
			t.Fatal(err)
		}
		s := scanner{text: theirs.String(), separator: byte(w.Comma), line: 1}
		s.lineBytes.Max = 1 << 20
		for _, row := range want {
			if got, err := s.row(); err != nil || !slices.Equal(got, row) {
				t.Fatalf("read %q, %v; want %q", got, err, row)
			}
			if got, err := csv.NewReader(strings.NewReader(string(AppendRow(nil, row...)))).Read(); err != nil || !slices.Equal(got, row) {
				t.Fatalf("wrote %q, %v; want %q", got, err, row)
			}
		}
		if !s.done() || s.line != 1+strings.Count(s.text, "\n") {
			t.Fatalf("stopped at byte %d, line %d of %q", s.at, s.line, s.text)
		}
	})
}
