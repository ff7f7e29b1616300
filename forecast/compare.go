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

// A Design says what a comparison takes as its units of evidence.
type Design string

const (
	// DesignOverTime pools all losses with the same origin, or the same date if
	// origins are not known, into a period; sparse periods are merged. Series
	// may be correlated in any way, and so may periods whose forecasts overlap.
	// It is calibrated with at least 5 periods and 4 times [Comparison.Horizon].
	DesignOverTime Design = "over_time"
	// DesignAcrossSeries pools the losses of each series, which may depend on
	// each other in any way. It is calibrated only when the series are declared
	// independent and there are at least 5.
	DesignAcrossSeries Design = "across_series"
	// DesignSinglePath takes the dates of one series with too few origins. It
	// is never calibrated: its p-values are what a plain test would print.
	DesignSinglePath Design = "single_path"
)

// A Comparison is the result of [Compare]. An undefined figure is NaN, and null in JSON.
type Comparison struct {
	FormatVersion int `json:"format_version"`
	// Summary says in a sentence who is better.
	Summary string `json:"summary"`
	// Winner is the model that beat every other, or empty if none did.
	Winner string `json:"winner"`
	// Models are in order of mean loss, the best first.
	Models []Standing `json:"models"`
	// Pairs holds a test of each model against each one ranked below it.
	Pairs []PairTest `json:"pairs"`

	Design Design `json:"design"`
	// Calibrated is whether the design keeps its error rate on these data. If
	// not, no pair is significant, no model leaves the set, and there are no intervals.
	Calibrated bool `json:"calibrated"`
	// Independence states in words what is treated as independent.
	Independence string `json:"independence"`
	// Units is the number of periods, series or dates that the tests ran on.
	Units int `json:"units"`
	// Horizon is the distance, in units, from which forecasts no longer overlap.
	Horizon int `json:"horizon"`

	// Series is the number of series among the shared targets.
	Series int `json:"series"`
	// Targets is the number given: the sum of the four counts below.
	Targets int `json:"targets"`
	// Shared targets have a loss from every model. Only they are compared.
	Shared int `json:"shared"`
	// Incomplete targets lack the loss of some model, and Unscored ones of all.
	Incomplete int `json:"incomplete"`
	Unscored   int `json:"unscored"`
	// Repeated targets are exact copies of another.
	Repeated int `json:"repeated"`

	Loss     string  `json:"loss"`
	Baseline string  `json:"baseline"`
	Alpha    float64 `json:"alpha"`
	Seed     uint64  `json:"seed"`
	// Warnings have the codes "left_out", "repeated_targets", "dominant_series",
	// "similar_series", "flat_forecast", "assumed_horizon", "single_origin",
	// "few_origins", "few_series", "undeclared_series", "low_power",
	// "serial_correlation", "persistent", "degenerate", "no_skill" and
	// "unbounded_skill".
	Warnings []Warning `json:"warnings,omitempty"`
}

// A Standing is one model's line in a [Comparison].
type Standing struct {
	Name string `json:"name"`
	// Rank starts at 1, and is shared by equal mean losses.
	Rank     int     `json:"rank"`
	MeanLoss float64 `json:"mean_loss"`
	// Coverage is the model's share of the targets that any model has a loss for.
	Coverage float64 `json:"coverage"`
	// Skill is 1 − MeanLoss/(the baseline's). It needs losses that are never negative.
	Skill float64 `json:"skill"`
	// SkillLow and SkillHigh bound it by Fieller's method, with no adjustment
	// for the number of models. They are NaN where the data give no bounds.
	SkillLow  float64 `json:"skill_low"`
	SkillHigh float64 `json:"skill_high"`
	// SetP is the p-value of [stats.ModelConfidenceSet] on the units.
	SetP float64 `json:"set_p"`
	// InSet is whether the model may be the best. It is false when SetP is
	// under Alpha and the model also lost a pair: with few or correlated units,
	// the bootstrap alone drops a best model too often.
	InSet bool `json:"in_set"`

	_ [0]func()
}

// A PairTest is a two-sided test of equal expected loss. First is ranked above Second.
type PairTest struct {
	First  string `json:"first"`
	Second string `json:"second"`
	// Difference is the mean loss of First minus that of Second. Low and High
	// bound it, with no adjustment for the number of pairs.
	Difference float64 `json:"difference"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	// PlainP is from the default Diebold–Mariano test on the units, which
	// across series is Student's t-test.
	PlainP float64 `json:"plain_p"`
	// CosineP is from the test with the cosine variance, which allows for
	// serial correlation. It is NaN except over time, and when the differences
	// are too persistent for any test.
	CosineP float64 `json:"cosine_p"`
	// P is the larger of the two over time, and PlainP otherwise.
	P float64 `json:"p"`
	// AdjustedP is P after Holm's correction over all pairs.
	AdjustedP float64 `json:"adjusted_p"`
	// Significant means that First is better: the comparison is calibrated,
	// and AdjustedP is under Alpha.
	Significant bool `json:"significant"`

	_ [0]func()
}
