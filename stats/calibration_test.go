package stats_test

import (
	"errors"
	"math"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

// calibrationOf makes one forecast a day, always with the same probabilities.
func calibrationOf(t *testing.T, probabilities []float64, outcomes ...int) stats.CalibrationResult {
	t.Helper()
	var tally stats.CalibrationTally
	for day, outcome := range outcomes {
		if err := tally.Add(7*day-9, probabilities, outcome); err != nil {
			t.Fatal(err)
		}
	}
	result, err := stats.BinnedCalibration(&tally, stats.CalibrationOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestBinnedCalibrationWorkedExample(t *testing.T) {
	// In bin 8, R = .1, .1, −.4, −.4, so m = −.15, and bin 2 mirrors it. Then
	// u = ±1/16, the runs of two are 1/8, 0, −1/8, 0, and C = ±1/32 throughout:
	// se = √(1/32) and s = 2·se. R gives qt(.95, 1) = 6.313751514675.
	got := calibrationOf(t, []float64{0.8, 0.2}, 0, 0, 1, 1)
	testkit.Close(t, "error", got.Error, 0.3, 1e-12)
	testkit.Close(t, "debiased", got.Debiased, 0, 0)
	testkit.Close(t, "low", got.Low, 0, 0)
	testkit.Close(t, "high", got.High, 0.3+6.313751514675*2*math.Sqrt(1.0/32), 1e-9)

	// One hit in nine: m = −31/90. Three of the nine runs hold it and sum to
	// 1/27, the rest to −1/54, and D/(L(D−L)) = 1/2, so C = 1/324: se = 1/18.
	// R gives qt(.95, 2) = 2.919985580354.
	got = calibrationOf(t, []float64{0.8, 0.2}, 0, 1, 1, 1, 1, 1, 1, 1, 1)
	testkit.Close(t, "debiased", got.Debiased, 2*math.Sqrt(31.0*31/8100-1.0/324), 1e-12)
	testkit.Close(t, "low", got.Low, 31.0/45-0.8/9-2.919985580354/9, 1e-9)
}

// Two tenths that are joined hold the same pairs as one tenth would if their probabilities were moved into it.
func TestJoinedBinsAreDescribedAsOne(t *testing.T) {
	var apart, together stats.CalibrationTally
	for day := range 36 {
		outcome := day * day % 7 % 2
		for _, err := range []error{
			apart.Add(day, []float64{0.15, 0.85}, outcome), apart.Add(day, []float64{0.29, 0.71}, day%2),
			together.Add(day, []float64{0.22, 0.78}, outcome), together.Add(day, []float64{0.22, 0.78}, day%2),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	joined, _ := stats.BinnedCalibration(&apart, stats.CalibrationOptions{Joined: [10]bool{2: true}})
	plain, _ := stats.BinnedCalibration(&apart, stats.CalibrationOptions{})
	moved, _ := stats.BinnedCalibration(&together, stats.CalibrationOptions{})
	got, want := joined.Bins[1], moved.Bins[2]
	if len(joined.Bins) != 9 || got.From != 0.1 || got.To != 0.3 || got.Count != 72 || joined.Error != plain.Error || joined.High != plain.High {
		t.Errorf("%+v", joined)
	}
	testkit.Close(t, "mean probability", got.MeanProbability, 0.22, 1e-12)
	testkit.Close(t, "frequency", got.Frequency, want.Frequency, 1e-12)
	testkit.Close(t, "low", got.Low, want.Low, 1e-12)
	testkit.Close(t, "high", got.High, want.High, 1e-12)
}

func TestBinnedCalibrationSeesBeyondTheTopAnswer(t *testing.T) {
	// The top answer comes true 6 times in 10, as stated; the other two are reversed.
	got := calibrationOf(t, []float64{0.6, 0.3, 0.1}, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2)
	testkit.Close(t, "error", got.Error, 0.2, 1e-12)
}

func TestProbabilitiesOfZeroAndOneFallInTheEndBins(t *testing.T) {
	got := calibrationOf(t, []float64{0, 1}, make([]int, 10)...)
	if got.Bins[0].Count != 10 || got.Bins[9].Count != 10 || !math.IsNaN(got.Bins[5].Frequency) {
		t.Errorf("bins: %+v", got.Bins)
	}
	// No variation between days, so the band is Wilson's: R's prop.test(0, 10, correct = FALSE).
	testkit.Close(t, "band", got.Bins[9].High, 0.2775328, 1e-7)
}

func TestBinnedCalibrationRefusesBadInput(t *testing.T) {
	var tally stats.CalibrationTally
	for _, probabilities := range [][]float64{{1}, {0.5, math.NaN()}, {-0.1, 1.1}, {0.3, 0.3}} {
		if err := tally.Add(0, probabilities, 1); !errors.Is(err, stats.ErrInvalid) {
			t.Errorf("%v: got %v", probabilities, err)
		}
	}
	if _, err := stats.BinnedCalibration(&tally, stats.CalibrationOptions{}); !errors.Is(err, stats.ErrInvalid) {
		t.Errorf("an empty tally: got %v", err)
	}
	if got := calibrationOf(t, []float64{0.5, 0.5}, 0); !math.IsNaN(got.High) || !math.IsNaN(got.Debiased) {
		t.Errorf("one day gave %+v", got)
	}
}
