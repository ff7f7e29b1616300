package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

// fault runs the program on a file of testdata/faults, given with its flags.
func fault(t *testing.T, call string) cli.Output {
	args := strings.Fields(call)
	args[0] = filepath.Join("testdata", "faults", args[0])
	return cli.Capture(t.Context(), run, "", args...)
}

func faultComparison(t *testing.T, call string) (c forecast.Comparison) {
	t.Helper()
	got := fault(t, call+" --json")
	if err := json.Unmarshal([]byte(got.Stdout), &c); err != nil || got.Code != 0 {
		t.Fatalf("%s: %v, %s", call, err, got.Stderr)
	}
	return c
}

// figuresOf is all that a comparison measures and decides.
func figuresOf(c forecast.Comparison) string {
	text := fmt.Sprintln(c.Best, c.BeatsBaseline, c.Baseline, c.Design, c.Calibrated, c.Units, c.Horizon, c.Series, c.Shared)
	for _, m := range c.Models {
		text += fmt.Sprintf("%s %.9g %.9g %.6g %.6g\n", m.Name, m.MeanLoss, m.Skill, m.SkillLow, m.BaselineP)
	}
	for _, pair := range c.Pairs {
		text += fmt.Sprintf("p %.6g\n", pair.P)
	}
	return text
}

func TestFaultsReadAsTheirTwins(t *testing.T) {
	const ratios = " --relative --independent-series"
	for call, twin := range map[string]string{
		"features.csv":                              "",
		"nixtla-params.csv":                         "",
		"blank-domain.csv --score MASE" + ratios:    "",
		"category-order.csv --loss rps --horizon 1": "",
		"category-words.csv --loss rps --horizon 1 --order none,low,medium,high,extreme": "category-order.clean.csv --loss rps --horizon 1",
		"training-rows.csv --horizon 1 --where split=test":                               "training-rows.clean.csv",
		"training-rows.csv --horizon 1 --where split!=train":                             "training-rows.clean.csv",
		"training-rows.csv --horizon 1 --ignore split --where date>=2022-12-08":          "training-rows.clean.csv",
		"missing-code.csv --missing -999":                                                "missing-code.clean.csv",
		"signed-errors.csv --actual actual_kwh --forecast prediction_kwh":                "signed-errors.clean.csv",
		"fold-and-horizon.csv":                                     "",
		"two-scales.csv --where scale=natural":                     "two-scales.clean.csv",
		"history-rows.csv":                                         "",
		"origin-is-first-step.csv --origin-is-first-step":          "origin-is-first-step.clean.csv",
		"submission-days.csv --ignore forecast_date":               "submission-days.clean.csv",
		"stretched-id.csv":                                         "",
		"cut-percentiles.csv --loss wis":                           "",
		"ignore-model.csv --ignore leaky":                          "ignore-model.clean.csv",
		"true-false.csv --loss brier --horizon 1":                  "",
		"numeric-name.csv":                                         "",
		"row-names.csv":                                            "",
		"row-names.tsv":                                            "row-names.clean.csv",
		"month-ends.csv --horizon 1":                               "",
		"wide-losses.csv --losses":                                 "wide-losses.clean.csv",
		"metrics-wide.csv --where metric=mae --independent-series": "metrics-long.csv --where metric=mae --independent-series",
		"quantile-columns.csv":                                     "",
		"quantile-columns.csv --loss wis":                          "",
		"scores-by-cutoff.csv --score mae --horizon 1":             "wide-losses.clean.csv",
	} {
		t.Run(call, func(t *testing.T) {
			twin = cmp.Or(twin, strings.Replace(call, ".csv", ".clean.csv", 1))
			got, want := faultComparison(t, call), faultComparison(t, twin)
			if figuresOf(got) != figuresOf(want) {
				t.Errorf("read as %q, it gives\n%swant\n%s", got.Reading, figuresOf(got), figuresOf(want))
			}
		})
	}
}

