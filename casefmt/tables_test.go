package casefmt_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

func TestForecastTable(t *testing.T) {
	path := tempFile(t, "Forecast;Case ID;date\n1,05;b;31.01.2023\n\n-0,1;a;01.02.2023\n1,05;b;31.01.2023\n")
	rows, warnings, err := casefmt.ReadForecastTable(path, casefmt.Options{})
	wantSame(t, rows, []casefmt.ForecastRow{{CaseID: "b", Date: day(2023, 1, 31), Value: 1.05}, {CaseID: "a", Date: day(2023, 2, 1), Value: -0.1}}, err)
	wantSame(t, rows[1].Position.String(), path+":4", nil)
	wantCodes(t, warnings, "repeated_rows")
	for body, want := range map[string]string{
		"a,2020,0.1\na,2020,0.2\n": "also on line 2", "a,2020,35\na,2021,36\n": "percentages", "a,2020,NA\n": "missing", ",2020,0.1\n": "case_id",
	} {
		_, _, err := casefmt.ReadForecastTable(tempFile(t, "case_id,date,forecast\n"+body), casefmt.Options{DropMissing: true})
		wantRefusal(t, err, want)
	}
}

func TestAnIDIsNoEvidenceOfTheDecimalMark(t *testing.T) {
	rows, _, err := casefmt.ReadForecastTable(tempFile(t, "case_id,date,forecast\n\"0,5\",2020,1.002\n"), casefmt.Options{})
	wantSame(t, rows, []casefmt.ForecastRow{{CaseID: "0,5", Date: day(2020, 1, 1), Value: 1.002}}, err)
}

func TestOpinions(t *testing.T) {
	read := func(text string, opts casefmt.Options) ([]casefmt.OpinionRow, []forecast.Warning, error) {
		return casefmt.ReadOpinions(tempFile(t, text), opts)
	}
	row := casefmt.OpinionRow{Date: day(2020, 1, 1), Opinion: -0.5, Weight: 1}
	rows, warnings, err := read("date,opinion,share\n2020,-0.5,3\n2020,-0.5,3\n", casefmt.Options{})
	wantSame(t, rows, []casefmt.OpinionRow{row, row}, err)
	wantCodes(t, warnings, "unweighted")
	rows, warnings, err = read("date,opinion,weight\n2020,-0.5,100%\n2020,NA,1\n2020,1,\n", casefmt.Options{DropMissing: true})
	wantSame(t, rows, []casefmt.OpinionRow{row}, err)
	wantCodes(t, warnings, "dropped_rows")
	_, _, err = read("date,opinion,weight\n2020,5,1\n2020,0,-1\n", casefmt.Options{})
	wantRefusal(t, err, `:2: opinion "5"`, `:3: weight "-1"`)
}

func TestAnswers(t *testing.T) {
	for _, text := range []string{
		"forecast_ref,outcome\nr1,007\nr2,\n",
		"Wave 1\r\nid;Outcome;Forecast Ref\r\n1; 007 ;r1\r\n2;;r2\r\n3;;\r\n",
		"outcome,forecast_ref\nWhat did you do?,forecast_ref\n" + `"{""ImportId"":""QID1""}","{""ImportId"":""ref""}"` + "\n007,r1\n,r2\n",
	} {
		rows, _, err := casefmt.ReadAnswers(tempFile(t, text), casefmt.Options{})
		wantSame(t, rows, []casefmt.AnswerRow{{Ref: "r1", Outcome: "007"}, {Ref: "r2"}}, err)
	}
	for text, want := range map[string]string{
		"forecast_ref,outcome\n,a\n": ":2: forecast_ref", "ref,outcome\nr,a\n": "no column is named forecast_ref",
		"forecast_ref,outcome,outcome\nr,a,b\n": "both have this name",
	} {
		_, _, err := casefmt.ReadAnswers(tempFile(t, text), casefmt.Options{})
		wantRefusal(t, err, want)
	}
	answers := []string{"3", "none", "NA"}
	for given, want := range map[string]string{"3.0": "3", "none": "none", "NA": "NA", "": "", "#N/A": "", "None": "error", "1": "error"} {
		got, err := casefmt.AnswerRow{Outcome: given}.Among(answers)
		if err != nil {
			got = "error"
		}
		wantSame(t, got, want, nil)
	}
}

// A backtest is what the tests compare of a table of points.
type backtest struct {
	Targets []forecast.Target
	Actual  []float64
	Models  []forecast.Column
}

