package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// conclude answers the three questions, from the tests alone.
func (c *Comparison) conclude(p *panel) error {
	adjusted, err := stats.Holm(each(c.Pairs, func(t PairTest) float64 { return t.ChargedP }))
	if err != nil {
		return err
	}
	for k := range c.Pairs {
		pair, differs := &c.Pairs[k], c.Calibrated && adjusted[k] < c.Alpha
		pair.AdjustedP, pair.Significant, pair.Reversed = adjusted[k], differs && pair.Difference < 0, differs && pair.Difference > 0
	}
	// The charged models are those that would have a win, but for the charge for gaps.
	charged := map[string]bool{}
	if err := c.findWhoBeatsBaseline(charged); err != nil {
		return err
	}
	leader := &c.Models[0]
	winner, best, bestUncharged := true, true, true
	for _, pair := range c.Pairs[:len(c.Models)-1] {
		winner = winner && pair.Significant
		bestUncharged = bestUncharged && c.Calibrated && pair.P < c.Alpha && pair.Difference < 0
		best = best && bestUncharged && pair.ChargedP < c.Alpha
	}
	if winner {
		c.Winner = leader.Name
	}
	if best {
		c.Best = leader.Name
		// This rule and Holm's each favour a model falsely at most α/2 of the time, so either may decide.
		leader.BeatsBaseline = c.Baseline != "" && c.Baseline != leader.Name
	}
	if bestUncharged {
		charged[leader.Name] = !best
	}
	c.listWinners(p, charged)
	c.judgePairs()
	return c.judgeAgainstBaseline()
}

func (c *Comparison) baselineIndex() int {
	return slices.IndexFunc(c.Models, func(s Standing) bool { return s.Name == c.Baseline })
}

// correctOverBaseline corrects a p-value over the pairs with the baseline. It has one for each model, NaN where there is no such pair.
func (c *Comparison) correctOverBaseline(correct func([]float64) ([]float64, error), pOf func(PairTest) float64) ([]float64, error) {
	b := c.baselineIndex()
	if b < 0 {
		return gaps(len(c.Models)), nil
	}
	var raw []float64
	for i := range c.Models {
		if i != b {
			raw = append(raw, pOf(c.pair(i, b)))
		}
	}
	adjusted, err := correct(raw)
	if err != nil {
		return nil, err
	}
	return slices.Insert(adjusted, b, math.NaN()), nil
}

func (c *Comparison) findWhoBeatsBaseline(charged map[string]bool) error {
	adjusted, err := c.correctOverBaseline(stats.Holm, func(t PairTest) float64 { return t.ChargedP })
	if err != nil {
		return err
	}
	uncharged, err := c.correctOverBaseline(stats.Holm, func(t PairTest) float64 { return t.P })
	if err != nil {
		return err
	}
	for i := range c.Models {
		s := &c.Models[i]
		s.BaselineP = adjusted[i]
		if c.Calibrated && uncharged[i] < c.Alpha {
			pair := c.pair(i, c.baselineIndex())
			s.BeatsBaseline = pair.Difference < 0 && adjusted[i] < c.Alpha
			charged[s.Name] = pair.Difference < 0 && pair.Skipped > 0 && !s.BeatsBaseline
		}
	}
	return nil
}

// listWinners also says how many targets they skipped, and which of the charged models lost a win.
func (c *Comparison) listWinners(p *panel, charged map[string]bool) {
	var winners, losers []string
	for _, s := range c.Models {
		if s.BeatsBaseline {
			c.BeatsBaseline = append(c.BeatsBaseline, s.Name)
		}
		switch gaps := s.Name + " skipped " + wording.Count(s.Skipped, "target"); {
		case s.Skipped == 0:
		case charged[s.Name]:
			losers = append(losers, gaps)
		case s.BeatsBaseline || s.Name == c.Best:
			winners = append(winners, gaps)
		}
	}
	if len(losers) > 0 {
		p.warn("gaps", "the charge for gaps alone costs a win: %s", wording.List(losers, "; ", 3))
	}
	if len(winners) > 0 {
		p.warn("gaps", "the verdict survives the charge for gaps: %s", wording.List(winners, "; ", 3))
	}
}

// judgePairs sets the verdict of each pair, and each model's record.
func (c *Comparison) judgePairs() {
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
	adjusted, err := c.correctOverBaseline(stats.BenjaminiHochberg, func(t PairTest) float64 { return t.AheadP })
	if err != nil {
		return err
	}
	b := c.baselineIndex()
	for i := range c.Models {
		if s := &c.Models[i]; b >= 0 && i != b {
			s.AgainstBaseline = c.strictVerdict(*s)
			if s.AgainstBaseline == VerdictNotShown && adjusted[i] < c.Alpha {
				s.AgainstBaseline = c.pair(i, b).Verdict
			}
		}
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
