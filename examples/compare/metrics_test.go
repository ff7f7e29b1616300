package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func metricsOf(s forecast.Standing) map[string]float64 {
	m := s.Metrics
	return map[string]float64{"mae": m.MAE, "rmse": m.RMSE, "wape": m.WAPE, "bias": m.Bias, "smape": m.SMAPE, "mape": m.MAPE, "mase": m.MASE}
}

func TestM3(t *testing.T) {
	if testing.Short() {
		t.Skip("it ranks 24 models on 3,003 series, three times")
	}
	var expected map[string]map[string]float64
	data, err := os.ReadFile(testkit.RealData(t, "expected", "m3.json"))
	if err != nil || json.Unmarshal(data, &expected) != nil || len(expected) == 0 {
		t.Fatalf("no expected figures: %v", err)
	}
	for _, loss := range []string{"smape", "mape", "mase"} {
		c, models := comparisonOf(t, testkit.RealData(t, "benchmarks", "m3.csv.gz"), "--train", testkit.RealData(t, "benchmarks", "m3-train.csv.gz"),
			"--loss", loss, "--ignore", "AAM1", "--ignore", "AAM2")
		if c.Series != 3003 {
			t.Errorf("%d series, want 3003", c.Series)
		}
		for name, figures := range expected {
			testkit.Close(t, name+"'s mean "+loss, models[name].MeanLoss, figures[loss], 1e-9*figures[loss])
			for metric, want := range figures {
				testkit.Close(t, name+"'s "+metric, metricsOf(models[name])[metric], want, 1e-9*want)
			}
		}
	}
}

