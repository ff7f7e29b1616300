package stats_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

var (
	errorsA = []float64{1, 2, 1, 3, 2, 1, 2, 2}
	errorsB = []float64{2, 2, 3, 5, 5, 2, 2, 3}
)

// must is for calls on valid input, where an error is a failure.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func wantInvalid(t *testing.T, err error, mention string) {
	t.Helper()
	if !errors.Is(err, stats.ErrInvalid) || !strings.Contains(err.Error(), mention) {
		t.Errorf("error = %v, want ErrInvalid that mentions %q", err, mention)
	}
}

func hasWarning(warnings []stats.Warning, code string) bool {
	return slices.ContainsFunc(warnings, func(w stats.Warning) bool { return w.Code == code })
}

// affine returns scale·x + shift.
func affine[F stats.Float](x []F, scale, shift F) []F {
	y := make([]F, len(x))
	for i := range x {
		y[i] = x[i]*scale + shift
	}
	return y
}

func closeSlices(t testkit.Reporter, name string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s has %d values, want %d", name, len(got), len(want))
		return
	}
	for i := range want {
		testkit.Close(t, name, got[i], want[i], tolerance)
	}
}

func TestDieboldMarianoSignAndScale(t *testing.T) {
	for _, scale := range []float64{1, 1e-8, 1e-150, 1e150} {
		a, b := affine(errorsA, scale, 0), affine(errorsB, scale, 0)
		forward := must(stats.DieboldMarianoErrors(a, b, stats.SquaredLoss, stats.DMOptions{}))
		swapped := must(stats.DieboldMarianoErrors(b, a, stats.SquaredLoss, stats.DMOptions{}))
		oneSided := must(stats.DieboldMarianoErrors(a, b, stats.SquaredLoss, stats.DMOptions{Alternative: stats.Less}))
		testkit.Close(t, "statistic", forward.Statistic, -2.5807352004, 1e-10)
		testkit.Close(t, "p", forward.P, 0.0364332617, 1e-10)
		testkit.Close(t, "one-sided p", oneSided.P, 0.0182166309, 1e-10)
		testkit.Close(t, "swapped statistic", swapped.Statistic, -forward.Statistic, 0)
		testkit.Close(t, "swapped p", swapped.P, forward.P, 0)
		if forward.Winner != stats.WinnerFirst || swapped.Winner != stats.WinnerSecond {
			t.Errorf("winners = %s and %s, want first and second", forward.Winner, swapped.Winner)
		}
	}
}

func TestNegativeRectangularVariance(t *testing.T) {
	a, b := []float64{2, 0, 2, 0, 2, 0}, []float64{1, 1, 1, 1, 1, 1}
	_, err := stats.DieboldMarianoErrors(a, b, stats.SquaredLoss, stats.DMOptions{Horizon: 2, Variance: stats.VarianceRectangular})
	wantInvalid(t, err, "negative")

	got := must(stats.DieboldMarianoErrors(a, b, stats.SquaredLoss, stats.DMOptions{Horizon: 2}))
	testkit.Close(t, "statistic", got.Statistic, 2.2360679775, 1e-10)
	testkit.Close(t, "p", got.P, 0.0755868184, 1e-10)
	if got.Horizon != 2 || got.Winner != stats.WinnerNone || !hasWarning(got.Warnings, "short_sample") {
		t.Errorf("got %+v, want horizon 2, no winner and a short_sample warning", got)
	}
}

func TestDegenerateLossDifferences(t *testing.T) {
	tenths, single := []float64{.1, .2, .3, .4, .5, .6}, []float32{.1, .2, .3, .4, .5, .6}
	results := map[string]stats.DMResult{
		"long":              must(stats.DieboldMariano(slices.Repeat([]float64{.1}, 500_000), make([]float64, 500_000), stats.DMOptions{})),
		"cosine on 1,2,2,1": must(stats.DieboldMariano([]float64{1, 2, 2, 1}, make([]float64, 4), stats.DMOptions{Variance: stats.VarianceCosine})),
	}
	for _, variance := range []stats.Variance{stats.VarianceLarger, stats.VarianceRectangular, stats.VarianceBartlett, stats.VarianceCosine} {
		opts, suffix := stats.DMOptions{Variance: variance}, " "+string(variance)
		results["identical"+suffix] = must(stats.DieboldMariano(errorsA, errorsA, opts))
		results["zeros"+suffix] = must(stats.DieboldMariano(make([]float64, 5), make([]float64, 5), opts))
		results["constant"+suffix] = must(stats.DieboldMariano(errorsA, affine(errorsA, 1, 3), opts))
		results["rounded"+suffix] = must(stats.DieboldMarianoErrors(tenths, affine(tenths, 1, .1), math.Abs, opts))
		results["float32"+suffix] = must(stats.DieboldMarianoErrors(single, affine(single, 1, .1), math.Abs, opts))
	}
	for name, got := range results {
		if !got.Degenerate || !math.IsNaN(got.P) || got.Winner != stats.WinnerNone || !hasWarning(got.Warnings, "degenerate") {
			t.Errorf("%s: got %+v, want a degenerate result with no p-value", name, got)
		}
	}
}

