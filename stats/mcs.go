package stats

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
)

// An MCSStatistic is how a model confidence set tests that the models still in
// it are equally good, and picks the one to drop.
type MCSStatistic string

const (
	// MCSRange takes the largest t-statistic of the difference between two models.
	MCSRange MCSStatistic = "range"
	// MCSMax takes the largest t-statistic of a model against the models' average.
	MCSMax MCSStatistic = "max"
)

// MCSOptions configure [ModelConfidenceSet]. The zero value is the default.
type MCSOptions struct {
	// Alpha is the risk of leaving out a best model; 0 means 0.05.
	Alpha float64
	// Statistic defaults to [MCSRange].
	Statistic MCSStatistic
	// Scheme defaults to by group when Groups is set, and otherwise to stationary.
	Scheme Scheme
	// Groups labels each period with its group, in any order.
	Groups []int
	// BlockLength is as in [BootstrapOptions]; 0 means the longest estimate of
	// [BlockLength] for any model's loss minus the models' average.
	BlockLength float64
	// Draws is the number of resamples; 0 means 9,999.
	Draws int
	// MaxDraws raises the limit on Draws × models; 0 means 10,000,000.
	MaxDraws int
	Seed     uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// MCSResult is a model confidence set. Models are known by their index in the losses.
type MCSResult struct {
	// Included lists the models with P ≥ Alpha, in ascending order. It is never empty.
	Included []int `json:"included"`
	// Excluded lists the others, in the order in which they were dropped.
	Excluded []int `json:"excluded"`
	// P holds, for each model, the largest Alpha at which it is in the set.
	P        []float64 `json:"p"`
	MeanLoss []float64 `json:"mean_loss"`

	N         int          `json:"n"`
	Alpha     float64      `json:"alpha"`
	Statistic MCSStatistic `json:"statistic"`
	Scheme    Scheme       `json:"scheme"`
	// BlockLength is 0 for a scheme without blocks.
	BlockLength float64 `json:"block_length"`
	Draws       int     `json:"draws"`
	Seed        uint64  `json:"seed"`
	// Warnings have the codes "few_units" and "degenerate".
	Warnings []Warning `json:"warnings,omitempty"`
}

// ModelConfidenceSet returns the models that cannot be told from the best: a
// set that, given enough data, holds every best model with probability 1 − Alpha
// (Hansen, Lunde and Nason, 2011). losses[m][t] is the loss of model m in period t.
//
// The worst model is dropped for as long as a bootstrap test rejects that all
// are equally good. A step has p = (1 + extreme)/(1 + draws), and a model's
// p-value is the largest of the steps up to its own. Models whose losses are the
// same up to rounding count as one, so they stay or go together.
func ModelConfidenceSet(ctx context.Context, losses [][]float64, opts MCSOptions) (MCSResult, error) {
	result, err := newMCSResult(len(losses), opts)
	if err != nil {
		return MCSResult{}, err
	}
	set, err := newCandidateSet(losses)
	if err != nil {
		return MCSResult{}, err
	}
	periods, err := newLayout(len(losses[0]), opts.Scheme, SchemeStationary, opts.Groups, opts.BlockLength)
	if err != nil {
		return MCSResult{}, err
	}
	if periods.lacksBlockLength() {
		set.chooseBlock(&periods)
	}
	draws := simulation{"model confidence set", result.Draws, 64, opts.Seed, opts.Workers, opts.Progress}
	if err := set.resample(ctx, &periods, draws); err != nil {
		return MCSResult{}, err
	}
	var steps []elimination
	if result.Statistic == MCSMax {
		steps, err = set.eliminateByMax(ctx)
	} else {
		steps, err = set.eliminateByRange(ctx, opts.Workers)
	}
	if err != nil {
		return MCSResult{}, err
	}
	result.N, result.Scheme, result.BlockLength = periods.n, periods.scheme, periods.block
	result.Warnings = periods.warnOfFewUnits(unitsForConfidenceSet, "the confidence set may leave out a best model too often")
	result.record(set, steps, periods.unitCount())
	return result, nil
}

func newMCSResult(models int, opts MCSOptions) (r MCSResult, err error) {
	if models < 2 {
		return r, invalid.Errorf("a confidence set needs the losses of at least two models, and was given %d", models)
	}
	r = MCSResult{P: make([]float64, models), MeanLoss: make([]float64, models), Seed: opts.Seed}
	if r.Alpha, err = fractionOrDefault("Alpha", opts.Alpha, defaultAlpha); err != nil {
		return r, err
	}
	if r.Statistic, err = choiceOrDefault("Statistic", opts.Statistic, MCSRange, MCSMax); err != nil {
		return r, err
	}
	if r.Draws, err = drawsOrDefault(opts.Draws, opts.MaxDraws); err != nil {
		return r, err
	}
	if limit := cmp.Or(opts.MaxDraws, defaultMaxDraws); r.Draws > limit/models {
		return r, invalid.Errorf("%d draws × %d models are over the limit of %d: ask for fewer draws, or raise MaxDraws", r.Draws, models, limit)
	}
	return r, nil
}

func (r *MCSResult) record(f *candidateSet, steps []elimination, units int) {
	var p float64
	for _, step := range steps {
		p = max(p, step.pValue(r.Draws, units))
		for _, model := range step.dropped.models {
			r.P[model], r.MeanLoss[model] = p, step.dropped.mean/f.scale
		}
		if p >= r.Alpha {
			r.Included = append(r.Included, step.dropped.models...)
		} else {
			r.Excluded = append(r.Excluded, step.dropped.models...)
		}
		if step.isCertain() {
			r.Warnings = append(r.Warnings, Warning{codeDegenerate, fmt.Sprintf(
				"the model at index %d is behind by the same amount in every resample, so its p-value is that of a sign test", step.dropped.models[0])})
		}
	}
	slices.Sort(r.Included)
}

// A candidateSet holds the candidates for a model confidence set, best first, so that
// no result depends on the order of the models. Losses are multiplied by scale.
type candidateSet struct {
	candidates []*candidate
	scale      float64
}

// A candidate is one model, or several with the same losses.
type candidate struct {
	models      []int
	mean, noise float64
	deviations  []float64
	// shifts holds the mean of the deviations in each resample.
	shifts []float64
}

func newCandidateSet(losses [][]float64) (*candidateSet, error) {
	largest, err := largestLosses(losses)
	if err != nil {
		return nil, err
	}
	f := &candidateSet{scale: safeScale(slices.Max(largest))}
	all := make([]*candidate, len(losses))
	for m, own := range losses {
		all[m] = &candidate{models: []int{m}, noise: rounding * largest[m] * f.scale, deviations: scaled(own, f.scale)}
		all[m].mean = subtractMean(all[m].deviations)
	}
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.mean, b.mean), slices.Compare(a.deviations, b.deviations))
	})
	for _, c := range all {
		if twin := slices.IndexFunc(f.candidates, c.sameLosses); twin >= 0 {
			f.candidates[twin].models = append(f.candidates[twin].models, c.models...)
		} else {
			f.candidates = append(f.candidates, c)
		}
	}
	return f, nil
}

