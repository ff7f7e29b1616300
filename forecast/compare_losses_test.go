package forecast_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
)

// written returns a reader of the files that WriteDir makes. A missing one is empty.
func written(t *testing.T, c *forecast.Comparison) func(name string) string {
	t.Helper()
	dir := t.TempDir()
	if err := c.WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	return func(name string) string {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return string(data)
	}
}

func TestTablesOfLossesByHand(t *testing.T) {
	var targets []forecast.Target
	for _, series := range []string{"y", "=x"} {
		for origin := range 2 {
			targets = append(targets, forecast.Target{Series: series, Time: day(origin + 2), Origin: day(origin)})
		}
	}
	for _, test := range []struct {
		opts                     options
		periods, series, targets string
	}{
		{options{}, `model,period,targets,mean_loss,skill
b,2024-01-01,2,1.5,0.75
b,2024-01-02,1,3,0.5
a,2024-01-01,2,6,
a,2024-01-02,1,6,
`, `model,series,targets,mean_loss,skill
b,'=x,1,1,0.875
b,y,2,2.5,0.5
a,'=x,1,8,
a,y,2,5,
`, ""},
		{options{Pairwise: true, TargetLosses: true}, `model,period,targets,mean_loss,skill
b,2024-01-01,2,1.5,0.75
b,2024-01-02,2,5,0.5
a,2024-01-01,2,6,
a,2024-01-02,1,6,
`, `model,series,targets,mean_loss,skill
b,'=x,2,4,0.875
b,y,2,2.5,0.5
a,'=x,1,8,
a,y,2,5,
`, `model,series,time,origin,loss
b,'=x,2024-01-03,2024-01-01,1
b,'=x,2024-01-04,2024-01-02,7
b,y,2024-01-03,2024-01-01,2
b,y,2024-01-04,2024-01-02,3
a,'=x,2024-01-03,2024-01-01,8
a,y,2024-01-03,2024-01-01,4
a,y,2024-01-04,2024-01-02,6
`},
	} {
		losses := twoModels([]float64{4, 6, 8, math.NaN()}, []float64{2, 3, 1, 7})
		c := compare(t, targets, losses, test.opts)
		clear(losses[0].Values) // the caller may reuse them
		read := written(t, c)
		got := []string{read("tables/periods.csv"), read("tables/series.csv"), read("tables/targets.csv")}
		if diff := cmp.Diff([]string{test.periods, test.series, test.targets}, got); diff != "" {
			t.Error(diff)
		}
		// b has the lower loss in both series, and two periods are too few to be the units.
		rows := must(csv.NewReader(strings.NewReader(read("tables/pairs.csv"))).ReadAll())
		for column, want := range map[string]string{"first": "b", "series_won": "2", "series_lost": "0", "series": "2", "periods": "0", "ahead_p": ""} {
			if got := rows[1][slices.Index(rows[0], column)]; got != want {
				t.Errorf("the pair's %s is %q, want %q", column, got, want)
			}
		}
	}
}

func TestTargetsKeepTheTimesThatTheyWereGiven(t *testing.T) {
	onlyOrigins := []forecast.Target{{Origin: day(0)}, {Origin: day(1)}, {Origin: day(2)}}
	for want, targets := range map[string][]forecast.Target{"a,,,2024-01-01,1\n": onlyOrigins, "a,,0,,1\n": nil} {
		want = "model,series,time,origin,loss\n" + want
		c := compare(t, targets, twoModels([]float64{1, 2, 3}, []float64{4, 5, 6}), options{TargetLosses: true})
		if got := written(t, c)("tables/targets.csv"); got[:len(want)] != want {
			t.Errorf("got %q, want it to begin %q", got, want)
		}
	}
}

func TestEveryKindOfComparisonReplacesItsReportAndRendersFromJSON(t *testing.T) {
	targets, losses := handicapped(layout{origins: 30, lastStep: 2}, 3, 1, 2)
	for _, opts := range []options{{}, {Baseline: "a"}, {Pairwise: true}, {Baseline: "a", Relative: true}, {Baseline: "a", Sequential: true}} {
		for _, models := range []int{1, 3} {
			if models == 1 && (opts.Pairwise || opts.Baseline != "") {
				continue
			}
			opts.By, opts.TargetLosses = []string{"horizon", "series", "origin"}, true
			dir, c := t.TempDir(), must(forecast.Compare(t.Context(), targets, losses[:models], opts))
			var back forecast.Comparison
			if err := errors.Join(c.WriteDir(dir), json.Unmarshal(must(json.Marshal(c)), &back), back.WriteDir(dir)); err != nil {
				t.Fatalf("%d models with %+v: %v", models, opts, err)
			}
			page := string(must(os.ReadFile(filepath.Join(dir, "report.html"))))
			if _, err := os.Stat(filepath.Join(dir, "tables", "targets.csv")); err == nil || !strings.Contains(page, "Loss by origin") {
				t.Errorf("%d models with %+v: a stale table stayed, or a chart is missing", models, opts)
			}
		}
	}
}