func TestDieboldMarianoSaysWhatIsWrongAndWhere(t *testing.T) {
	three := []float64{1, 2, 4}
	for mention, err := range map[string]error{
		"3 pairs of losses are too few at horizon 3": errorOf(stats.DieboldMariano(three, errorsA[:3], stats.DMOptions{Horizon: 3})),
		"0 pairs":                             errorOf(stats.DieboldMariano[float64](nil, nil, stats.DMOptions{})),
		"first has 3 values and second has 8": errorOf(stats.DieboldMariano(three, errorsA, stats.DMOptions{})),
		"first[1] is NaN":                     errorOf(stats.DieboldMariano([]float64{1, math.NaN(), 2}, three, stats.DMOptions{})),
		"second[2] is -Inf":                   errorOf(stats.DieboldMariano(three, []float64{1, 2, math.Inf(-1)}, stats.DMOptions{})),
		"the loss of first[0] is +Inf":        errorOf(stats.DieboldMarianoErrors([]float64{1e200, 1, 2}, three, stats.SquaredLoss, stats.DMOptions{})),
		"the loss is nil":                     errorOf(stats.DieboldMarianoErrors(three, three, nil, stats.DMOptions{})),
		"Horizon is -1":                       errorOf(stats.DieboldMariano(three, three, stats.DMOptions{Horizon: -1})),
		`Variance is "acf"`:                   errorOf(stats.DieboldMariano(three, three, stats.DMOptions{Variance: "acf"})),
		`Alternative is "both"`:               errorOf(stats.DieboldMariano(three, three, stats.DMOptions{Alternative: "both"})),
		"Confidence is 95":                    errorOf(stats.DieboldMariano(three, three, stats.DMOptions{Confidence: 95})),
	} {
		wantInvalid(t, err, mention)
	}
}

func TestHolmKeepsUndefinedTestsInTheFamily(t *testing.T) {
	got := must(stats.Holm([]float64{.01, math.NaN(), .02, .04}))
	closeSlices(t, "adjusted", got, []float64{.04, math.NaN(), .06, .08}, 1e-15)
}

func TestHolmOnTheBoundaryIsNotSignificant(t *testing.T) {
	closeSlices(t, "adjusted", must(stats.Holm([]float64{.025, .5})), []float64{.05, .5}, 0)
}

// Of 2⁶⁰ signs or 10³⁵ deals, only the data's own are as extreme, and no draw finds them.
func TestADrawnPValueCountsTheDataAsOneDraw(t *testing.T) {
	ones, zeros := slices.Repeat([]float64{1}, 60), make([]float64, 60)
	for alternative, want := range map[stats.Alternative]struct{ flip, deal float64 }{
		stats.Greater:  {1.0 / 100, 1.0 / 100},
		stats.TwoSided: {1.0 / 100, 2.0 / 100},
		stats.Less:     {1, 1},
	} {
		opts := stats.PermutationOptions{Alternative: alternative, Draws: 99}
		flip := must(stats.SignFlip(t.Context(), ones, opts))
		deal := must(stats.TwoSamplePermutation(t.Context(), ones, zeros, opts))
		testkit.Close(t, "sign flip, "+string(alternative), flip.P, want.flip, 0)
		testkit.Close(t, "two samples, "+string(alternative), deal.P, want.deal, 0)
	}
}

func TestTwoSamplesAreExactUpTo40320Deals(t *testing.T) {
	// C(284, 2) = 40,186, C(285, 2) = 40,470, C(17, 8) = 24,310 and C(18, 8) = 43,758.
	for sizes, want := range map[[2]int]bool{
		{1, 40319}: true, {1, 40320}: false, {282, 2}: true, {283, 2}: false, {8, 9}: true, {8, 10}: false, {900, 900}: false,
	} {
		first, second := make([]float64, sizes[0]), make([]float64, sizes[1])
		got := must(stats.TwoSamplePermutation(t.Context(), first, second, stats.PermutationOptions{Draws: 9}))
		if got.Exact != want {
			t.Errorf("sizes %v: exact is %v", sizes, got.Exact)
		}
	}
}

func TestSignFlipTiesAreRelativeToTheData(t *testing.T) {
	got := must(stats.SignFlip(t.Context(), []float64{.1, .2, -.3}, stats.PermutationOptions{Alternative: stats.Greater}))
	if got.P != 0.625 || !got.Exact {
		t.Errorf("got %+v, want an exact p of 0.625", got)
	}
}