func (c *candidate) sameLosses(other *candidate) bool {
	noise := max(c.noise, other.noise)
	near := func(a, b float64) bool { return math.Abs(a-b) <= noise }
	return near(c.mean, other.mean) && slices.EqualFunc(c.deviations, other.deviations, near)
}

// chooseBlock looks at relative losses, since what all models share cancels in every test.
func (f *candidateSet) chooseBlock(periods *layout) {
	average, relative := make([]float64, periods.n), make([]float64, periods.n)
	for _, c := range f.candidates {
		for t, deviation := range c.deviations {
			average[t] += deviation / float64(len(f.candidates))
		}
	}
	for _, c := range f.candidates {
		floats.SubTo(relative, c.deviations, average)
		periods.setBlock(blockLengths(centred{deviations: relative, noise: c.noise}))
	}
}

// resample draws the same periods for every candidate. Many short spans are added up
// faster as a dot product with the count of each period than from running totals.
func (f *candidateSet) resample(ctx context.Context, periods *layout, draws simulation) error {
	shortSpans := 4*periods.unitCount() >= periods.n
	series := make([][]float64, len(f.candidates))
	for i, c := range f.candidates {
		series[i], c.shifts = arranged(periods, c.deviations), make([]float64, draws.draws)
		if !shortSpans {
			series[i] = runningTotals(series[i])
		}
	}
	return draws.run(ctx, func(random *stream, from, to int) error {
		var spans []span
		var counts []float64
		for draw := from; draw < to; draw++ {
			spans = periods.draw(random, spans)
			drawn := 0
			for _, s := range spans {
				drawn += s.to - s.from
			}
			if shortSpans {
				counts = countPeriods(counts, spans, periods.n)
			}
			for i, c := range f.candidates {
				if shortSpans {
					c.shifts[draw] = floats.Dot(series[i], counts) / float64(drawn)
				} else {
					c.shifts[draw] = sumOver(series[i], spans) / float64(drawn)
				}
			}
		}
		return nil
	})
}

// countPeriods returns how many of the spans cover each of n periods, in buffer
// if it has room. A span that passes the end goes on from the start.
func countPeriods(buffer []float64, spans []span, n int) []float64 {
	changes := append(buffer[:0], make([]float64, 2*n+1)...)
	for _, s := range spans {
		changes[s.from]++
		changes[s.to]--
	}
	counts := floats.CumSum(changes, changes)
	floats.Add(counts[:n], counts[n:2*n])
	return counts[:n]
}

// An elimination drops a candidate. The last one drops the winner, with a statistic of 0.
type elimination struct {
	dropped   *candidate
	statistic float64
	// extreme counts the resamples whose statistic is at least as large.
	extreme int
}

// isCertain reports a gap without variance, which a bootstrap cannot judge.
func (e elimination) isCertain() bool { return math.IsInf(e.statistic, 1) }

