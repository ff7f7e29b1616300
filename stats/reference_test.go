package stats_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

// reference decodes one entry of the values that a script in testdata/reference made.
func reference[T any](t *testing.T, peer, entry string) T {
	t.Helper()
	var entries map[string]json.RawMessage
	var value T
	if err := json.Unmarshal(must(os.ReadFile("../testdata/reference/stats_"+peer+".json")), &entries); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(entries[entry], &value); err != nil {
		t.Fatalf("%s in %s: %v", entry, peer, err)
	}
	return value
}

// orNaN reads R's NA, which is written as null.
func orNaN(values ...*float64) []float64 {
	x := make([]float64, len(values))
	for i, value := range values {
		if x[i] = math.NaN(); value != nil {
			x[i] = *value
		}
	}
	return x
}

func TestDieboldMarianoAgreesWithR(t *testing.T) {
	type test struct {
		stats.DMOptions
		Power        float64
		Statistic, P *float64
	}
	for _, c := range reference[[]struct {
		First, Second []float64
		Tests         []test
	}](t, "r", "dm") {
		for _, want := range c.Tests {
			loss := func(e float64) float64 { return math.Pow(math.Abs(e), want.Power) }
			got, err := stats.DieboldMarianoErrors(c.First, c.Second, loss, want.DMOptions)
			if want.P == nil {
				wantInvalid(t, err, "negative")
				continue
			}
			closeSlices(t, fmt.Sprint(len(c.First), want.DMOptions), []float64{got.Statistic, got.P}, orNaN(want.Statistic, want.P), 1e-11)
		}
	}
}

func TestCosineVarianceAgreesWithARegressionInR(t *testing.T) {
	for _, want := range reference[[]struct {
		D                []float64
		Horizon          int
		DF, Statistic, P float64
	}](t, "r", "cosine") {
		got := must(stats.DieboldMariano(want.D, make([]float64, len(want.D)), stats.DMOptions{Horizon: want.Horizon, Variance: stats.VarianceCosine}))
		closeSlices(t, "df, statistic, p", []float64{got.DF, got.Statistic, got.P}, []float64{want.DF, want.Statistic, want.P}, 1e-11)
	}
}

func TestCorrectionsAgreeWithR(t *testing.T) {
	p, want := orNaN(reference[[]*float64](t, "r", "p")...), reference[map[string][]*float64](t, "r", "adjusted")
	for name, correct := range map[string]func([]float64) ([]float64, error){
		"holm": stats.Holm, "bonferroni": stats.Bonferroni, "BH": stats.BenjaminiHochberg, "BY": stats.BenjaminiYekutieli,
	} {
		closeSlices(t, name, must(correct(p)), orNaN(want[name]...), 1e-14)
		wantInvalid(t, errorOf(correct([]float64{.5, 1.5})), "p[1] is 1.5")
	}
}

func TestTTestAgreesWithR(t *testing.T) {
	for _, want := range reference[[]struct {
		X            []float64
		Alternative  stats.Alternative
		Statistic, P float64
		Ends         [2]*float64
	}](t, "r", "t_tests") {
		got := must(stats.TTest(want.X, stats.TTestOptions{Alternative: want.Alternative, Confidence: 0.9}))
		closeSlices(t, "statistic, p", []float64{got.Statistic, got.P}, []float64{want.Statistic, want.P}, 1e-12)
		ends := []float64{math.Inf(-1), math.Inf(1)}
		for i, end := range want.Ends {
			if end != nil {
				ends[i] = *end
			}
		}
		closeSlices(t, "interval", []float64{got.Low, got.High}, ends, 1e-12)
	}
}

func TestCORPAgreesWithR(t *testing.T) {
	want := reference[struct {
		stats.CORPResult
		Probability, Fitted []float64
		Happened            []bool
	}](t, "r", "corp")
	slices.Reverse(want.Probability)
	slices.Reverse(want.Happened)
	got := must(stats.CORP(want.Probability, want.Happened))
	closeSlices(t, "split", []float64{got.Brier, got.Miscalibration, got.Discrimination, got.Uncertainty},
		[]float64{want.Brier, want.Miscalibration, want.Discrimination, want.Uncertainty}, 1e-14)
	var fitted []float64
	for _, step := range got.Curve {
		fitted = append(fitted, slices.Repeat([]float64{step.Frequency}, step.Count)...)
	}
	closeSlices(t, "curve", fitted, want.Fitted, 1e-14)
}

func TestKendallTauAgreesWithSciPy(t *testing.T) {
	for _, want := range reference[[]struct {
		X, Y []float64
		Tau  float64
	}](t, "scipy", "kendall") {
		testkit.Close(t, "tau", must(stats.KendallTau(want.X, want.Y)), want.Tau, 1e-14)
	}
}

