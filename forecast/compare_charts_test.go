package forecast

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
)

// drawnExamples compares forecasts of the steps 1 to 6, whose actual values are 10 times the step.
// From origin o, the model "lead" is off by o + 1 times the series' error, and "naive" by 100.
func drawnExamples(t *testing.T, table *Table, horizon int, spread []float64, errors map[string]float64) report.Figures {
	table.Steps = SharedSteps
	for series, off := range errors {
		for origin := range 7 - horizon {
			for step := origin + 1; step <= origin+horizon; step++ {
				target, actual := Target{Series: series, Time: Step(int64(step)), Origin: Step(int64(origin))}, 10*float64(step)
				for model, miss := range map[string]float64{"lead": off * float64(origin+1), "naive": 100} {
					var values []float64
					for _, offset := range spread {
						values = append(values, actual+miss+offset)
					}
					if err := table.Add(model, target, actual, values...); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
	}
	scorer, err := table.Scorer("")
	if err != nil {
		t.Fatal(err)
	}
	c, err := CompareTable(t.Context(), table, scorer, CompareOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return c.detail.examples
}

func TestExamplesAreTheTypicalTheBestAndTheWorstSeries(t *testing.T) {
	var got []string
	for _, e := range drawnExamples(t, &Table{}, 1, []float64{0}, map[string]float64{"a": 2, "b": 5, "c": 1, "d": 3, "e": 4}) {
		got = append(got, e.Title)
	}
	if diff := cmp.Diff([]string{"The typical series for lead: d", "The best series for lead: c", "The worst series for lead: b"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestDrawnPathsByHand(t *testing.T) {
	gap := math.NaN()
	for name, test := range map[string]struct {
		table   Table
		horizon int
		spread  []float64
		// want holds x, the low ends, the centres and the high ends.
		want [][]float64
	}{
		"one step ahead is one line": {Table{}, 1, []float64{0},
			[][]float64{{gap, 1, 2, 3, 4, 5, 6}, gaps(7), {gap, 11, 22, 33, 44, 55, 66}, gaps(7)}},
		"overlapping quantiles keep the origins 0 and 3": {Table{Kind: Quantiles, Levels: []float64{0.01, 0.05, 0.5, 0.95, 0.99}}, 3, []float64{-9, -2, 0, 3, 9},
			[][]float64{{gap, 1, 2, 3, gap, 4, 5, 6}, {gap, 9, 19, 29, gap, 42, 52, 62}, {gap, 11, 21, 31, gap, 44, 54, 64}, {gap, 14, 24, 34, gap, 47, 57, 67}}},
		// NumPy's quantile([10, -10, 0], [.05, .5, .95]) is −9, 0 and 9.
		"samples": {Table{Kind: Samples}, 6, []float64{10, -10, 0},
			[][]float64{{gap, 1, 2, 3, 4, 5, 6}, {gap, 2, 12, 22, 32, 42, 52}, {gap, 11, 21, 31, 41, 51, 61}, {gap, 20, 30, 40, 50, 60, 70}}},
	} {
		e := drawnExamples(t, &test.table, test.horizon, test.spread, map[string]float64{"only": 1})[0]
		layers := e.Drawing.(chart.Plot).Layers
		band, isBand := layers[0].(chart.Band)
		if !isBand {
			band = chart.Band{Low: gaps(7), High: gaps(7)}
		}
		centre, actual := layers[len(layers)-2].(chart.Line), layers[len(layers)-1].(chart.Line)
		want := append(test.want, []float64{10, 20, 30, 40, 50, 60})
		if diff := cmp.Diff(want, [][]float64{centre.X, band.Low, centre.Y, band.High, actual.Y}, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-12)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPeriodsWonAndBreakdownsAreDrawnAsWorkedByHand(t *testing.T) {
	gap := math.NaN()
	table := &Table{Kind: ComputedLosses, Models: []Column{
		{"naive", []float64{4, 4, 4, 4, 4, 4, 4, 4}},
		{"model", []float64{1, 1, 7, 4, gap, 1, 2, 2}},
	}}
	halves := []int32{0, 0, 0, 0, 1, 1, 1, 1}
	table.Groups = []Factor[string]{{"lead", []string{"10", "2"}, halves}, {"place", []string{"01", "02"}, halves}}
	c, err := CompareTable[float64](t.Context(), table, nil, CompareOptions{Horizon: 1, Pairwise: true, By: []string{"lead", "place"}})
	if err != nil {
		t.Fatal(err)
	}
	const won, lost, neither = 0, 1, 2
	want := []chart.GridRow{{Name: "model", Cells: []int{won, won, lost, neither, neither, won, won, won}, Note: "5 of 7"}}
	if diff := cmp.Diff(want, c.periodsFigure()[0].Drawing.(chart.Grid).Rows); diff != "" {
		t.Error(diff)
	}
	// The model's loss is 13/16 of the baseline's in the first half, and 5/12 in the second.
	line := c.breakdownFigure(1, cross(c.Breakdowns[0]))[0].Drawing.(chart.Plot).Layers[0].(chart.Line)
	rows := c.breakdownFigure(2, cross(c.Breakdowns[1]))[0].Drawing.(chart.Ranking).Rows
	got := [][]float64{line.X, line.Y, {rows[0].Value, rows[1].Value}}
	byHand := [][]float64{{2, 10}, {5.0 / 12, 13.0 / 16}, {700.0 / 12, 300.0 / 16}}
	if diff := cmp.Diff(byHand, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" || rows[0].Name != "02" {
		t.Error(rows[0].Name, diff)
	}
}
