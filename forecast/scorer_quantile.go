package forecast

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/holdout/holdout/internal/invalid"
)

// An Interval is a prediction interval. It includes both ends.
type Interval struct{ Low, High float64 }

// IntervalScore is Winkler's score of a central prediction interval: its width,
// plus 2/(1 − Confidence) times the distance by which it missed.
type IntervalScore struct {
	// Confidence is the coverage that the intervals claim, such as 0.9.
	Confidence float64
}

// Name returns "interval_score".
func (IntervalScore) Name() string { return "interval_score" }

// Score returns the loss.
func (s IntervalScore) Score(predicted Interval, observed float64) (float64, error) {
	if err := checkFraction("the interval's confidence", s.Confidence); err != nil {
		return 0, err
	}
	if err := predicted.check(); err != nil {
		return 0, err
	}
	if !isFinite(predicted.Low) || !isFinite(predicted.High) || !isFinite(observed) {
		return 0, invalid.Errorf("the interval is [%v, %v] and the observed value %v: all must be finite", predicted.Low, predicted.High, observed)
	}
	miss := max(0, predicted.Low-observed, observed-predicted.High)
	return predicted.High - predicted.Low + 2*miss/(1-s.Confidence), nil
}

// IntervalCoverage returns the share of observed values that lie in their
// interval, whose ends may be infinite. It is a check and not a score: a wider
// interval always covers more.
func IntervalCoverage(predicted []Interval, observed []float64) (float64, error) {
	if err := checkCounts(len(predicted), observed); err != nil {
		return 0, err
	}
	var covered int
	for i, interval := range predicted {
		if err := interval.check(); err != nil {
			return 0, fmt.Errorf("index %d: %w", i, err)
		}
		if interval.Low <= observed[i] && observed[i] <= interval.High {
			covered++
		}
	}
	return float64(covered) / float64(len(observed)), nil
}

func (i Interval) check() error {
	if !(i.Low <= i.High) {
		return invalid.Errorf("the interval is [%v, %v]: its ends must be numbers, the lower first", i.Low, i.High)
	}
	return nil
}

// WeightedIntervalScore scores a median m with K central intervals, given as quantiles:
//
//	(|y − m|/2 + Σ (α_k/2)·IS_k) / (K + ½)
//
// where IS_k is the [IntervalScore] at confidence 1 − α_k. That is twice the
// mean [Pinball] loss of the quantiles, and nears the [CRPS] as they get dense.
type WeightedIntervalScore struct {
	// Levels ascend, and are symmetric about a middle one of 0.5, as in
	// 0.05, 0.25, 0.5, 0.75, 0.95.
	Levels []float64
}

// Name returns "weighted_interval_score".
func (WeightedIntervalScore) Name() string { return "weighted_interval_score" }

// Score returns the loss of one quantile for each level. They must not cross.
func (s WeightedIntervalScore) Score(quantiles []float64, observed float64) (float64, error) {
	if err := s.checkLevels(); err != nil {
		return 0, err
	}
	if err := checkQuantiles(s.Levels, quantiles, observed); err != nil {
		return 0, err
	}
	var sum float64
	for i, q := range quantiles {
		sum += pinball(s.Levels[i], q, observed)
	}
	return 2 * sum / float64(len(quantiles)), nil
}

// WISParts are the three terms that add up to a [WeightedIntervalScore].
type WISParts struct {
	// Dispersion is from the widths of the intervals.
	Dispersion float64
	// Overprediction is from intervals that lie above the observed value, and
	// Underprediction from those below it.
	Overprediction, Underprediction float64
}

// Parts splits the score of one forecast.
func (s WeightedIntervalScore) Parts(quantiles []float64, observed float64) (WISParts, error) {
	if _, err := s.Score(quantiles, observed); err != nil {
		return WISParts{}, err
	}
	return s.parts(quantiles, observed), nil
}

func (s WeightedIntervalScore) parts(quantiles []float64, observed float64) WISParts {
	n, weight := len(quantiles), 2/float64(len(quantiles))
	median := quantiles[n/2]
	parts := WISParts{Overprediction: weight * max(0, median-observed) / 2, Underprediction: weight * max(0, observed-median) / 2}
	for k, low := range quantiles[:n/2] {
		high := quantiles[n-1-k]
		parts.Dispersion += weight * s.Levels[k] * (high - low)
		parts.Overprediction += weight * max(0, low-observed)
		parts.Underprediction += weight * max(0, observed-high)
	}
	return parts
}

