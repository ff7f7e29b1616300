package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// test fills in all that rests on a test.
func (c *Comparison) test(ctx context.Context, p *panel, d *design) error {
	p.warnings = append(p.warnings, d.warnings...)
	results, err := c.testPairs(ctx, p, d)
	if err != nil {
		return err
	}
	c.warnAboutPairs(p, results)
	if err := c.measureSkill(ctx, p, d); err != nil {
		return err
	}
	if err := c.conclude(p); err != nil {
		return err
	}
	c.Summary = c.headline(p, d.obstacle)
	return nil
}

// A pairing is what two models are compared on: their totals on the rows of a design.
type pairing struct {
	*design
	first, second totals
}

// hasCommonUnits reports whether one design serves every pair.
func (p *panel) hasCommonUnits() bool { return p.allShare() || p.opts.Relative }

// pairings returns how a model is set against any other. Without common units, each pair gets a design of its own.
func (p *panel) pairings(common *design, first *entrant) func(second *entrant) pairing {
	if p.hasCommonUnits() {
		return func(second *entrant) pairing { return pairing{common, first.totals, second.totals} }
	}
	own := first.among(p.rows)
	return func(second *entrant) pairing {
		if !slices.ContainsFunc(own, second.has) {
			return pairing{&design{obstacle: "no overlap"}, totals{mean: math.NaN()}, totals{mean: math.NaN()}}
		}
		d := p.chooseDesign(second.among(own))
		return pairing{d, p.totalsOf(d, first.losses), p.totalsOf(d, second.losses)}
	}
}

func (c *Comparison) pairOptions(d *design, workers int) stats.PairOptions {
	return stats.PairOptions{Horizon: d.horizon, Independent: d.kind != DesignOverTime, Confidence: 1 - c.Alpha, Workers: workers}
}

var untested = stats.PairResult{
	Low: math.NaN(), High: math.NaN(), P: math.NaN(), PlainP: math.NaN(), CosineP: math.NaN(), SkewP: math.NaN(), DF: math.NaN(),
}

// testUnits tests two models, if their design is calibrated.
func (c *Comparison) testUnits(ctx context.Context, d *design, first, second []float64) (stats.PairResult, error) {
	if d.obstacle != "" {
		return untested, nil
	}
	results, err := stats.ComparePairs(ctx, [][]float64{first, second}, c.pairOptions(d, 1))
	if err != nil {
		return untested, err
	}
	return results[0], nil
}

// testPairs fills in the pairs, short of what depends on other pairs, and returns their tests.
func (c *Comparison) testPairs(ctx context.Context, p *panel, d *design) (results []stats.PairResult, err error) {
	n := len(p.models)
	c.Pairs = make([]PairTest, n*(n-1)/2)
	if p.hasCommonUnits() && d.units >= 2 && !d.untested {
		units := each(p.models, func(m *entrant) []float64 { return m.totals.units })
		if results, err = stats.ComparePairs(ctx, units, c.pairOptions(d, p.opts.Workers)); err != nil {
			return nil, err
		}
	} else {
		results = slices.Repeat([]stats.PairResult{untested}, len(c.Pairs))
	}
	progress := parallel.NewCounter(p.opts.Progress, "testing pairs", len(results))
	return results, parallel.For(ctx, n-1, p.opts.Workers, func(_, i int) error {
		against := p.pairings(d, p.models[i])
		for j := i + 1; j < n; j++ {
			k := c.pairIndex(i, j)
			if err := c.testPair(ctx, p, i, j, against(p.models[j]), &results[k]); err != nil {
				return err
			}
			if err := c.charge(ctx, p, &c.Pairs[k], p.models[i], p.models[j]); err != nil {
				return err
			}
			progress.Add(1)
		}
		return nil
	})
}

// testPair is given the result of a test on common units, and otherwise sets it.
func (c *Comparison) testPair(ctx context.Context, p *panel, i, j int, on pairing, r *stats.PairResult) (err error) {
	if !p.hasCommonUnits() {
		if *r, err = c.testUnits(ctx, on.design, on.first.units, on.second.units); err != nil {
			return err
		}
	}
	nan, pair := math.NaN(), &c.Pairs[c.pairIndex(i, j)]
	*pair = PairTest{First: p.models[i].name, Second: p.models[j].name, Targets: len(on.rows), Difference: on.first.mean - on.second.mean,
		Low: nan, High: nan, PlainP: r.PlainP, CosineP: r.CosineP, SkewP: r.SkewP, P: r.P, ChargedP: r.P, AheadP: nan, Series: on.series}
	if c.Mode == ModeRelative {
		pair.Difference = math.Log(c.Models[i].RelativeLoss / c.Models[j].RelativeLoss)
	}
	if c.Calibrated {
		pair.Low, pair.High = r.Low, r.High
	}
	pair.SeriesWon, pair.SeriesLost = countWins(on.first.series, on.second.series)
	if !c.Calibrated || c.Design != DesignOverTime || !on.testsOverTime() {
		return ctx.Err()
	}
	pair.PeriodsWon, pair.PeriodsLost = countWins(on.first.periods, on.second.periods)
	ahead, err := stats.Ahead(on.first.units, on.second.units, on.horizon)
	if err != nil {
		return err
	}
	pair.Periods, pair.AheadP = on.filledPeriods, ahead.P
	return ctx.Err()
}

