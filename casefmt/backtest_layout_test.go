package casefmt_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// A spelling is one way to write a backtest of three series, with 24 origins and 3 steps from each.
type spelling struct {
	// origin is the column that gives the origins, and originAs is "origin", "fold" or "horizon".
	series, time, origin, originAs, actual string
	// model and forecast are empty for a column for each model.
	model, forecast             string
	numberedSeries, stepNumbers bool
	// stride is the steps between origins.
	stride  int
	padding []string
	// order shuffles the rows and the columns, unless it is 0.
	order uint64
}

func (s spelling) text() string {
	at := func(step int) string {
		if s.stepNumbers {
			return fmt.Sprint(step)
		}
		return day(2024, 1, step).Format("2006-01-02")
	}
	header := slices.Concat([]string{s.series, s.time, s.origin, s.actual}, s.padding, []string{"good", "naive"})
	if s.model != "" {
		copy(header[len(header)-2:], []string{s.model, s.forecast})
	}
	var rows [][]string
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 3 * 24 * 3 {
		series, fold, horizon := i/72, i/3%24, i%3+1
		step := 10 + fold*s.stride + horizon
		y := 50*float64(series) + 9*math.Sin(float64(step*(series+2)))
		good, naive := fmt.Sprintf("%.2f", y+random.NormFloat64()), fmt.Sprintf("%.2f", y+1.5*random.NormFloat64())
		origins := map[string]string{"origin": at(step - horizon), "fold": fmt.Sprint(fold + 1), "horizon": fmt.Sprint(horizon)}
		row := []string{[]string{"north", "south", "west"}[series], at(step), origins[s.originAs], fmt.Sprintf("%.2f", y)}
		if s.numberedSeries {
			row[0] = fmt.Sprint(101 + 7*series)
		}
		padding := map[string]string{
			"note": "ok", "empty": "", "year": "2024", "region": []string{"EU", "EU", "US"}[series], "run_at": "2025-06-01", "weekday": day(2024, 1, step).Weekday().String(),
			"row_id": fmt.Sprint(i), "": fmt.Sprint(i), "uuid": fmt.Sprint("u", i), "good-lo-90": fmt.Sprint(y - 2),
		}
		for _, name := range s.padding {
			row = append(row, padding[name])
		}
		if s.model == "" {
			rows = append(rows, append(row, good, naive))
		} else {
			rows = append(rows, slices.Concat(row, []string{"good", good}), slices.Concat(row, []string{"naive", naive}))
		}
	}
	if s.order != 0 {
		rand.New(rand.NewPCG(s.order, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	var text strings.Builder
	for _, row := range append([][]string{header}, rows...) {
		if s.order != 0 {
			rand.New(rand.NewPCG(s.order, 1)).Shuffle(len(row), func(i, j int) { row[i], row[j] = row[j], row[i] })
		}
		fmt.Fprintln(&text, strings.Join(row, ","))
	}
	return text.String()
}

func TestAnySpellingGivesTheCleanResultOrNoVerdict(t *testing.T) {
	clean := map[int]string{}
	for _, stride := range []int{1, 3} {
		text := spelling{series: "unique_id", time: "ds", origin: "cutoff", originAs: "origin", actual: "y", stride: stride}.text()
		clean[stride] = verdictOf(mustCompare(t, tempFile(t, text), "", casefmt.TableOptions{}))
	}
	var all, verdicts int
	testkit.Check(t, func(r *rapid.T) {
		oneOf := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(r, label) }
		s := spelling{
			series: oneOf("series", "unique_id", "sku", "location", "Store ID", "id"), time: oneOf("time", "ds", "target_date", "week_start", "period"),
			actual: oneOf("actual", "y", "Actual", "observed"), originAs: oneOf("origins", "origin", "fold", "horizon"),
			model: oneOf("model", "", "", "model", "method", "algorithm"), forecast: oneOf("forecast", "yhat", "value", "point"),
			numberedSeries: rapid.Bool().Draw(r, "numbered"), stepNumbers: rapid.Bool().Draw(r, "steps"),
			stride: rapid.SampledFrom([]int{1, 3}).Draw(r, "stride"), order: rapid.Uint64Range(0, 9).Draw(r, "order"),
			padding: rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"note", "empty", "year", "region", "run_at", "weekday", "row_id", "", "uuid", "good-lo-90"}), 0, 3, rapid.ID).Draw(r, "padding"),
		}
		s.origin = oneOf("origin", map[string][]string{
			"origin": {"cutoff", "forecast_date", "origin", "train_end"}, "fold": {"fold", "window", "split"}, "horizon": {"horizon", "h", "ahead"},
		}[s.originAs]...)
		all++
		c, err := compareFile(t, tempFile(t, s.text()), "", casefmt.TableOptions{})
		if err != nil || !c.Calibrated {
			return
		}
		verdicts++
		if got := verdictOf(c); got != clean[s.stride] {
			r.Fatalf("%+v, read as %q, gives\n%swant\n%s", s, c.Reading, got, clean[s.stride])
		}
	})
	if 4*verdicts < all {
		t.Errorf("only %d of %d spellings get a verdict", verdicts, all)
	}
}

