package forecast

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
)

// CompareOptions configure [Compare]. The zero value is the default.
type CompareOptions struct {
	// Baseline is the model that skill is measured against. The default is the
	// one named "naive", in any case, or else the first.
	Baseline string
	// Horizon is how many steps of its series ahead each forecast was made; 0
	// means 1, with a warning that this was assumed. Targets that have origins
	// do not need it.
	Horizon int
	// SingleOrigin says that the forecasts of each series were all made at
	// once. Targets that have origins do not need it.
	SingleOrigin bool
	// IndependentSeries declares that no shock moves several series. It lets
	// five or more series stand as the independent units, in place of time.
	IndependentSeries bool
	// Alpha is the risk of any false win among all the pairs; 0 means 0.05.
	// Intervals have confidence 1 − Alpha.
	Alpha float64
	// Loss names the loss in the result.
	Loss string
	// Seed is for the confidence set's bootstrap.
	Seed uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// Compare ranks forecasters by mean loss, and tests which are really better.
// Each column of losses is one forecaster's, under any [Scorer], with a value
// for each target and NaN where it has none. Only the targets that all share
// are compared. For one series in time order, targets may be nil.
//
// Losses are never treated as independent, and series are never joined end to
// end. The losses are pooled into units, and the tests run on those: see
// [Design]. Where the data hold too few units for a test that keeps its error
// rate, as when all forecasts come from one origin, the models are ranked but
// no winner is named.
func Compare(ctx context.Context, targets []Target, losses []Column, opts CompareOptions) (*Comparison, error) {
	opts, err := opts.resolve(losses)
	if err != nil {
		return nil, err
	}
	if targets == nil {
		targets = make([]Target, len(losses[0].Values))
	}
	p, err := newPanel(targets, losses, opts)
	if err != nil {
		return nil, err
	}
	d := chooseDesign(p, opts)
	c := &Comparison{
		FormatVersion: 1, Loss: opts.Loss, Baseline: opts.Baseline, Alpha: opts.Alpha, Seed: opts.Seed,
		Design: d.design, Calibrated: d.obstacle == "", Independence: d.independence, Units: len(d.units), Horizon: d.horizon,
		Series: p.series, Targets: len(targets), Shared: len(p.rows), Incomplete: p.incomplete, Unscored: p.unscored, Repeated: p.repeated,
		Warnings: slices.Concat(p.warnings(), d.warnings),
	}
	pooled := c.rank(p, d.units)
	if err := c.testPairs(ctx, pooled, opts.Workers); err != nil {
		return nil, err
	}
	if err := c.measureSkill(pooled, p.hasNegativeLoss()); err != nil {
		return nil, err
	}
	if err := c.findConfidenceSet(ctx, pooled, opts); err != nil {
		return nil, err
	}
	c.conclude(d.obstacle)
	return c, nil
}

// resolve checks the options and the models' names, and fills in the defaults.
func (o CompareOptions) resolve(models []Column) (CompareOptions, error) {
	names := make([]string, len(models))
	for i, model := range models {
		names[i] = model.Name
		if o.Baseline == "" && strings.EqualFold(model.Name, "naive") {
			o.Baseline = model.Name
		}
	}
	if len(names) < 2 {
		return o, invalid.Errorf("a comparison needs at least two models, and has %d %q: add a baseline, such as the last known value", len(names), names)
	}
	o.Baseline, o.Alpha, o.Loss = cmp.Or(o.Baseline, names[0]), cmp.Or(o.Alpha, 0.05), cmp.Or(o.Loss, "loss")
	switch name, repeated := firstRepeat(names); {
	case slices.Contains(names, ""):
		return o, invalid.Errorf("model %d has no name: give each its own", slices.Index(names, "")+1)
	case repeated:
		return o, invalid.Errorf("two models are named %q: give each its own name", name)
	case !slices.Contains(names, o.Baseline):
		return o, invalid.Errorf("the baseline %q is not among the models: choose one of %q", o.Baseline, names)
	case o.Horizon < 0:
		return o, invalid.Errorf("the horizon is %d: give the number of steps ahead, 1 or more", o.Horizon)
	}
	return o, checkFraction("alpha", o.Alpha)
}

// rank fills in the standings, and returns each one's loss in each unit. A
// unit's total is divided by the mean size of a unit and not by its own, so
// that the mean over units is the mean over targets: the tests are about the
// figure that the models are ranked by.
func (c *Comparison) rank(p *panel, units [][]row) [][]float64 {
	pooled := make(map[string][]float64, len(p.losses))
	meanSize := float64(len(p.rows)) / float64(len(units))
	for m, model := range p.losses {
		totals := make([]float64, len(units))
		var sum float64
		for u, unit := range units {
			for _, r := range unit {
				totals[u] += model.Values[r.index] / meanSize
			}
			sum += totals[u]
		}
		pooled[model.Name] = totals
		c.Models = append(c.Models, Standing{Name: model.Name, MeanLoss: sum / float64(len(units)), Coverage: p.coverage(m)})
	}
	slices.SortFunc(c.Models, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.MeanLoss, b.MeanLoss), cmp.Compare(a.Name, b.Name))
	})
	ranked := make([][]float64, len(c.Models))
	for m := range c.Models {
		model := &c.Models[m]
		ranked[m], model.Rank = pooled[model.Name], m+1
		if m > 0 && model.MeanLoss == c.Models[m-1].MeanLoss {
			model.Rank = c.Models[m-1].Rank
		}
	}
	return ranked
}
