package stats

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// An elimination drops a contender. The last one drops the winner, with a statistic of 0.
type elimination struct {
	dropped   *contender
	statistic float64
	// extreme counts the resamples whose statistic is at least as large.
	extreme int
}

// isCertain reports a gap without variance, which a bootstrap cannot judge.
func (e elimination) isCertain() bool { return math.IsInf(e.statistic, 1) }

// pValue gives a gap without variance no more credit than a sign test would.
func (e elimination) pValue(draws, units int) float64 {
	p := float64(1+e.extreme) / float64(1+draws)
	if e.isCertain() {
		return max(p, math.Ldexp(1, 1-units))
	}
	return p
}

// countExtreme takes the statistic of each resample. Ties are extreme.
func (e *elimination) countExtreme(resampled []float64) {
	threshold := e.statistic * (1 - 1e-9)
	for _, statistic := range resampled {
		if statistic >= threshold {
			e.extreme++
		}
	}
}

// studentise returns the t-statistic of a gap in mean loss, and the inverse of
// its standard error, given its shift in each resample. The inverse is 0 for a
// gap that varies only by rounding.
func studentise(gap float64, shifts []float64, noise float64) (statistic, precision float64) {
	stdErr := math.Sqrt(dot(shifts, shifts) / float64(len(shifts)))
	switch {
	case stdErr > noise/1000:
		return gap / stdErr, 1 / stdErr
	case gap > noise:
		return math.Inf(1), 0
	}
	return 0, 0
}

func setDifference(d, x, y []float64) {
	x, y = x[:len(d)], y[:len(d)]
	for i := range d {
		d[i] = x[i] - y[i]
	}
}

// A pairing compares two contenders, by their index in the field.
type pairing struct {
	better, worse        int
	statistic, precision float64
}

// eliminateByRange uses the fact that a pair's statistic does not depend on
// who else is left. That fixes the order of elimination at once, and the sets
// can then be rebuilt from the winner outwards, visiting each pair only once.
func (f *field) eliminateByRange(ctx context.Context) ([]elimination, error) {
	pairs, err := f.pairings(ctx)
	if err != nil {
		return nil, err
	}
	order, steps := f.rangeOrder(pairs)
	largest := make([]float64, len(f.contenders[0].shifts))
	for s, i := range slices.Backward(order) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, j := range order[s+1:] {
			x, y := f.contenders[i].shifts[:len(largest)], f.contenders[j].shifts[:len(largest)]
			precision := pairs[max(i, j)][min(i, j)].precision
			for draw := range largest {
				if statistic := math.Abs(x[draw]-y[draw]) * precision; statistic > largest[draw] {
					largest[draw] = statistic
				}
			}
		}
		steps[s].countExtreme(largest)
	}
	return steps, nil
}

// pairings returns, at [worse][better], the comparison of each pair.
func (f *field) pairings(ctx context.Context) ([][]pairing, error) {
	pairs, shifts := make([][]pairing, len(f.contenders)), make([]float64, len(f.contenders[0].shifts))
	for i, worse := range f.contenders {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		pairs[i] = make([]pairing, i)
		for j, better := range f.contenders[:i] {
			setDifference(shifts, worse.shifts, better.shifts)
			statistic, precision := studentise(worse.mean-better.mean, shifts, max(worse.noise, better.noise))
			pairs[i][j] = pairing{j, i, statistic, precision}
		}
	}
	return pairs, nil
}

// rangeOrder drops the worse of the most unequal pair left, until only the best remains.
func (f *field) rangeOrder(pairs [][]pairing) (order []int, steps []elimination) {
	ranked := slices.Concat(pairs...)
	slices.SortFunc(ranked, func(a, b pairing) int {
		return cmp.Or(cmp.Compare(b.statistic, a.statistic), b.worse-a.worse, a.better-b.better)
	})
	gone := make([]bool, len(f.contenders))
	for _, pair := range ranked {
		if !gone[pair.better] && !gone[pair.worse] {
			gone[pair.worse] = true
			order = append(order, pair.worse)
			steps = append(steps, elimination{dropped: f.contenders[pair.worse], statistic: pair.statistic})
		}
	}
	return append(order, 0), append(steps, elimination{dropped: f.contenders[0]})
}

func (f *field) eliminateByMax(ctx context.Context) ([]elimination, error) {
	var steps []elimination
	for left := slices.Clone(f.contenders); len(left) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step := worstAgainstAverage(left)
		steps, left = append(steps, step), slices.DeleteFunc(left, func(c *contender) bool { return c == step.dropped })
	}
	return steps, nil
}

func worstAgainstAverage(left []*contender) elimination {
	draws, share := len(left[0].shifts), 1/float64(len(left))
	average := contender{shifts: make([]float64, draws)}
	for _, c := range left {
		average.mean += c.mean * share
		average.noise = max(average.noise, c.noise)
		for draw, shift := range c.shifts {
			average.shifts[draw] += shift * share
		}
	}
	step := elimination{dropped: left[len(left)-1]}
	shifts, largest := make([]float64, draws), make([]float64, draws)
	for _, c := range left {
		setDifference(shifts, c.shifts, average.shifts)
		statistic, precision := studentise(c.mean-average.mean, shifts, average.noise)
		if statistic >= step.statistic {
			step.dropped, step.statistic = c, statistic
		}
		for draw, shift := range shifts {
			if shift*precision > largest[draw] {
				largest[draw] = shift * precision
			}
		}
	}
	step.countExtreme(largest)
	return step
}
