package report

import (
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/wording"
)

func render(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// everywhere returns a document with s in every place that holds text.
func everywhere(s string) Document {
	figure := Figure{Name: "f", Caption: s, Chart: chart.Chart{Title: s, Description: s,
		Drawing: chart.Ranking{Label: s, Rows: []chart.Row{{Name: s, Style: chart.Style{Label: s}}}}}}
	section := Section{Title: s}
	section.Summarize(Heading(s), Paragraph(s), Caveats{s}, List{s}, Facts{{s, s}}, Checks{{s, Missed, s, s, s, s}},
		Tabular{s, false, []string{s, s}, 1, [][]string{{s, s}}, []string{s}}, Figures{figure}, Gallery{figure})
	return Document{s, Verdict{Met, s, []string{s}}, []Section{section}}
}

func TestTextAddsNoMarkupToAnyForm(t *testing.T) {
	long := strings.Repeat("x", 80) // both charts cut their labels, and so have the same ticks
	plain, hostile := everywhere(long), everywhere("<b>\"|\n\x1b[2J\u202e"+long)
	for name, c := range map[string]struct {
		plain, hostile func(io.Writer) error
		marks          []string
	}{
		"terminal": {plain.WriteText, hostile.WriteText, []string{"\x1b", "\u202e", "\"|\n"}},
		"Markdown": {plain.WriteMarkdown, hostile.WriteMarkdown, []string{"\x1b", "\u202e", "\n", "<", `"|`}},
		"HTML":     {plain.WriteHTML, hostile.WriteHTML, []string{"\x1b", "\u202e", "\n", "<", ">", `"`}},
	} {
		want, got := render(t, c.plain), render(t, c.hostile)
		for _, mark := range c.marks {
			if strings.Count(got, mark) != strings.Count(want, mark) {
				t.Errorf("%s: the text added %q", name, mark)
			}
		}
	}
}

func TestMarkdownEscapesOnlyMarkup(t *testing.T) {
	for text, want := range map[string]string{
		"moving_average, p < 0.05 & more": "moving_average, p < 0.05 & more",
		"0.5 bits":                        "0.5 bits",
		"_a_ *b* `c` ~~d~~ $e$ a|b \\":    "\\_a\\_ \\*b\\* \\`c\\` \\~\\~d\\~\\~ \\$e\\$ a\\|b \\\\",
		"![a](b) <i> &lt;":                `!\[a\](b) &lt;i> &amp;lt;`,
		"x://y www.z":                     `x\://y www\.z`,
		"- item":                          `\- item`,
		"    > quote":                     `\> quote`,
		"12. item":                        `12\. item`,
		"# title":                         `\# title`,
	} {
		var m markdown
		if m.line("", text, ""); string(m.buf) != want {
			t.Errorf("%q became %q, want %q", text, m.buf, want)
		}
	}
}

func TestTerminalShowsOnlySummarizedBlocks(t *testing.T) {
	gates, details := Section{Title: "Gates"}, Section{Title: "Details"}
	gates.Summarize(Checks{{"Units", Missed, "missed", "10", "9", "Add one."}}, List{},
		Tabular{Header: []string{"Name", "n"}, Labels: 1, Rows: [][]string{{"日本語", "100"}}})
	gates.Add(Paragraph("hidden"))
	details.Add(Paragraph("hidden"))
	d := Document{Verdict: Verdict{Headline: "No.", Details: []string{"Why."}}, Sections: []Section{gates, details}}
	want := `No.
Why.

Gates
  missed  Units: 9 (needed: 10)
          to do:  Add one.

  Name      n
  日本語  100
`
	if diff := cmp.Diff(want, render(t, d.WriteText)); diff != "" {
		t.Error(diff)
	}
}

func TestRoundingNeverMisleads(t *testing.T) {
	for _, c := range [][2]string{
		{P(0.04996, 0.05), "0.04996"},
		{P(0.3, 0.05), "0.300"},
		{P(2.5e-8, 0.05), "2.5e-08"},
		{P(0, 0.05), "<1e-99"},
		{P(math.NaN(), 0.05), "n/a"},
		{Against(0.4996, 0.5, 2), "0.4996"},
		{Against(math.NaN(), math.NaN(), 2), "n/a"},
		{Percent(0.99999), "99.999%"},
		{Percent(0.00002), "0.002%"},
		{Percent(1), "100.0%"},
		{Signed(0.00004, 3), "+4e-05"},
		{Signed(-1e-17, 3), "0.000"},
		{Interval(math.Inf(-1), 0.25, 2), "-∞ to +0.25"},
		{wording.Int(-123456), "-123,456"},
		{wording.Count(1234, "person"), "1,234 people"},
		{wording.Join([]string{"a", "b", "c"}, 3), "a, b and c"},
		{wording.Join([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{Sentence("too few days"), "Too few days."},
		{Sentence("meta.json is empty."), "meta.json is empty."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestEachWarningIsShownOnceOrCounted(t *testing.T) {
	list := []warning{{Code: "a", Message: "first"}, {Code: "a", Message: "first"}}
	for i := range warningsPerCode + 3 {
		list = append(list, warning{Code: "b", Message: fmt.Sprint(i)})
	}
	w := NewWarnings(list)
	if diff := cmp.Diff(Caveats{"First."}, w.Take("a")); diff != "" {
		t.Error(diff)
	}
	rest := w.Rest()
	if len(rest) != warningsPerCode+1 || !strings.Contains(rest[warningsPerCode], "3 more") || len(w.Rest()) > 0 {
		t.Errorf("the rest is %q", rest)
	}
}

func TestAGalleryStopsAtItsBudgetAndSaysSo(t *testing.T) {
	figure := Figure{Chart: chart.Chart{Description: strings.Repeat("x", 10_000), Drawing: chart.Plot{}}}
	gallery := make(Gallery, 1000)
	for i := range gallery {
		gallery[i] = figure
	}
	d := Document{Sections: []Section{{Blocks: []Block{gallery}}}}
	if page := render(t, d.WriteHTML); len(page) > galleryBytes+50_000 || !strings.Contains(page, "of 1,000 charts") {
		t.Errorf("a page of %d bytes", len(page))
	}
	if n := len(Charts[image](d)); n != 1000 {
		t.Errorf("the library returns %d charts", n)
	}
}

func TestTidyTableWithoutRowsKeepsItsColumns(t *testing.T) {
	got := NewTidy[table[column]]("t", nil, func(t *Tidy, n int) { t.Int("n", n); t.Bool("odd", n%2 == 1) })
	if diff := cmp.Diff(table[column]{Name: "t", Columns: []column{{Name: "n"}, {Name: "odd"}}}, got); diff != "" {
		t.Error(diff)
	}
}
