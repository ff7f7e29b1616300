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

// A pairing is what two models are compared on: their values on the units of a design.
type pairing struct {
	design        design
	first, second []float64
}

// pairingOf takes standings' indices. Without units in common, the pair gets a design of its own.
func (p *panel) pairingOf(d design, units [][]float64, i, j int) pairing {
	if units != nil {
		return pairing{d, units[i], units[j]}
	}
	a, b := p.ranking[i], p.ranking[j]
	rows := p.overlap(make([]row, 0, min(p.scored[a], p.scored[b])), p.rows, a, b)
	if len(rows) == 0 {
		return pairing{design: design{obstacle: "no overlap"}}
	}
	own := p.chooseDesign(rows)
	return pairing{own, own.pool(p.losses[a].Values), own.pool(p.losses[b].Values)}
}

func (c *Comparison) pairOptions(d design, workers int) stats.PairOptions {
	return stats.PairOptions{Horizon: d.horizon, Independent: d.design != DesignOverTime, Confidence: 1 - c.Alpha, Workers: workers}
}

// test fills in all that rests on a test. The units are in the order of the standings.
func (c *Comparison) test(ctx context.Context, p *panel, d design, units [][]float64) error {
	results, err := c.testPairs(ctx, p, d, units)
	if err != nil {
		return err
	}
	for k, r := range results {
		pair := &c.Pairs[k]
		pair.PlainP, pair.CosineP, pair.SkewP, pair.P = r.PlainP, r.CosineP, r.SkewP, r.P
		pair.Low, pair.High = math.NaN(), math.NaN()
		if c.Calibrated {
			pair.Low, pair.High = r.Low, r.High
		}
	}
	if err := c.chargePairs(ctx, p); err != nil {
		return err
	}
	adjusted, err := holm(c.Pairs, PairTest.decidingP)
	if err != nil {
		return err
	}
	for k := range c.Pairs {
		pair, differs := &c.Pairs[k], c.Calibrated && adjusted[k] < c.Alpha
		pair.AdjustedP, pair.Significant, pair.Reversed = adjusted[k], differs && pair.Difference < 0, differs && pair.Difference > 0
	}
	c.warnAboutPairs(results)
	var charged []string
	if p.baseline >= 0 {
		if charged, err = c.testAgainstBaseline(ctx, p, d, units); err != nil {
			return err
		}
	}
	return c.conclude(p, d.obstacle, charged)
}

// decidingP is ChargedP, which a stored comparison may lack.
func (t PairTest) decidingP() float64 { return max(t.P, t.ChargedP) }

func holm(pairs []PairTest, pOf func(PairTest) float64) ([]float64, error) {
	raw := make([]float64, len(pairs))
	for k, pair := range pairs {
		raw[k] = pOf(pair)
	}
	return stats.Holm(raw)
}

// testPairs lists the pairs with their differences, and returns their tests.
func (c *Comparison) testPairs(ctx context.Context, p *panel, d design, units [][]float64) ([]stats.PairResult, error) {
	nan := math.NaN()
	count := len(c.Models) * (len(c.Models) - 1) / 2
	c.Pairs = slices.Grow(c.Pairs, count)
	for i, first := range c.Models {
		for _, second := range c.Models[i+1:] {
			c.Pairs = append(c.Pairs, PairTest{First: first.Name, Second: second.Name, Targets: len(p.rows),
				Difference: first.MeanLoss - second.MeanLoss, AheadP: nan})
			if c.Mode == ModeRelative {
				c.Pairs[len(c.Pairs)-1].Difference = math.Log(first.RelativeLoss / second.RelativeLoss)
			}
		}
	}
	if units != nil {
		if err := c.measureLeads(ctx, p, d, units); err != nil {
			return nil, err
		}
	}
	if units != nil && d.units >= 2 && !d.untested {
		return stats.ComparePairs(ctx, units, c.pairOptions(d, p.opts.Workers))
	}
	results := make([]stats.PairResult, 0, count)
	for i := range c.Models {
		for j := i + 1; j < len(c.Models); j++ {
			results = append(results, stats.PairResult{First: i, Second: j, Low: nan, High: nan, P: nan, PlainP: nan, CosineP: nan, SkewP: nan, DF: nan})
		}
	}
	if units != nil {
		return results, nil
	}
	progress := parallel.NewCounter(p.opts.Progress, "testing pairs", len(results))
	return results, parallel.For(ctx, len(results), p.opts.Workers, func(_, k int) error {
		defer progress.Add(1)
		on := p.pairingOf(d, nil, results[k].First, results[k].Second)
		c.Pairs[k].Targets = len(on.design.rows)
		c.Pairs[k].Difference = (sum(on.first) - sum(on.second)) / float64(on.design.units)
		first, second := p.totalsOf(on.design.rows, p.ranking[results[k].First]), p.totalsOf(on.design.rows, p.ranking[results[k].Second])
		if err := c.measureLead(&c.Pairs[k], on, first, second); err != nil {
			return err
		}
		if on.design.obstacle != "" {
			return nil
		}
		tests, err := stats.ComparePairs(ctx, [][]float64{on.first, on.second}, c.pairOptions(on.design, 1))
		if err == nil {
			results[k] = tests[0]
		}
		return err
	})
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
		t.Verdict = t.Verdict.turned()
	}
	return t
}