func TestM4Hourly(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 370,000 values")
	}
	file, err := os.Open(testkit.RealData(t, "benchmarks", "m4-hourly.csv.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(string(data))
	train, test := []string{lines[0]}, []string{lines[0]}
	for i := 1; i < len(lines); i++ {
		if id, _, _ := strings.Cut(lines[i], ","); i+48 < len(lines) && strings.HasPrefix(lines[i+48], id+",") {
			train = append(train, lines[i])
		} else {
			test = append(test, lines[i])
		}
	}
	_, models := comparisonOf(t, write(t, strings.Join(test, "\n")), "--train", write(t, strings.Join(train, "\n")),
		"--season", "24", "--single-origin", "--add-baseline", "naive", "--add-baseline", "seasonal_naive")
	// Makridakis, Spiliotis and Assimakopoulos (2020)
	for name, want := range map[string]string{"naive": "43.003 11.608", "seasonal_naive": "13.912 1.193"} {
		if got := fmt.Sprintf("%.3f %.3f", models[name].Metrics.SMAPE, models[name].Metrics.MASE); got != want {
			t.Errorf("%s has the sMAPE and MASE %s, want %s", name, got, want)
		}
	}
}

// The changes in training are 2 and 4, and the errors 2, −3 and 4.
const (
	shortTrain = "ds,y\n1,2\n2,4\n3,8\n"
	shortTest  = "ds,y,ets\n4,10,12\n5,5,2\n6,0,4\n"
)

func TestWorkedMetrics(t *testing.T) {
	train, test := write(t, shortTrain), write(t, shortTest)
	_, models := comparisonOf(t, test, "--train", train, "--single-origin")
	for name, want := range map[string]float64{"mae": 3, "rmse": math.Sqrt(29.0 / 3), "wape": 60, "bias": 1,
		"smape": 200 * (2.0/22 + 3.0/7 + 1) / 3, "mape": 40, "mase": 1} {
		testkit.Close(t, name, metricsOf(models["ets"])[name], want, 1e-12)
	}
	if m := models["ets"].Metrics; m.MAPEUndefined != 1 || m.MASEUndefined != 0 {
		t.Errorf("undefined: %+v", m)
	}
	quantiles := write(t, "ds,y,model,0.1,0.5,0.9\n1,3,a,0,1,7\n2,3,a,0,1,7\n3,3,a,0,1,7\n")
	history := write(t, "ds,y,ets\n1,2,\n2,4,\n3,8,\n4,10,12\n5,5,2\n6,0,4\n")
	years := write(t, "ds,y,ets\n1914,10,12\n1915,5,2\n1916,0,4\n")
	for _, c := range []struct {
		model string
		want  float64
		args  []string
	}{
		{"ets", (2/3.0 + 3/(8/3.0) + 4/(13/4.0)) / 3, []string{test, "--train", train, "--horizon", "1", "--loss", "mase"}},
		{"ets", 1, []string{history, "--single-origin", "--loss", "mase"}},
		// No model forecast step 4, which lies after the origin all the same.
		{"ets", 1, []string{write(t, "ds,y,ets\n4,99,\n5,10,12\n6,5,2\n7,0,4\n"), "--train", train, "--single-origin", "--loss", "mase"}},
		{"ets", 1, []string{years, "--train", write(t, "ds,y\n9,\n1911,2\n1912,4\n1913,8\n"), "--single-origin", "--loss", "mase"}},
		{"naive", (2 + 5 + 5) / 3.0, []string{history, "--horizon", "1", "--add-baseline", "naive", "--loss", "absolute"}},
		{"seasonal_naive", (6 + 3 + 4) / 3.0, []string{history, "--single-origin", "--add-baseline", "seasonal_naive", "--season", "2", "--loss", "absolute"}},
		// Step 3 has no row, and the seasons keep their places.
		{"seasonal_naive", (8 + 1 + 2) / 3.0, []string{write(t, "ds,y\n5,10\n6,5\n7,0\n"), "--train", write(t, "ds,y\n0,9\n1,2\n2,4\n"),
			"--single-origin", "--add-baseline", "seasonal_naive", "--season", "2", "--loss", "absolute"}},
		{"a", (0.3 + 1 + 0.4) / 3, []string{quantiles, "--loss", "pinball"}},
		// As logarithms the quantiles are 0, 1 and 3 times ln 2, and the actual value twice that.
		{"a", 2 * (0.2 + 0.5 + 0.1) / 3 * math.Ln2, []string{quantiles, "--log"}},
	} {
		_, models := comparisonOf(t, c.args...)
		testkit.Close(t, fmt.Sprint(c.args[1:]), models[c.model].MeanLoss, c.want, 1e-12)
	}
}

func TestWhatMetricsNeed(t *testing.T) {
	train, test := write(t, shortTrain), write(t, shortTest)
	// The table lacks steps 5 and 8, from which the last two pairs were forecast.
	sparse := write(t, "cutoff,ds,y,ets\n2,3,8,7\n2,4,9,7\n5,6,1,2\n5,7,2,2\n8,9,5,5\n8,10,6,5\n9,10,6,7\n")
	revised := write(t, "cutoff,ds,y,ets\n3,4,10,9\n3,5,5,9\n4,5,6,9\n5,6,7,9\n3,6,7,9\n")
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{test, "--log"}, 0, "scored as log(1 + x)"},
		{[]string{write(t, shortTest+"7,1,-1\n"), "--log"}, 1, "backtest.csv:5 (step 7): the value is -1, and log(1 + x) needs one above -1: raise"},
		{[]string{write(t, shortTest+"7,-2,1\n"), "--log"}, 1, "the actual value at "},
		{[]string{test, "--train", write(t, shortTrain+"0,-3\n"), "--horizon", "1", "--log"}, 1, "--train, step 0: the value is -3"},
		{[]string{test, "--losses", "--log"}, 1, "--log transforms forecasts"},
		{[]string{write(t, shortTest+"7,1,1\n"), "--loss", "mape"}, 0, "MAPE is undefined on 1 of 4 targets"},
		{[]string{test, "--loss", "mase", "--single-origin"}, 1, "with --train"},
		{[]string{test, "--train", train, "--add-baseline", "naive"}, 1, "or --horizon, or --single-origin"},
		{[]string{test, "--add-baseline", "seasonal_naive"}, 1, "with --season"},
		{[]string{test, "--add-baseline", "drift"}, 2, "choose naive or seasonal_naive"},
		{[]string{test, "--add-baseline", "naive", "--single-origin"}, 1, "for 3 of 3 targets"},
		{[]string{sparse, "--add-baseline", "naive", "--train", train}, 0, "for 4 of 7 targets"},
		{[]string{revised, "--add-baseline", "naive", "--train", train}, 1, "--revised"},
		{[]string{revised, "--add-baseline", "naive", "--train", train, "--revised"}, 0, "for 2 of 5 targets"},
		{[]string{sample, "--add-baseline", "naive"}, 1, `"naive" already`},
		{[]string{sample, "--train", train}, 1, "none of the table's series"},
		{[]string{write(t, "ds,y,ets\n1,10,12\n2,5,2\n3,0,4\n"), "--train", train, "--single-origin"}, 1, "has the actual value 10, where --train has 2"},
		{[]string{write(t, "y,ets\n10,12\n5,2\n0,4\n"), "--train", train, "--single-origin"}, 1, "no times to line up"},
		{[]string{test, "--train", write(t, "ds,y\n2024-03-01,2\n"), "--single-origin"}, 1, "one has dates and the other step numbers"},
		{[]string{write(t, "unique_id,ds,y,ets\na,4,1,2\na,5,1,2\nb,4,1,2\n"), "--train", write(t, "unique_id,ds,y\na,3,1\nB,3,1\n"), "--horizon", "1"},
			0, `--train lacks the series "b"`},
		{[]string{train}, 1, "there is no model"},
		{[]string{test, "--require", "ets"}, 2, "needs a baseline"},
	} {
		got := cli.Capture(t.Context(), run, "", c.args...)
		if text := strings.Join(strings.Fields(got.Stdout+got.Stderr), " "); got.Code != c.code || !strings.Contains(text, c.want) {
			t.Errorf("%q: want exit %d with %q, got %+v", c.args[1:], c.code, c.want, got)
		}
	}
}