func TestEveryArrangementTies(t *testing.T) {
	for _, alternative := range []stats.Alternative{stats.TwoSided, stats.Less, stats.Greater} {
		for _, n := range []int{3, 50} {
			opts, tenths := stats.PermutationOptions{Alternative: alternative, Draws: 99}, slices.Repeat([]float64{.1}, n)
			testkit.Close(t, "sign-flip p", must(stats.SignFlip(t.Context(), make([]float64, n), opts)).P, 1, 0)
			testkit.Close(t, "two-sample p", must(stats.TwoSamplePermutation(t.Context(), tenths, tenths[1:], opts)).P, 1, 0)
		}
	}
}

func mean(x []float64) float64 {
	var sum float64
	for _, value := range x {
		sum += value
	}
	return sum / float64(len(x))
}

// everyBootstrap returns each scheme with each interval that it allows, for n observations.
func everyBootstrap(n, draws int) []stats.BootstrapOptions {
	groups := make([]int, n)
	for i := range groups {
		groups[i] = i * i % 23
	}
	var all []stats.BootstrapOptions
	for _, opts := range []stats.BootstrapOptions{{}, {Groups: groups}, {Scheme: stats.SchemeCircular, BlockLength: 3}, {BlockLength: 2.5}} {
		for _, opts.Interval = range []stats.IntervalMethod{stats.IntervalPercentile, stats.IntervalBCa, stats.IntervalStudentised} {
			if opts.Draws = draws; opts.Interval != stats.IntervalBCa || opts.BlockLength == 0 {
				all = append(all, opts)
			}
		}
	}
	return all
}

func TestBootstrapOfEqualValues(t *testing.T) {
	halves := slices.Repeat([]float64{.5}, 6)
	for _, opts := range everyBootstrap(6, 99) {
		for _, got := range []stats.BootstrapResult{
			must(stats.BootstrapMean(t.Context(), halves, opts)),
			must(stats.BootstrapRatio(t.Context(), affine(errorsA[:6], .05, 0), affine(errorsA[:6], .1, 0), opts)),
			must(stats.Bootstrap(t.Context(), halves, mean, opts)),
		} {
			if got.Low != .5 || got.High != .5 || !got.Degenerate {
				t.Errorf("got %+v, want [0.5, 0.5] and degenerate", got)
			}
		}
	}
}

func TestBootstrapOfOneGroup(t *testing.T) {
	wantInvalid(t, errorOf(stats.BootstrapMean(t.Context(), errorsA, stats.BootstrapOptions{Groups: make([]int, 8)})), "one group")
}

// noise returns a seeded AR(1) series with standard normal shocks.
func noise(seed uint64, n int, rho float64) []float64 {
	random, x := rng.New(seed), make([]float64, n)
	last := random.NormFloat64() / math.Sqrt(1-rho*rho)
	for i := range x {
		last = rho*last + random.NormFloat64()
		x[i] = last
	}
	return x
}

func TestIdenticalModelsStayOrGoTogether(t *testing.T) {
	good, bad := noise(1, 200, 0), affine(noise(2, 200, 0), 1, 1)
	losses := [][]float64{bad, good, affine(affine(bad, 1, .1), 1, -.1), good}
	for _, statistic := range []stats.MCSStatistic{stats.MCSRange, stats.MCSMax} {
		opts := stats.MCSOptions{Statistic: statistic, Draws: 199}
		got := must(stats.ModelConfidenceSet(t.Context(), losses, opts))
		closeSlices(t, "p", got.P, []float64{.005, 1, .005, 1}, 0)
		if !slices.Equal(got.Included, []int{1, 3}) {
			t.Errorf("%s: included %v, want 1 and 3", statistic, got.Included)
		}
		closeSlices(t, "p of two twins", must(stats.ModelConfidenceSet(t.Context(), [][]float64{bad, bad}, opts)).P, []float64{1, 1}, 0)
	}
}

func TestALargeLevelLeavesTheSpreadAlone(t *testing.T) {
	near, zeros := noise(3, 200, .3), make([]float64, 200)
	far := affine(near, 1, 1e9)
	same := func(name string, measure func(x []float64) float64) {
		testkit.Close(t, name, measure(far)/measure(near), 1, 1e-6)
	}
	for _, variance := range []stats.Variance{stats.VarianceLarger, stats.VarianceRectangular, stats.VarianceBartlett, stats.VarianceCosine} {
		same("variance "+string(variance), func(x []float64) float64 {
			return math.Pow(must(stats.DieboldMariano(x, zeros, stats.DMOptions{Horizon: 3, Variance: variance})).StdErr, 2)
		})
	}
	same("t-test", func(x []float64) float64 { return must(stats.TTest(x, stats.TTestOptions{})).StdErr })
	same("block length", func(x []float64) float64 { return must(stats.BlockLength(x)).Stationary })
	for _, opts := range everyBootstrap(200, 499) {
		same("width "+string(opts.Interval), func(x []float64) float64 {
			got := must(stats.BootstrapMean(t.Context(), x, opts))
			return got.High - got.Low
		})
	}
}