func (c *Comparison) warnAboutPairs(results []stats.PairResult) {
	warn := func(code, format string, applies func(stats.PairResult) bool) {
		var names []string
		count := 0
		for k, r := range results {
			if !applies(r) {
				continue
			}
			count++
			if count <= 2 {
				names = append(names, c.Pairs[k].First+" against "+c.Pairs[k].Second)
			}
		}
		if count > 2 {
			names = []string{fmt.Sprintf("%s of %s", wording.Int(count), wording.Count(len(results), "pair"))}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, Warning{Code: code, Message: fmt.Sprintf(format, wording.Join(names, 2))})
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

// testAgainstBaseline sets each model's skill with its interval, and whether it beats the baseline.
// It returns those that would, but for the charge for gaps.
func (c *Comparison) testAgainstBaseline(ctx context.Context, p *panel, d design, units [][]float64) (charged []string, err error) {
	b := slices.Index(p.ranking, p.baseline)
	var others []int
	var pairs []PairTest
	for i := range c.Models {
		if i != b {
			others, pairs = append(others, i), append(pairs, c.pair(i, b))
		}
	}
	adjusted, err := holm(pairs, PairTest.decidingP)
	if err != nil {
		return nil, err
	}
	uncharged, err := holm(pairs, func(t PairTest) float64 { return t.P })
	if err != nil {
		return nil, err
	}
	for k, pair := range pairs {
		if pair.Skipped > 0 && pair.Difference < 0 && uncharged[k] < c.Alpha && adjusted[k] >= c.Alpha {
			charged = append(charged, pair.First)
		}
	}
	hasSkill := !math.IsNaN(c.Models[b].RelativeLoss)
	if hasSkill {
		c.Models[b].Skill = 0
	} else {
		c.Warnings = append(c.Warnings, Warning{Code: "no_skill",
			Message: "skill is a ratio, and is undefined when a loss is negative or the baseline's is zero: read the differences of the pairs"})
	}
	err = parallel.For(ctx, len(others), p.opts.Workers, func(_, k int) error {
		model, pair := &c.Models[others[k]], pairs[k]
		model.BaselineP = adjusted[k]
		model.BeatsBaseline = c.Calibrated && adjusted[k] < c.Alpha && pair.Difference < 0
		if c.Mode == ModeRelative {
			model.SkillLow, model.SkillHigh = -math.Expm1(pair.High), -math.Expm1(pair.Low)
			return nil
		}
		if !hasSkill {
			return nil
		}
		on := p.pairingOf(d, units, others[k], b)
		n := float64(on.design.units)
		model.Skill = 1 - ratio(sum(on.first)/n, sum(on.second)/n)
		if math.IsNaN(pair.Low) {
			return nil
		}
		low, high, err := stats.RatioInterval(on.first, on.second, c.pairOptions(on.design, 1))
		model.SkillLow, model.SkillHigh = 1-high, 1-low
		return err
	})
	var unbounded []string
	for _, i := range others {
		if model := c.Models[i]; model.Skill < 1 && math.IsNaN(model.SkillLow) && !math.IsNaN(c.pair(i, b).Low) {
			unbounded = append(unbounded, model.Name)
		}
	}
	if len(unbounded) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "unbounded_skill",
			Message: "the data give no interval for the skill of " + wording.Join(unbounded, 3) + ": it needs more units, or units of more even size"})
	}
	return charged, err
}
