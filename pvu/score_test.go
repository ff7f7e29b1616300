package pvu

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

type workedFigures map[string][2]float64

func (figures workedFigures) check(t *testing.T) {
	t.Helper()
	for name, pair := range figures {
		testkit.Close(t, name, pair[0], pair[1], 1e-9)
	}
}

func TestWorkedCase(t *testing.T) {
	c := dailyCase("a", 1, .2, .3, .2, .3, .2, .3, .4, .5, .4, .0005)
	var rows []casefmt.ForecastRow
	for i, value := range []float64{.45, .35, 1.2} {
		rows = append(rows, casefmt.ForecastRow{CaseID: "a", Date: c.Dates[7+i], Value: value})
	}
	r := mustEvaluate(t, []forecast.Case{c}, Table("table", rows))
	got, walked := r.Cases[0], mustEvaluate(t, []forecast.Case{c}, Table("table", rows), walking(1)).Cases[0]
	workedFigures{
		"MAE after clipping 1.2":    {got.Model.MAE, (.05 + .05 + .9995) / 3},
		"clipped":                   {float64(got.Model.Clipped), 1},
		"MAPE without the third":    {got.Model.MAPE, (10 + 12.5) / 2},
		"MAPE skipped":              {float64(got.Model.MAPESkipped), 1},
		"down, up for down, down":   {got.Model.DirectionalAccuracy, .5},
		"always down":               {got.CommonestDirection, 1},
		"lift over naive":           {got.Tests[Naive].DirectionalLift, .5},
		"naive MAE":                 {got.Baselines[Naive].MAE, (.1 + 0 + .3995) / 3},
		"moving average":            {got.BaselineForecasts[MovingAverage][2], .3},
		"ΔMAE":                      {got.Tests[Naive].DeltaMAE, -.2},
		"ΔRMSE":                     {got.Tests[Naive].DeltaRMSE, math.Sqrt((.01+.3995*.3995)/3) - math.Sqrt((.005+.9995*.9995)/3)},
		"gain over steps of .1":     {got.Tests[Naive].Gain, -2},
		"relative ΔMAE":             {r.Overall[Naive].RelativeDeltaMAE, 1 - 1.0995/.4995},
		"one unit has no p":         {r.Overall[Naive].P, math.NaN()},
		"walk: +−+ for +−−":         {walked.Model.DirectionalAccuracy, 2.0 / 3},
		"walk: naive MAE":           {walked.Baselines[Naive].MAE, (.1 + .1 + .3995) / 3},
		"walk: naive has no motion": {walked.Baselines[Naive].DirectionalAccuracy, 0},
	}.check(t)
	if !warned(r, warnClipped) || !warned(r, warnSingleOrigin) || warned(r, warnSynthetic) {
		t.Errorf("warnings: %v", r.Warnings)
	}
}

// With half of each case held out, a and b form a cluster and c stands alone.
func TestWorkedUnits(t *testing.T) {
	a := dailyCase("a", 1, .5, .4, .5, .4, .5, .5, .5, .8, .5, .5)
	b := dailyCase("b", 101, append(slices.Repeat([]float64{.5}, 10), slices.Repeat([]float64{.7}, 10)...)...)
	c := dailyCase("c", 201, .2, .5, .2, .5, .2, .2, .2, .6, .2, .2)
	a.ClusterID, b.ClusterID = "ab", "ab"
	model := scripted(map[string][]float64{"a": {.5, .5, .7, .5, .5}, "b": slices.Repeat([]float64{.6}, 10), "c": {.3, .3, .3, .3, .3}})
	r := mustEvaluate(t, []forecast.Case{a, b, c}, model, func(c *Config) { c.TrainRatio = .5 })
	ab, overall := r.Units[0], r.Overall[Naive]
	gainAB, gainC := (5*(.04/.1)+10*(.1/.2))/15, -.06/.3
	workedFigures{
		"a flat history borrows the others' scale": {r.Cases[1].Scale, (.1 + .3) / 2},
		"cluster MAE":                     {ab.Model.MAE, (5*.02 + 10*.1) / 15},
		"cluster gain":                    {ab.Tests[Naive].Gain, gainAB},
		"cluster F1 is of a alone":        {ab.TurningPoints.F1, 1},
		"run F1":                          {r.TurningPoints.F1, (1 + 0) / 2.0},
		"relative ΔMAE":                   {overall.RelativeDeltaMAE, 1 - (1.1/15+.14)/(2.3/15+.08)},
		"mean gain":                       {overall.MeanGain, (gainAB + gainC) / 2},
		"two gains give a Cauchy p":       {overall.P, 1 - 2/math.Pi*math.Atan((gainAB+gainC)/(gainAB-gainC))},
		"two units bound their bootstrap": {overall.DeltaMAELow, -.06},
		"and above":                       {overall.DeltaMAEHigh, 1.2 / 15},
		"a member's test is not adjusted": {r.Cases[0].Tests[Naive].AdjustedP, math.NaN()},
		"a lone case has its unit's test": {r.Cases[2].Tests[Naive].AdjustedP, r.Units[1].Tests[Naive].AdjustedP},
	}.check(t)
	if !r.Cases[0].Tests[Naive].Supplementary || r.Cases[1].Tests[Naive].Result != Untestable || r.Cases[2].Tests[Naive].Supplementary {
		t.Errorf("the members' tests are %+v and %+v", r.Cases[0].Tests[Naive], r.Cases[1].Tests[Naive])
	}
}