func TestAnIDOfTheTargetsIsNoSeries(t *testing.T) {
	s := spelling{series: "sku", time: "ds", origin: "split", originAs: "fold", actual: "y", model: "model", forecast: "yhat", stride: 1, padding: []string{"uuid"}}
	if table := mustRead(t, s.text(), casefmt.TableOptions{}); table.Unclear == "" {
		t.Errorf("it is read as %q", table.Reading)
	}
}

func TestSmallTablesOfEachKind(t *testing.T) {
	for name, c := range map[string]struct {
		text, loss string
		opts       casefmt.TableOptions
		a, b       float64
	}{
		// E|X − y| − E|X − X′|/2 is 1 − 1/2, and 3 − 4/9.
		// The counts differ, so the CRPS is the fair one.
		"samples": {text: "date,model,sample_id,observed,predicted\n@,a,1,2,1\n@,a,2,2,3\n@,b,s1,2,4\n@,b,s2,2,5\n@,b,s3,2,6\n", a: 1 - 4.0/4, b: 3 - 8.0/12},
		"categories": {text: "date,model,predicted_label,observed,predicted\n@,a,up,down,0.2\n@,a,down,down,0.8\n@,b,down,down,0.5\n@,b,up,down,0.5\n",
			a: -math.Log(0.8), b: math.Ln2},
		// WIS is (|y − median|/2 + α/2 · interval score)/1.5, with α = 0.2.
		"quantiles": {text: "date,model,quantile_level,observed,predicted\n@,a,0.9,5,7\n@,a,0.1,5,3\n@,a,0.5,5,5\n@,b,0.1,5,6\n@,b,0.5,5,7\n@,b,0.9,5,8\n",
			a: 0.4 / 1.5, b: (1 + 0.1*(2+10)) / 1.5},
		"bounds": {text: "ds,y,a,a-lo-80,a-hi-80,b_ql0.1,b-median,b,b_ql0.9\n@,5,5,3,7,6,7,99,8\n", loss: "wis", opts: casefmt.TableOptions{Bounds: true},
			a: 0.4 / 1.5, b: (1 + 0.1*(2+10)) / 1.5},
		"outcomes":      {text: "date,y,a,b\n@,1,0.9,0.5\n@,1,0.9,0.5\n@,0,0.4,0.5\n", a: 0.18 / 3, b: 0.25},
		"long outcomes": {text: "date,game,model,y,probability\n@,x,a,1,0.9\n@,z,a,0,0.3\n@,z,b,0,0.5\n@,x,b,1,0.5\n", a: 0.05, b: 0.25},
		"events":        {text: "date,y,a,b\n@,5,6,7\n@,5,6,7\n@,3,7,5\n", opts: casefmt.TableOptions{Events: true}, a: 6, b: 4},
		"losses":        {text: "model_name,task,MASE\na,t@,0.5\nb,t@,2\n", a: 0.5, b: 2},
		"one target": {text: "date,target,model,y,forecast\n@,cases,a,5,6\n@,cases,b,5,7\n@,deaths,a,1,9\n@,deaths,b,1,1\n",
			opts: casefmt.TableOptions{Where: []casefmt.Filter{where("target", "cases")}}, a: 1, b: 4},
	} {
		t.Run(name, func(t *testing.T) {
			text := threeTimes(c.text)
			wantLosses(t, mustCompare(t, tempFile(t, text), c.loss, c.opts), map[string]float64{"a": c.a, "b": c.b})
			wantSame(t, mustRead(t, text, c.opts).Unclear, "", nil)
		})
	}
}

