package forecast

import (
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// totals are a model's losses in each period and each series of some rows. Periods
// are not merged here, so that a count of weeks is one of weeks.
type totals struct{ periods, series []float64 }

func (p *panel) totalsOf(rows []row, model int) (t totals) {
	// Each loss is scaled down, so that no total overflows.
	values, share := p.losses[model].Values, 1/float64(len(rows))
	periods, seen := make([]float64, len(p.periods)), make([]bool, len(p.periods))
	for i, r := range rows {
		loss := values[r.index] * share
		if math.IsNaN(loss) {
			loss = 0
		}
		if i == 0 || r.series != rows[i-1].series {
			t.series = append(t.series, 0)
		}
		t.series[len(t.series)-1] += loss
		periods[r.period] += loss
		seen[r.period] = true
	}
	t.periods = periods[:0]
	for period, total := range periods {
		if seen[period] {
			t.periods = append(t.periods, total)
		}
	}
	return t
}

// countWins takes totals that differ only by rounding as a tie.
func countWins(first, second []float64) (won, lost, all int) {
	for i, a := range first {
		difference, noise := a-second[i], 1e-12*math.Abs(a)
		if difference < -noise {
			won++
		}
		if difference > noise {
			lost++
		}
	}
	return won, lost, len(first)
}

// hasPeriodCounts reports whether the periods won were counted for any of the pairs.
func hasPeriodCounts(pairs []PairTest) bool {
	return slices.ContainsFunc(pairs, func(t PairTest) bool { return t.Periods > 0 })
}

// testsOverTime reports whether the periods are units that can bear a verdict.
func (d *design) testsOverTime() bool { return d.design == DesignOverTime && d.obstacle == "" }

// measureLead counts what a pair's first model won, and tests whether either is ahead.
func (c *Comparison) measureLead(pair *PairTest, on pairing, first, second totals) error {
	pair.SeriesWon, pair.SeriesLost, pair.Series = countWins(first.series, second.series)
	if !c.Calibrated || c.Design != DesignOverTime || !on.design.testsOverTime() {
		return nil
	}
	pair.PeriodsWon, pair.PeriodsLost, pair.Periods = countWins(first.periods, second.periods)
	result, err := stats.Ahead(on.first, on.second, on.design.horizon)
	pair.AheadP = result.P
	return err
}

// measureLeads is for models that have their units in common.
func (c *Comparison) measureLeads(ctx context.Context, p *panel, d design, units [][]float64) error {
	all := make([]totals, len(units))
	p.eachModel(p.rows, func(i int) {
		if c.Mode == ModeRelative {
			all[i].series = units[i]
		} else {
			all[i] = p.totalsOf(p.rows, p.ranking[i])
		}
	})
	return parallel.For(ctx, len(units), p.opts.Workers, func(_, i int) error {
		for j := i + 1; j < len(units); j++ {
			if err := c.measureLead(&c.Pairs[c.pairIndex(i, j)], pairing{d, units[i], units[j]}, all[i], all[j]); err != nil {
				return err
			}
		}
		return nil
	})
}

// chargedAheadP repeats the test with the model's loss on each target that it skipped
// taken as its rival's plus the charge. The excess is the model's, with its gaps filled.
func chargedAheadP(d design, excess, rival []float64) (float64, error) {
	if !d.testsOverTime() {
		return 1, nil
	}
	other := d.pool(rival)
	own, meanSize := slices.Clone(other), float64(len(d.rows))/float64(d.units)
	for i, value := range excess {
		own[d.unitOf[i]] += value / meanSize
	}
	result, err := stats.Ahead(own, other, d.horizon)
	if err != nil || !(result.Statistic < 0) {
		return 1, err
	}
	return result.P, nil
}

// giveVerdicts sets the verdict of each pair and against the baseline, and each model's record.
func (c *Comparison) giveVerdicts() error {
	for i := range c.Models {
		for j := i + 1; j < len(c.Models); j++ {
			pair, first, second := &c.Pairs[c.pairIndex(i, j)], &c.Models[i], &c.Models[j]
			pair.Verdict = pair.verdictAt(pair.AheadP < c.Alpha || c.isDecided(first, second) || c.isDecided(second, first))
			switch pair.Verdict {
			case VerdictBetter, VerdictAhead:
				first.AheadOf++
				second.Behind++
			case VerdictWorse, VerdictBehind:
				first.Behind++
				second.AheadOf++
			}
		}
	}
	return c.judgeAgainstBaseline()
}

// isDecided reports whether a model is the best, or is better or worse than a rival that is the baseline.
func (c *Comparison) isDecided(model, rival *Standing) bool {
	return model.Name == c.Best || rival.Name == c.Baseline && c.strictVerdict(*model) != VerdictNotShown
}

// verdictAt takes whether the model with the lower loss is at least ahead.
func (t PairTest) verdictAt(ahead bool) Verdict {
	switch {
	case t.Significant:
		return VerdictBetter
	case t.Reversed:
		return VerdictWorse
	case ahead && t.Difference < 0:
		return VerdictAhead
	case ahead && t.Difference > 0:
		return VerdictBehind
	}
	return VerdictNotShown
}

func (c *Comparison) judgeAgainstBaseline() error {
	b := c.baselineIndex()
	if b < 0 {
		return nil
	}
	var others []int
	var raw []float64
	for i := range c.Models {
		if i != b {
			others, raw = append(others, i), append(raw, c.pair(i, b).AheadP)
		}
	}
	adjusted, err := stats.BenjaminiHochberg(raw)
	if err != nil {
		return err
	}
	for k, i := range others {
		verdict := c.strictVerdict(c.Models[i])
		if verdict == VerdictNotShown && adjusted[k] < c.Alpha {
			verdict = c.pair(i, b).Verdict
		}
		c.Models[i].AgainstBaseline = verdict
	}
	return nil
}

// strictVerdict is on a model's mean loss against the baseline's.
func (c *Comparison) strictVerdict(s Standing) Verdict {
	switch {
	case s.BeatsBaseline:
		return VerdictBetter
	case c.Best == c.Baseline, c.Calibrated && s.BaselineP < c.Alpha:
		return VerdictWorse
	}
	return VerdictNotShown
}

func (c *Comparison) baselineIndex() int {
	return slices.IndexFunc(c.Models, func(s Standing) bool { return s.Name == c.Baseline })
}

func (v Verdict) turned() Verdict {
	switch v {
	case VerdictBetter:
		return VerdictWorse
	case VerdictAhead:
		return VerdictBehind
	case VerdictBehind:
		return VerdictAhead
	case VerdictWorse:
		return VerdictBetter
	}
	return v
}
