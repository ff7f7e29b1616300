package forecast

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// CompareOptions configure [Compare] and [CompareTable]. The zero value is the default.
type CompareOptions struct {
	// Baseline is the model that skill is measured against. The default is the one
	// named "naive", or else the only one with "naive", "baseline" or "benchmark" in its
	// name, in any case. Without one, models are still ranked and pairs tested.
	Baseline string
	// Pairwise compares each two models on the targets that those two share, and
	// ranks by [Standing.RelativeLoss]. It suits a hub, where models skip targets, and is the
	// default where they share under half of the targets and only it allows a verdict.
	Pairwise bool
	// Relative divides each model's mean loss on each series by the baseline's, and
	// ranks by [Standing.Skill], so that every series counts alike. It gives a
	// verdict only with IndependentSeries.
	Relative bool
	// Sequential replays the periods through a [Monitor], with the baseline as
	// champion, so that the comparison may be repeated as the table grows. It says
	// which models beat the baseline, and tests no other pair.
	Sequential bool
	// Horizon is how many steps of its series ahead each forecast was made. A
	// verdict over time needs it, or SingleOrigin, or targets that have origins.
	// For [ComputedLosses] with origins and no times, a step is an origin.
	Horizon int
	// SingleOrigin says that the forecasts of each series were all made at
	// once. Targets that have origins do not need it.
	SingleOrigin bool
	// Steps is [SharedSteps] or [OwnSteps], and overrides the table's. A verdict over
	// time needs one where series without dates differ in their last origins.
	Steps Steps
	// IndependentSeries declares that no shock moves several series. It lets
	// five or more series stand as the independent units, in place of time.
	IndependentSeries bool
	// Revised declares that actual values were revised, so that one date may have
	// another for each origin. Without it such a table gets no verdict.
	Revised bool
	// DropInvalid leaves out and counts the forecasts whose quantiles are missing
	// or cross, or whose probabilities are not valid. Without it they are an error.
	DropInvalid bool
	// Floor keeps a log score finite, as in [LogScore]: it is the weight of each
	// forecast that is spread evenly over the outcomes.
	Floor float64
	// Log scores log(1 + x) of the forecasts and the actual values, so that
	// large series and peaks do not decide the ranking. All must be above −1.
	Log bool
	// Train holds dated values of the table's series, under their ids, for MASE and
	// AddBaseline. A forecast gets only those up to its origin, with the table's own
	// actual values up to then unless they were Revised. The table needs origins,
	// Horizon or SingleOrigin, which puts the origin before a series' first forecast.
	Train []Case
	// Season is the number of steps in a season; 0 means 1. The scale of MASE is the mean
	// absolute change over so many steps, up to the forecast's origin. MASE is given
	// only if it is the loss, or with Train, Season or AddBaseline.
	Season int
	// AddBaseline adds the models "naive", the value at the origin, or "seasonal_naive", the
	// latest value of the target's season, to a table of points. The first is the default Baseline.
	AddBaseline []string
	// By asks for a [Breakdown] by each of these: the name of one of the table's
	// factors, or "series", "time", "origin" or "horizon".
	By []string
	// TargetLosses keeps each target's losses, for [Comparison.WriteDir] to write.
	TargetLosses bool
	// Alpha is the risk of a false answer to each of the three questions of a
	// [Comparison]; 0 means 0.05. Intervals have confidence 1 − Alpha.
	Alpha float64
	// Loss names the loss in the result.
	Loss string
	// MaxModels raises the limit on the number of models; 0 means 1,000.
	MaxModels int
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// Compare ranks forecasters by mean loss, and tests which are really better.
// Each column of losses is one forecaster's, under any [Scorer], with a value
// for each target and NaN where it has none. By default only the targets that all
// share are compared. For one series in time order, targets may be nil.
//
// Losses are never treated as independent, and series are never joined end to
// end. The losses are pooled into units, and the tests run on those: see
// [Design]. Where the data hold too few units for a test that keeps its error
// rate, as when all forecasts come from one origin, the models are ranked but
// no winner is named. A model that skipped targets must also survive a charge
// for them: see [PairTest.ChargedP]. One with no loss at all is left out, and named.
// A single model gets its figures, and no verdict.
func Compare(ctx context.Context, targets []Target, losses []Column, opts CompareOptions) (*Comparison, error) {
	for _, model := range losses {
		if targets != nil && len(model.Values) != len(targets) {
			return nil, invalid.Errorf("model %q has %d losses for %d targets: mark each gap with NaN", model.Name, len(model.Values), len(targets))
		}
	}
	t := tableOf(targets)
	t.Kind, t.Models, t.Steps = ComputedLosses, losses, opts.Steps
	return CompareTable[float64](ctx, t, nil, opts)
}

// CompareTable scores the forecasts of a table, and compares its models as
// [Compare] does. The scorer takes a float64 for points and probabilities, or all
// of a forecast's numbers; [Table.Scorer] has the usual ones. [ComputedLosses] need none.
//
// A scorer that does not fit the table's kind or levels is refused. Where the
// models give different numbers of samples, the [CRPS] is the fair one.
func CompareTable[P float64 | []float64](ctx context.Context, t *Table, scorer Scorer[P, float64], opts CompareOptions) (*Comparison, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	s, err := t.scoringOf(scorer, opts.Floor)
	if err != nil {
		return nil, err
	}
	opts.Alpha, opts.Loss = cmp.Or(opts.Alpha, 0.05), cmp.Or(opts.Loss, s.Name(), "loss")
	if t, err = t.prepare(ctx, &s, opts); err != nil {
		return nil, err
	}
	if len(opts.AddBaseline) > 0 {
		opts.Baseline = cmp.Or(opts.Baseline, opts.AddBaseline[0])
	}
	if err := opts.checkModels(t.Models); err != nil {
		return nil, err
	}
	losses, warnings, err := t.losses(ctx, s, opts)
	if err != nil {
		return nil, err
	}
	undefined, err := t.undefinedLosses(s)
	if err != nil {
		return nil, err
	}
	p := &panel{table: *t, opts: opts, scales: s.scales, unclear: cmp.Or(t.Unclear, s.unclear)}
	p.warnings = slices.Concat(s.warnings, undefined, warnings)
	if err := p.arrange(ctx, losses); err != nil {
		return nil, err
	}
	return p.compare(ctx)
}

func (p *panel) compare(ctx context.Context) (*Comparison, error) {
	d, opts := p.chooseDesign(p.rows), p.opts
	c := &Comparison{
		FormatVersion: 1, Name: p.table.Name, Kind: cmp.Or(p.table.Kind, Points), Reading: p.table.Reading,
		Mode: opts.mode(), Loss: opts.Loss, Baseline: opts.Baseline, Alpha: opts.Alpha, Floor: opts.Floor, Log: opts.Log,
		Design: d.kind, Calibrated: d.obstacle == "", Independence: d.independence, Units: d.units, Horizon: d.horizon,
		Series: d.series, Targets: p.table.Len(), PeriodName: p.periodName(), BeatsBaseline: []string{},
		Shared: p.shared, Incomplete: p.incomplete, Unscored: p.unscored, Repeated: p.repeated,
	}
	if p.scales != nil {
		c.Season = max(1, opts.Season)
	}
	err := c.rank(ctx, p, d)
	if err != nil {
		return nil, err
	}
	switch {
	case len(c.Models) == 1:
		c.describeAlone(p)
	case opts.Sequential && p.unclear == "" && p.unknownTiming() == "":
		err = c.replay(ctx, p)
	default:
		err = c.test(ctx, p, d)
	}
	if err != nil {
		return nil, err
	}
	if err := c.describe(ctx, p); err != nil {
		return nil, err
	}
	c.warnAboutLosses(p, d)
	c.Warnings = p.warnings
	return c, nil
}

// maxHorizon is that of a [stats.Monitor].
const maxHorizon = 1_000_000

func (o CompareOptions) check() error {
	if i := slices.IndexFunc(o.AddBaseline, func(name string) bool { return name != naive && name != seasonalNaive }); i >= 0 {
		return invalid.Errorf("CompareOptions.AddBaseline is %q: choose %s or %s", o.AddBaseline[i], naive, seasonalNaive)
	}
	switch {
	case o.Season < 0:
		return invalid.Errorf("CompareOptions.Season is %d: give the number of steps in a season, such as 12 for months", o.Season)
	case o.Season == 0 && slices.Contains(o.AddBaseline, seasonalNaive):
		return invalid.Errorf("%s needs the number of steps in a season, such as 12 for months: give it with CompareOptions.Season", seasonalNaive)
	case o.Horizon < 0 || o.Horizon > maxHorizon:
		return invalid.Errorf("CompareOptions.Horizon is %d: give a number of steps ahead from 1 to %d", o.Horizon, maxHorizon)
	case o.Steps != "" && o.Steps != SharedSteps && o.Steps != OwnSteps:
		return invalid.Errorf("CompareOptions.Steps is %q: choose %s or %s", o.Steps, SharedSteps, OwnSteps)
	case !(o.Floor >= 0 && o.Floor < 1):
		return invalid.Errorf("CompareOptions.Floor is %v: give a weight between 0 and 1, such as 0.001", o.Floor)
	case o.Sequential && (o.Relative || o.IndependentSeries || o.SingleOrigin):
		return invalid.Errorf("CompareOptions.Sequential tests over time: " +
			"leave out CompareOptions.Relative, CompareOptions.IndependentSeries and CompareOptions.SingleOrigin")
	case o.Pairwise && o.Relative:
		return invalid.Errorf("CompareOptions.Pairwise and CompareOptions.Relative are two ways to rank: choose one")
	}
	return checkFraction("alpha", cmp.Or(o.Alpha, 0.05))
}

func (o CompareOptions) checkModels(models []Column) error {
	names := columnNames(models)
	switch name, repeated := firstRepeat(names); {
	case len(names) == 0:
		return invalid.Errorf("there is no model: give the forecasts of one, or add a baseline with CompareOptions.AddBaseline")
	case len(names) > cmp.Or(o.MaxModels, 1000):
		return invalid.Errorf("%s are over the limit of %s, and every pair is tested: compare fewer, or raise CompareOptions.MaxModels",
			wording.Count(len(names), "model"), wording.Int(cmp.Or(o.MaxModels, 1000)))
	case slices.Contains(names, ""):
		return invalid.Errorf("model %d has no name: give each its own", slices.Index(names, "")+1)
	case repeated:
		return invalid.Errorf("two models are named %q: give each its own name", name)
	case o.Baseline != "" && !slices.Contains(names, o.Baseline):
		return invalid.Errorf("the baseline %q is not among the models: choose one of %q", o.Baseline, names)
	}
	return nil
}

func columnNames(columns []Column) []string {
	return each(columns, func(c Column) string { return c.Name })
}

// defaultBaseline is empty unless the names settle it.
func defaultBaseline(names []string) string {
	for _, matches := range []func(string) bool{
		func(name string) bool { return name == "naive" },
		func(name string) bool { return strings.EqualFold(name, "naive") },
		wording.NamesBaseline,
	} {
		if i := slices.IndexFunc(names, matches); i >= 0 && !slices.ContainsFunc(names[i+1:], matches) {
			return names[i]
		}
	}
	return ""
}

func (o *CompareOptions) mode() Mode {
	switch {
	case o.Pairwise:
		return ModePairwise
	case o.Relative:
		return ModeRelative
	}
	return ModeShared
}

// sum adds in order. gonum's sum depends on where the slice lies in memory, in the last bit.
func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// each returns the value of each item.
func each[T, V any](items []T, value func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
