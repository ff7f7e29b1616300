package stats_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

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
	for _, variance := range []stats.Variance{stats.VarianceDefault, stats.VarianceRectangular, stats.VarianceBartlett, stats.VarianceCosine} {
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
