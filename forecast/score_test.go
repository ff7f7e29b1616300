package forecast_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func numbered(probabilities []float64) forecast.Distribution {
	answers := make([]string, len(probabilities))
	for i := range answers {
		answers[i] = strconv.Itoa(i)
	}
	return must(forecast.NewDistribution(answers, probabilities))
}

func TestScoresAgreeWithScoringrules(t *testing.T) {
	type example struct {
		Predicted, Levels                        []float64
		Level, Observed, Want, Fair, Brier, Bits float64
	}
	var reference struct {
		Pinball, Interval, CRPS, Choice []example
		Weighted                        []example `json:"weighted_interval"`
	}
	if err := json.Unmarshal(must(os.ReadFile("../testdata/reference/forecast_scores.json")), &reference); err != nil {
		t.Fatal(err)
	}
	checked := 0
	check := func(name string, got, want float64) {
		testkit.Close(t, name, got, want, 1e-10)
		checked++
	}
	for _, e := range reference.Pinball {
		check("pinball", must(forecast.Pinball{Level: e.Level}.Score(e.Predicted[0], e.Observed)), e.Want)
	}
	for _, e := range reference.Interval {
		interval := forecast.Interval{Low: e.Predicted[0], High: e.Predicted[1]}
		check("interval", must(forecast.IntervalScore{Confidence: e.Level}.Score(interval, e.Observed)), e.Want)
	}
	for _, e := range reference.Weighted {
		check("weighted interval", must(forecast.WeightedIntervalScore{Levels: e.Levels}.Score(e.Predicted, e.Observed)), e.Want)
	}
	for _, e := range reference.CRPS {
		check("CRPS", must(forecast.CRPS{}.Score(e.Predicted, e.Observed)), e.Want)
		check("fair CRPS", must(forecast.CRPS{Fair: true}.Score(e.Predicted, e.Observed)), e.Fair)
	}
	for _, e := range reference.Choice {
		d, answer := numbered(e.Predicted), strconv.Itoa(int(e.Observed))
		check("ranked probability", must(forecast.RankedProbabilityScore{}.Score(d, answer)), e.Want)
		check("Brier", must(forecast.Brier{}.Score(d, answer)), e.Brier)
		check("log score", must(forecast.LogScore{}.Score(d, answer)), e.Bits)
	}
	if checked != 77 {
		t.Errorf("checked %d values, want 77", checked)
	}
}

func TestChoiceScoresLookUpByLabel(t *testing.T) {
	for _, d := range []forecast.Distribution{
		must(forecast.NewDistribution([]string{"work", "home"}, []float64{0.8, 0.2})),
		must(forecast.NewDistribution([]string{"home", "work"}, []float64{0.2, 0.8})),
	} {
		testkit.Close(t, "bits", must(forecast.LogScore{}.Score(d, "work")), 0.3219281, 1e-7)
		testkit.Close(t, "Brier", must(forecast.Brier{}.Score(d, "work")), 0.08, 1e-15)
	}
}

func TestLogScoreOfTheImpossible(t *testing.T) {
	d := numbered([]float64{1, 0})
	testkit.Close(t, "plain", must(forecast.LogScore{}.Score(d, "1")), math.Inf(1), 0)
	testkit.Close(t, "floored", must(forecast.LogScore{Floor: 1e-4}.Score(d, "1")), 14.287712379549449, 1e-12) // log₂ 20,000
	if certain := must(forecast.LogScore{}.Score(d, "0")); certain != 0 || math.Signbit(certain) {
		t.Errorf("certainty scores %v, want +0", certain)
	}
}

func TestCRPSEqualsTheDoubleSum(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(smallNumber, 2, 30).Draw(t, "samples")
		y, m := smallNumber.Draw(t, "y"), float64(len(samples))
		var miss, spread float64
		for _, a := range samples {
			miss += math.Abs(a-y) / m
			for _, b := range samples {
				spread += math.Abs(a-b) / 2
			}
		}
		before := slices.Clone(samples)
		testkit.Close(t, "fair", must(forecast.CRPS{Fair: true}.Score(samples, y)), miss-spread/(m*(m-1)), 1e-12)
		if !slices.Equal(samples, before) {
			t.Error("the samples were reordered")
		}
		for i := range samples {
			samples[i] += 1e9
		}
		testkit.Close(t, "far from zero", must(forecast.CRPS{}.Score(samples, y+1e9)), miss-spread/(m*m), 1e-12)
	})
}

func TestScorersRefuseBadInput(t *testing.T) {
	nan, d := math.NaN(), numbered([]float64{0.5, 0.5})
	weighted := forecast.WeightedIntervalScore{Levels: []float64{0.1, 0.5, 0.9}}
	interval := forecast.IntervalScore{Confidence: 0.9}
	for want, err := range map[string]error{
		"floor is 1":           errorOf(forecast.LogScore{Floor: 1}.Score(d, "0")),
		`"2" is not one of`:    errorOf(forecast.Brier{}.Score(d, "2")),
		"NewDistribution":      errorOf(forecast.RankedProbabilityScore{}.Score(forecast.Distribution{}, "0")),
		"level is 0":           errorOf(forecast.Pinball{}.Score(1, 1)),
		"forecast is NaN":      errorOf(forecast.SquaredError{}.Score(nan, 1)),
		"observed value +Inf":  errorOf(forecast.AbsoluteError{}.Score(1, math.Inf(1))),
		"confidence is 90":     errorOf(forecast.IntervalScore{Confidence: 90}.Score(forecast.Interval{}, 1)),
		"the lower first":      errorOf(interval.Score(forecast.Interval{Low: 2, High: 1}, 1)),
		"all must be finite":   errorOf(interval.Score(forecast.Interval{High: math.Inf(1)}, 1)),
		"levels are []":        errorOf(forecast.WeightedIntervalScore{}.Score(nil, 1)),
		"pair up around 0.5":   errorOf(forecast.WeightedIntervalScore{Levels: []float64{0.1, 0.5, 0.8}}.Score([]float64{1, 2, 3}, 1)),
		"2 quantiles for 3":    errorOf(weighted.Score([]float64{1, 2}, 1)),
		"quantiles that cross": errorOf(weighted.Score([]float64{1, 3, 2}, 1)),
		"0 samples":            errorOf(forecast.CRPS{}.Score(nil, 1)),
		"the fair CRPS two":    errorOf(forecast.CRPS{Fair: true}.Score([]float64{1}, 1)),
		"sample at index 1":    errorOf(forecast.CRPS{}.Score([]float64{1, nan}, 1)),
		"brier at index 1":     errorOf(forecast.Losses(forecast.Brier{}, []forecast.Distribution{d, d}, []string{"0", "x"})),
		"1 forecasts for 0":    errorOf(forecast.Losses(forecast.SquaredError{}, []float64{1}, nil)),
	} {
		wantInvalid(t, err, want)
	}
}