// countWins takes totals that differ only by rounding as a tie.
func countWins(first, second []float64) (won, lost int) {
	for i, a := range first {
		difference, noise := a-second[i], 1e-12*math.Abs(a)
		if difference < -noise {
			won++
		}
		if difference > noise {
			lost++
		}
	}
	return won, lost
}

func (c *Comparison) pairIndex(i, j int) int {
	a, b := min(i, j), max(i, j)
	return a*len(c.Models) - a*(a+1)/2 + b - a - 1
}

// pair returns the test of two standings, turned so that i is First.
func (c *Comparison) pair(i, j int) PairTest {
	t := c.Pairs[c.pairIndex(i, j)]
	if i > j {
		t.First, t.Second, t.Significant, t.Reversed = t.Second, t.First, t.Reversed, t.Significant
		t.Difference, t.Low, t.High = -t.Difference, -t.High, -t.Low
		t.PeriodsWon, t.PeriodsLost, t.SeriesWon, t.SeriesLost = t.PeriodsLost, t.PeriodsWon, t.SeriesLost, t.SeriesWon
		t.Verdict = opposites[t.Verdict]
	}
	return t
}

var opposites = map[Verdict]Verdict{
	VerdictBetter: VerdictWorse, VerdictAhead: VerdictBehind, VerdictNotShown: VerdictNotShown,
	VerdictBehind: VerdictAhead, VerdictWorse: VerdictBetter,
}

func (c *Comparison) warnAboutPairs(p *panel, results []stats.PairResult) {
	warn := func(code, format string, applies func(stats.PairResult) bool) {
		if n := count(results, applies); n > 2 {
			p.warn(code, format, fmt.Sprintf("%s of %s", wording.Int(n), wording.Count(len(results), "pair")))
			return
		}
		var names []string
		for k, r := range results {
			if applies(r) {
				names = append(names, c.Pairs[k].First+" against "+c.Pairs[k].Second)
			}
		}
		if len(names) > 0 {
			p.warn(code, format, wording.Join(names, 2))
		}
	}
	warn("serial_correlation", "the loss differences look serially correlated for %s, "+
		"so the plain p-value may be too small there: the cosine test, and so the verdict, allows for that",
		func(r stats.PairResult) bool { return r.Correlated && !r.Persistent })
	warn("little_overlap", "there is no test of %s, which share too few periods: "+
		"a test needs at least 5, and 4 times as many as a forecast spans",
		func(r stats.PairResult) bool { return c.Calibrated && math.IsNaN(r.PlainP) && !r.Degenerate })
	warn("persistent", "the loss differences of %s are too persistent to test in a backtest of this length: forecast from more origins",
		func(r stats.PairResult) bool { return r.Persistent })
	warn("degenerate", "the loss differences of %s do not vary, so there is no test: check whether the forecasts are the same",
		func(r stats.PairResult) bool { return r.Degenerate })
	warn("low_power", "the test of the mean loss for %s has under 3 degrees of freedom and can find only a very large difference: "+
		"forecast from more origins",
		func(r stats.PairResult) bool { return c.Calibrated && !r.Persistent && r.DF < 3 && !(r.P < c.Alpha) })
}

// measureSkill sets each model's skill with its interval.
func (c *Comparison) measureSkill(ctx context.Context, p *panel, d *design) error {
	b := c.baselineIndex()
	if b < 0 {
		return nil
	}
	if math.IsNaN(c.Models[b].RelativeLoss) {
		p.warn("no_skill", "skill is a ratio, and is undefined when a loss is negative or the baseline's is zero: read the differences of the pairs")
		return nil
	}
	against := p.pairings(d, p.baseline)
	err := parallel.For(ctx, len(c.Models), p.opts.Workers, func(_, i int) error {
		s := &c.Models[i]
		if i == b {
			s.Skill = 0
			return nil
		}
		pair := c.pair(i, b)
		if c.Mode == ModeRelative {
			s.SkillLow, s.SkillHigh = -math.Expm1(pair.High), -math.Expm1(pair.Low)
			return nil
		}
		on := against(p.models[i])
		s.Skill = 1 - ratio(on.second.mean, on.first.mean)
		if math.IsNaN(pair.Low) {
			return nil
		}
		low, high, err := stats.RatioInterval(on.second.units, on.first.units, c.pairOptions(on.design, 1))
		s.SkillLow, s.SkillHigh = 1-high, 1-low
		return err
	})
	var unbounded []string
	for i, s := range c.Models {
		if c.hasUnboundedSkill(i, b) {
			unbounded = append(unbounded, s.Name)
		}
	}
	if len(unbounded) > 0 {
		p.warn("unbounded_skill", "the data give no interval for the skill of %s: it needs more units, or units of more even size",
			wording.Join(unbounded, 3))
	}
	return err
}

// hasUnboundedSkill reports whether a model's pair with the baseline has an interval, and its skill none.
func (c *Comparison) hasUnboundedSkill(i, baseline int) bool {
	tested := i != baseline && len(c.Pairs) > 0 && !math.IsNaN(c.pair(i, baseline).Low)
	return tested && c.Models[i].Skill < 1 && math.IsNaN(c.Models[i].SkillLow)
}
