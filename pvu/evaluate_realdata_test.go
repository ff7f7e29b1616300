package pvu

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/internal/wording"
)

// independentFigures is what another implementation computed from the same forecasts.
type independentFigures struct {
	Cases map[string]struct {
		NTrain        int                `json:"n_train"`
		NTest         int                `json:"n_test"`
		Metrics       map[string]Metrics `json:"metrics"`
		TurningPoints TurningPointSkill  `json:"turning_points"`
	} `json:"cases"`
	Units   map[string]map[string]Test `json:"units"`
	Overall map[string]Overall         `json:"overall"`
}

func TestRealDataMatchesAnIndependentImplementation(t *testing.T) {
	cases := polarizationCases(t)
	for _, h := range []int{0, 1, 4} {
		t.Run(fmt.Sprint("h=", h), func(t *testing.T) {
			rows, _, err := casefmt.ReadForecastTable(testkit.RealData(t, "expected", fmt.Sprintf("forecasts-h%d.csv", h)), casefmt.Options{})
			if err != nil {
				t.Fatal(err)
			}
			data, err := os.ReadFile(testkit.RealData(t, "expected", fmt.Sprintf("pvu-h%d.json", h)))
			if err != nil {
				t.Fatal(err)
			}
			var want independentFigures
			if err := strictjson.Unmarshal(data, &want); err != nil {
				t.Fatal(err)
			}
			want.check(t, mustEvaluate(t, cases, Table("table", rows), walking(h)))
		})
	}
}

func (want independentFigures) check(t *testing.T, got *Result) {
	if len(got.Cases) != len(want.Cases) || len(got.Units) != len(want.Units) || len(want.Overall) != 3 {
		t.Fatalf("%d cases and %d units, want %d and %d", len(got.Cases), len(got.Units), len(want.Cases), len(want.Units))
	}
	same := func(name string, got, want float64) { testkit.Close(t, name, got, want, 1e-8*math.Abs(want)+1e-12) }
	for _, c := range got.Cases {
		w := want.Cases[c.ID]
		if c.NTrain != w.NTrain || c.NTest != w.NTest || c.TurningPoints.NTrue != w.TurningPoints.NTrue || c.TurningPoints.NPredicted != w.TurningPoints.NPredicted {
			t.Errorf("%s: split %d/%d with %+v, want %+v", c.ID, c.NTrain, c.NTest, c.TurningPoints, w)
		}
		same(c.ID+" F1", c.TurningPoints.F1, w.TurningPoints.F1)
		c.Baselines["model"] = c.Model
		for name, m := range w.Metrics {
			same(c.ID+" MAE of "+name, c.Baselines[name].MAE, m.MAE)
			same(c.ID+" RMSE of "+name, c.Baselines[name].RMSE, m.RMSE)
		}
	}
	for name, overall := range want.Overall {
		same("relative ΔMAE against "+name, got.Overall[name].RelativeDeltaMAE, overall.RelativeDeltaMAE)
		same("across-unit p against "+name, got.Overall[name].P, overall.P)
		for _, u := range got.Units {
			g, w, label := u.Tests[name], want.Units[u.ID][name], u.ID+" against "+name
			if math.IsNaN(w.Statistic) {
				w.DF = math.NaN() // the file leaves it out
			}
			same(label+": statistic", g.Statistic, w.Statistic)
			same(label+": df", g.DF, w.DF)
			same(label+": p", g.P, w.P)
			same(label+": ΔMAE", g.DeltaMAE, w.DeltaMAE)
		}
	}
}

func TestRealDataRehearsesAndOpensWithTheOfflineModel(t *testing.T) {
	for _, rehearsal := range []bool{true, false} {
		r := mustEvaluate(t, polarizationCases(t), baselines.DampedTrend(), func(c *Config) { c.Rehearsal = rehearsal })
		if r.ScoredCases != 40 || len(r.Units) != 33 || !r.Independence.Violated() || warned(r, warnRehearsal) != rehearsal {
			t.Errorf("rehearsal %v: %d cases in %d units, with warnings %v", rehearsal, r.ScoredCases, len(r.Units), r.Warnings)
		}
	}
}

func TestPolarizationReproducesTheObamaCase(t *testing.T) {
	rows, _, err := casefmt.ReadOpinions(testkit.RealData(t, "polarization", "longform_approval_usa_obama_abc.csv"), casefmt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := PolarizationSeries(rows)
	if err != nil {
		t.Fatal(err)
	}
	want := polarizationCases(t)[1]
	if want.ID != "approval_usa_obama_abc" || len(got.Values) != len(want.Values) {
		t.Fatalf("%d values against %d of %s", len(got.Values), len(want.Values), want.ID)
	}
	for i, date := range want.Dates {
		if !got.Dates[i].Equal(date) {
			t.Fatalf("date %d is %v, want %v", i, got.Dates[i], date)
		}
		testkit.Close(t, wording.Date(date.UTC()), got.Values[i], want.Values[i], 1e-6)
	}
}
