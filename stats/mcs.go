package stats

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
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
	field, err := newField(losses)
	if err != nil {
		return MCSResult{}, err
	}
	periods, err := newLayout(len(losses[0]), opts.Scheme, SchemeStationary, opts.Groups, opts.BlockLength)
	if err != nil {
		return MCSResult{}, err
	}
	if periods.lacksBlockLength() {
		field.chooseBlock(&periods)
	}
	draws := simulation{"model confidence set", result.Draws, 64, opts.Seed, opts.Workers, opts.Progress}
	if err := field.resample(ctx, &periods, draws); err != nil {
		return MCSResult{}, err
	}
	eliminate := field.eliminateByRange
	if result.Statistic == MCSMax {
		eliminate = field.eliminateByMax
	}
	steps, err := eliminate(ctx)
	if err != nil {
		return MCSResult{}, err
	}
	result.N, result.Scheme, result.BlockLength = periods.n, periods.scheme, periods.block
	result.Warnings = periods.warnOfFewUnits(unitsForConfidenceSet, "the confidence set may leave out a best model too often")
	result.record(field, steps, periods.unitCount())
	return result, nil
}

func newMCSResult(models int, opts MCSOptions) (r MCSResult, err error) {
	if models < 2 {
		return r, invalid.Errorf("a confidence set needs the losses of at least two models, and was given %d", models)
	}
	r = MCSResult{P: make([]float64, models), MeanLoss: make([]float64, models), Seed: opts.Seed}
	if r.Alpha, err = fractionOrDefault("Alpha", opts.Alpha, 0.05); err != nil {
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

func (r *MCSResult) record(f *field, steps []elimination, units int) {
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
