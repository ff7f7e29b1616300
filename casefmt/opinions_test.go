package casefmt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/testkit"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestACaseMayHoldOpinionsInPlaceOfItsSeries(t *testing.T) {
	// February has variance 1/2 and half its weight at the extremes; January has variance 1/4.
	const opinions = "date,opinion,weight\n2020-02-01,-1,1\n2020-01-01,0.5,3\n2020-02-01,0,2\n2020-01-01,-0.5,3\n2020-02-01,1,1\n"
	const series = "date,P\n2020-01-01,0.9\n"
	for _, tc := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{"a/opinions.csv": opinions}, "a[0.125 0.5]"},
		{map[string]string{"a/opinions.csv": opinions, "a/timeseries.csv": series}, "a[0.9]"},
		{map[string]string{"a/Opinions.CSV": opinions, "a/meta.json": "{}", "b/timeseries.csv": series}, "a[0.125 0.5]b[0.9]"},
		{map[string]string{"raw/opinions.csv": opinions, "b/timeseries.csv": series}, "b[0.9]"},
		{map[string]string{"a/opinions.csv": opinions + "2020-03-01,5,1\n"}, "between -1 and 1"},
		{map[string]string{"a/opinions.csv": opinions + "2020-03-01,1,0\n"}, "2020-03-01: every weight is 0"},
	} {
		cases, _, err := casefmt.ReadCases(t.Context(), folderOf(t, tc.files), casefmt.Options{})
		var got string
		for _, c := range cases {
			got += fmt.Sprint(c.ID, c.Values)
		}
		if got != tc.want && (err == nil || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("got %q and %v, want %q", got, err, tc.want)
		}
	}
}

func TestPercentagesReadAsTheirFractionsDo(t *testing.T) {
	dir, percent := t.TempDir(), casefmt.Options{Percent: true}
	path := filepath.Join(dir, "timeseries.csv")
	testkit.Check(t, func(r *rapid.T) {
		n := rapid.IntRange(101, 9999).Draw(r, "hundredths of a percent")
		text := fmt.Sprintf("case_id,date,P,forecast\na,2020,%[1]d.%02[2]d,%[1]d.%02[2]d\na,2021,100%%,1E+02\n", n/100, n%100)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			r.Fatal(err)
		}
		want := []float64{float64(n) / 10000, 1}
		if cases, _, err := casefmt.ReadCases(t.Context(), dir, percent); err != nil || !slices.Equal(cases[0].Values, want) {
			r.Fatalf("%q gives %v, %v", text, cases, err)
		}
		if rows, _, err := casefmt.ReadForecastTable(path, percent); err != nil || rows[0].Value != want[0] {
			r.Fatalf("%q gives %v, %v", text, rows, err)
		}
	})
	for cell, want := range map[string]string{"0.35": "no value here is above 1", "135": "between 0 and 100"} {
		_, _, err := casefmt.ReadCases(t.Context(), folderOf(t, map[string]string{"timeseries.csv": "date,P\n2020," + cell + "\n"}), percent)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", cell, err, want)
		}
	}
}
