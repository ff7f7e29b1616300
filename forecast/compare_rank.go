package forecast

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// rank fills in the standings, and puts the panel's models in their order.
func (c *Comparison) rank(ctx context.Context, p *panel, d *design) error {
	if err := p.checkRatios(); err != nil {
		return err
	}
	p.eachModel(p.rows, func(i int) { p.models[i].totals = p.totalsOf(d, p.models[i].losses) })
	means := each(p.models, func(m *entrant) float64 { return m.totals.mean })
	relative, skill, err := p.relativeLosses(ctx, p.rows, means)
	if err != nil {
		return err
	}
	if c.Mode != ModeShared && floats.HasNaN(relative) {
		return invalid.Errorf("a model has a loss of 0 on all the targets that it shares with another, so their ratio is undefined: " +
			"leave it out, or rank by the mean loss")
	}
	nan, standings := math.NaN(), map[*entrant]Standing{}
	for i, m := range p.models {
		s := Standing{Name: m.name, MeanLoss: means[i], Targets: m.totals.targets, RelativeLoss: relative[i],
			Skipped: m.skipped, Coverage: float64(m.scored) / float64(len(p.offered)),
			Skill: nan, WinRate: nan, SkillLow: nan, SkillHigh: nan, BaselineP: nan, Bias: nan}
		if c.Mode == ModeRelative {
			s.Skill, s.WinRate, s.Missing = skill.Skill[i], skill.WinRate[i], skill.Missing[i]
			m.totals = totals{series: skill.LogRatios[i], units: skill.LogRatios[i]}
		}
		standings[m] = s
	}
	slices.SortStableFunc(p.models, func(a, b *entrant) int { return cmp.Compare(c.figure(standings[a]), c.figure(standings[b])) })
	for i, m := range p.models {
		s := standings[m]
		s.Rank = i + 1
		if i > 0 && c.figure(s) == c.figure(c.Models[i-1]) {
			s.Rank = c.Models[i-1].Rank
		}
		c.Models = append(c.Models, s)
	}
	return nil
}

// figure is what the mode ranks by.
func (c *Comparison) figure(s Standing) float64 {
	if c.Mode == ModeShared {
		return s.MeanLoss
	}
	return s.RelativeLoss
}

// totals hold a model's losses on the rows of a design. Those of the periods and series are scaled down, and
// only fit to be compared. Periods are not merged there, so that a count of weeks is one of weeks.
type totals struct {
	targets         int
	mean            float64
	periods, series []float64
	// A unit's total is divided by the mean size of a unit and not by its own, so that the mean
	// over units is the mean over targets: the tests are about the figure that the models are ranked by.
	units []float64
}

// shrinkage is a factor with which no total of the rows overflows. It is a power of two, and so rounds nothing.
func shrinkage(rows []row) float64 { return 1 / float64(uint64(1)<<bits.Len(uint(len(rows)))) }

func (p *panel) totalsOf(d *design, losses []float64) totals {
	periods, series := make([]float64, len(p.periods)), make([]float64, 0, d.series)
	shrink, targets := shrinkage(d.rows), 0
	for rows := range runs(d.rows, bySeries) {
		total, n := addByPeriod(periods, rows, losses, shrink)
		series, targets = append(series, total), targets+n
	}
	units := make([]float64, 0, d.units)
	switch d.kind {
	case DesignAcrossSeries:
		units = append(units, series...)
	case DesignOverTime:
		units = units[:d.units]
		for period, total := range periods {
			units[d.unitOf[period]] += total
		}
	case DesignSinglePath:
		for rows := range runs(d.rows, p.date) {
			units = append(units, meanOf(rows, losses)*shrink*float64(len(rows)))
		}
	}
	floats.Scale(float64(d.units)/(shrink*float64(len(d.rows))), units)
	return totals{targets, sum(series) / (shrink * float64(targets)), periods, series, units}
}

func addByPeriod(periods []float64, rows []row, losses []float64, shrink float64) (total float64, targets int) {
	for _, r := range rows {
		if loss := losses[r.index] * shrink; !math.IsNaN(loss) {
			periods[r.period] += loss
			total += loss
			targets++
		}
	}
	return total, targets
}

// pairMeans are two models' mean losses on the targets that both forecast. They are NaN if there are none.
type pairMeans struct {
	targets    int
	own, other float64
}

func meansOf(rows []row, own, other []float64) (m pairMeans) {
	shrink := shrinkage(rows)
	for _, r := range rows {
		if a, b := own[r.index]*shrink, other[r.index]*shrink; !math.IsNaN(a + b) {
			m = pairMeans{m.targets + 1, m.own + a, m.other + b}
		}
	}
	n := shrink * float64(m.targets)
	return pairMeans{m.targets, m.own / n, m.other / n}
}

func meanOf(rows []row, losses []float64) float64 { return meansOf(rows, losses, losses).own }

// ratio takes two perfect scores to be equal.
func (m pairMeans) ratio() float64 {
	if m.own == m.other {
		return 1
	}
	return m.own / m.other
}