func checkQuantiles(levels, quantiles []float64, observed float64) error {
	if len(quantiles) != len(levels) {
		return invalid.Errorf("%d quantiles for %d levels: give one for each", len(quantiles), len(levels))
	}
	for i, q := range quantiles {
		if math.IsNaN(q) {
			return invalid.Errorf("the quantile at level %v is missing: give a finite one for each level", levels[i])
		}
		if err := checkPoint(q, observed); err != nil {
			return fmt.Errorf("level %v: %w", levels[i], err)
		}
		if i > 0 && q < quantiles[i-1] {
			return invalid.Errorf("the quantile at level %v is below that at %v: sort quantiles that cross", levels[i], levels[i-1])
		}
	}
	return nil
}

// QuantileBias is scoringutils' bias of a quantile forecast: 1 − 2τ, with τ the
// level of the innermost quantile that, seen from the median, reaches the observed
// value. It is 1 if all quantiles are above that value, −1 if all are below, and
// 0 if the median is right. It describes a forecaster, and is no loss to rank by.
type QuantileBias struct {
	// Levels are as for [WeightedIntervalScore].
	Levels []float64
}

// Name returns "quantile_bias".
func (QuantileBias) Name() string { return "quantile_bias" }

// Score returns the bias.
func (s QuantileBias) Score(quantiles []float64, observed float64) (float64, error) {
	if _, err := WeightedIntervalScore(s).Score(quantiles, observed); err != nil {
		return 0, err
	}
	return s.side(quantiles, observed), nil
}

func (s QuantileBias) side(quantiles []float64, observed float64) float64 {
	n := len(quantiles)
	switch median := quantiles[n/2]; {
	case observed == median:
		return 0
	case observed < quantiles[0]:
		return 1
	case observed > quantiles[n-1]:
		return -1
	case observed < median:
		return 1 - 2*s.Levels[sort.Search(n, func(i int) bool { return quantiles[i] > observed })-1]
	}
	return 1 - 2*s.Levels[sort.SearchFloat64s(quantiles, observed)]
}

func (s WeightedIntervalScore) checkLevels() error {
	n := len(s.Levels)
	valid := n%2 == 1 && s.Levels[0] > 0
	for i, level := range s.Levels {
		valid = valid && math.Abs(level+s.Levels[n-1-i]-1) < 1e-9 && (i == 0 || level > s.Levels[i-1])
	}
	if !valid {
		return invalid.Errorf("the levels are %v: they must ascend within (0, 1) and pair up around 0.5, as 0.1, 0.5, 0.9 do", s.Levels)
	}
	return nil
}

// CRPS is the continuous ranked probability score of m samples x:
//
//	Σ|x_i − y| / m − ΣΣ|x_i − x_j| / 2m²
//
// It takes O(m log m) time.
type CRPS struct {
	// Fair puts m(m−1) in place of m². The score is then unbiased for the
	// distribution that independent samples came from, so that a forecaster gains
	// nothing from drawing more of them or drawing them too close together.
	Fair bool
}

// Name returns "crps", or "fair_crps".
func (s CRPS) Name() string {
	if s.Fair {
		return "fair_crps"
	}
	return "crps"
}

// Score returns the loss. The samples may be in any order.
func (s CRPS) Score(samples []float64, observed float64) (float64, error) {
	m := float64(len(samples))
	partners := m
	if s.Fair {
		partners--
	}
	if partners < 1 {
		return 0, invalid.Errorf("%d samples: the CRPS needs at least one, and the fair CRPS two: give a point forecast twice", len(samples))
	}
	if err := checkFinite("sample", samples); err != nil {
		return 0, err
	}
	if err := checkPoint(samples[0], observed); err != nil {
		return 0, err
	}
	sorted := slices.Clone(samples)
	slices.Sort(sorted)
	// Collecting both sums by sample leaves |x − y| times a weight that grows
	// with the number of samples beyond x. No term is negative, so none cancels.
	var sum float64
	for i, x := range sorted {
		beyond := float64(i)
		if x > observed {
			beyond = m - 1 - beyond
		}
		sum += math.Abs(x-observed) * (2*beyond + 1 + partners - m)
	}
	return sum / (m * partners), nil
}