// SciPy tried every arrangement, also for the last case of each test, where holdout samples.
func TestPermutationTestsAgreeWithSciPy(t *testing.T) {
	const draws = 99_999
	for _, test := range []string{"sign_flip", "two_sample"} {
		for i, want := range reference[[]struct {
			Samples   [][]float64
			Statistic float64
			P         map[stats.Alternative]float64
		}](t, "scipy", test) {
			for alternative, p := range want.P {
				opts := stats.PermutationOptions{Alternative: alternative, Draws: draws}
				got := must(stats.SignFlip(t.Context(), want.Samples[0], opts))
				if test == "two_sample" {
					got = must(stats.TwoSamplePermutation(t.Context(), want.Samples[0], want.Samples[1], opts))
				}
				tolerance := 1e-14
				if !got.Exact {
					tolerance = 4*math.Sqrt(p*(2-p)/draws) + 2.0/draws
				}
				if got.Exact != (i < 2) {
					t.Errorf("%s of %d values: exact = %v", test, got.N, got.Exact)
				}
				testkit.Close(t, test+" statistic", got.Statistic, want.Statistic, 1e-14)
				testkit.Close(t, fmt.Sprint(test, i, alternative), got.P, p, tolerance)
			}
		}
	}
}

// With 50,000 draws, a 2.5% quantile has a Monte Carlo error of 0.012 standard
// errors if it is normal, and up to twice that in a long tail. The standard
// error's own is 0.3%.
const endTolerance, stdErrTolerance = 0.08, 0.015

func TestBootstrapsAgreeWithR(t *testing.T) {
	for _, want := range reference[[]struct {
		X, Denominators []float64
		Groups          []int
		Scheme          stats.Scheme
		BlockLength     float64 `json:"block_length"`
		StdErr          float64 `json:"std_err"`
		Ends            map[stats.IntervalMethod][]float64
	}](t, "r", "bootstraps") {
		for interval, ends := range want.Ends {
			opts := stats.BootstrapOptions{Scheme: want.Scheme, Groups: want.Groups, BlockLength: want.BlockLength, Interval: interval, Draws: 49_999}
			got, err := stats.BootstrapMean(t.Context(), want.X, opts)
			if want.Denominators != nil {
				got, err = stats.BootstrapRatio(t.Context(), want.X, want.Denominators, opts)
			}
			if err != nil {
				t.Fatal(err)
			}
			name := fmt.Sprint(want.Scheme, " ", interval)
			closeSlices(t, name, []float64{got.Low, got.High}, ends, endTolerance*want.StdErr)
			testkit.Close(t, name+" standard error", got.StdErr/want.StdErr, 1, stdErrTolerance)
		}
	}
}

func TestBootstrapOfACallbackAgreesWithSciPy(t *testing.T) {
	want := reference[struct {
		X, Ends []float64
		StdErr  float64 `json:"std_err"`
	}](t, "scipy", "spread_bca")
	spread := func(x []float64) float64 { return stat.PopStdDev(x, nil) }
	got := must(stats.Bootstrap(t.Context(), want.X, spread, stats.BootstrapOptions{Interval: stats.IntervalBCa, Draws: 49_999}))
	closeSlices(t, "interval", []float64{got.Low, got.High}, want.Ends, endTolerance*want.StdErr)
	testkit.Close(t, "standard error", got.StdErr/want.StdErr, 1, stdErrTolerance)
}

func TestBlockLengthAgreesWithArch(t *testing.T) {
	for _, want := range reference[[]struct {
		X []float64
		stats.BlockLengths
	}](t, "arch", "block_lengths") {
		got := must(stats.BlockLength(want.X))
		closeSlices(t, "block lengths", []float64{got.Stationary, got.Circular}, []float64{want.Stationary, want.Circular}, 1e-10)
	}
}

func TestModelConfidenceSetAgreesWithArch(t *testing.T) {
	losses, draws := reference[[][]float64](t, "arch", "losses"), reference[int](t, "arch", "draws")
	for _, want := range reference[[]stats.MCSResult](t, "arch", "sets") {
		got := must(stats.ModelConfidenceSet(t.Context(), losses,
			stats.MCSOptions{Alpha: 0.1, Statistic: want.Statistic, Scheme: want.Scheme, BlockLength: 6, Draws: draws}))
		name := fmt.Sprint(want.Statistic, " ", want.Scheme)
		for m, p := range want.P {
			// Four standard errors of the difference between two estimates, and holdout's added draw.
			testkit.Close(t, name, got.P[m], p, 4*math.Sqrt(2*p*(1-p)/float64(draws))+2/float64(draws))
		}
		if !slices.Equal(got.Included, want.Included) {
			t.Errorf("%s: included %v, want %v", name, got.Included, want.Included)
		}
	}
}