func TestFaultsGetTheirMessages(t *testing.T) {
	for _, c := range []struct {
		call string
		code int
		want []string
	}{
		{"split.csv", 0, []string{"No winner can be named", "--horizon"}},
		{"split.csv --sequential --horizon 9223372036854775807", 1, []string{"1 to 1000000"}},
		{"first-column.csv --require candidate", 2, []string{"--baseline", `"price": left out`}},
		{"first-column.csv --baseline price", 0, []string{`"price", "champion", "candidate": models`}},
		{"features.csv", 0, []string{`"store_id", "temperature", "promo", "rmse": left out, as numbers of another size`, `"sales": left out, as a copy`}},
		{"features.csv --only naive --only sales", 0, []string{`"naive", "good", "store_id"`, "1 sales 0"}},
		{"negated-scores.csv --score score_val --independent-series", 1, []string{"--higher-is-better"}},
		{"metrics-long.csv --score value --independent-series", 1, []string{"--where", "--by"}},
		{"metrics-long.csv --score value --by metric", 0, []string{"mae: ", "rmse: ", "smape: "}},
		{"metrics-wide.csv", 1, []string{"--where", "--by"}},
		{"category-words.csv --loss rps --horizon 1", 1, []string{"--order"}},
		{"category-words.csv --loss rps --order none,low,medium,high", 1, []string{"extreme", "--order"}},
		{"zero-model.csv --horizon 1", 0, []string{`"zero", "good": models`}},
		{"training-rows.csv --horizon 1", 0, []string{"No winner can be named", "--where", "--ignore"}},
		{"missing-code.csv", 1, []string{"missing-code.csv:4", "--missing -999"}},
		{"missing-code.csv --missing none", 0, []string{"300 of 300"}},
		{"signed-errors.csv", 1, []string{"--actual", "--forecast"}},
		{"signed-errors.csv --score error_kwh", 1, []string{"a signed error is no loss", "--lower-is-better"}},
		{"two-scales.csv", 1, []string{"scale", "--where", "--by"}},
		{"steps-as-models.csv --horizon 1", 0, []string{"No winner can be named", "steps ahead"}},
		{"origin-is-first-step.csv", 1, []string{"--origin-is-first-step"}},
		{"submission-days.csv", 1, []string{"different days", "--ignore forecast_date"}},
		{"wide-losses.csv", 1, []string{"--losses"}},
		{"ignore-model.csv --ignore leeky", 1, []string{`no column or model is named "leeky"`}},
		{"features.csv --where ds>soon", 1, []string{"soon"}},
		{"features.csv --where temperature<1,2", 1, []string{"with one"}},
	} {
		got := fault(t, c.call)
		text := strings.Join(strings.Fields(got.Stdout+got.Stderr), " ")
		if got.Code != c.code || slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(text, want) }) {
			t.Errorf("%s: want exit %d with %q, got %+v", c.call, c.code, c.want, got)
		}
	}
}

func TestASplitTableIsOneJSONDocument(t *testing.T) {
	var parts []forecast.Comparison
	got := fault(t, "two-targets.csv --by target --json")
	if err := json.Unmarshal([]byte(got.Stdout), &parts); err != nil || len(parts) != 2 || parts[0].Name == parts[1].Name {
		t.Errorf("%v in %+v", err, got)
	}
}

// layouts are calls that each get a verdict from another layout of table. Their rows have times or ids.
var layouts = []string{
	"features.csv", "blank-domain.clean.csv --score MASE --relative --independent-series", "category-order.csv --loss rps --horizon 1",
	"history-rows.csv", "stretched-id.csv", "numeric-name.csv", "month-ends.csv --horizon 1", "quantile-columns.csv",
	"true-false.csv --loss brier --horizon 1", "wide-losses.csv --losses", "skipper.csv --horizon 1", "missing-code.csv --missing -999",
	"metrics-wide.csv --where metric=mae --independent-series", "submission-days.csv --ignore forecast_date",
}

// checkEdits holds the figures of an edited table to those of the table as it was. The edit may add flags.
func checkEdits(t *testing.T, edit func(r *rapid.T, rows [][]string) (flags []string)) {
	want := map[string]string{}
	for _, call := range layouts {
		want[call] = figuresOf(faultComparison(t, call))
	}
	testkit.Check(t, func(r *rapid.T) {
		call := rapid.SampledFrom(layouts).Draw(r, "call")
		args := strings.Fields(call)
		data, err := os.ReadFile(filepath.Join("testdata", "faults", args[0]))
		if err != nil {
			r.Fatal(err)
		}
		rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil {
			r.Fatal(err)
		}
		args = append(args, edit(r, rows)...)
		var text strings.Builder
		if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
			r.Fatal(err)
		}
		args[0] = write(t, text.String())
		var got forecast.Comparison
		out := cli.Capture(t.Context(), run, "", append(args, "--json")...)
		if err := json.Unmarshal([]byte(out.Stdout), &got); err != nil || figuresOf(got) != want[call] {
			r.Fatalf("%s%swant\n%s", out.Stderr, figuresOf(got), want[call])
		}
	})
}

