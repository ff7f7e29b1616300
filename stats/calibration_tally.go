package stats

import (
	"maps"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

const calibrationBins = 10

// A CalibrationTally collects probability forecasts for [BinnedCalibration] in
// memory that grows with the days, not the forecasts. The zero value is empty.
// Calls of Add must not overlap.
type CalibrationTally struct {
	days map[int]*calibrationDay
}

type calibrationDay struct {
	forecasts int
	bins      [calibrationBins]binTally
}

type binTally struct {
	pairs, hits int
	probability float64
}

func (b binTally) residual() float64 { return float64(b.hits) - b.probability }

// Add records one forecast: the probabilities of all its answers, and the
// index of the answer that came true. Days are any integers in date order.
func (t *CalibrationTally) Add(day int, probabilities []float64, outcome int) error {
	if outcome < 0 || outcome >= len(probabilities) {
		return invalid.Errorf("the outcome is %d: it must be the index of one of the %d probabilities", outcome, len(probabilities))
	}
	var sum float64
	for k, q := range probabilities {
		if !(q >= 0 && q <= 1) {
			return invalid.Errorf("probabilities[%d] is %v: it must lie in [0, 1]", k, q)
		}
		sum += q
	}
	if math.Abs(sum-1) > 0.02+1e-12 {
		return invalid.Errorf("the probabilities sum to %.6g: give one for every answer, so that they sum to 1", sum)
	}
	tally := t.days[day]
	if tally == nil {
		if t.days == nil {
			t.days = map[int]*calibrationDay{}
		}
		tally = new(calibrationDay)
		t.days[day] = tally
	}
	tally.forecasts++
	for k, q := range probabilities {
		// The nudge keeps a q of 0.3 that rounded to just below it in the bin that starts at 0.3.
		bin := &tally.bins[min(calibrationBins-1, int(calibrationBins*q+1e-9))]
		bin.pairs++
		bin.probability += q
		if k == outcome {
			bin.hits++
		}
	}
	return nil
}

func (t *CalibrationTally) inOrder() []*calibrationDay {
	days := make([]*calibrationDay, 0, len(t.days))
	for _, day := range slices.Sorted(maps.Keys(t.days)) {
		days = append(days, t.days[day])
	}
	return days
}
