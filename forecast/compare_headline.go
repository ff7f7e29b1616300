package forecast

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/holdout/holdout/internal/wording"
)

func (c *Comparison) headline(p *panel, obstacle string) string {
	return strings.TrimSpace(c.whoLeads(p) + " " + c.howSure(obstacle))
}

var figureNames = map[Mode]string{ModeShared: "lowest mean loss", ModePairwise: "lowest relative loss", ModeRelative: "highest skill"}

// whoLeads is the headline's first sentence. It measures the leader against the baseline, or else the runner-up.
func (c *Comparison) whoLeads(p *panel) string {
	rival := max(1, c.baselineIndex())
	leader, other := c.Models[0].Name, c.Models[rival].Name
	if leader == c.Baseline {
		leader = "The baseline " + leader
	} else if other == c.Baseline && !strings.Contains(strings.ToLower(other), "baseline") {
		other = "the baseline " + other
	}
	pair := c.pair(0, rival)
	verdict := cmp.Or(c.Models[0].AgainstBaseline, pair.Verdict)
	if c.Best != "" {
		verdict = VerdictBetter
	}
	relation := map[Verdict]string{VerdictBetter: "is better than", VerdictAhead: "is ahead of"}[verdict]
	margin, wins := c.pairMargin(p, rival), c.wins(pair)
	place := "leads " + wording.Count(len(c.Models), "model")
	switch {
	case len(c.Models) == 2 && relation != "":
		return fmt.Sprintf("%s %s %s: %s%s.", leader, relation, other, margin, wins)
	case c.Models[1].Rank == 1:
		return fmt.Sprintf("%s ties with %s for the %s.", leader, c.Models[1].Name, figureNames[c.Mode])
	case len(c.Models) == 2:
		return fmt.Sprintf("%s has %s than %s%s.", leader, margin, other, wins)
	case c.Best != "":
		return fmt.Sprintf("%s is the best of %s: %s than %s%s.", leader, wording.Count(len(c.Models), "model"), margin, other, wins)
	case c.Models[rival].Name != c.Baseline && len(c.Models) > fewModels:
		return fmt.Sprintf("%s %s, with %s than the median model and %s than %s.",
			leader, place, c.rankMargin(p, len(c.Models)/2), strings.TrimSuffix(c.rankMargin(p, 1), " loss"), other)
	case pair.Targets == 0:
		return fmt.Sprintf("%s %s, and shares no target with %s.", leader, place, other)
	case relation != "":
		return fmt.Sprintf("%s %s and %s %s: %s%s.", leader, place, relation, other, margin, wins)
	}
	return fmt.Sprintf("%s %s, with %s than %s%s.", leader, place, margin, other, wins)
}

// howSure is the headline's second sentence, if one is needed.
func (c *Comparison) howSure(obstacle string) string {
	leader, first := c.Models[0], c.Pairs[0]
	switch {
	case obstacle != "":
		return "No winner can be named, as " + obstacle + "."
	case len(c.Models) > 2:
		return c.countTheRest()
	case c.Best != "" || c.Models[1].Rank == 1:
		return ""
	case leader.AheadOf > 0:
		return "That may be a spell: its mean loss is not shown to be lower in general."
	case first.Skipped > 0:
		return "It skipped " + wording.Count(first.Skipped, "target") + ", which could explain that."
	case math.IsNaN(first.P):
		return "These data allow no test of that."
	}
	return "That could be chance."
}

func (c *Comparison) countTheRest() string {
	var clauses []string
	if c.Best == "" {
		clauses = append(clauses, c.leadersRecord())
	}
	if n := len(c.BeatsBaseline); n == 1 && !c.Models[0].BeatsBaseline {
		clauses = append(clauses, c.BeatsBaseline[0]+" beats the baseline")
	} else if n > 1 {
		clauses = append(clauses, wording.Count(n, "model")+" beat the baseline")
	}
	if len(clauses) == 0 {
		return ""
	}
	return strings.Join(clauses, "; ") + "."
}

func (c *Comparison) leadersRecord() string {
	leader, above, below := c.Models[0], "ahead of", "behind"
	if c.Design != DesignOverTime {
		above, below = "better than", "worse than"
	}
	if leader.AheadOf+leader.Behind == 0 {
		return "It is not shown to be " + above + " any rival"
	}
	record := fmt.Sprintf("It is %s %s of its %s", above, wording.Int(leader.AheadOf), wording.Count(len(c.Models)-1, "rival"))
	if leader.Behind > 0 {
		record += " and " + below + " " + wording.Int(leader.Behind)
	}
	return record + ", but not shown to be the best"
}

// pairMargin compares the leader's loss with a rival's, on the targets that the two are compared on.
func (c *Comparison) pairMargin(p *panel, rival int) string {
	if c.Mode != ModePairwise {
		return c.rankMargin(p, rival)
	}
	means := meansOf(p.rows, p.models[0].losses, p.models[rival].losses)
	return lessLoss(means.own, means.other, true)
}

// rankMargin compares the figures that the leader and a rival are ranked by.
func (c *Comparison) rankMargin(p *panel, rival int) string {
	return lessLoss(c.figure(c.Models[0]), c.figure(c.Models[rival]), !p.hasNegativeLoss(p.rows))
}

// lessLoss is a phrase such as "31% less loss". It never rounds to 0% or 100%.
func lessLoss(own, other float64, hasRatio bool) string {
	direction := " less loss"
	if own > other {
		direction = " more loss"
	}
	if !hasRatio || other == 0 {
		return digits(math.Abs(own-other), 3) + direction
	}
	share := 100 * math.Abs(1-own/other)
	switch {
	case share < 1:
		return digits(share, 1) + "%" + direction
	case share > 99 && share < 100:
		return "over 99%" + direction
	}
	return fmt.Sprintf("%.0f%%%s", share, direction)
}

// wins is a clause such as ", lower in 25 of 27 weeks and 52 of 52 series", or empty.
func (c *Comparison) wins(pair PairTest) string {
	var counts []string
	if pair.Periods > 0 {
		counts = append(counts, wording.Int(pair.PeriodsWon)+" of "+wording.Count(pair.Periods, c.PeriodName))
	}
	if pair.Series > 1 {
		counts = append(counts, wording.Int(pair.SeriesWon)+" of "+wording.Count(pair.Series, "series"))
	}
	if len(counts) == 0 {
		return ""
	}
	return ", lower in " + strings.Join(counts, " and ")
}

// describeAlone stands in for the tests where there is one model.
func (c *Comparison) describeAlone(p *panel) {
	c.Calibrated, c.Independence, c.Pairs = false, "Nothing is tested.", []PairTest{}
	hint := "add a baseline to the table"
	if c.Kind == Points || c.Kind == Medians {
		hint = "add a baseline, as with CompareOptions.AddBaseline naive"
	}
	s := c.Models[0]
	c.Summary = fmt.Sprintf("%s has a mean %s of %s. One model gets no verdict: %s.", s.Name, c.lossName(), digits(s.MeanLoss, 5), hint)
	if p.unclear != "" {
		p.warn("unclear_rows", "%s", p.unclear)
	}
}
