package forecast

import (
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

// TurningPointOptions define a turning point and a match. Start from
// [DefaultTurningPointOptions].
type TurningPointOptions struct {
	// Order is the number of points looked at on each side, at least 1.
	Order int `json:"order"`
	// MinProminence is the least range of the values in that window.
	MinProminence float64 `json:"min_prominence"`
	// Tolerance is the most steps by which two matching points may differ.
	Tolerance int `json:"tolerance"`
}

// DefaultTurningPointOptions returns order 2, prominence 0.02 and tolerance 3.
func DefaultTurningPointOptions() TurningPointOptions {
	return TurningPointOptions{Order: 2, MinProminence: 0.02, Tolerance: 3}
}

// Validate reports the first option that is out of range.
func (o TurningPointOptions) Validate() error {
	switch {
	case o.Order < 1:
		return invalid.Errorf("the turning points' order is %d: it must be at least 1", o.Order)
	case o.MinProminence < 0 || !isFinite(o.MinProminence):
		return invalid.Errorf("the turning points' min_prominence is %v: it must be finite and not negative", o.MinProminence)
	case o.Tolerance < 0:
		return invalid.Errorf("the turning points' tolerance is %d: it must not be negative", o.Tolerance)
	}
	return nil
}

// TurningPoints returns the indices of the peaks and troughs of values. A
// turning point is a run of equal values (to 1e-12) that has Order points on
// each side and is the highest or lowest of that window, whose range is at
// least MinProminence. Its index is the run's middle, rounded down.
func TurningPoints(values []float64, opts TurningPointOptions) ([]int, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	if err := checkFinite("value", values); err != nil {
		return nil, err
	}
	return turningPoints(values, opts), nil
}

func turningPoints(values []float64, opts TurningPointOptions) []int {
	var points []int
	for first, last := 0, 0; first < len(values); first = last + 1 {
		for last = first; last+1 < len(values) && math.Abs(values[last+1]-values[first]) < noChange; {
			last++
		}
		if first >= opts.Order && len(values)-last > opts.Order && turns(values, first, last, opts) {
			points = append(points, first+(last-first)/2)
		}
	}
	return points
}

func turns(values []float64, first, last int, opts TurningPointOptions) bool {
	level := values[first]
	low, high := level, level
	for step := 1; step <= opts.Order; step++ {
		before, after := values[first-step], values[last+step]
		low, high = min(low, before, after), max(high, before, after)
		if high-level >= noChange && level-low >= noChange {
			return false
		}
	}
	return high-low >= opts.MinProminence-noChange
}

// A TurningPointScore says how well a forecast timed the turns of a series.
// A figure whose denominator is 0 is NaN.
type TurningPointScore struct {
	// Predicted and Observed are the indices of the turning points.
	Predicted []int `json:"predicted"`
	Observed  []int `json:"observed"`
	// Matches is the number of matched pairs.
	Matches   int     `json:"matches"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	// F1 is 2·Matches / (len(Predicted) + len(Observed)).
	F1 float64 `json:"f1"`
	// MeanTimingError is the mean distance within a pair, in steps.
	MeanTimingError float64 `json:"mean_timing_error"`
}

// ScoreTurningPoints finds the [TurningPoints] of both series and pairs them
// one to one within the tolerance: as many pairs as possible, and among those
// the least total distance. Only timing counts, so a peak may match a trough.
func ScoreTurningPoints(predicted, observed []float64, opts TurningPointOptions) (TurningPointScore, error) {
	if err := opts.Validate(); err != nil {
		return TurningPointScore{}, err
	}
	if err := checkPairs(predicted, observed); err != nil {
		return TurningPointScore{}, err
	}
	guesses, truths := turningPoints(predicted, opts), turningPoints(observed, opts)
	best := bestMatching(guesses, truths, opts.Tolerance)
	pairs, points := float64(best.pairs), float64(len(guesses)+len(truths))
	return TurningPointScore{
		Predicted:       guesses,
		Observed:        truths,
		Matches:         best.pairs,
		Precision:       ratio(pairs, float64(len(guesses))),
		Recall:          ratio(pairs, float64(len(truths))),
		F1:              ratio(2*pairs, points),
		MeanTimingError: ratio(float64(best.distance), pairs),
	}, nil
}

type matching struct{ pairs, distance int }

func (m matching) or(other matching) matching {
	if other.pairs > m.pairs || other.pairs == m.pairs && other.distance < m.distance {
		return other
	}
	return m
}

// bestMatching pairs two ascending lists. Some best matching has no crossing
// pairs, so this aligns them like two strings, within the band of the tolerance.
func bestMatching(guesses, truths []int, tolerance int) matching {
	// best[j] is the best matching of the guesses so far with truths[:j], for j ≤ end.
	best := make([]matching, len(truths)+1)
	start, end := 0, 0
	for _, guess := range guesses {
		for ; end < len(truths) && truths[end]-guess <= tolerance; end++ {
			best[end+1] = best[end]
		}
		for start < end && guess-truths[start] > tolerance {
			start++
		}
		without := best[start]
		for j := start; j < end; j++ {
			paired := matching{without.pairs + 1, without.distance + max(guess-truths[j], truths[j]-guess)}
			without = best[j+1]
			best[j+1] = without.or(best[j]).or(paired)
		}
	}
	return best[end]
}
