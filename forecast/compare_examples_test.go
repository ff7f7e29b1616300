package forecast

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// drawnExamples compares forecasts of the steps 1 to 6, whose actual values are 10 times the step.
// From origin o, the model "lead" is off by o + 1 times the series' error, and "naive" by 100.
func drawnExamples(t *testing.T, table *Table, horizon int, spread []float64, errors map[string]float64) []example {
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
		got = append(got, e.role+" "+e.series)
	}
	if diff := cmp.Diff([]string{"typical d", "best c", "worst b"}, got); diff != "" {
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
		want := append(test.want, []float64{10, 20, 30, 40, 50, 60})
		if diff := cmp.Diff(want, [][]float64{e.x, e.low, e.centre, e.high, e.actual}, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-12)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
