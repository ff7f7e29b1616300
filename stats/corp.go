package stats

import (
	"cmp"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// CORPResult is a reliability curve, with the split of the Brier score
//
//	Brier = Miscalibration − Discrimination + Uncertainty.
type CORPResult struct {
	// Brier is the mean of (p − y)² for the event alone: half of the score
	// that sums over both the event and its absence.
	Brier float64 `json:"brier"`
	// Miscalibration is what replacing each probability by its frequency on the
	// curve would save. Chance alone makes it positive in a finite sample.
	Miscalibration float64 `json:"miscalibration"`
	// Discrimination is what those frequencies save over the base rate.
	Discrimination float64 `json:"discrimination"`
	// Uncertainty is the score of always forecasting the base rate.
	Uncertainty float64 `json:"uncertainty"`
	// Curve holds steps of strictly rising frequency.
	Curve []CORPStep `json:"curve"`
	N     int        `json:"n"`
}

// A CORPStep is a flat part of a reliability curve: the Count forecasts with
// probabilities in [From, To], after which the event had this Frequency.
type CORPStep struct {
	From            float64 `json:"from"`
	To              float64 `json:"to"`
	MeanProbability float64 `json:"mean_probability"`
	Frequency       float64 `json:"frequency"`
	Count           int     `json:"count"`
}

// CORP returns the reliability curve of probabilities for an event, given
// whether it happened each time. The curve is the isotonic regression of the
// outcomes on the probabilities, so there are no bins to choose (Dimitriadis,
// Gneiting and Jordan, 2021). Equal probabilities always share a step.
func CORP(probabilities []float64, happened []bool) (CORPResult, error) {
	pools, err := singlePools(probabilities, happened)
	if err != nil {
		return CORPResult{}, err
	}
	result, n := CORPResult{N: len(pools)}, float64(len(pools))
	var events float64
	for _, p := range pools {
		result.Brier += (p.low - p.events) * (p.low - p.events) / n
		events += p.events
	}
	baseRate := events / n
	result.Uncertainty = baseRate * (1 - baseRate)

	pools = mergeAdjacent(pools, func(a, b eventPool) bool { return a.high == b.low })
	pools = mergeAdjacent(pools, func(a, b eventPool) bool { return a.events*b.count >= b.events*a.count })
	for _, p := range pools {
		frequency := p.events / p.count
		result.Discrimination += (frequency - baseRate) * (frequency - baseRate) * p.count / n
		result.Curve = append(result.Curve, CORPStep{p.low, p.high, p.probability / p.count, frequency, int(p.count)})
	}
	result.Miscalibration = max(0, result.Brier+result.Discrimination-result.Uncertainty)
	return result, nil
}

// An eventPool totals the forecasts with probabilities from low to high.
type eventPool struct{ low, high, probability, events, count float64 }

// singlePools returns a pool for each forecast, in ascending order.
func singlePools(probabilities []float64, happened []bool) ([]eventPool, error) {
	if len(probabilities) != len(happened) || len(happened) == 0 {
		return nil, invalid.Errorf("%d probabilities and %d outcomes: give one outcome for each probability, and at least one", len(probabilities), len(happened))
	}
	pools := make([]eventPool, len(probabilities))
	for i, p := range probabilities {
		if !(p >= 0 && p <= 1) {
			return nil, invalid.Errorf("probabilities[%d] is %v: a probability lies between 0 and 1", i, p)
		}
		pools[i] = eventPool{low: p, high: p, probability: p, count: 1}
		if happened[i] {
			pools[i].events = 1
		}
	}
	slices.SortFunc(pools, func(a, b eventPool) int { return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.events, b.events)) })
	return pools, nil
}

// mergeAdjacent joins neighbours, in place, until no two belong together.
func mergeAdjacent(pools []eventPool, together func(a, b eventPool) bool) []eventPool {
	merged := pools[:0]
	for _, p := range pools {
		for len(merged) > 0 && together(merged[len(merged)-1], p) {
			last := merged[len(merged)-1]
			p = eventPool{last.low, p.high, last.probability + p.probability, last.events + p.events, last.count + p.count}
			merged = merged[:len(merged)-1]
		}
		merged = append(merged, p)
	}
	return merged
}
