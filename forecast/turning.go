package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/rng"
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
	// ChanceF1 is what as many points earn with no sense of timing: the mean
	// F1 over all circular shifts of Predicted. With more than 100 points in
	// all it is taken over a fixed, evenly spread sample of at least 100 shifts.
	ChanceF1 float64 `json:"chance_f1"`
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
	n := len(observed)
	tolerance := min(opts.Tolerance, n)
	guesses, truths := turningPoints(predicted, opts), turningPoints(observed, opts)
	best := bestMatching(guesses, truths, tolerance)
	pairs, points := float64(best.pairs), float64(len(guesses)+len(truths))
	return TurningPointScore{
		Predicted:       guesses,
		Observed:        truths,
		Matches:         best.pairs,
		Precision:       ratio(pairs, float64(len(guesses))),
		Recall:          ratio(pairs, float64(len(truths))),
		F1:              ratio(2*pairs, points),
		MeanTimingError: ratio(float64(best.distance), pairs),
		ChanceF1:        ratio(2*chancePairs(guesses, truths, n, tolerance), points),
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

// chanceWork is how many points chancePairs may visit for each step of the
// series, which keeps its cost linear.
const chanceWork = 100

// chancePairs returns the mean number of pairs over circular shifts of the
// guesses in a series of length n.
func chancePairs(guesses, truths []int, n, tolerance int) float64 {
	k := len(guesses)
	if k == 0 || len(truths) == 0 {
		return 0
	}
	// Every rotation of the guesses is a window of two laps of them.
	laps := slices.Concat(guesses, guesses)
	for i := range k {
		laps[i] -= n
	}
	length := int64(n)
	shifts := min(length, chanceWork*length/int64(k+len(truths)))
	source := rng.NewSource(0)
	start := k
	var total float64
	for i := range shifts {
		// One shift stands for each stretch. It is drawn, as a regular grid
		// could fall in step with a periodic series.
		from, to := i*length/shifts, (i+1)*length/shifts
		shift := int(from) + int(source.Uint64()%uint64(to-from))
		for start > 0 && laps[start-1]+shift >= 0 {
			start--
		}
		total += float64(to-from) * float64(mostPairs(laps[start:start+k], shift, truths, tolerance))
	}
	return total / float64(n)
}

// mostPairs gives each shifted guess the earliest truth left in its reach,
// which makes the most pairs though not the closest.
func mostPairs(guesses []int, shift int, truths []int, tolerance int) int {
	var pairs int
	for i, j := 0, 0; i < len(guesses) && j < len(truths); {
		gap := guesses[i] + shift - truths[j]
		var nextGuess, nextTruth int
		if gap <= tolerance {
			nextGuess = 1
		}
		if gap >= -tolerance {
			nextTruth = 1
		}
		i, j, pairs = i+nextGuess, j+nextTruth, pairs+nextGuess&nextTruth
	}
	return pairs
}
