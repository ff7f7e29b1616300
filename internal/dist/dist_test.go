package dist

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mathext"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func TestAgreesWithSciPy(t *testing.T) {
	data, err := os.ReadFile("../../testdata/reference/stats_scipy.json")
	if err != nil {
		t.Fatal(err)
	}
	var want struct {
		TSurvival [][3]float64 `json:"t_survival"`
		TQuantile [][3]float64 `json:"t_quantile"`
	}
	if err := json.Unmarshal(data, &want); err != nil || len(want.TSurvival) == 0 || len(want.TQuantile) == 0 {
		t.Fatalf("no reference values: %v", err)
	}
	for _, row := range want.TSurvival {
		testkit.Close(t, fmt.Sprint("TSurvival", row[:2]), TSurvival(row[0], row[1])/row[2], 1, 1e-11)
	}
	for _, row := range want.TQuantile {
		testkit.Close(t, fmt.Sprint("TQuantile", row[:2]), TQuantile(row[0], row[1])/row[2], 1, 1e-11)
	}
}

func TestQuantileInvertsSurvival(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		df := math.Exp(rapid.Float64Range(0, 16).Draw(t, "log df"))
		p := math.Exp(-rapid.Float64Range(0.01, 25).Draw(t, "-log p"))
		testkit.Close(t, "round trip", TSurvival(-TQuantile(p, df), df)/p, 1, 1e-9)
	})
}

func TestEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for name, c := range map[string][2]float64{
		"TSurvival(+Inf)": {TSurvival(inf, 50), 0},
		"TSurvival(-Inf)": {TSurvival(-inf, 3), 1},
		"TSurvival(NaN)":  {TSurvival(nan, 3), nan},
		"no df":           {TSurvival(1, 0), nan},
		"TQuantile(1)":    {TQuantile(1, 3), inf},
		"TQuantile(0.5)":  {TQuantile(0.5, 3), 0},
		"TQuantile(1.1)":  {TQuantile(1.1, 3), nan},
		"NaN df":          {TQuantile(0.9, nan), nan},
	} {
		testkit.Close(t, name, c[0], c[1], 0)
	}
}

func TestTheFiniteSeriesAgreesWithTheBetaFunction(t *testing.T) {
	for df := 1.0; df <= 61; df++ {
		for x := 0.25; x <= 3.25; x += 0.25 {
			want := mathext.RegIncBeta(df/2, 0.5, df/(df+x*x)) / 2
			testkit.Close(t, fmt.Sprint("TSurvival ", x, df), TSurvival(x, df)/want, 1, 1e-12)
		}
	}
}

// There are more quantiles here than slots to keep them in.
func TestAKeptQuantileIsTheOneAskedFor(t *testing.T) {
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 3 * len(recent) {
				p, df := float64(1+i/96)/100, float64(1+i%96)
				if got, want := TQuantile(p, df), lowerQuantile(p, df); got != want {
					t.Errorf("TQuantile(%v, %v) = %v, want %v", p, df, got, want)
				}
			}
		})
	}
	group.Wait()
}
