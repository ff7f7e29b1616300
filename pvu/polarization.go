package pvu

import (
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/polarization"
)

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
	variance, extremeShare, err := polarization.Measure(opinions, weights)
	sum := variance + extremeShare
	return Polarization{Variance: variance, ExtremeShare: extremeShare, Sum: sum, Index: sum / 2}, err
}

// PolarizationSeries turns dated opinions, in any order, into the series of a
// case: the halved index of each date.
func PolarizationSeries(rows []casefmt.OpinionRow) (forecast.Series, error) {
	dates, values, err := polarization.Series(rows)
	return forecast.Series{Dates: dates, Values: values}, err
}
