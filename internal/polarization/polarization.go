// Package polarization computes the index of PVU-BS from opinions.
package polarization

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

var errNoOpinions = invalid.Errorf("there are no opinions: the index needs at least one")

// extremeOpinion is the size beyond which an opinion counts as extreme (§2.3).
const extremeOpinion = 0.7

// Measure returns the population variance of opinions on [−1, 1], and
// the share of them beyond ±0.7. Weights may be nil, and need not sum to 1.
func Measure(opinions, weights []float64) (variance, extremeShare float64, err error) {
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(opinions))
	}
	switch {
	case len(opinions) == 0:
		return 0, 0, errNoOpinions
	case len(weights) != len(opinions):
		return 0, 0, invalid.Errorf("%d weights for %d opinions: give one for each, or none", len(weights), len(opinions))
	}
	largest := slices.Max(weights) // dividing by it keeps the total finite
	scaled, extreme := make([]float64, len(weights)), make([]float64, len(weights))
	for i, x := range opinions {
		switch w := weights[i]; {
		case !(math.Abs(x) <= 1):
			return 0, 0, invalid.Errorf("opinion %d is %v: rescale the opinions to [-1, 1]", i+1, x)
		case !(w >= 0) || math.IsInf(w, 0):
			return 0, 0, invalid.Errorf("weight %d is %v: a weight must be finite and not negative", i+1, w)
		case math.Abs(x) > extremeOpinion:
			extreme[i] = 1
		}
		scaled[i] = weights[i] / largest
	}
	if largest == 0 {
		return 0, 0, invalid.Errorf("every weight is 0: give at least one opinion some weight")
	}
	return min(max(stat.PopVariance(opinions, scaled), 0), 1), stat.Mean(extreme, scaled), nil
}

// A row is one opinion. Public types have this as their underlying type.
type row = struct {
	Date            time.Time
	Opinion, Weight float64
}

// Series turns dated opinions, in any order, into each date's P: the mean of the two figures of [Measure].
func Series[Row ~row](given []Row) (dates []time.Time, values []float64, err error) {
	if len(given) == 0 {
		return nil, nil, errNoOpinions
	}
	rows := make([]row, len(given))
	for i := range given {
		rows[i] = row(given[i])
	}
	// This fixes the order of the sums, whatever the order of the rows.
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(a.Date.Compare(b.Date), cmp.Compare(a.Opinion, b.Opinion), cmp.Compare(a.Weight, b.Weight))
	})
	var opinions, weights []float64
	for i, row := range rows {
		opinions = append(opinions, row.Opinion)
		weights = append(weights, row.Weight)
		if i+1 < len(rows) && rows[i+1].Date.Equal(row.Date) {
			continue
		}
		variance, extremeShare, err := Measure(opinions, weights)
		if err != nil {
			return nil, nil, fmt.Errorf("the opinions of %s: %w", wording.Date(row.Date.UTC()), err)
		}
		dates = append(dates, row.Date)
		values = append(values, (variance+extremeShare)/2)
		opinions, weights = opinions[:0], weights[:0]
	}
	return dates, values, nil
}