func TestNoFigureChangesWithTheOrderOfTheRows(t *testing.T) {
	checkEdits(t, func(r *rapid.T, rows [][]string) []string {
		body := rows[1:]
		rng.New(rapid.Uint64().Draw(r, "seed")).Shuffle(len(body), func(i, j int) { body[i], body[j] = body[j], body[i] })
		return nil
	})
}

func TestNoFigureChangesWithAColumnThatIsLeftOut(t *testing.T) {
	checkEdits(t, func(r *rapid.T, rows [][]string) (flags []string) {
		texts := [][]string{{"Energy", "energy", "", "Web/Cloud"}, {"True", "False"}, {""}, {"ok"}}
		numbers := [][]string{{"1,5", "2,25"}, {"0", "1", "2"}, {"2020-01-01", "2021-01-01"}}
		kind := rapid.IntRange(0, len(texts)+len(numbers)-1).Draw(r, "kind")
		if kind >= len(texts) || rapid.Bool().Draw(r, "ignored") {
			flags = []string{"--ignore", "extra"}
		}
		cells, random := slices.Concat(texts, numbers)[kind], rng.New(rapid.Uint64().Draw(r, "seed"))
		at := rapid.IntRange(0, len(rows[0])).Draw(r, "place")
		for i := range rows {
			rows[i] = slices.Insert(rows[i], at, cells[random.IntN(len(cells))])
		}
		rows[0][at] = "extra"
		return flags
	})
}

// The figures were worked out apart from holdout, when the files were made.
func TestFaultsGetTheirFigures(t *testing.T) {
	for call, want := range map[string]map[string]float64{
		"sample-counts.csv.gz --horizon 1":          {"many": 5.114, "few": 5.233},
		"draws.csv --loss brier --horizon 1":        {"good": 0.1862, "naive": 0.2089},
		"category-order.csv --loss rps --horizon 1": {"good": 0.269},
	} {
		c := faultComparison(t, call)
		for name, loss := range want {
			i := slices.IndexFunc(c.Models, func(s forecast.Standing) bool { return s.Name == name })
			testkit.Close(t, call+": "+name, c.Models[i].MeanLoss, loss, 5e-4)
		}
	}
}

func TestFaultsGetTheirVerdicts(t *testing.T) {
	for call, best := range map[string]string{
		"split.csv": "", "sample-counts.csv.gz --horizon 1": "", "skipper.csv --horizon 1": "", "fold-and-horizon.csv": "",
		"training-rows.csv --horizon 1": "", "steps-as-models.csv --horizon 1": "", "best-but-not-better.csv": "holt",
		"zero-model.csv --horizon 1": "good", "negated-scores.csv --score score_val --independent-series --higher-is-better": "good",
	} {
		if c := faultComparison(t, call); c.Best != best || best == "" && len(c.BeatsBaseline) > 0 {
			t.Errorf("%s: %s", call, c.Summary)
		}
	}
	for call, code := range map[string]int{
		"best-but-not-better.csv --require holt":                                                   0,
		"skipper.csv --horizon 1 --require skipper":                                                3,
		"uneven-periods.csv --sequential --loss absolute --baseline champion --require challenger": 3,
	} {
		if got := fault(t, call); got.Code != code {
			t.Errorf("%s: want exit %d, got %+v", call, code, got)
		}
	}
}

// The figures are the geometric means of the submitted results.
func TestGIFTEvalIsReproduced(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testkit.RealData(t, "benchmarks", "gift-eval"), "*.csv"))
	if err != nil {
		t.Fatal(err)
	}
	c, models := comparisonOf(t, append(files, "--score", "eval_metrics/MASE[0.5]", "--relative", "--baseline", "Seasonal_Naive")...)
	testkit.Close(t, "targets", float64(c.Shared), 97, 0)
	for name, want := range map[string]float64{"Chronos-2": 0.6978, "TiRex": 0.7158, "Taichu-TimeSeries-Agent": 0.6694, "Naive": 1.2698} {
		testkit.Close(t, name, models[name].RelativeLoss, want, 5e-5)
	}
}
