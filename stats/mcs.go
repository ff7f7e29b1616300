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
	return r, checkWork(r.Draws, models, "models", opts.MaxDraws)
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
		floats.AddScaled(average, 1/float64(len(f.candidates)), c.deviations)
	}
	for _, c := range f.candidates {
		floats.SubTo(relative, c.deviations, average)
		periods.setBlock(blockLengths(centred{deviations: relative, noise: c.noise}))
	}
}

// resample draws the same periods for every candidate.
func (f *candidateSet) resample(ctx context.Context, periods *layout, draws simulation) error {
	// before[t] holds each candidate's total before period t, so that a span is added to all at once.
	m := len(f.candidates)
	before := slices.Collect(slices.Chunk(make([]float64, (2*periods.n+1)*m), m))
	for i, c := range f.candidates {
		c.shifts = make([]float64, draws.draws)
		for t, total := range runningTotals(arranged(periods, c.deviations)) {
			before[t][i] = total
		}
	}
	return draws.run(ctx, func(random *stream, from, to int) error {
		var spans []span
		for draw := from; draw < to; draw++ {
			spans = periods.draw(random, spans)
			sums, drawn := make([]float64, m), 0
			for _, s := range spans {
				floats.Add(sums, before[s.to])
				floats.Sub(sums, before[s.from])
				drawn += s.to - s.from
			}
			for i, c := range f.candidates {
				c.shifts[draw] = sums[i] / float64(drawn)
			}
		}
		return nil
	})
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
	p := shareOf(e.extreme, draws, false)
	if e.isCertain() {
		return max(p, math.Ldexp(1, 1-units))
	}
	return p
}

// countExtreme takes the statistic of each resample. Ties are extreme.
func (e *elimination) countExtreme(resampled []float64) {
	e.extreme = floats.Count(func(statistic float64) bool { return statistic >= e.statistic*(1-1e-9) }, resampled)
}

// raise lifts each of largest to the statistic of its resample, if that is larger.
func raise(largest, shifts []float64, precision float64) {
	for draw, shift := range shifts {
		if shift*precision > largest[draw] {
			largest[draw] = shift * precision
		}
	}
}

// compare returns the t-statistic of the gap in mean loss behind other, and the inverse of its standard
// error, which is 0 if the gap varies only by rounding. It sets shifts to the gap's in each resample.
func (c *candidate) compare(other *candidate, shifts []float64) (statistic, precision float64) {
	floats.SubTo(shifts, c.shifts, other.shifts)
	gap, noise := c.mean-other.mean, max(c.noise, other.noise)
	stdErr := math.Sqrt(floats.Dot(shifts, shifts) / float64(len(shifts)))
	switch {
	case stdErr > noise/1000:
		return gap / stdErr, 1 / stdErr
	case gap > noise:
		return math.Inf(1), 0
	}
	return 0, 0
}

// eliminateByRange uses the fact that a pair's statistic does not depend on who else is left. That fixes
// the order at once: the worse of the most unequal pair left goes. The sets are then rebuilt from the
// winner outwards, so that no pair is visited again at every step.
func (f *candidateSet) eliminateByRange(ctx context.Context, workers int) ([]elimination, error) {
	type pairing struct {
		better, worse int
		statistic     float64
	}
	draws, pairs := len(f.candidates[0].shifts), make([][]pairing, len(f.candidates))
	err := parallel.For(ctx, len(pairs), workers, func(_, i int) error {
		shifts := make([]float64, draws)
		for j, better := range f.candidates[:i] {
			statistic, _ := f.candidates[i].compare(better, shifts)
			pairs[i] = append(pairs[i], pairing{j, i, statistic})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ranked := slices.Concat(pairs...)
	slices.SortFunc(ranked, func(a, b pairing) int {
		return cmp.Or(cmp.Compare(b.statistic, a.statistic), b.worse-a.worse, a.better-b.better)
	})
	var steps []elimination
	gone := make([]bool, len(f.candidates))
	for _, pair := range ranked {
		if !gone[pair.better] && !gone[pair.worse] {
			gone[pair.worse] = true
			steps = append(steps, elimination{dropped: f.candidates[pair.worse], statistic: pair.statistic})
		}
	}
	steps = append(steps, elimination{dropped: f.candidates[0]})

	shifts, largest := make([]float64, draws), make([]float64, draws)
	for s := len(steps) - 1; s >= 0 && ctx.Err() == nil; s-- {
		for _, later := range steps[s+1:] {
			_, precision := steps[s].dropped.compare(later.dropped, shifts)
			raise(largest, shifts, precision)
			raise(largest, shifts, -precision)
		}
		steps[s].countExtreme(largest)
	}
	return steps, ctx.Err()
}

func (f *candidateSet) eliminateByMax(ctx context.Context) ([]elimination, error) {
	var steps []elimination
	for left := slices.Clone(f.candidates); len(left) > 0 && ctx.Err() == nil; {
		step := worstAgainstAverage(left)
		steps, left = append(steps, step), slices.DeleteFunc(left, func(c *candidate) bool { return c == step.dropped })
	}
	return steps, ctx.Err()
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
		statistic, precision := c.compare(&average, shifts)
		if statistic >= step.statistic {
			step.dropped, step.statistic = c, statistic
		}
		raise(largest, shifts, precision)
	}
	step.countExtreme(largest)
	return step
}
