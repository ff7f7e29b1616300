package tdist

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
		Survival [][3]float64 `json:"t_survival"`
		Quantile [][3]float64 `json:"t_quantile"`
	}
	if err := json.Unmarshal(data, &want); err != nil || len(want.Survival) == 0 || len(want.Quantile) == 0 {
		t.Fatalf("no reference values: %v", err)
	}
	for _, row := range want.Survival {
		testkit.Close(t, fmt.Sprint("Survival", row[:2]), Survival(row[0], row[1])/row[2], 1, 1e-11)
	}
	for _, row := range want.Quantile {
		testkit.Close(t, fmt.Sprint("Quantile", row[:2]), Quantile(row[0], row[1])/row[2], 1, 1e-11)
	}
}

func TestQuantileInvertsSurvival(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		df := math.Exp(rapid.Float64Range(0, 16).Draw(t, "log df"))
		p := math.Exp(-rapid.Float64Range(0.01, 25).Draw(t, "-log p"))
		testkit.Close(t, "round trip", Survival(-Quantile(p, df), df)/p, 1, 1e-9)
	})
}

func TestEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for name, c := range map[string][2]float64{
		"Survival(+Inf)": {Survival(inf, 50), 0},
		"Survival(-Inf)": {Survival(-inf, 3), 1},
		"Survival(NaN)":  {Survival(nan, 3), nan},
		"no df":          {Survival(1, 0), nan},
		"Quantile(1)":    {Quantile(1, 3), inf},
		"Quantile(0.5)":  {Quantile(0.5, 3), 0},
		"Quantile(1.1)":  {Quantile(1.1, 3), nan},
		"NaN df":         {Quantile(0.9, nan), nan},
	} {
		testkit.Close(t, name, c[0], c[1], 0)
	}
}

func TestTheFiniteSeriesAgreesWithTheBetaFunction(t *testing.T) {
	for df := 1.0; df <= 61; df++ {
		for x := 0.25; x <= 3.25; x += 0.25 {
			want := mathext.RegIncBeta(df/2, 0.5, df/(df+x*x)) / 2
			testkit.Close(t, fmt.Sprint("Survival ", x, df), Survival(x, df)/want, 1, 1e-12)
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
				if got, want := Quantile(p, df), lowerQuantile(p, df); got != want {
					t.Errorf("Quantile(%v, %v) = %v, want %v", p, df, got, want)
				}
			}
		})
	}
	group.Wait()
}