func TestACopyInAClusterAddsNoEvidence(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 1})
	alone := mustEvaluate(t, cases, SyntheticModel()).Units[0]
	cases[0].ClusterID = "twins"
	cases = append(cases, cases[0])
	cases[1].ID = "copy"
	twins := mustEvaluate(t, cases, SyntheticModel()).Units[0]
	workedFigures{
		"points":           {float64(twins.NTest), 72},
		"effective points": {twins.EffectiveN, 36},
		"when alone":       {alone.EffectiveN, 36},
		"statistic":        {twins.Tests[Naive].Statistic, alone.Tests[Naive].Statistic},
	}.check(t)
}

func TestHolmRunsOnceOverBaselinesAndUnits(t *testing.T) {
	cases := append(generated(t, SyntheticOptions{Cases: 8, Length: 60, ClusterSize: 2}), dailyCase("flat", 1, make([]float64, 30)...))
	r := mustEvaluate(t, cases, SyntheticModel(), walking(1), func(c *Config) {
		c.ExtraBaselines = []forecast.SeriesForecaster{baselines.SeasonalNaive(12)}
	})
	var tests []Test
	for _, u := range r.Units {
		for _, name := range r.Baselines {
			tests = append(tests, u.Tests[name])
		}
	}
	if len(tests) != 25 || r.FamilySize != 25 || r.Overall[Naive].Untestable != 1 {
		t.Fatalf("%d tests in a family of %d; against naive %+v", len(tests), r.FamilySize, r.Overall[Naive])
	}
	tests = slices.DeleteFunc(tests, func(x Test) bool { return x.Result == Untestable })
	slices.SortFunc(tests, func(a, b Test) int { return int(math.Copysign(1, a.P-b.P)) })
	want := 0.0
	for rank, test := range tests {
		want = max(want, min(1, float64(25-rank)*test.P))
		testkit.Close(t, "adjusted p", test.AdjustedP, want, 1e-15)
	}
}

