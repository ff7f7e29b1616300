package casefmt_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

func TestAPanelBecomesSeries(t *testing.T) {
	read := func(text string) ([]forecast.Case, error) {
		cases, _, err := casefmt.ReadPanel(t.Context(), tempFile(t, text), casefmt.TableOptions{Model: "not in a panel"})
		return cases, err
	}
	cases, err := read("shop,date,y,price,note\nb,2024-01-02,NA,2.5,x\na,2024-01-01,7,1.5,x\nb,2024-01-01,5,3.5,x\na,2024-01-02,8,1.5,x\n")
	dates := []time.Time{day(2024, 1, 1), day(2024, 1, 2)}
	wantSame(t, cases, []forecast.Case{
		{ID: "a", Series: forecast.Series{Dates: dates, Values: []float64{7, 8}, Columns: []forecast.Column{{Name: "price", Values: []float64{1.5, 1.5}}}}},
		{ID: "b", Series: forecast.Series{Dates: dates, Values: []float64{5, math.NaN()}, Columns: []forecast.Column{{Name: "price", Values: []float64{3.5, 2.5}}}}},
	}, err)
	_, err = read("unique_id,ds,y\na,1,5\na,2,6\na,1,7\n")
	wantRefusal(t, err, ":4", ":2", "another value")

	// Steps that each series counts for itself must not pass for one calendar.
	cases, err = read("unique_id,ds,y\na,1,5\na,2,6\na,2,6\nb,1,1\nb,2,2\nb,3,3\n")
	wantSame(t, len(cases[0].Values), 2, err)
	table, err := forecast.RollingOrigin(t.Context(), cases, []forecast.SeriesForecaster{baselines.Naive()}, forecast.RollingOptions{Windows: 1})
	wantSame(t, table.Steps, forecast.OwnSteps, err)
}

func TestSeveralFilesAreStackedOrJoined(t *testing.T) {
	want := map[string]float64{"a": (1 + 4 + 9) / 3.0, "b": (4 + 0 + 1) / 3.0}
	for name, texts := range map[string][]string{
		"stacked":              {"ds,y,a,b\n1,10,11,12\n", "b,a,y,ds\n20,22,20,2\n31,33,30,3\n"},
		"a file for each shop": {"shop,ds,y,a,b\nx,1,10,11,12\nx,2,20,22,20\n", "shop,ds,y,a,b\nz,1,30,33,31\n"},
		"joined":               {"ds,y,a\n1,10,11\n2,20,22\n3,30,33\n", ",ds,b\n0,3,31\n1,1,12\n2,2,20\n"},
		"joined by order":      {",y,a\n0,10,11\n1,20,22\n2,30,33\n", "y,b\n10,12\n20,20\n30,31\n"},
		"both":                 {"ds,y,a\n1,10,11\n", "ds,y,b\n1,10,12\n2,20,20\n3,30,31\n", "ds,y,a\n2,20,22\n3,30,33\n"},
		"a row for each model": {"ds,y,model,yhat\n1,10,a,11\n2,20,a,22\n3,30,a,33\n", "ds,y,model,yhat,note\n1,10,b,12,x\n2,20,b,20,x\n3,30,b,31,x\n"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := casefmt.TableOptions{Stdin: strings.NewReader(texts[0])}
			for _, text := range texts[1:] {
				opts.More = append(opts.More, tempFile(t, text))
			}
			wantLosses(t, mustCompare(t, "-", "", opts), want)
		})
	}
	first := tempFile(t, "ds,y,a,naive\n1,10,11,9\n")
	_, _, err := casefmt.ReadTable(t.Context(), first, casefmt.TableOptions{More: []string{tempFile(t, "ds,y,b,naive\n1,10,12,8\n")}})
	wantRefusal(t, err, "naive", "an earlier file")
	table, _, err := casefmt.ReadTable(t.Context(), first, casefmt.TableOptions{More: []string{tempFile(t, "ds,y,b\n1,99,12\n")}})
	wantSame(t, strings.Contains(table.Unclear, "two actual values"), true, err)
}