func TestOneModelGetsItsMetricsAndNoVerdict(t *testing.T) {
	for _, mode := range []string{"--by=time", "--pairwise", "--relative", "--sequential"} {
		dir := t.TempDir()
		c, _ := comparisonOf(t, sample, "--only", "weekday_mean_6", mode, "--out", dir)
		if c.Calibrated || c.Best != "" || c.Winner != "" || len(c.Pairs) > 0 || !strings.Contains(c.Summary, "--add-baseline") {
			t.Errorf("%s: %+v", mode, c)
		}
		for file, want := range map[string]string{"report.html": "--add-baseline", "report.md": "WAPE", "tables/models.csv": "mae,rmse,wape"} {
			if data, err := os.ReadFile(filepath.Join(dir, file)); err != nil || !strings.Contains(string(data), want) {
				t.Errorf("%s: %s lacks %q; error %v", mode, file, want, err)
			}
		}
	}
}

func TestAFilterDoesNotThinTheHistory(t *testing.T) {
	// The series rises by 1 a step, so naive is off by 1, and by 5 if it sees only the rows that are kept.
	text := "ds,phase,y,a\n"
	for i := 1; i <= 200; i++ {
		text += fmt.Sprintf("%d,p%d,%d,%d\n", i, i%5, 1000+i, 1002+i)
	}
	path := write(t, text)
	args := []string{path, "--loss", "absolute", "--add-baseline", "naive", "--horizon", "1", "--where", "phase=p3"}
	if got := cli.Capture(t.Context(), run, "", args...); got.Code != 1 || !strings.Contains(got.Stderr, "--train") {
		t.Errorf("without the training values: %+v", got)
	}
	_, models := comparisonOf(t, append(args, "--train", path)...)
	testkit.Close(t, "naive", models["naive"].MeanLoss, 1, 1e-12)
	testkit.Close(t, "MASE", models["a"].Metrics.MASE, 2, 1e-12)
}

func TestAFilterDoesNotMoveASingleOrigin(t *testing.T) {
	// The origin is step 3, whose value is 8.
	path := write(t, "ds,y,ets\n1,2,\n2,4,\n3,8,\n4,10,12\n5,5,2\n6,0,4\n")
	args := []string{path, "--single-origin", "--add-baseline", "naive", "--loss", "absolute", "--train"}
	for _, filter := range []string{"ds>=5", "ds!=4"} {
		got := cli.Capture(t.Context(), run, "", append(args, path, "--where", filter)...)
		if got.Code != 1 || !strings.Contains(got.Stderr, "end --train at the origin") {
			t.Errorf("%s, with all values: %+v", filter, got)
		}
	}
	path = write(t, shortTest+"7,1,1\n8,9,9\n")
	_, models := comparisonOf(t, append([]string{path}, append(args[1:], write(t, shortTrain), "--where", "ds>=6")...)...)
	testkit.Close(t, "naive", models["naive"].MeanLoss, (8+7+1)/3.0, 1e-12)
	_, models = comparisonOf(t, append(args, args[0], "--where", "ds>=3")...)
	testkit.Close(t, "naive", models["naive"].MeanLoss, (2+3+8)/3.0, 1e-12)
}

func TestTrainingValuesMustBeDatedAsTheTableIs(t *testing.T) {
	for _, c := range []struct {
		train, table string
		code         int
	}{
		{"2023-10-01 2023-11-01 2023-12-01", "2024-01-31 2024-02-29 2024-03-31", 1},
		{"2023-10-31 2023-11-30 2023-12-31", "2024-01-01 2024-02-01 2024-03-01", 1},
		{"2024-01-01 2024-01-08 2024-01-15", "2024-01-28 2024-02-04 2024-02-11", 1},
		{"2023-10-31 2023-11-30 2023-12-31", "2024-01-31 2024-02-29 2024-03-31", 0},
		{"2024-01-01 2024-01-08 2024-01-15", "2024-01-22 2024-01-29 2024-02-05", 0},
	} {
		train := write(t, "ds,y\n"+strings.ReplaceAll(c.train, " ", ",5\n")+",6\n")
		table := write(t, "ds,y,a\n"+strings.ReplaceAll(c.table, " ", ",7,8\n")+",9,8\n")
		got := cli.Capture(t.Context(), run, "", table, "--train", train, "--add-baseline", "naive", "--single-origin")
		if got.Code != c.code || strings.Contains(got.Stderr, "by the same day") != (c.code == 1) {
			t.Errorf("%s, then %s: %+v", c.train, c.table, got)
		}
	}
}