func TestAWinNeedsBothLossesLower(t *testing.T) {
	for _, test := range []struct {
		p, deltaMSE, deltaMAE float64
		want                  TestVerdict
	}{{.01, 1, 1, Win}, {.05, 1, 1, Tie}, {.01, 1, 0, Tie}, {.01, 1, -1, Tie}, {.01, -1, 1, Loss}, {.06, -1, -1, Tie}} {
		got := Test{Result: Tie, DeltaMSE: test.deltaMSE, DeltaMAE: test.deltaMAE}.withAdjustedP(test.p, .05)
		if got.Result != test.want || got.Significant != (test.p == .01) {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestRoundingIsNotSkill(t *testing.T) {
	nudged := forecast.SeriesFunc("nudged", func(history []float64, steps int) []float64 {
		return slices.Repeat([]float64{history[len(history)-1] + 1e-15}, steps)
	})
	cases := generated(t, SyntheticOptions{Cases: 12})
	for i, c := range cases {
		for k := range c.Values {
			c.Values[k] = float64(k*(i+1)) / 1e6 // always rising, so the nudge always helps
		}
	}
	r := mustEvaluate(t, cases, nudged, walking(1))
	if o := r.Overall[Naive]; o.Untestable != 12 || o.MeanGain != 0 || !math.IsNaN(o.P) || r.LevelByNumbers != NoLevel {
		t.Errorf("got %+v", o)
	}
}

func TestConsistencyIsTheCVOfFiveMAEs(t *testing.T) {
	// The mean is 1 and the sample variance (.04 + .01 + 0 + .01 + .04)/4.
	if c := newConsistency([]float64{.8, .9, 1, 1.1, 1.2}); math.Abs(c.CV-math.Sqrt(.025)) > 1e-12 || !c.Flagged {
		t.Errorf("got %+v", c)
	}
	if c := newConsistency(make([]float64, 5)); c.CV != 0 || c.Flagged {
		t.Errorf("a perfect model: got %+v", c)
	}
	cases := generated(t, SyntheticOptions{Cases: 4, ClusterSize: 3})
	once := mustEvaluate(t, cases, baselines.RandomRegime())
	checked := mustEvaluate(t, cases, baselines.RandomRegime(), func(c *Config) { c.ConsistencyCheck = true })
	if once.Consistency != nil || once.Metrics != checked.Metrics || !warned(checked, warnInconsistent) {
		t.Errorf("the check changed %+v to %+v, with warnings %v", once.Metrics, checked.Metrics, checked.Warnings)
	}
	testkit.Close(t, "the first seed's MAE", checked.Consistency.MAEs[0], once.Metrics.MAE, 1e-15)
}

func TestFilesKeepTheShapeThatReadersExpect(t *testing.T) {
	dir := t.TempDir()
	cases := []forecast.Case{dailyCase("flat", 1, make([]float64, 20)...), dailyCase("short", 1, 0, 1)}
	if err := mustEvaluate(t, cases, SyntheticModel()).WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	for file, paths := range map[string]map[string]string{
		"metrics.json": {
			"0.case": `"flat"`, "0.cluster_id": "null", "0.n_total": "20", "0.n_train": "14", "0.n_test": "6", "0.skipped": "false", "0.reason": "null",
			"0.model.mae": "0", "0.model.mape": "null", "0.baselines.ar1.directional_accuracy": "1", "0.turning_points.f1": "null", "0.turning_points.n_pred": "0",
			"0.dm_tests.naive.p_adj_holm": "null", "0.dm_tests.naive.result": `"untestable"`, "0.dm_tests.naive.significant": "false",
			"1.skipped": "true", "1.model.mae": "null", "1.reason": `"the training part has 1 point, and horizon 1 needs 4"`,
		},
		"summary.json": {
			"format_version": "1", "run_id": `""`, "level": `"none"`, "level_by_numbers": `"none"`, "criteria.0.met": "false",
			"units.0.id": `"flat"`, "units.0.n_effective": "null", "overall.naive.relative_delta_mae": "null", "overall.naive.wins": "0",
		},
	} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range paths {
			if got := jsonMember(data, path); got != want {
				t.Errorf("%s: %s is %s, want %s", file, path, got, want)
			}
		}
	}
}

// jsonMember follows a path of names and single digits, and is empty if that leads nowhere.
func jsonMember(data json.RawMessage, path string) string {
	for step := range strings.SplitSeq(path, ".") {
		var list []json.RawMessage
		var object map[string]json.RawMessage
		switch {
		case json.Unmarshal(data, &list) == nil && int(step[0]-'0') < len(list):
			data = list[step[0]-'0']
		case json.Unmarshal(data, &object) == nil:
			data = object[step]
		default:
			return ""
		}
	}
	return string(data)
}

func TestATableMustCoverEveryTestDate(t *testing.T) {
	cases := []forecast.Case{dailyCase("a", 1, make([]float64, 10)...), dailyCase("b", 1, make([]float64, 10)...)}
	var rows []casefmt.ForecastRow
	for _, c := range cases {
		for _, date := range c.Dates[6:] {
			rows = append(rows, casefmt.ForecastRow{CaseID: c.ID, Date: date, Value: .1})
		}
	}
	r := mustEvaluate(t, cases, Table("t", rows), walking(2))
	if !warned(r, warnTableWalkForward) || !strings.HasPrefix(r.Warnings[0].Message, "2 rows of the table went unused") {
		t.Errorf("warnings: %v", r.Warnings)
	}
	_, err := Evaluate(t.Context(), cases, Table("t", rows[:2]), DefaultConfig())
	errorMentions(t, err, `"a" has no forecast for 2 of its 3 dates`, "the first being 2000-01-09", `"b" has no forecast`)
	changed := rows[1]
	changed.Value = .2
	_, err = Evaluate(t.Context(), cases, Table("t", append(slices.Clone(rows), changed)), DefaultConfig())
	errorMentions(t, err, "two forecasts for 2000-01-08")

	slices.Reverse(rows)
	if identify(Table("t", rows)).Settings[0] != r.Model.Settings[0] {
		t.Error("the order of the rows changes the table's identity")
	}
	if rows[0].Value = .2; identify(Table("t", rows)).Settings[0] == r.Model.Settings[0] {
		t.Error("a changed forecast leaves the table's identity as it was")
	}
}

func scoredBy(scorers ...forecast.Scorer[float64, float64]) func(*Config) {
	return func(c *Config) { c.Scorers = scorers }
}

func TestAScorerIsAveragedAsTheMAEIsAndDecidesNothing(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 5, Length: 40, ClusterSize: 2})
	cases[0].Series = head(cases[0].Series, 25)
	cases[4].Series = head(cases[4].Series, 4) // skipped
	scorer := forecast.AbsoluteError{}
	plain, r := mustEvaluate(t, cases, baselines.Drift()), mustEvaluate(t, cases, baselines.Drift(), scoredBy(scorer))
	check := func(scores *[]Score, model Metrics, others map[string]Metrics) {
		want := Score{scorer.Name(), model.MAE, map[string]float64{}}
		for name, m := range others {
			want.Baselines[name] = m.MAE
		}
		if diff := cmp.Diff([]Score{want}, *scores, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
			t.Error(diff)
		}
		*scores = nil
	}
	for _, write := range []func(io.Writer) error{r.WriteText, r.WriteHTML, r.WriteMarkdown} {
		if text := testkit.Written(t, write); !strings.Contains(text, fmt.Sprintf("%.4f", r.Scores[0].Baselines[AR1])) || !strings.Contains(text, "Your own scores") {
			t.Errorf("the report lacks the scores:\n%.2000s", text)
		}
	}
	if tables := r.Tables(); tables[len(tables)-1].Name != "scores" || tables[len(tables)-1].Len() != (1+2+4)*5 {
		t.Errorf("the last table is %+v", tables[len(tables)-1])
	}
	dir := t.TempDir()
	for _, result := range []*Result{r, plain} {
		err := result.WriteDir(dir)
		if _, absent := os.Stat(filepath.Join(dir, "tables", "scores.csv")); err != nil || (absent == nil) != (result == r) {
			t.Errorf("writing: %v; scores.csv: %v", err, absent)
		}
	}
	check(&r.Scores, r.Metrics, r.BaselineMetrics)
	for i, u := range r.Units {
		check(&r.Units[i].Scores, u.Model, u.Baselines)
	}
	for i, c := range r.Cases[:4] {
		check(&r.Cases[i].Scores, c.Model, c.Baselines)
	}
	if text := resultJSON(t, plain); text != resultJSON(t, r) || strings.Contains(text, `"scores"`) {
		t.Error("a scorer changes more than the scores")
	}
}