// relativeLosses returns each model's [Standing.RelativeLoss] on some rows, given its mean loss there. Where
// the ratios are undefined it is NaN. The skill is set in ModeRelative.
func (p *panel) relativeLosses(ctx context.Context, rows []row, means []float64) (relative []float64, skill stats.RelativeResult, err error) {
	b := slices.Index(p.models, p.baseline)
	switch {
	case p.opts.Relative:
		if skill, undefined := stats.RelativeSkill(p.seriesRatios(rows), b); undefined == nil {
			return each(skill.Skill, func(skill float64) float64 { return 1 - skill }), skill, ctx.Err()
		}
	case p.opts.Pairwise && (!p.allShare() || b < 0):
		relative, err = p.pairwiseLosses(ctx, rows, b)
		return relative, skill, err
	case b >= 0 && !p.hasNegativeLoss(rows):
		return each(means, func(mean float64) float64 { return ratio(mean, means[b]) }), skill, ctx.Err()
	}
	return gaps(len(means)), skill, ctx.Err()
}

// pairwiseLosses are those of [stats.PairwiseRelativeLoss], at a cost that goes with the models' own targets.
func (p *panel) pairwiseLosses(ctx context.Context, rows []row, baseline int) ([]float64, error) {
	logs := gaps(len(p.models))
	err := parallel.For(ctx, len(logs), p.workersFor(rows), func(_, i int) error {
		own, total, partners := p.models[i].among(rows), 0.0, 0.0
		for _, other := range p.models {
			if means := meansOf(own, p.models[i].losses, other.losses); means.targets > 0 {
				total += math.Log(means.ratio())
				partners++
			}
		}
		if partners > 1 && isFinite(total) { // it is its own first partner
			logs[i] = total / partners
		}
		return nil
	})
	if baseline >= 0 {
		floats.AddConst(-logs[baseline], logs)
	}
	return each(logs, math.Exp), err
}

// seriesRatios divides each model's mean loss on each series by the baseline's
// on the same targets. Series that the baseline lacks are NaN throughout.
func (p *panel) seriesRatios(rows []row) [][]float64 {
	ratios := make([][]float64, len(p.models))
	p.eachModel(rows, func(i int) {
		for series := range runs(rows, bySeries) {
			ratios[i] = append(ratios[i], min(meansOf(series, p.models[i].losses, p.baseline.losses).ratio(), math.MaxFloat64))
		}
	})
	return ratios
}

func (p *panel) hasNegativeLoss(rows []row) bool {
	return p.anyNegative && slices.ContainsFunc(p.models, func(m *entrant) bool {
		return slices.ContainsFunc(rows, func(r row) bool { return m.losses[r.index] < 0 })
	})
}

// checkRatios refuses what a mode that ranks by ratios cannot rank.
func (p *panel) checkRatios() error {
	if p.opts.mode() == ModeShared {
		return nil
	}
	if p.hasNegativeLoss(p.rows) {
		return invalid.Errorf("some losses are negative, so they have no ratios: use a loss that is never negative, or rank by the mean loss")
	}
	for _, m := range p.models {
		if !slices.ContainsFunc(p.rows, func(r row) bool { return m.has(r) && int(p.absent[r.index]) < len(p.models)-1 }) {
			return invalid.Errorf("model %q has %s, and shares none with another model: "+
				"leave it out, or check that it spells its series and dates as the others do", m.name, wording.Count(m.scored, "scored target"))
		}
	}
	var lacking []string
	for series := range runs(p.rows, bySeries) {
		if p.opts.Relative && !slices.ContainsFunc(series, p.baseline.has) {
			lacking = append(lacking, p.seriesName(series[0]))
		}
	}
	if len(lacking) > 0 {
		return invalid.Errorf("the baseline %q has no loss on the series %s, and every series needs one to divide by: "+
			"fill the gaps, or choose another with CompareOptions.Baseline", p.opts.Baseline, wording.Quoted(lacking))
	}
	return nil
}

// preferPairwise leaves the shared targets if they are under half of all and too few for
// a verdict, while all would allow one. A ranking on such a remnant says little about the rest.
func (p *panel) preferPairwise(ctx context.Context) error {
	if p.opts.Sequential || len(p.models) < 3 || p.shared >= p.incomplete {
		return nil
	}
	if p.shared > 0 && p.chooseDesign(p.rows).obstacle == "" {
		return nil
	}
	wide := *p
	wide.rows, wide.opts.Pairwise = p.offered, true
	if wide.chooseDesign(wide.rows).obstacle != "" || wide.checkRatios() != nil {
		return nil
	}
	relative, err := wide.pairwiseLosses(ctx, wide.rows, -1)
	if err != nil || floats.HasNaN(relative) {
		return err
	}
	*p = wide
	p.warn("few_shared", "only %s of %s have a forecast from every model, so each pair is compared on those that the two share, "+
		"as with CompareOptions.Pairwise", wording.Int(p.shared), wording.Count(len(p.rows), "target"))
	return nil
}
