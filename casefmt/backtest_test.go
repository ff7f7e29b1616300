package casefmt_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// compareFile reads a table or a hub, and ranks its models under a loss.
func compareFile(t *testing.T, path, loss string, opts casefmt.TableOptions) (*forecast.Comparison, error) {
	table, _, err := casefmt.ReadTable(t.Context(), path, opts)
	if err != nil {
		return nil, err
	}
	scorer, err := table.Scorer(loss)
	if err != nil {
		return nil, err
	}
	return forecast.CompareTable(t.Context(), table, scorer, forecast.CompareOptions{Horizon: 1})
}

func mustCompare(t *testing.T, path, loss string, opts casefmt.TableOptions) *forecast.Comparison {
	t.Helper()
	c, err := compareFile(t, path, loss, opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func mustRead(t *testing.T, text string, opts casefmt.TableOptions) *forecast.Table {
	t.Helper()
	table, _, err := casefmt.ReadTable(t.Context(), tempFile(t, text), opts)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return table
}

func meanLosses(c *forecast.Comparison) map[string]float64 {
	losses := map[string]float64{}
	for _, model := range c.Models {
		losses[model.Name] = model.MeanLoss
	}
	return losses
}

func wantLosses(t *testing.T, c *forecast.Comparison, want map[string]float64) {
	t.Helper()
	got := meanLosses(c)
	if len(got) != len(want) {
		t.Fatalf("the models are %v, want %v; read as %q", got, want, c.Reading)
	}
	for name, loss := range want {
		testkit.Close(t, name, got[name], loss, 1e-10*loss)
	}
}

// verdictOf is what a comparison decides, and on what grounds.
func verdictOf(c *forecast.Comparison) string {
	text := fmt.Sprintln(c.Best, c.Winner, c.Design, c.Calibrated, c.Units, c.Horizon, c.Series, c.Shared)
	for _, model := range c.Models {
		text += fmt.Sprintf("%s %.9g\n", model.Name, model.MeanLoss)
	}
	for _, pair := range c.Pairs {
		text += fmt.Sprintf("p %.6g\n", pair.P)
	}
	return text
}

func TestTablesThatWereMisread(t *testing.T) {
	fault := func(name string) *forecast.Comparison {
		return mustCompare(t, "testdata/faults/"+name+".csv", "", casefmt.TableOptions{})
	}
	for _, name := range []string{"unnamed-panel", "fold-column", "bounds-as-models"} {
		wantSame(t, verdictOf(fault(name)), verdictOf(fault(name+".clean")), nil)
	}
	for name, want := range map[string][]string{
		"long-table": {"ets", "naive", "trees"}, "distribution-columns": {"NHITS", "naive"}, "counters-as-models": {"arima", "ets"},
	} {
		var got []string
		for _, model := range fault(name).Models {
			got = append(got, model.Name)
		}
		wantSame(t, slices.Sorted(slices.Values(got)), want, nil)
	}
	wantSame(t, fault("distribution-columns").Winner, "NHITS", nil)
}

// wideTable has 40 dated rows of random numbers, and returns each column's mean squared error too.
func wideTable(names []string, decimals int) (string, map[string]float64) {
	random, losses := rand.New(rand.NewPCG(1, 2)), map[string]float64{}
	draw := func() float64 { return math.Round((20+9*random.Float64())*math.Pow10(decimals)) / math.Pow10(decimals) }
	text := "ds,y," + strings.Join(names, ",") + "\n"
	for row := range 40 {
		y := draw()
		text += fmt.Sprint(day(2024, 1, 1+row).Format("2006-01-02"), ",", y)
		for _, name := range names {
			x := draw()
			text += fmt.Sprint(",", x)
			losses[name] += (x - y) * (x - y) / 40
		}
		text += "\n"
	}
	return text, losses
}

func TestModelsMayBearTheNamesOfRoles(t *testing.T) {
	for _, names := range []string{
		"low", "high", "hi", "p50", "q1", "q1,q2,q3", "mean", "median", "method", "model", "forecast", "value", "h", "lead", "t", "origin", "target",
		"window", "sample", "quantile", "ets_mean", "ets_median", "ets_var", "ets_p2", "ar_p1,ar_p5,ar_p10", "lgbm_p50", "ets_low", "X", "truth",
	} {
		for _, decimals := range []int{0, 2} {
			text, want := wideTable(strings.Split("ets,"+names, ","), decimals)
			c := mustCompare(t, tempFile(t, text), "", casefmt.TableOptions{})
			wantLosses(t, c, want)
			if !c.Calibrated || c.Units != 40 {
				t.Errorf("%s: %s", names, c.Summary)
			}
		}
	}
}

func TestPartsOfAForecastAreNoModels(t *testing.T) {
	for _, names := range []string{
		"low,high", "lwr,upr", "ets-lo-90", "yhat_lower", "ets_low,ets_high", "p10,p50,p90", "ets_q1,ets_q99", "ets_p90", "ets-median", "ets_sd", "q0.1,q0.9", "0.1,0.5,0.9", "residual",
	} {
		text, losses := wideTable(strings.Split("ets,naive,"+names, ","), 2)
		wantLosses(t, mustCompare(t, tempFile(t, text), "", casefmt.TableOptions{}), map[string]float64{"ets": losses["ets"], "naive": losses["naive"]})
	}
	text, losses := wideTable([]string{"low", "high"}, 2)
	wantLosses(t, mustCompare(t, tempFile(t, text), "", casefmt.TableOptions{Only: []string{"low", "high"}}), losses)
}

// rowsOf writes n rows under a header.
func rowsOf(header string, n int, row func(i int) string) string {
	text := header + "\n"
	for i := range n {
		text += row(i) + "\n"
	}
	return text
}

func TestWhatIsNoKeyDoesNotChangeTheRanking(t *testing.T) {
	for _, c := range []struct {
		header  string
		cells   func(i int) string
		unclear string
	}{
		{"ds,method", func(i int) string { return fmt.Sprint(i, ",", []string{"audit", "survey"}[i%2]) }, ""},
		{"month,note", func(i int) string { return fmt.Sprint(i%12+1, ",x") }, `"month" may be the time`},
		{"store,year,week", func(i int) string { return fmt.Sprint(i/7+1, ",2024,", i%7+1) }, `"store" may name series`},
		{"ds,steps_ahead", func(i int) string { return fmt.Sprint(i, ",", i%6+1) }, "folds or horizons"},
		{"ds,split", func(i int) string { return fmt.Sprint(i, ",Fold", i/6) }, "may name folds"},
		{"week_start", func(i int) string { return strings.Replace(week(i), week(0), "", 1) }, "not all of its cells are dates"},
		{"shop", func(i int) string { return []string{"", "north", "south"}[(i+23)/24] }, `"shop" may name series`},
		{"ds,horizon", func(i int) string { return fmt.Sprint(i, ",", i%6) }, "count from 1"},
	} {
		text := rowsOf(c.header+",y,forecast,naive", 48, func(i int) string { return fmt.Sprintf("%s,%d.5,%d.5,%d.5", c.cells(i), i, i+i%2, i+3) })
		wantLosses(t, mustCompare(t, tempFile(t, text), "", casefmt.TableOptions{}), map[string]float64{"forecast": 0.5, "naive": 9})
		if got := mustRead(t, text, casefmt.TableOptions{}).Unclear; !strings.Contains(got, c.unclear) || c.unclear == "" && got != "" {
			t.Errorf("%s is unclear as %q, want %q", c.header, got, c.unclear)
		}
	}
}

func TestBalancedCountsAreForecasts(t *testing.T) {
	table := mustRead(t, rowsOf("y,naive,zero", 9, func(i int) string { return fmt.Sprintf("%c,%c,0", "102210200"[i], "110221020"[i]) }), casefmt.TableOptions{})
	wantSame(t, len(table.Models), 2, nil)
}

func TestWideTablesAreRefusedAtOnce(t *testing.T) {
	names := make([]string, 1001)
	for i := range names {
		names[i] = fmt.Sprint("m", i)
	}
	// A cell that is no number shows that the refusal comes before any is read.
	wide := "y," + strings.Join(names, ",") + "\n1" + strings.Repeat(",2", 1001) + "\n1" + strings.Repeat(",oops", 1001) + "\n"
	long := rowsOf("model,y,forecast", 1001, func(i int) string { return names[i] + ",1,2" })
	for _, c := range []struct {
		text, want string
		limits     casefmt.Limits
	}{{wide, "Limits.Models", casefmt.Limits{}}, {wide, "Limits.Columns", casefmt.Limits{Columns: 1001}}, {long, "Limits.Models", casefmt.Limits{}}} {
		_, _, err := casefmt.ReadTable(t.Context(), tempFile(t, c.text), casefmt.TableOptions{Options: casefmt.Options{Limits: c.limits}})
		wantSame(t, len(wantRefusal(t, err, c.want).Problems), 1, nil)
	}
	wantSame(t, len(mustRead(t, long, casefmt.TableOptions{Options: casefmt.Options{Limits: casefmt.Limits{Models: 1001}}}).Models), 1001, nil)
}

func TestTheLimitOnMemoryCountsWhatIsDear(t *testing.T) {
	const rows = 2000
	opts := casefmt.TableOptions{Options: casefmt.Options{Limits: casefmt.Limits{MemoryBytes: 200 * rows}}}
	table := func(header, format string, key func(i int) (int, int)) string {
		return rowsOf(header, rows, func(i int) string {
			a, b := key(i)
			return fmt.Sprintf(format, a, b)
		})
	}
	square := func(i int) (int, int) { return i / 50, i % 50 }
	wantSame(t, mustRead(t, table("unique_id,ds,y,a,b", "s%d,%d,2.5,1.5,3.5", square), opts).Len(), rows, nil)
	for _, text := range []string{
		table("unique_id,ds,y,a,b", "s%d,%d,2.5,1.5,3.5", func(i int) (int, int) { return i, 1 }),
		table("unique_id,ds,y,a,b", "s%d,%d,2.5,1.5,3.5\n", square), // a blank line after each row
		table("a,b,y", "%d.5,%d.5,2.5", square),
		table("model,ds,y,forecast", "m%d,%d,2.5,1.5", func(i int) (int, int) { return i / 20, i % 500 }),
	} {
		_, _, err := casefmt.ReadTable(t.Context(), tempFile(t, text), opts)
		wantRefusal(t, err, "Limits.MemoryBytes")
	}
}

func TestStandardInputIsNotReadPastALimit(t *testing.T) {
	text := strings.NewReader("y,a,b\n" + strings.Repeat("1,2,3\n", 1<<20))
	limited := casefmt.Options{Workers: 1, Limits: casefmt.Limits{Rows: 10}}
	_, _, err := casefmt.ReadTable(t.Context(), "-", casefmt.TableOptions{Options: limited, Stdin: text})
	if wantRefusal(t, err, "Limits.Rows"); text.Len() < 5<<20 {
		t.Errorf("only %d bytes are left", text.Len())
	}
}

// The Brier and log losses are pandas', and the mean absolute error is that of Lago and others (2021).
func TestRealBacktests(t *testing.T) {
	games := testkit.RealData(t, "benchmarks", "baseball.csv")
	brier := mustCompare(t, games, "", casefmt.TableOptions{})
	wantSame(t, brier.Shared, 25165, nil)
	wantLosses(t, brier, map[string]float64{
		"fivethirtyeight": 0.2424953077808, "vegas": 0.2408620250294, "constant": 0.25, "laplace": 0.2487452772507, "k29": 0.2523458612869,
	})
	wantLosses(t, mustCompare(t, games, "log", casefmt.TableOptions{}), map[string]float64{
		"fivethirtyeight": 0.6779274399804, "vegas": 0.6745481640352, "constant": 0.6931471805599, "laplace": 0.6914035123398, "k29": 0.7794392081947,
	})
	prices := mustCompare(t, testkit.RealData(t, "benchmarks", "electricity.csv"), "absolute", casefmt.TableOptions{})
	testkit.Close(t, "MAE", meanLosses(prices)["DNN Ensemble"], 1.6670355192, 5e-11)
}

func TestNamesThatLookAlike(t *testing.T) {
	// Each of ten days has a row for the series a and b and the models naive and ets, unless respelt.
	table := func(respell func(i int, series, model string) (string, string)) string {
		return tempFile(t, rowsOf("unique_id,ds,model,y,forecast", 40, func(i int) string {
			series, model := respell(i, []string{"a", "b"}[i/2%2], []string{"naive", "ets"}[i%2])
			return fmt.Sprintf("%s,2024-01-%02d,%s,%d,%d", series, 1+i/4, model, 10+i/2, 11+i%7)
		}))
	}
	for _, twin := range []string{"Naive", "naive.", "ｎａｉｖｅ"} {
		_, _, err := casefmt.ReadTable(t.Context(), table(func(i int, series, model string) (string, string) {
			return series, cmp.Or(map[int]string{6: twin}[i], model)
		}), casefmt.TableOptions{})
		wantRefusal(t, err, `"naive"`, twin, "spell them alike")
	}
	read, warnings, err := casefmt.ReadTable(t.Context(), table(func(_ int, series, model string) (string, string) {
		return strings.Replace(series, "b", "A", 1), strings.Replace(model, "ets", "Naive", 1)
	}), casefmt.TableOptions{})
	if err != nil || len(read.Models) != 2 || len(read.Series.Values) != 2 {
		t.Fatalf("models that share targets are two, as are the series: got %v, %v", read, err)
	}
	wantCodes(t, warnings, "similar_series")
}