func TestAScorerNeedsNoRegistrationAndNoVerifier(t *testing.T) {
	repo, cases := testkit.NewRepo(t), generated(t, SyntheticOptions{Cases: 2, Length: 12})
	if _, err := Register(t.Context(), cases, baselines.Drift(), DefaultConfig(), RegisterOptions{Out: repo.Path("r.json")}); err != nil {
		t.Fatal(err)
	}
	repo.Commit()
	r, err := Run(t.Context(), cases, baselines.Drift(), configWith(scoredBy(forecast.SquaredError{})), RunOptions{Registration: repo.Path("r.json"), Out: repo.Path("out"), Dir: repo.Dir})
	if err != nil || len(r.Scores) != 1 || len(r.Leaks) > 0 {
		t.Fatalf("got %+v, %v", r, err)
	}
	v, err := Verify(t.Context(), cases, r.Archive, VerifyOptions{})
	if err != nil || !v.OK() || len(v.Warnings) != 1 || v.Warnings[0].Code != "scores_unchecked" {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestAFailingScorerIsNamed(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 1, Length: 12})
	for want, score := range map[string]func(_, _ float64) (float64, error){
		"out of range":   func(_, _ float64) (float64, error) { return 0, errors.New("out of range") },
		"panicked: oops": func(_, _ float64) (float64, error) { panic("oops") },
		"finite loss":    func(_, _ float64) (float64, error) { return math.NaN(), nil },
	} {
		_, err := Evaluate(t.Context(), cases, baselines.Drift(), configWith(scoredBy(forecast.ScorerFunc("mine", score))))
		errorMentions(t, err, `scorer "mine"`, "sample_case_001", want)
	}
	errorMentions(t, configWith(scoredBy(nil, forecast.SquaredError{}, forecast.SquaredError{})).Validate(), "Scorers[0]", "Scorers[2]")
}
