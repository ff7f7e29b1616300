package pvu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// extremeOpinion is the size beyond which an opinion counts as extreme (§2.3).
const extremeOpinion = 0.7

// Polarization is the index of §2.3 with its two parts.
type Polarization struct {
	// Variance is the population variance of the opinions.
	Variance float64 `json:"variance"`
	// ExtremeShare is the share of opinions with |opinion| > 0.7.
	ExtremeShare float64 `json:"extreme_share"`
	// Sum is Variance + ExtremeShare, which lies in [0, 2].
	Sum float64 `json:"sum"`
	// Index is Sum / 2: the P in [0, 1] that a case holds.
	Index float64 `json:"index"`
}

// PolarizationIndex measures opinions on [−1, 1]. Weights may be nil, and need
// not sum to 1.
func PolarizationIndex(opinions, weights []float64) (Polarization, error) {
	if len(opinions) == 0 {
		return Polarization{}, invalid.Errorf("there are no opinions: the index needs at least one")
	}
	if weights == nil {
		weights = equalWeights(len(opinions))
	}
	if err := checkOpinions(opinions, weights); err != nil {
		return Polarization{}, err
	}
	largest := slices.Max(weights) // dividing by it keeps the total finite
	scaled, extreme := make([]float64, len(weights)), make([]float64, len(weights))
	for i, x := range opinions {
		scaled[i] = weights[i] / largest
		if math.Abs(x) > extremeOpinion {
			extreme[i] = 1
		}
	}
	p := Polarization{Variance: min(max(stat.PopVariance(opinions, scaled), 0), 1), ExtremeShare: stat.Mean(extreme, scaled)}
	p.Sum = p.Variance + p.ExtremeShare
	p.Index = p.Sum / 2
	return p, nil
}

func checkOpinions(opinions, weights []float64) error {
	if len(weights) != len(opinions) {
		return invalid.Errorf("%d weights for %d opinions: give one for each, or none", len(weights), len(opinions))
	}
	for i, x := range opinions {
		if !(math.Abs(x) <= 1) {
			return invalid.Errorf("opinion %d is %v: rescale the opinions to [-1, 1]", i+1, x)
		}
		if w := weights[i]; !(w >= 0) || math.IsInf(w, 0) {
			return invalid.Errorf("weight %d is %v: a weight must be finite and not negative", i+1, w)
		}
	}
	if slices.Max(weights) == 0 {
		return invalid.Errorf("every weight is 0: give at least one opinion some weight")
	}
	return nil
}

// PolarizationSeries turns dated opinions, in any order, into the series of a
// case: the halved index of each date.
func PolarizationSeries(rows []casefmt.OpinionRow) (forecast.Series, error) {
	if len(rows) == 0 {
		return forecast.Series{}, invalid.Errorf("there are no opinions: the index needs at least one")
	}
	rows = slices.Clone(rows)
	slices.SortFunc(rows, compareOpinions)
	var series forecast.Series
	var opinions, weights []float64
	for i, row := range rows {
		opinions = append(opinions, row.Opinion)
		weights = append(weights, row.Weight)
		if i+1 < len(rows) && rows[i+1].Date.Equal(row.Date) {
			continue
		}
		p, err := PolarizationIndex(opinions, weights)
		if err != nil {
			return forecast.Series{}, fmt.Errorf("the opinions of %s: %w", wording.Date(row.Date.UTC()), err)
		}
		series.Dates = append(series.Dates, row.Date)
		series.Values = append(series.Values, p.Index)
		opinions, weights = opinions[:0], weights[:0]
	}
	return series, nil
}

// compareOpinions fixes the order of the sums, whatever the order of the rows.
func compareOpinions(a, b casefmt.OpinionRow) int {
	return cmp.Or(a.Date.Compare(b.Date), cmp.Compare(a.Opinion, b.Opinion), cmp.Compare(a.Weight, b.Weight))
}