func readBacktest(t *testing.T, text string, opts casefmt.Options) (backtest, []forecast.Warning, error) {
	t.Helper()
	table, warnings, err := casefmt.ReadTable(t.Context(), tempFile(t, text), casefmt.TableOptions{Options: opts})
	if err != nil {
		return backtest{}, nil, err
	}
	b := backtest{Actual: table.Actual, Models: table.Models}
	for row := range table.Len() {
		b.Targets = append(b.Targets, table.Target(row))
	}
	return b, warnings, nil
}

func TestBacktestLayouts(t *testing.T) {
	b, warnings, err := readBacktest(t, ",unique_id,ds,cutoff,y,ETS,ETS-lo-90,region,year\n0,7,02/01/2023,13/12/2022,-5,NA,1,north,2023\n1,7,03/01/2023,01/01/2023,,2e3,1,north,2023\n", casefmt.Options{})
	wantSame(t, b, backtest{
		Targets: []forecast.Target{{Series: "7", Time: day(2023, 1, 2), Origin: day(2022, 12, 13)}, {Series: "7", Time: day(2023, 1, 3), Origin: day(2023, 1, 1)}},
		Actual:  []float64{-5, math.NaN()}, Models: []forecast.Column{{Name: "ETS", Values: []float64{math.NaN(), 2000}}},
	}, err)
	wantCodes(t, warnings, "skipped_column")

	b, _, err = readBacktest(t, "index,ds,cutoff,Actual,m\n0,1000,999,1,2\n", casefmt.Options{})
	wantSame(t, b.Targets, []forecast.Target{{Time: time.Unix(1000, 0).UTC(), Origin: time.Unix(999, 0).UTC()}}, err)
	wantSame(t, len(b.Models), 1, nil)

	named, _, err := casefmt.ReadTable(t.Context(), tempFile(t, "sales,y\n1,2\n"), casefmt.TableOptions{Actual: "Sales"})
	wantSame(t, named.Actual, []float64{1}, err)
	wantSame(t, named.Models, []forecast.Column{{Name: "y", Values: []float64{2}}}, nil)

	_, warnings, _ = readBacktest(t, "date,y,m\n44957,1,2\n", casefmt.Options{})
	wantCodes(t, warnings, "step_numbers")
}

func TestBadBacktests(t *testing.T) {
	for text, want := range map[string]string{
		"sales,a,b\n1,2,3\n": `among "sales", "a", "b"`, "y,a\n1,2\n2,oops\n": `:3: a "oops"`,
		"y,a,a\n1,2,3\n": "columns 2 and 3", "item,y,a\nx,1,2\nTotal,1,2\n": "totals",
	} {
		_, _, err := readBacktest(t, text, casefmt.Options{})
		wantRefusal(t, err, want)
	}
}

func TestThousandsOrDecimals(t *testing.T) {
	for _, c := range []struct {
		text string
		mark casefmt.DecimalMark
		want float64
	}{
		{"y,m\n1.234,5\n", "", 1.234},
		{"y;m\n1.234;5\n0.5;5\n", "", 1.234},
		{"y;m\n1.234;0,5\n", "", 1234},
		{"y;m\n1,234;0.5\n2,5;5\n", "", 1.234},
		{"y,m\n\"1,234\",0.5\n", "", 1234},
		{"y;m\n1.234;5\n", casefmt.DecimalComma, 1234},
		{"y;m\n1,234;5\n", casefmt.DecimalPoint, 1234},
	} {
		b, _, err := readBacktest(t, c.text, casefmt.Options{Decimal: c.mark})
		wantSame(t, b.Actual[:min(1, len(b.Actual))], []float64{c.want}, err)
	}
	for _, text := range []string{"y;m\n1.234;5\n", "y,m\n\"1,234\",5\n", "y,m\n1,\"1,234\"\n", "y;m\n1,234;1\n0,5;1\n0.5;1\n"} {
		_, _, err := readBacktest(t, text, casefmt.Options{})
		wantRefusal(t, err, "234", "Options.Decimal")
	}
}

func TestBadOptions(t *testing.T) {
	for _, opts := range []casefmt.Options{{DateOrder: "DMY!"}, {Decimal: ","}, {Limits: casefmt.Limits{Rows: -1}}} {
		if _, _, err := readSeries(t, cleanSeries, opts); !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%+v: error %v", opts, err)
		}
	}
}