func TestTargetsAreNeverAveraged(t *testing.T) {
	path := tempFile(t, "date,target,store,y,a,b\n1,deaths,x,1,9,1\n1,cases,x,5,6,7\n2,cases,z,6,6,7\n")
	_, _, err := casefmt.ReadTable(t.Context(), path, casefmt.TableOptions{})
	wantRefusal(t, err, `"cases", "deaths"`, "TableOptions.Where", "TableOptions.By")
	_, _, err = casefmt.ReadTable(t.Context(), path, casefmt.TableOptions{Where: []casefmt.Filter{where("target", "case")}})
	wantRefusal(t, err, `no row has "case"`)
	tables, _, err := casefmt.ReadTables(t.Context(), path, casefmt.TableOptions{By: []string{"target"}})
	wantSame(t, len(tables), 2, err)
	wantSame(t, []string{tables[0].Name, tables[1].Name}, []string{"cases", "deaths"}, nil)
	wantSame(t, [][]float64{tables[0].Actual, tables[1].Actual}, [][]float64{{5, 6}, {1}}, nil)
	if tables[0].Unclear == "" {
		t.Error("a part of a breakdown may get a verdict")
	}
}

func TestATableDoesNotDependOnWorkers(t *testing.T) {
	// The text fills several chunks, and its quoted line ends lie across their borders.
	var text strings.Builder
	want := backtest{Models: []forecast.Column{{Name: "a"}}}
	text.WriteString("unique_id,ds,y,a\n")
	for i := range 40000 {
		fmt.Fprintf(&text, "\"s\n%d\",%s,%d.5,%d.25\n", i/100, week(i%100), i, -i)
		want.Targets = append(want.Targets, forecast.Target{Series: fmt.Sprint("s\n", i/100), Time: day(2024, 1, 6+7*(i%100))})
		want.Actual = append(want.Actual, float64(i)+0.5)
		want.Models[0].Values = append(want.Models[0].Values, math.Copysign(float64(i)+0.25, float64(-i)))
	}
	for _, workers := range []int{1, 2, 7} {
		got, _, err := readBacktest(t, text.String(), casefmt.Options{Workers: workers})
		if err != nil || !slices.Equal(got.Targets, want.Targets) || !slices.Equal(got.Actual, want.Actual) || !slices.Equal(got.Models[0].Values, want.Models[0].Values) {
			t.Errorf("%d workers read another table, or fail with %v", workers, err)
		}
	}
}

func TestAColumnOfQuantilesIsKnownWhateverItsFirstCell(t *testing.T) {
	for _, text := range []string{
		"ds,y,model,0.1,0.5,0.9\n1,5,a,NaN,5,7\n1,5,b,6,7,8\n",
		"ds,y,model,q0.1,q0.5,q0.9\n  \n1,5,a,3,5,7\n1,5,b,6,7,8\n",
		"ds;y;model;0,1;0,5;0,9\n1;5;a;3,5;5;7\n1;5;b;6;7;8\n",
	} {
		wantSame(t, mustRead(t, text, casefmt.TableOptions{}).Levels, []float64{0.1, 0.5, 0.9}, nil)
	}
}

func TestAFilterDoesNotHideHowHorizonsAreCounted(t *testing.T) {
	for first, wantOrigins := range []bool{false, true} {
		text := rowsOf("ds,horizon,y,a,b", 12, func(i int) string { return fmt.Sprintf("%d,%d,5.5,6.5,7.5", 1+i/2, first+i%2) })
		table := mustRead(t, text, casefmt.TableOptions{Where: []casefmt.Filter{where("horizon", "1")}})
		wantSame(t, table.Origin.Codes != nil, wantOrigins, nil)
	}
}