// pValue gives a gap without variance no more credit than a sign test would.
func (e elimination) pValue(draws, units int) float64 {
	p := drawnP(e.extreme, draws)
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
	stdErr := math.Sqrt(floats.Dot(shifts, shifts) / float64(len(shifts)))
	switch {
	case stdErr > noise/1000:
		return gap / stdErr, 1 / stdErr
	case gap > noise:
		return math.Inf(1), 0
	}
	return 0, 0
}

// A pairing compares two candidates, by their index in the set.
type pairing struct {
	better, worse        int
	statistic, precision float64
}

// eliminateByRange uses the fact that a pair's statistic does not depend on
// who else is left. That fixes the order of elimination at once, and the sets
// can then be rebuilt from the winner outwards, visiting each pair only once.
func (f *candidateSet) eliminateByRange(ctx context.Context, workers int) ([]elimination, error) {
	pairs, err := f.pairings(ctx, workers)
	if err != nil {
		return nil, err
	}
	order, steps := f.rangeOrder(pairs)
	// Each step has its candidate's precision against those that are dropped later.
	precisions, highest := make([][]float64, len(order)), make([]float64, len(order))
	draws := len(f.candidates[0].shifts)
	resampled := make([][]float64, len(order))
	for s, i := range order {
		precisions[s], resampled[s] = make([]float64, len(order)-s-1), make([]float64, draws)
		for k, j := range order[s+1:] {
			precisions[s][k] = pairs[max(i, j)][min(i, j)].precision
			highest[s] = max(highest[s], precisions[s][k])
		}
	}
	const chunk = 64
	err = parallel.For(ctx, (draws-1)/chunk+1, workers, func(_, c int) error {
		shifts := make([]float64, len(order))
		for draw := c * chunk; draw < min(draws, (c+1)*chunk); draw++ {
			largest, low, high := 0.0, math.Inf(1), math.Inf(-1)
			for s, step := range slices.Backward(steps) {
				shift := step.dropped.shifts[draw]
				shifts[s], low, high = shift, min(low, shift), max(high, shift)
				// No pair of this step can exceed the widest gap at the highest precision.
				if max(shift-low, high-shift)*highest[s] > largest {
					largest = largestStatistic(largest, shift, shifts[s+1:], precisions[s])
				}
				resampled[s][draw] = largest
			}
		}
		return nil
	})
	for s := range steps {
		steps[s].countExtreme(resampled[s])
	}
	return steps, err
}

// largestStatistic raises largest to the greatest |shift − others[k]|·precisions[k].
func largestStatistic(largest, shift float64, others, precisions []float64) float64 {
	precisions = precisions[:len(others)]
	for k, other := range others {
		if statistic := math.Abs(shift-other) * precisions[k]; statistic > largest {
			largest = statistic
		}
	}
	return largest
}

// pairings returns, at [worse][better], the comparison of each pair.
func (f *candidateSet) pairings(ctx context.Context, workers int) ([][]pairing, error) {
	pairs := make([][]pairing, len(f.candidates))
	return pairs, parallel.For(ctx, len(pairs), workers, func(_, i int) error {
		worse := f.candidates[i]
		shifts := make([]float64, len(worse.shifts))
		pairs[i] = make([]pairing, i)
		for j, better := range f.candidates[:i] {
			floats.SubTo(shifts, worse.shifts, better.shifts)
			statistic, precision := studentise(worse.mean-better.mean, shifts, max(worse.noise, better.noise))
			pairs[i][j] = pairing{j, i, statistic, precision}
		}
		return nil
	})
}

// rangeOrder drops the worse of the most unequal pair left, until only the best remains.
func (f *candidateSet) rangeOrder(pairs [][]pairing) (order []int, steps []elimination) {
	ranked := slices.Concat(pairs...)
	slices.SortFunc(ranked, func(a, b pairing) int {
		return cmp.Or(cmp.Compare(b.statistic, a.statistic), b.worse-a.worse, a.better-b.better)
	})
	gone := make([]bool, len(f.candidates))
	for _, pair := range ranked {
		if !gone[pair.better] && !gone[pair.worse] {
			gone[pair.worse] = true
			order = append(order, pair.worse)
			steps = append(steps, elimination{dropped: f.candidates[pair.worse], statistic: pair.statistic})
		}
	}
	return append(order, 0), append(steps, elimination{dropped: f.candidates[0]})
}

func (f *candidateSet) eliminateByMax(ctx context.Context) ([]elimination, error) {
	var steps []elimination
	for left := slices.Clone(f.candidates); len(left) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step := worstAgainstAverage(left)
		steps, left = append(steps, step), slices.DeleteFunc(left, func(c *candidate) bool { return c == step.dropped })
	}
	return steps, nil
}

func worstAgainstAverage(left []*candidate) elimination {
	draws, share := len(left[0].shifts), 1/float64(len(left))
	average := candidate{shifts: make([]float64, draws)}
	for _, c := range left {
		average.mean += c.mean * share
		average.noise = max(average.noise, c.noise)
		floats.AddScaled(average.shifts, share, c.shifts)
	}
	step := elimination{dropped: left[len(left)-1]}
	shifts, largest := make([]float64, draws), make([]float64, draws)
	for _, c := range left {
		floats.SubTo(shifts, c.shifts, average.shifts)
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
